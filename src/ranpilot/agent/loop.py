"""The bounded loop of model calls and tool calls, which campaigns and troubleshooting share."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, Protocol, TypeAlias, TypeVar

from ranpilot.agent.attempts import Attempt, Budget, CallResult
from ranpilot.agent.messages import Message, Reply, Request

T = TypeVar("T")
T_co = TypeVar("T_co", covariant=True)
MAX_QUOTED_CHARACTERS = 1000
Ask: TypeAlias = Callable[[Request, Budget, Callable[[Reply], Any]], CallResult[Any]]
"""Puts a request in the server's form, makes one call, judges its reply and charges the budget."""


@dataclass(frozen=True)
class Lookup:
    """A valid call to a tool that only reads. The loop runs it and gives the model its answer."""

    description: str
    run: Callable[[], str]

    def __str__(self) -> str:
        return f"call {self.description}"


class Dialogue(Protocol[T_co]):
    """What one job asks of a model."""

    def request(self, messages: list[Message], calls_left: int, tool_calls_left: int) -> Request | None:
        """Return the next request, or None if too few tool calls are left to finish."""

    def judge(self, reply: Reply) -> T_co | Lookup:
        """Return the final answer or a lookup. Raise CallError to refuse the reply."""

    def reminder(self) -> str:
        """Return the sentence that tells the model what to do after a refused reply."""


@dataclass(frozen=True)
class Conversation(Generic[T]):
    """How a dialogue ended."""

    answer: T | None
    """The final answer, or None if the model failed or ran out of budget."""
    failure_class: str | None
    attempts: list[Attempt]
    tool_calls: int
    messages: list[Message]
    """The messages of the last request, before they were put in the server's form."""


def converse(
    ask: Ask, dialogue: Dialogue[T], messages: list[Message], budget: Budget, max_tool_calls: int
) -> Conversation[T]:
    """Call the model until it gives a final answer, fails, or has spent its budget.

    A lookup is answered, and an invalid reply is refused with the reason, for as long as calls are left. A call with
    no reply, such as a late one, ends the conversation.
    """
    tool_calls = 0
    while request := dialogue.request(messages, budget.calls_left, max_tool_calls - tool_calls):
        result = ask(request, budget, dialogue.judge)
        attempt, reply = result.attempt, result.attempt.reply
        tool_calls += max(attempt.cost.tool_calls, attempt.failure_class == "duplicate_call")
        if reply and isinstance(result.value, Lookup):
            messages = [*messages, reply.as_message(), reply.tool_result(result.value.run())]
        elif reply is None or attempt.status == "accepted" or budget.calls_left <= 0:
            return Conversation(result.value, attempt.failure_class, budget.attempts, tool_calls, messages)
        else:
            refusal = Message(role="user", content=f"That was refused: {attempt.detail}. {dialogue.reminder()}")
            messages = [*messages, refused_turn(reply), refusal]
    return Conversation(None, "tool_call_limit", budget.attempts, tool_calls, messages)


def refused_turn(reply: Reply | None) -> Message:
    """Return a refused reply as a turn. Servers reject a call that has no result, and a message that has no text."""
    if reply and reply.text.strip() and not (reply.tool_calls or reply.truncated):
        return reply.as_message()
    calls = "".join(f"{call.name}({call.arguments})" for call in reply.tool_calls) if reply else ""
    return Message(
        role="assistant", content=((reply and reply.text.strip()) or calls or "(no text)")[:MAX_QUOTED_CHARACTERS]
    )
