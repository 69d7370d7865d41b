"""How a call ended and what it cost."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Generic, Literal, TypeVar

from ranpilot.agent.messages import Reply
from ranpilot.records import Record

T = TypeVar("T")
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


class CallError(Exception):
    """A model or its server failed; `failure_class` is a key of `FAILURE_STATUS`."""

    def __init__(self, failure_class: str, detail: str) -> None:
        super().__init__(detail)
        self.failure_class = failure_class


class Cost(Record):
    latency_s: float = 0.0
    model_calls: int = 0
    tool_calls: int = 0
    prompt_tokens: int | None = None
    completion_tokens: int | None = None


class Attempt(Record):
    """The stored trace of one call."""

    status: Status
    failure_class: str | None = None
    detail: str | None = None
    reply: Reply | None = None
    cost: Cost


@dataclass(frozen=True)
class Outcome(Generic[T]):
    attempt: Attempt
    value: T | None = None
    """What the judge made of an accepted reply."""


def total_tokens(counts: Iterable[int | None]) -> int | None:
    """The sum of the counts that are known, or None where none is."""
    known = [count for count in counts if count is not None]
    return sum(known) if known else None
