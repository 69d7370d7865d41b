"""The form of request that one server accepts, and the alternatives that a trial chooses among."""

from dataclasses import dataclass
from typing import Any, Literal

from pydantic import Field

from ranpilot.records import Record

CallMode = Literal["tool", "json_schema", "optional_tool", "text"]
TokenLimitField = Literal["max_tokens", "max_completion_tokens"]
ThinkingSwitch = Literal["none", "chat_template_kwargs", "reasoning_effort", "think"]
_CALL_WORDS: dict[CallMode, str] = {
    "tool": "a required tool call",
    "json_schema": "JSON under a schema",
    "optional_tool": "a tool call that the server cannot force",
    "text": "JSON that the server cannot constrain",
}


class ReasoningLimits(Record):
    """The extra tokens and time that a reasoning model gets, on top of the limits on its answer."""

    reasoning_tokens: int = Field(default=8192, ge=0, le=65536)
    reasoning_timeout_s: float = Field(default=300.0, ge=0, le=3600)


class Form(Record):
    call: CallMode = "tool"
    """How a call to the tool is obtained. In `json_schema` and `text`, the reply's text is the call."""
    plain_schema: bool = False
    """Whether schemas go without numeric enums and `additionalProperties`. Replies are judged as strictly."""
    constrain_text: bool = True
    """Whether an answer that is no tool call is held to its schema."""
    lists_tools_throughout: bool = False
    """Whether the tools are still listed when a text answer is due. Bedrock refuses the conversation otherwise."""
    token_limit_field: TokenLimitField = "max_tokens"
    send_temperature: bool = True
    seed: int | None = None
    """The sampling seed, or null if the server refuses one."""
    forbid_parallel_calls: bool = True
    thinking_switch: ThinkingSwitch = "none"
    """The request field that turns thinking off."""
    reasoning_tokens: int = Field(default=0, ge=0)
    reasoning_timeout_s: float = Field(default=0.0, ge=0)
    """The extra time for reasoning. It and `reasoning_tokens` are zero unless the model was seen to reason."""

    @property
    def calls_in_text(self) -> bool:
        return self.call in ("json_schema", "text")

    def adapt(self, schema: dict[str, Any]) -> dict[str, Any]:
        """Return an object's JSON schema as this server takes it."""
        if not self.plain_schema:
            return schema
        properties = {
            name: {"type": item["type"], "description": f"One of {item['enum']}."}
            if "enum" in item and item.get("type", "string") != "string"
            else item
            for name, item in schema["properties"].items()
        }
        return {"type": "object", "properties": properties, "required": schema.get("required", [])}

    def __str__(self) -> str:
        parts = [f"answers with {_CALL_WORDS[self.call]}"]
        if self.reasoning_tokens:
            parts.append(f"may think for {self.reasoning_tokens} tokens and {self.reasoning_timeout_s:g} s more")
        if not self.send_temperature:
            parts.append("samples at its server's own temperature")
        return ", ".join(parts)


@dataclass(frozen=True)
class FormChoices:
    """The alternatives that a provider offers for each part of a request, best first.

    A user's setting leaves only one.
    """

    calls: tuple[CallMode, ...]
    thinking_switches: tuple[ThinkingSwitch, ...]
    token_limit_fields: tuple[TokenLimitField, ...] = ("max_tokens",)
