"""What goes to a model and what comes back, whatever the provider."""

import json
from typing import Any, Literal

from pydantic import Field

from ranpilot.agent.form import Form
from ranpilot.records import Record


class ToolCall(Record):
    """One call that a model made."""

    name: str
    arguments: str
    """The JSON text as the model wrote it, so that repeated keys and malformed text can be judged."""
    id: str | None = None


class Message(Record):
    """One turn of a conversation."""

    role: Literal["system", "user", "assistant", "tool"]
    content: str = ""
    original: str | None = None
    """The server's own message as JSON text. It is sent back unchanged, because some servers sign their calls."""
    call_id: str | None = None
    """The id of the call that a tool message answers."""


class ToolSpec(Record):
    """A tool as a model is told about it."""

    name: str
    description: str
    parameters: dict[str, Any]
    """The JSON schema of its arguments."""


class Request(Record):
    """One request to a model."""

    messages: list[Message]
    max_output_tokens: int
    """The limit on the answer. A model that reasons gets the form's allowance on top of it."""
    tool: ToolSpec | None = None
    """If set, the model must call this tool or one of `other_tools`. Otherwise it answers in text."""
    other_tools: list[ToolSpec] = Field(default_factory=list)
    """The further tools of the conversation."""
    answer_schema: dict[str, Any] | None = None
    """The JSON schema of a text answer, for providers that can enforce one."""
    temperature: float = 0.0
    turn: int = 0
    """The number of the decision in its campaign. It drives the scripted provider and varies the seed."""
    form: Form = Form()

    def in_form(self, form: Form) -> "Request":
        """Return the request for a server with this form. If it takes no tools, the first question describes them."""
        messages = list(self.messages)
        if self.tools and form.calls_in_text:
            first = next(index for index, message in enumerate(messages) if message.role == "user")
            messages[first] = messages[first].replace(content=messages[first].content + self._tools_in_words())
        return self.replace(messages=messages, form=form)

    def _tools_in_words(self) -> str:
        listed = "".join(f"\nTool: {json.dumps(tool.plain())}" for tool in self.tools)
        if len(self.tools) == 1:
            return f"\n{listed}\nReply with its arguments alone, as one JSON object."
        return f'\n{listed}\nReply with one call alone, as the JSON object {{"name": ..., "arguments": {{...}}}}.'

    @property
    def tools(self) -> list[ToolSpec]:
        """All the tools of the conversation."""
        return [self.tool, *self.other_tools] if self.tool else self.other_tools

    @property
    def token_limit(self) -> int:
        """The limit to send, since servers count the reasoning and the answer together."""
        return self.max_output_tokens + self.form.reasoning_tokens

    @property
    def seed(self) -> int | None:
        """The seed to send. Each sampled decision gets its own, so that they do not share their random numbers."""
        is_sampled = self.temperature > 0 or not self.form.send_temperature
        return self.form.seed + self.turn if is_sampled and self.form.seed is not None else self.form.seed

    @property
    def text_schema(self) -> dict[str, Any] | None:
        """The JSON schema that the server is to enforce on the reply's text, if any."""
        form = self.form
        if self.tool is None:
            return form.adapt(self.answer_schema) if self.answer_schema and form.constrain_text else None
        if form.call != "json_schema":
            return None
        if not self.other_tools:
            return form.adapt(self.tool.parameters)
        return {"anyOf": [_named_call(tool.name, form.adapt(tool.parameters)) for tool in self.tools]}


def _named_call(name: str, arguments: dict[str, Any]) -> dict[str, Any]:
    properties = {"name": {"type": "string", "enum": [name]}, "arguments": arguments}
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


class Reply(Record):
    """A model's answer to one request."""

    text: str = ""
    tool_calls: list[ToolCall] = Field(default_factory=list)
    calls_in_text: bool = False
    """Whether the server took no tools, so that calls are read from the text."""
    truncated: bool = False
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    """The tokens of the answer and of the reasoning."""
    fingerprint: str | None = None
    reasoning: str = ""
    """The model's reasoning, if the server shows it."""
    reasoning_tokens: int | None = None
    served_model: str | None = None
    """The model name that the server gave in its reply."""
    rejection: str | None = None
    """The server's words, if it reported an error in place of an answer that was invalid or cut off."""
    original: str | None = None
    """The server's own message, for `Message.original`. It is stored only where the conversation may go on."""

    def as_message(self) -> Message:
        """Return the reply as the assistant's turn of a conversation."""
        return Message(role="assistant", content=self.text, original=self.original)

    def tool_result(self, content: str) -> Message:
        """Return the turn that answers the reply's call.

        A call that was made in text is answered as the user, because many chat templates drop tool messages.
        """
        if self.tool_calls:
            return Message(role="tool", content=content, call_id=self.tool_calls[0].id)
        return Message(role="user", content=content)


class ModelIdentity(Record):
    """Which model answered."""

    provider: str
    model: str
    revision: str | None = None
    """The commit or the digest of the weights, if the provider gives one."""


def split_thoughts(text: str) -> tuple[str, str]:
    """Split text into its reasoning and its answer. The opening tag may be absent, as some templates write it."""
    thoughts, closed, answer = text.partition("</think>")
    is_opened = thoughts.lstrip().startswith("<think>")
    if is_opened or (closed and not thoughts.lstrip().startswith("{")):
        return thoughts.strip().removeprefix("<think>").strip(), answer.strip()
    return "", text
