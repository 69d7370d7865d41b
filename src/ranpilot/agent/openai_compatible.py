"""Chat completions on vLLM, llama.cpp, OpenAI and Ollama's /v1."""

from typing import Any
from urllib.parse import urlsplit

import httpx2
import openai
from pydantic import SecretStr

from ranpilot.agent.http import HttpProvider, read_calls, read_count
from ranpilot.agent.messages import Message, ModelIdentity, Reply, Request
from ranpilot.agent.ollama import OllamaProvider
from ranpilot.agent.outcome import CallError
from ranpilot.agent.settings import ModelSettings
from ranpilot.errors import InputError

CALL_ID = "call00001"
THINKING_OFF: dict[str, dict[str, Any]] = {
    "chat_template_kwargs": {"chat_template_kwargs": {"enable_thinking": False}},
    "reasoning_effort": {"reasoning_effort": "none"},
    "none": {},
}
# Servers name themselves in their model list's `owned_by`. Others get no switch: strict ones refuse unknown fields.
SWITCH_BY_OWNER = {
    "vllm": "chat_template_kwargs",
    "sglang": "chat_template_kwargs",
    "llamacpp": "chat_template_kwargs",
    "library": "reasoning_effort",
}
CONCURRENCY_BY_OWNER = {"vllm": 8, "sglang": 8, "openai": 8, "system": 8}


class OpenAICompatibleProvider(HttpProvider):
    def __init__(self, settings: ModelSettings, key: SecretStr | None) -> None:
        super().__init__(settings, key, settings.base_url or "")
        self._owner = ""
        # The client imports its resources on first use, which must not be charged to the model.
        _ = self._client(None).chat.completions.with_raw_response

    def _client(self, http: httpx2.AsyncClient | None) -> openai.AsyncOpenAI:
        """The transport adds the real key and drops every header that the client takes from the environment."""
        return openai.AsyncOpenAI(
            base_url=self._base_url, api_key="unused", max_retries=0, timeout=None, http_client=http
        )

    def _ollama(self) -> OllamaProvider | None:
        """The native side of the same server, which alone gives the digest and loads weights on request."""
        if self._owner != "library":
            return None
        native = self._settings.replace(
            provider="ollama", base_url=self._base_url.removesuffix("/v1"), token_limit_field=None
        )
        return OllamaProvider(native, self._key)

    def check(self) -> ModelIdentity:
        if self._settings.check_model:
            self._owner = str(self._listed_model(f"{self._base_url}/models", "data", "id").get("owned_by"))
        self.concurrency = CONCURRENCY_BY_OWNER.get(self._owner, 1)
        revision = None
        if native := self._ollama():
            try:
                revision = native.check().revision
            except InputError:
                if self._settings.model_revision:
                    raise
        return ModelIdentity(provider="openai_compatible", model=self._model, revision=revision)

    def warm(self) -> None:
        if native := self._ollama():
            native.load({})

    def _arguments(self, request: Request) -> dict[str, Any]:
        settings = self._settings
        is_openai = urlsplit(self._base_url).hostname == "api.openai.com"
        limit_field = settings.token_limit_field or ("max_completion_tokens" if is_openai else "max_tokens")
        switch: str = settings.thinking_switch
        arguments: dict[str, Any] = {
            "model": self._model,
            "messages": [_wire(message) for message in request.messages],
            limit_field: request.max_output_tokens,
            "extra_body": THINKING_OFF[SWITCH_BY_OWNER.get(self._owner, "none") if switch == "auto" else switch],
        }
        if settings.send_temperature:
            arguments["temperature"] = request.temperature
        if request.tool:
            # llama.cpp silently ignores a named choice; "required" with one tool means the same everywhere.
            tools = [{"type": "function", "function": request.tool.plain()}]
            arguments |= {"tools": tools, "tool_choice": "required", "parallel_tool_calls": False}
        return arguments

    def complete(self, request: Request, timeout_s: float) -> Reply:
        async def send(http: httpx2.AsyncClient) -> bytes:
            try:
                response = await self._client(http).chat.completions.with_raw_response.create(
                    **self._arguments(request)
                )
            except openai.APIConnectionError as error:
                raise error.__cause__ or error from None
            return bytes(response.content)

        data = self._exchange(send, timeout_s)
        try:
            (choice,) = data["choices"]
            usage, fingerprint = data.get("usage") or {}, data.get("system_fingerprint")
            return Reply(
                text=choice["message"].get("content") or "",
                tool_calls=read_calls(choice["message"]),
                truncated=choice.get("finish_reason") == "length",
                prompt_tokens=read_count(usage.get("prompt_tokens")),
                completion_tokens=read_count(usage.get("completion_tokens")),
                fingerprint=str(fingerprint) if fingerprint else None,
            )
        except (LookupError, TypeError, AttributeError, ValueError):
            raise CallError("malformed_reply", "the reply is not a chat completion with one choice") from None


def _wire(message: Message) -> dict[str, Any]:
    wire: dict[str, Any] = {"role": message.role, "content": message.content}
    if message.tool_call:
        wire["tool_calls"] = [{"id": CALL_ID, "type": "function", "function": message.tool_call.plain()}]
    if message.role == "tool":
        wire["tool_call_id"] = CALL_ID
    return wire
