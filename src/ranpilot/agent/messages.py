"""What goes to a model and what comes back, whatever the provider."""

from dataclasses import dataclass
from typing import Any, Literal

from ranpilot.records import Record


class ToolCall(Record):
    name: str
    arguments: str
    """JSON text as the model wrote it, so that repeated keys and malformed text survive to be judged."""


class Message(Record):
    role: Literal["system", "user", "assistant", "tool"]
    content: str = ""
    tool_call: ToolCall | None = None
    """The call that an assistant message made."""


class Tool(Record):
    name: str
    description: str
    parameters: dict[str, Any]
    """A JSON schema."""


@dataclass(frozen=True)
class Request:
    messages: list[Message]
    max_output_tokens: int
    tool: Tool | None = None
    """The one tool that the model must call; without it the model answers in text."""
    answer_schema: dict[str, Any] | None = None
    """The shape of a text answer, for providers that can constrain it."""
    temperature: float = 0.0
    turn: int = 0
    """The request's place in its caller's sequence. It drives the scripted provider and is never sent."""


class Reply(Record):
    text: str = ""
    tool_calls: list[ToolCall] = []  # noqa: RUF012
    calls_in_text: bool = False
    """Whether the provider has no tool channel, so that calls are read from the text."""
    truncated: bool = False
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    fingerprint: str | None = None


class ModelIdentity(Record):
    provider: str
    model: str
    revision: str | None = None
    """The commit or digest of the weights, where the provider exposes one."""
