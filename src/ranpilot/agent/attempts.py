"""The stored record of a model call: how it ended, what it cost, and how often it was sent again."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Generic, Literal, TypeVar

from pydantic import Field

from ranpilot.agent.messages import Reply, Request
from ranpilot.records import Record

T = TypeVar("T")
HIGH_FALLBACK_RATE = 0.1
"""When at least this share of the calls failed, reports say so before anything else."""
MAX_CAUSE_CHARACTERS = 400
MAX_DETAIL_CHARACTERS = 2000
Status = Literal["accepted", "invalid", "truncated", "timed_out", "server_error"]

FAILURE_STATUS: dict[str, Status] = {
    "no_call": "invalid",
    "multiple_calls": "invalid",
    "unknown_tool": "invalid",
    "malformed_json": "invalid",
    "duplicate_key": "invalid",
    "extra_key": "invalid",
    "missing_key": "invalid",
    "invalid_value": "invalid",
    "duplicate_call": "invalid",
    "unknown_option": "invalid",
    "wrong_count": "invalid",
    "call_budget": "invalid",
    "rejected_output": "invalid",
    "agent_error": "invalid",
    "token_limit": "truncated",
    "timeout": "timed_out",
    "quarantined": "timed_out",
    "connection": "server_error",
    "rate_limited": "server_error",
    "http_error": "server_error",
    "redirect": "server_error",
    "oversized_reply": "server_error",
    "malformed_reply": "server_error",
    "provider_error": "server_error",
}


class Cost(Record):
    """What one call used."""

    latency_s: float = 0.0
    """The duration of the last request. Only this time counts against the deadline."""
    model_calls: int = 0
    tool_calls: int = 0
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    waited_s: float = 0.0
    """The time spent behind ranpilot's other calls and on retries."""
    refusals: int = 0
    """How often the server said that it was too busy for the request."""


class Retry(Record):
    """A request that the server failed, and that was then sent again."""

    failure_class: str
    detail: str
    """The server's own words."""
    control_answered: bool | None = None
    """Whether the server answered the control request that followed. Null if none was sent."""


class Attempt(Record):
    """The stored trace of one call."""

    status: Status
    failure_class: str | None = None
    detail: str | None = None
    """What was wrong. For a server error, these are the server's own words."""
    request: Request | None = None
    reply: Reply | None = None
    cost: Cost
    retries: list[Retry] = Field(default_factory=list)

    @property
    def verdict(self) -> str:
        """The status with its cause, as one line of text."""
        return ": ".join(filter(None, [self.status, self.failure_class, self.detail]))


@dataclass(frozen=True)
class CallResult(Generic[T]):
    """A finished call."""

    attempt: Attempt
    value: T | None = None
    """What the judge made of the reply, or None if the call failed."""


@dataclass
class Budget:
    """The time and the calls that one task may spend. Queueing, retries and loading weights cost nothing."""

    seconds: float
    model_calls: int
    attempts: list[Attempt] = field(default_factory=list)

    @property
    def seconds_left(self) -> float:
        return self.seconds - sum(attempt.cost.latency_s for attempt in self.attempts)

    @property
    def calls_left(self) -> int:
        return self.model_calls - sum(attempt.cost.model_calls for attempt in self.attempts)


def total_tokens(counts: Iterable[int | None]) -> int | None:
    """Return the sum of the counts that are known, or None if none is."""
    known = [count for count in counts if count is not None]
    return sum(known) if known else None


def main_failure(failures: Iterable[tuple[str | None, str | None]]) -> str | None:
    """Return the most common failure class among (class, detail) pairs, with the detail of its first case."""
    details: dict[str, list[str | None]] = {}
    for failure_class, detail in failures:
        if failure_class:
            details.setdefault(failure_class, []).append(detail)
    commonest = max(details, key=lambda name: len(details[name]), default=None)
    return commonest and f"{commonest}: {(details[commonest][0] or '')[:MAX_CAUSE_CHARACTERS]}"
