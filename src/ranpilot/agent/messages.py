"""What goes to a model and what comes back, whatever the provider."""

import json
from typing import Any, Literal

from pydantic import Field

from ranpilot.agent.form import Form
from ranpilot.records import Record


class ToolCall(Record):
    name: str
    arguments: str
    """JSON text as the model wrote it, so that repeated keys and malformed text survive to be judged."""
    id: str | None = None


class Message(Record):
    role: Literal["system", "user", "assistant", "tool"]
    content: str = ""
    original: str | None = None
    """The server's own message as JSON text. It is sent back as it came, since some servers sign their calls."""
    call_id: str | None = None
    """The call that a tool message answers."""


class Tool(Record):
    name: str
    description: str
    parameters: dict[str, Any]
    """A JSON schema."""


class Request(Record):
    messages: list[Message]
    max_output_tokens: int
    """The limit on the answer, without the form's allowance for reasoning."""
    tool: Tool | None = None
    """The one tool that the model must call; without it the model answers in text."""
    other_tools: list[Tool] = Field(default_factory=list)
    """Further tools of the conversation."""
    answer_schema: dict[str, Any] | None = None
    """The shape of a text answer, for providers that can constrain it."""
    temperature: float = 0.0
    turn: int = 0
    """The request's place in its caller's sequence. It drives the scripted provider and varies the seed."""
    form: Form = Form()

    def in_form(self, form: Form) -> "Request":
        """The request as one server gets it. Where no tool is sent, the last message describes it."""
        messages = list(self.messages)
        if self.tool and form.calls_in_text:
            tool = {"name": self.tool.name, "description": self.tool.description, "parameters": self.tool.parameters}
            note = f"\n\nTool: {json.dumps(tool)}\nReply with its arguments alone, as one JSON object."
            messages[-1] = messages[-1].replace(content=messages[-1].content + note)
        return self.replace(messages=messages, form=form)

    @property
    def tools(self) -> list[Tool]:
        return [self.tool, *self.other_tools] if self.tool else self.other_tools

    @property
    def token_limit(self) -> int:
        """Servers count reasoning and the answer together."""
        return self.max_output_tokens + self.form.reasoning_tokens

    @property
    def seed(self) -> int | None:
        """Sampled replies each get a seed of their own: with one for all, they would share their random numbers."""
        is_sampled = self.temperature > 0 or not self.form.send_temperature
        return self.form.seed + self.turn if is_sampled and self.form.seed is not None else self.form.seed

    @property
    def text_schema(self) -> dict[str, Any] | None:
        """The schema that the reply's text is to be constrained to."""
        if self.tool:
            return self.form.adapt(self.tool.parameters) if self.form.call == "json_schema" else None
        return self.form.adapt(self.answer_schema) if self.answer_schema and self.form.constrain_text else None


class Reply(Record):
    text: str = ""
    tool_calls: list[ToolCall] = Field(default_factory=list)
    calls_in_text: bool = False
    """Whether the request had no tool channel, so that calls are read from the text."""
    truncated: bool = False
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    """Reasoning included."""
    fingerprint: str | None = None
    reasoning: str = ""
    """The model's thoughts, where the server shows them."""
    reasoning_tokens: int | None = None
    served_model: str | None = None
    """The name under which the server answered."""
    rejection: str | None = None
    """The server's words, if it reported an error in place of an answer that was invalid or cut off."""
    original: str | None = Field(default=None, exclude=True)
    """For `Message.original`. It repeats the other fields, so it is not stored with them."""

    def as_message(self) -> Message:
        return Message(role="assistant", content=self.text, original=self.original)

    def tool_result(self, content: str) -> Message:
        """A call that was made in text is answered as a user would: many chat templates drop tool messages."""
        if self.tool_calls:
            return Message(role="tool", content=content, call_id=self.tool_calls[0].id)
        return Message(role="user", content=content)


class ModelIdentity(Record):
    provider: str
    model: str
    revision: str | None = None
    """The commit or digest of the weights, where the provider exposes one."""


def split_thoughts(text: str) -> tuple[str, str]:
    """The reasoning and the answer, of text that may hold both. Some templates write the opening tag themselves."""
    thoughts, closed, answer = text.partition("</think>")
    is_opened = thoughts.lstrip().startswith("<think>")
    if is_opened or (closed and not thoughts.lstrip().startswith("{")):
        return thoughts.strip().removeprefix("<think>").strip(), answer.strip()
    return "", text
