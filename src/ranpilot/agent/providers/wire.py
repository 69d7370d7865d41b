"""The parts of a chat message that the OpenAI and Ollama protocols share."""

import json
from typing import Any

from ranpilot.agent.errors import TransientError
from ranpilot.agent.judge import arguments_text
from ranpilot.agent.messages import Message, Reply, Request, ToolCall, split_thoughts

_REASONING_FIELDS = ("reasoning", "reasoning_content", "thinking")


def wire_message(message: Message) -> dict[str, Any]:
    if message.original:
        return {"role": message.role} | dict(json.loads(message.original))
    answered = {"tool_call_id": message.call_id} if message.call_id else {}
    return {"role": message.role, "content": message.content} | answered


def wire_tools(request: Request) -> list[dict[str, Any]]:
    """Return the request's tools as the protocol lists them, or none if calls are made in text."""
    form = request.form
    if form.calls_in_text or not (request.tool or form.lists_tools_throughout):
        return []
    return [
        {"type": "function", "function": tool.plain() | {"parameters": form.adapt(tool.parameters)}}
        for tool in request.tools
    ]


def read_message(message: dict[str, Any]) -> Reply:
    """Return the text, the reasoning and the tool calls of a chat message."""
    content, shown = message.get("content") or "", [message.get(name) for name in _REASONING_FIELDS]
    if isinstance(content, list):
        shown += [json.dumps(part["thinking"]) for part in content if "thinking" in part]
        content = "".join(part.get("text", "") for part in content)
    thoughts, text = split_thoughts(content)
    calls = [
        ToolCall(
            name=call["function"]["name"],
            arguments=arguments_text(call["function"].get("arguments", "")),
            id=read_name(call.get("id")),
        )
        for call in message.get("tool_calls") or []
    ]
    reasoning = next((item for item in shown if isinstance(item, str) and item.strip()), thoughts)
    return Reply(text=text, reasoning=reasoning, tool_calls=calls, original=json.dumps(message))


def read_count(value: object) -> int | None:
    return value if type(value) is int and 0 <= value < 2**40 else None


def read_name(value: object) -> str | None:
    return str(value) if value else None


def require_output(reply: Reply) -> Reply:
    """Raise TransientError for a reply in which nothing was generated, as gateways send when their upstream fails."""
    if not (reply.text or reply.tool_calls or reply.reasoning or reply.truncated or reply.completion_tokens):
        raise TransientError("malformed_reply", "HTTP 200 with an empty completion")
    return reply
