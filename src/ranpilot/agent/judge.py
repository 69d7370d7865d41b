"""Strict reading of a reply. Every provider's output passes through here, and again when evidence is verified."""

import json
import math
import re
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from typing import Any, NoReturn, TypeVar

from jsonschema import Draft202012Validator
from jsonschema.exceptions import best_match

from ranpilot.agent.errors import CallError
from ranpilot.agent.messages import Reply, ToolCall, ToolSpec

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
    """Return a call's arguments as JSON text, whether they came as text or as an object."""
    if isinstance(arguments, JsonObject):
        return "{" + ", ".join(f"{json.dumps(key)}: {json.dumps(value)}" for key, value in arguments.pairs) + "}"
    return arguments if isinstance(arguments, str) else json.dumps(arguments)


def unfenced(text: str) -> str:
    """Return text without any reasoning before it, and without a code fence around it."""
    text = text.strip()
    if text.startswith("<think>"):
        text = text.partition("</think>")[2].strip()
    fence = _FENCE.fullmatch(text)
    return fence[1].strip() if fence else text


def strict_object(text: str, keys: Collection[str], required: Collection[str] | None = None) -> dict[str, Any]:
    """Parse a JSON object that has only these keys, each at most once, and only finite numbers.

    By default every key is required. Raise CallError for anything else.
    """

    def refuse(constant: str) -> NoReturn:
        raise ValueError(f"{constant} is not JSON")

    def finite(number: str) -> float:
        if math.isinf(value := float(number)):
            raise CallError("invalid_value", f"{number[:20]} is too large")
        return value

    try:
        found = json.loads(text, object_pairs_hook=JsonObject, parse_constant=refuse, parse_float=finite)
    except (ValueError, RecursionError) as error:
        raise CallError("malformed_json", str(error)) from None
    if not isinstance(found, JsonObject):
        raise CallError("malformed_json", "expected one JSON object")
    if len(found.pairs) != len(found):
        raise CallError("duplicate_key", "a key appears more than once")
    if extra := [key for key in found if key not in keys]:
        raise CallError("extra_key", f"unexpected key {extra[0]!r}; the keys are: {', '.join(keys) or 'none'}")
    if missing := [key for key in (keys if required is None else required) if key not in found]:
        raise CallError("missing_key", f"missing key {missing[0]!r}")
    return dict(found)


def check_arguments(arguments: dict[str, Any], tool: ToolSpec) -> None:
    """Raise CallError unless the arguments fit the tool's JSON schema."""
    if error := best_match(Draft202012Validator(tool.parameters).iter_errors(arguments)):
        raise CallError("invalid_value", f"{'.'.join(map(str, error.path)) or tool.name}: {error.message[-300:]}")
    try:
        json.dumps(arguments, ensure_ascii=False).encode()
    except (UnicodeError, RecursionError):
        raise CallError("invalid_value", "the arguments hold broken text, or are nested too deeply") from None


def calls_of(reply: Reply, tool: ToolSpec) -> list[ToolCall]:
    """Return the calls in a reply. Bare arguments in its text count as a call to `tool`."""
    if reply.tool_calls or not reply.calls_in_text:
        return reply.tool_calls
    text = unfenced(reply.text)
    if "<tool_call>" in text:
        return [_unwrap(unfenced(part.partition("</tool_call>")[0]), tool) for part in text.split("<tool_call>")[1:]]
    return [_unwrap(text, tool)] if text.startswith(("{", "[")) else []


def _unwrap(text: str, tool: ToolSpec) -> ToolCall:
    """Read `{name|tool, arguments|parameters}` as that call, and anything else as the bare arguments of `tool`."""
    with suppress(ValueError, RecursionError):
        found = load_json(text)
        if isinstance(found, JsonObject) and len(found.pairs) == 2:
            name = found.get("name", found.get("tool"))
            arguments = found.get("arguments", found.get("parameters"))
            if isinstance(name, str) and arguments is not None:
                return ToolCall(name=ascii(name)[1:-1], arguments=arguments_text(arguments))
    return ToolCall(name=tool.name, arguments=text)


def single_call(reply: Reply, tools: Sequence[ToolSpec]) -> tuple[str, dict[str, Any]]:
    """Return the tool's name and the arguments of a reply's one call. Raise CallError unless it makes exactly one.

    The keys are checked here. `check_arguments` checks the values.
    """
    by_name = {tool.name: tool for tool in tools}
    calls = calls_of(reply, tools[0] if len(tools) == 1 else tools[0].replace(name="(unnamed)"))
    if not calls:
        raise CallError("no_call", f"the reply does not call {' or '.join(by_name)}")
    if len(calls) > 1:
        raise CallError("multiple_calls", f"the reply makes {len(calls)} calls")
    if (tool := by_name.get(calls[0].name)) is None:
        raise CallError("unknown_tool", f"there is no tool {calls[0].name!r} now; the tools are: {', '.join(by_name)}")
    schema = tool.parameters
    return tool.name, strict_object(
        calls[0].arguments.strip() or "{}", schema["properties"], schema.get("required", ())
    )


def judged(reply: Reply, max_output_tokens: int, judge: Callable[[Reply], T]) -> T:
    """Return what `judge` makes of a reply, or raise CallError if the reply broke its token limit.

    A reply that was cut off is refused even if it looks whole. So is an answer that used the allowance for reasoning,
    if the server counts the two apart.
    """
    if reply.truncated:
        raise CallError("token_limit", "the reply was cut off at the token limit")
    if reply.rejection:
        raise CallError("rejected_output", reply.rejection)
    if reply.reasoning_tokens and (reply.completion_tokens or 0) - reply.reasoning_tokens > max_output_tokens:
        raise CallError("token_limit", f"the answer is longer than its limit of {max_output_tokens} tokens")
    return judge(reply)
