"""The deadline and the call budget around a provider."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import TypeVar

from ranpilot.agent.judge import calls_of, judged
from ranpilot.agent.messages import Reply, Request, ToolCall
from ranpilot.agent.outcome import FAILURE_STATUS, Attempt, CallError, Cost, Outcome
from ranpilot.agent.provider import Provider

T = TypeVar("T")
MAX_DETAIL_CHARACTERS = 300


@dataclass
class Budget:
    """What a task may still spend. Only time inside `ask` counts, so queueing and loading are free."""

    seconds: float
    model_calls: int
    attempts: list[Attempt] = field(default_factory=list)

    @property
    def seconds_left(self) -> float:
        return self.seconds - sum(attempt.cost.latency_s for attempt in self.attempts)

    @property
    def calls_left(self) -> int:
        return self.model_calls - sum(attempt.cost.model_calls for attempt in self.attempts)


def ask(provider: Provider, request: Request, budget: Budget, judge: Callable[[Reply], T]) -> Outcome[T]:
    """One call, back within the budget's time whatever the provider does. `judge` raises CallError to refuse."""
    started, called = time.monotonic(), False
    reply = value = failure = None
    try:
        if budget.calls_left <= 0:
            raise CallError("call_budget", f"all {budget.model_calls} model calls are spent")
        if budget.seconds_left <= 0:
            raise CallError("timeout", f"the deadline of {budget.seconds:g} s has passed")
        called = True
        reply = storable(_complete_in_time(provider, request, budget.seconds_left), provider)
        value = judged(reply, judge)
    except CallError as error:
        failure = error
    calls = [] if reply is None else calls_of(reply, request.tool) if request.tool else reply.tool_calls
    attempt = Attempt(
        status=FAILURE_STATUS[failure.failure_class] if failure else "accepted",
        failure_class=failure.failure_class if failure else None,
        detail=_clean(str(failure), provider)[:MAX_DETAIL_CHARACTERS] if failure else None,
        reply=reply,
        cost=Cost(
            latency_s=round(time.monotonic() - started, 6),
            model_calls=int(called and not (failure and failure.failure_class == "quarantined")),
            tool_calls=len(calls),
            prompt_tokens=reply.prompt_tokens if reply else None,
            completion_tokens=reply.completion_tokens if reply else None,
        ),
    )
    budget.attempts.append(attempt)
    return Outcome(attempt, value)


def _complete_in_time(provider: Provider, request: Request, timeout_s: float) -> Reply:
    result: Future[Reply] = Future()

    def work() -> None:
        try:
            result.set_result(provider.complete(request, timeout_s))
        except CallError as error:
            result.set_exception(error)
        except Exception as error:
            result.set_exception(CallError("provider_error", f"{type(error).__name__}: {error}"))

    threading.Thread(target=work, daemon=True).start()
    try:
        return result.result(timeout_s)
    except TimeoutError:
        provider.abandon()
        raise CallError("timeout", f"no complete reply within {timeout_s:.3g} s") from None


def _clean(text: str, provider: Provider) -> str:
    return provider.redact(text).encode(errors="replace").decode()


def storable(reply: Reply, provider: Provider) -> Reply:
    """The reply with no secret, no lone surrogate and Unix line ends: the form that is judged and stored."""
    return reply.replace(
        text=_clean(reply.text, provider).replace("\r\n", "\n"),
        tool_calls=[
            ToolCall(name=_clean(call.name, provider), arguments=_clean(call.arguments, provider))
            for call in reply.tool_calls
        ],
        fingerprint=reply.fingerprint and _clean(reply.fingerprint, provider)[:MAX_DETAIL_CHARACTERS],
    )
