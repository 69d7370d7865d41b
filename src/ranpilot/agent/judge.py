"""Strict reading of a reply. Every provider's output passes through here, and again when evidence is verified."""

import json
import re
from collections.abc import Callable, Collection
from contextlib import suppress
from typing import Any, NoReturn, TypeVar

from ranpilot.agent.errors import CallError
from ranpilot.agent.messages import Reply, Tool, ToolCall

T = TypeVar("T")
_FENCE = re.compile(r"```(?:json)?(.*)```", re.DOTALL | re.IGNORECASE)


class JsonObject(dict[str, Any]):
    """A parsed object that remembers repeated keys, which `dict` would hide."""

    def __init__(self, pairs: list[tuple[str, Any]]) -> None:
        super().__init__(pairs)
        self.pairs = pairs


def load_json(text: str | bytes) -> Any:
    return json.loads(text, object_pairs_hook=JsonObject)


def arguments_text(arguments: object) -> str:
    """Arguments as JSON text, whether they came as text or as an object."""
    if isinstance(arguments, JsonObject):
        return "{" + ", ".join(f"{json.dumps(key)}: {json.dumps(value)}" for key, value in arguments.pairs) + "}"
    return arguments if isinstance(arguments, str) else json.dumps(arguments)


def unfenced(text: str) -> str:
    """Text without a leading thought or a code fence around the whole of it."""
    text = text.strip()
    if text.startswith("<think>"):
        text = text.partition("</think>")[2].strip()
    fence = _FENCE.fullmatch(text)
    return fence[1].strip() if fence else text


def strict_object(text: str, keys: Collection[str]) -> dict[str, Any]:
    """A JSON object with exactly these keys, each once, and no NaN."""

    def refuse(constant: str) -> NoReturn:
        raise ValueError(f"{constant} is not JSON")

    try:
        found = json.loads(text, object_pairs_hook=JsonObject, parse_constant=refuse)
    except (ValueError, RecursionError) as error:
        raise CallError("malformed_json", str(error)) from None
    if not isinstance(found, JsonObject):
        raise CallError("malformed_json", "expected one JSON object")
    if len(found.pairs) != len(found):
        raise CallError("duplicate_key", "a key appears more than once")
    if extra := [key for key in found if key not in keys]:
        raise CallError("extra_key", f"unexpected key {extra[0]!r}")
    if missing := [key for key in keys if key not in found]:
        raise CallError("missing_key", f"missing key {missing[0]!r}")
    return dict(found)


def calls_of(reply: Reply, tool: Tool) -> list[ToolCall]:
    if reply.tool_calls or not reply.calls_in_text:
        return reply.tool_calls
    text = unfenced(reply.text)
    if "<tool_call>" in text:
        return [_unwrap(unfenced(part.partition("</tool_call>")[0]), tool) for part in text.split("<tool_call>")[1:]]
    return [_unwrap(text, tool)] if text.startswith(("{", "[")) else []


def _unwrap(text: str, tool: Tool) -> ToolCall:
    """`{name|tool, arguments|parameters}` becomes that call; anything else is taken for bare arguments."""
    with suppress(ValueError, RecursionError):
        found = load_json(text)
        if isinstance(found, JsonObject) and len(found.pairs) == 2:
            name = found.get("name", found.get("tool"))
            arguments = found.get("arguments", found.get("parameters"))
            if isinstance(name, str) and arguments is not None:
                return ToolCall(name=ascii(name)[1:-1], arguments=arguments_text(arguments))
    return ToolCall(name=tool.name, arguments=text)


def single_call(reply: Reply, tool: Tool) -> dict[str, Any]:
    """The arguments of the reply's one call to the tool."""
    calls = calls_of(reply, tool)
    if not calls:
        raise CallError("no_call", f"the reply does not call {tool.name}")
    if len(calls) > 1:
        raise CallError("multiple_calls", f"the reply makes {len(calls)} calls")
    if calls[0].name != tool.name:
        raise CallError("unknown_tool", f"there is no tool {calls[0].name!r}")
    return strict_object(calls[0].arguments.strip() or "{}", tool.parameters["properties"])


def judged(reply: Reply, max_output_tokens: int, judge: Callable[[Reply], T]) -> T:
    """A reply cut off at the token limit is refused even where what arrived looks whole.

    So is an answer that ran on into the allowance for reasoning, where the server counts the two apart.
    """
    if reply.truncated:
        raise CallError("token_limit", "the reply was cut off at the token limit")
    if reply.rejection:
        raise CallError("rejected_output", reply.rejection)
    if reply.reasoning_tokens and (reply.completion_tokens or 0) - reply.reasoning_tokens > max_output_tokens:
        raise CallError("token_limit", f"the answer is longer than its limit of {max_output_tokens} tokens")
    return judge(reply)
