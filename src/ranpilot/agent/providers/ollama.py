"""Ollama's native API."""

from contextlib import suppress
from typing import Any

from pydantic import SecretStr

from ranpilot.agent.errors import CallError, TransientError
from ranpilot.agent.form import FormChoices
from ranpilot.agent.messages import ModelIdentity, Reply, Request
from ranpilot.agent.providers.http import HttpProvider
from ranpilot.agent.providers.wire import read_count, read_message, read_name, require_output, wire_message, wire_tools
from ranpilot.agent.settings import ModelSettings
from ranpilot.errors import InputError

DEFAULT_URL = "http://127.0.0.1:11434"
KEEP_ALIVE = "30m"
LOAD_TIMEOUT_S = 600.0


class OllamaProvider(HttpProvider):
    """A model on Ollama. Ollama cannot force a tool call, so the reply is JSON text that follows the tool's schema."""

    choices = FormChoices(calls=("json_schema", "optional_tool", "text"), thinking_switches=("think", "none"))

    def __init__(self, settings: ModelSettings, key: SecretStr | None) -> None:
        super().__init__(settings, key, settings.base_url or DEFAULT_URL)

    def list_models(self) -> dict[str, Any] | None:
        """Return the server's models by name, or None if it gives no list."""
        url = f"{self._base_url}/api/tags"
        return self._list_models(lambda timeout: self._http.get(url, timeout=timeout), "models", "name")

    def _post(self, path: str, body: dict[str, Any], timeout_s: float) -> Any:
        url = f"{self._base_url}{path}"
        return self._json(lambda timeout: self._http.post(url, json=body, timeout=timeout), timeout_s)

    def check(self) -> ModelIdentity:
        digest, wanted = read_name(self._find_model(self.list_models()).get("digest")), self.settings.model_revision
        if wanted and not (digest or "").removeprefix("sha256:").startswith(wanted.removeprefix("sha256:")):
            problem = f"model {self._model} has digest {digest}, not {wanted}; correct --model-revision"
            raise InputError(self.unlisted or problem)
        return ModelIdentity(provider="ollama", model=self._model, revision=digest)

    def warm(self) -> None:
        self.load({"num_ctx": self.settings.context_tokens + self.form.reasoning_tokens})

    def load(self, options: dict[str, int]) -> None:
        """Load the weights by a request with no prompt. If that fails, the next call reports why."""
        with suppress(CallError):
            body = {"model": self._model, "keep_alive": KEEP_ALIVE, "stream": False, "options": options}
            self._post("/api/generate", body, LOAD_TIMEOUT_S)

    def _body(self, request: Request) -> dict[str, Any]:
        form = request.form
        # Another context size makes Ollama load the weights again, so it never shrinks once the form is found.
        context = self.settings.context_tokens + max(form.reasoning_tokens, self.form.reasoning_tokens)
        options: dict[str, float] = {"num_predict": request.token_limit, "num_ctx": context}
        if request.seed is not None:
            options["seed"] = request.seed
        if form.send_temperature:
            options["temperature"] = request.temperature
        body = {
            "messages": list(map(wire_message, request.messages)),
            "stream": False,
            "truncate": False,
            "keep_alive": KEEP_ALIVE,
            "options": options,
        }
        if form.thinking_switch != "none":
            body["think"] = False
        if schema := request.text_schema:
            body["format"] = schema
        if tools := wire_tools(request):
            body["tools"] = tools
        return body

    def _chat(self, model: str, request: Request, timeout_s: float) -> Reply:
        data = self._post("/api/chat", {"model": model} | self._body(request), timeout_s)
        try:
            reply = read_message(data["message"]).replace(
                calls_in_text=request.form.calls_in_text,
                truncated=data.get("done_reason") == "length",
                prompt_tokens=read_count(data.get("prompt_eval_count")),
                completion_tokens=read_count(data.get("eval_count")),
                served_model=read_name(data.get("model")),
            )
        except (LookupError, TypeError, AttributeError, ValueError):
            raise TransientError("malformed_reply", "the reply is not an Ollama chat message") from None
        return require_output(reply)
