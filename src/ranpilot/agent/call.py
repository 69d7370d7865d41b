"""One call to a model: its budget, its tries, the judgement of its reply, and its record."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

from ranpilot.agent.attempts import FAILURE_STATUS, MAX_DETAIL_CHARACTERS, Attempt, Budget, CallResult, Cost
from ranpilot.agent.blame import RetryPolicy
from ranpilot.agent.channel import Channel, Exchange
from ranpilot.agent.errors import CallError, RetryError, ServerError
from ranpilot.agent.judge import calls_of, judged
from ranpilot.agent.messages import Reply, Request

T = TypeVar("T")
_NOT_READ = ("rate_limited", "quarantined")


@dataclass(eq=False)
class Call(Generic[T]):
    """Call `try_once` until it no longer raises RetryError. An invalid or late answer is never tried again."""

    channel: Channel
    name: str
    """What the call is for, such as `decide agent-e0-d1`."""
    request: Request
    budget: Budget
    judge: Callable[[Reply], T]
    """Turns a reply into a value, and raises CallError to refuse it."""
    fallback: str = "none"
    """What takes the place of a failed answer, for the log."""
    is_trial: bool = False

    def __post_init__(self) -> None:
        self._started = time.monotonic()
        self._policy = RetryPolicy(self.channel, self.request, self.budget.seconds_left, self.is_trial)

    def try_once(self) -> CallResult[T]:
        """Wait for any backoff, send the request, and judge the reply.

        Raises:
            RetryError: The server failed, and the request is to be sent again.
            OutageError: The server cannot be used.
        """
        channel, budget, retries = self.channel, self.budget, self._policy.retries
        if budget.calls_left <= 0:
            return self._record(CallError("call_budget", f"all {budget.model_calls} model calls are spent"))
        if budget.seconds_left <= 0:
            return self._record(CallError("timeout", f"the deadline of {budget.seconds:g} s has passed"))
        if retries:
            channel.gate.sleep(self._policy.wait_s)
            if retries[-1].failure_class == "connection":
                channel.provider.warm()  # A server that was restarted loads its weights outside the deadline.
        exchange = channel.send(self.request, budget.seconds_left, priority=len(retries))
        if isinstance(exchange.result, ServerError) and self._policy.should_retry(exchange.result):
            raise RetryError(f"{retries[-1].detail}. The next try first waits {self._policy.wait_s:.2g} s.")
        if isinstance(exchange.result, Reply):
            channel.health.add_controls([self.request])
            if retries:
                channel.health.lapsed()
        return self.finish(exchange)

    def describe(self, result: CallResult[T]) -> str:
        """Return the action and the verdict as a line for a log."""
        attempt = result.attempt
        action = result.value if attempt.status == "accepted" else self.fallback
        return f"Action: {action}. Verdict: {attempt.verdict} ({attempt.cost.latency_s:.2f} s)."

    def finish(self, exchange: Exchange) -> CallResult[T]:
        """Judge an exchange, and charge it to the budget."""
        if isinstance(exchange.result, CallError):
            return self._record(exchange.result, exchange)
        try:
            return self._record(None, exchange, judged(exchange.result, self.request.max_output_tokens, self.judge))
        except CallError as error:
            return self._record(error, exchange)

    def _record(
        self, error: CallError | None, exchange: Exchange | None = None, value: T | None = None
    ) -> CallResult[T]:
        failure_class, retries = error.failure_class if error else None, self._policy.retries
        reply = exchange.result if exchange and isinstance(exchange.result, Reply) else None
        latency_s, tool = exchange.latency_s if exchange else 0.0, self.request.tool
        attempt = Attempt(
            status=FAILURE_STATUS[failure_class] if failure_class else "accepted",
            failure_class=failure_class,
            detail=self.channel.provider.clean(str(error))[:MAX_DETAIL_CHARACTERS] if error else None,
            request=self.request,
            reply=reply,
            cost=Cost(
                latency_s=round(latency_s, 6),
                model_calls=int(exchange is not None and failure_class not in _NOT_READ),
                tool_calls=len(calls_of(reply, tool) if tool else reply.tool_calls) if reply else 0,
                prompt_tokens=reply.prompt_tokens if reply else None,
                completion_tokens=reply.completion_tokens if reply else None,
                waited_s=round(max(0.0, time.monotonic() - self._started - latency_s), 3),
                refusals=[failure_class, *(item.failure_class for item in retries)].count("rate_limited"),
            ),
            retries=retries,
        )
        self.budget.attempts.append(attempt)
        return CallResult(attempt, value)
