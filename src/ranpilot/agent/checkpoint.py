"""Saved replies, so that a run which is continued repeats no request that was answered."""

from dataclasses import dataclass

from ranpilot.agent.channel import Exchange
from ranpilot.agent.messages import Reply, Request
from ranpilot.storage.cache import Cache
from ranpilot.storage.digests import digest


@dataclass(frozen=True)
class Checkpoint:
    """Replies by their request. Failures are not saved, so the next run asks again."""

    cache: Cache
    scope: str
    """Identifies the model and the job for which the replies are valid."""

    def get(self, request: Request) -> Exchange | None:
        """Return the saved reply to a request, with the time that it first took."""
        saved = self.cache.get(digest([self.scope, request.plain()]))
        return Exchange(Reply.model_validate(saved["reply"]), saved["seconds"]) if saved else None

    def put(self, request: Request, reply: Reply, latency_s: float) -> None:
        self.cache.put(digest([self.scope, request.plain()]), {"reply": reply.plain(), "seconds": latency_s})
