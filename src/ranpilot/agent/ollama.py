"""Ollama's native API."""

from contextlib import suppress
from typing import Any

from pydantic import SecretStr

from ranpilot.agent.http import LOAD_TIMEOUT_S, HttpProvider, read_calls, read_count
from ranpilot.agent.judge import load_json
from ranpilot.agent.messages import Message, ModelIdentity, Reply, Request
from ranpilot.agent.outcome import CallError
from ranpilot.agent.settings import ModelSettings
from ranpilot.errors import InputError

DEFAULT_URL = "http://127.0.0.1:11434"
KEEP_ALIVE = "30m"


class OllamaProvider(HttpProvider):
    """Ollama cannot force a tool call, so the tool's schema constrains the text and the text is the call."""

    def __init__(self, settings: ModelSettings, key: SecretStr | None) -> None:
        super().__init__(settings, key, settings.base_url or DEFAULT_URL)

    def check(self) -> ModelIdentity:
        if not self._settings.check_model and not self._settings.model_revision:
            return ModelIdentity(provider="ollama", model=self._model)
        found = self._listed_model(f"{self._base_url}/api/tags", "models", "name").get("digest")
        digest, wanted = str(found) if found else None, self._settings.model_revision
        if wanted and not (digest or "").removeprefix("sha256:").startswith(wanted.removeprefix("sha256:")):
            raise InputError(f"model {self._model} has digest {digest}, not {wanted}; correct --model-revision")
        return ModelIdentity(provider="ollama", model=self._model, revision=digest)

    def warm(self) -> None:
        self.load({"num_ctx": self._settings.context_tokens})

    def load(self, options: dict[str, int]) -> None:
        """A request with no prompt loads the weights. Should it fail, the first decision reports why."""
        with suppress(CallError):
            body = {"model": self._model, "keep_alive": KEEP_ALIVE, "stream": False, "options": options}
            self._json(f"{self._base_url}/api/generate", LOAD_TIMEOUT_S, body)

    def complete(self, request: Request, timeout_s: float) -> Reply:
        options = {"num_predict": request.max_output_tokens, "num_ctx": self._settings.context_tokens, "seed": 0}
        body = {
            "model": self._model,
            "messages": [_wire(message) for message in request.messages],
            "stream": False,
            "truncate": False,
            "keep_alive": KEEP_ALIVE,
            "options": options | ({"temperature": request.temperature} if self._settings.send_temperature else {}),
        }
        if self._settings.thinking_switch != "none":
            body["think"] = False
        if schema := request.tool.parameters if request.tool else request.answer_schema:
            body["format"] = schema
        data = self._json(f"{self._base_url}/api/chat", timeout_s, body)
        try:
            return Reply(
                text=data["message"].get("content") or "",
                tool_calls=read_calls(data["message"]),
                calls_in_text=True,
                truncated=data.get("done_reason") == "length",
                prompt_tokens=read_count(data.get("prompt_eval_count")),
                completion_tokens=read_count(data.get("eval_count")),
            )
        except (LookupError, TypeError, AttributeError, ValueError):
            raise CallError("malformed_reply", "the reply is not an Ollama chat message") from None


def _wire(message: Message) -> dict[str, Any]:
    wire: dict[str, Any] = {"role": message.role, "content": message.content}
    if call := message.tool_call:
        wire["tool_calls"] = [{"function": {"name": call.name, "arguments": load_json(call.arguments)}}]
    return wire
