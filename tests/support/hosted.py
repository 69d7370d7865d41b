"""Imitations of real model servers, each with the quirks that its users have reported."""

import json
import threading
import time
from contextlib import nullcontext
from dataclasses import dataclass, field

THOUGHTS = "Let me weigh the options."
THINKING_TOKENS = 900
SIGNATURE = {"google": {"thought_signature": "c2lnbmVk"}}
TOKEN_LIMIT_REACHED = json.dumps(
    {"error": {"message": "Could not finish the message because max_tokens or model output limit was reached."}}
)
TOOL_USE_FAILED = json.dumps({"error": {"message": "Failed to call a function.", "code": "tool_use_failed"}})


def any_instance(schema, messages):
    """A valid answer: the ranker's own where its output is in the conversation, else each first allowed value."""
    if "final_answer" in schema["properties"]:
        outputs = [item["content"] for item in messages if '"prediction"' in (item.get("content") or "")]
        ids = json.loads(outputs[0])["prediction"] if outputs else ["C1"]
        return {"final_answer": "|".join(ids), "used_tool": True, "reason": "I agree."}
    return {name: item.get("enum", [1.4])[-1] for name, item in schema["properties"].items()}


@dataclass
class Hosted:
    """A behaviour for `ModelServer.imitate`. With no quirk set, it is a server that does all that it is asked."""

    refuses: tuple[str, ...] = ()
    """Fields that get a 400."""
    thinks: bool = False
    switch: str | None = None
    """The field that turns thinking off, if any does."""
    shows_thoughts: str | None = "reasoning_content"
    """A field of the message, `tags`, `closing tag`, `usage`, `total`, or None."""
    needs_thinking_off_for: tuple[str, ...] = ()
    forces_tools: bool = True
    takes_tools_at_all: bool = True
    ignores_schema: str | None = None
    """`always`, or `with thinking off`."""
    signs_calls: bool = False
    refuses_numeric_enums: bool = False
    needs_tools_listed: bool = False
    """Whether a conversation that holds a tool call must still list the tools."""
    takes_tool_results: bool = True
    rejects_prose: bool = False
    """Whether prose in place of a required call is reported as an error."""
    token_limit_is_400: bool = False
    refusal_status: int = 400
    models: tuple[str, ...] | None = None
    """The names that it answers to, each with the name of its base model."""
    context_tokens: int = 10**6
    latency_s: float = 0.0
    slots: int | None = None
    """Requests served at once; the others queue."""
    refuses_past: int | None = None
    busiest: int = 0
    refusals: int = 0
    _serving: int = 0
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def __post_init__(self):
        self._slots = threading.Semaphore(self.slots) if self.slots else nullcontext()

    def __call__(self, exchange):
        with self._lock:
            is_full = self.refuses_past is not None and self._serving >= self.refuses_past
            self._serving += not is_full
            self.refusals += is_full
            self.busiest = max(self.busiest, self._serving)
        if is_full:
            return exchange.send(429, '{"error": {"message": "Too many requests"}}', Retry_After=1)
        with self._slots:
            time.sleep(self.latency_s)
        with self._lock:
            self._serving -= 1
        body = exchange.body
        if problem := self._problem(body):
            return exchange.send(self.refusal_status, json.dumps({"error": {"message": problem}}))
        if self.models and body["model"] not in self.models:
            return exchange.send(404, '{"error": {"code": "DeploymentNotFound"}}')
        if self.token_limit_is_400 and THINKING_TOKENS * self._is_thinking(body) > self._limit(body):
            return exchange.send(400, TOKEN_LIMIT_REACHED)
        if self.rejects_prose and body.get("tool_choice") == "required" and "tool_calls" not in self._answer(body):
            return exchange.send(400, TOOL_USE_FAILED)
        reply = self._reply(body, exchange.path == "/api/chat")
        return exchange.send(200, json.dumps(reply | ({"model": "base-model"} if self.models else {})))

    def _is_thinking(self, body):
        return self.thinks and not (self.switch and self.switch in body)

    @staticmethod
    def _limit(body):
        return body.get("max_completion_tokens") or body.get("max_tokens") or body["options"]["num_predict"]

    def _problem(self, body):
        for name in body:
            if name in self.refuses or (name in self.needs_thinking_off_for and self._is_thinking(body)):
                return f"Unsupported parameter: '{name}'"
        if "tools" in body and not self.takes_tools_at_all:
            return "this model does not support tools"
        if self.refuses_numeric_enums and '"enum": [0.4' in json.dumps(
            [body.get("tools"), body.get("response_format")]
        ):
            return "Invalid value at enum[0] (TYPE_STRING)"
        if self._limit(body) > self.context_tokens:
            return f"the maximum context length is {self.context_tokens} tokens"
        calls = [call for message in body["messages"] for call in message.get("tool_calls") or []]
        if self.signs_calls and any(call.get("extra_content") != SIGNATURE for call in calls):
            return "Function call is missing a thought_signature"
        if calls and (not self.takes_tool_results or (self.needs_tools_listed and "tools" not in body)):
            return "The toolConfig field must be defined when using toolUse and toolResult content blocks."
        answered = [item.get("tool_call_id") for item in body["messages"] if item["role"] == "tool"]
        return None if answered == [call["id"] for call in calls] else "a tool call has no result"

    def _answer(self, body):
        messages = body["messages"]
        schema = body.get("format") or body.get("response_format", {}).get("json_schema", {}).get("schema")
        is_told = any("call " in (item["content"] or "").lower() for item in messages)
        if (
            "tools" in body
            and messages[-1]["role"] != "tool"
            and (is_told or (self.forces_tools and body.get("tool_choice") == "required"))
        ):
            tool = body["tools"][0]["function"]
            function = {"name": tool["name"], "arguments": json.dumps(any_instance(tool["parameters"], messages))}
            call = {"id": f"call_{time.monotonic_ns()}", "type": "function", "function": function}
            return {"content": None, "tool_calls": [call | ({"extra_content": SIGNATURE} if self.signs_calls else {})]}
        ignores = self.ignores_schema == "always" or (self.ignores_schema and not self._is_thinking(body))
        if schema and not ignores:
            return {"content": json.dumps(any_instance(schema, messages))}
        if '"prediction"' in messages[-1]["content"]:
            return {"content": json.dumps(any_instance({"properties": {"final_answer": {}}}, messages))}
        return {"content": "The answer is 379."}

    def _reply(self, body, is_native):
        spent = THINKING_TOKENS * self._is_thinking(body)
        is_cut = spent + 20 > self._limit(body)
        message = {"role": "assistant"} | ({"content": ""} if is_cut else self._answer(body))
        usage = {"prompt_tokens": 90, "completion_tokens": min(spent + 20, self._limit(body))}
        if spent and self.shows_thoughts in ("tags", "closing tag"):
            opening, closing = "<think>" * (self.shows_thoughts == "tags"), "</think>" * (not is_cut)
            message["content"] = f"{opening}{THOUGHTS}{closing}{message['content'] or ''}"
        elif spent and self.shows_thoughts == "usage":
            usage["completion_tokens_details"] = {"reasoning_tokens": min(spent, self._limit(body))}
        elif spent and self.shows_thoughts == "total":
            usage = {"prompt_tokens": 90, "completion_tokens": 20 * (not is_cut), "total_tokens": 110 + spent}
        elif spent and self.shows_thoughts:
            message[self.shows_thoughts] = THOUGHTS
        finish = "length" if is_cut else "stop"
        if is_native:
            return {"model": body["model"], "message": message, "done_reason": finish}
        return {"model": body["model"], "choices": [{"message": message, "finish_reason": finish}], "usage": usage}
