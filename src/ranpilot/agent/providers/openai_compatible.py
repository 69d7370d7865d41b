"""Chat completions through the openai package: vLLM, llama.cpp, Ollama's /v1, OpenAI, Azure and gateways."""

from collections.abc import Callable
from typing import Any

import httpx2
import openai
from pydantic import SecretStr

from ranpilot import __version__
from ranpilot.agent.errors import TransientError
from ranpilot.agent.form import FormChoices, ThinkingSwitch
from ranpilot.agent.messages import ModelIdentity, Reply, Request
from ranpilot.agent.providers.http import HttpProvider, Send
from ranpilot.agent.providers.ollama import OllamaProvider
from ranpilot.agent.providers.wire import read_count, read_message, read_name, require_output, wire_message, wire_tools
from ranpilot.agent.settings import ModelSettings

THINKING_OFF: dict[ThinkingSwitch, dict[str, Any]] = {
    "none": {},
    "chat_template_kwargs": {"extra_body": {"chat_template_kwargs": {"enable_thinking": False}}},
    "reasoning_effort": {"reasoning_effort": "none"},
}


def _raw(method: Callable[..., Any], **arguments: Any) -> Send:
    """Wrap a method of the SDK so that it gives the HTTP response of any status, and raises the network's own error."""

    def send(timeout: httpx2.Timeout) -> httpx2.Response:
        try:
            response: httpx2.Response = method(**arguments, timeout=timeout).http_response
        except openai.APIStatusError as error:
            return error.response
        except openai.APIConnectionError as error:
            raise error.__cause__ or error from None
        return response

    return send


class OpenAICompatibleProvider(HttpProvider):
    """The SDK builds and sends the requests. Replies are read from their JSON, since many servers bend the protocol."""

    # Strict servers refuse fields that they do not know, so no switch is sent unless one is needed.
    # `max_tokens` comes first since servers that want the other refuse it, while Ollama silently ignores the other.
    choices = FormChoices(
        calls=("tool", "json_schema", "optional_tool", "text"),
        thinking_switches=tuple(THINKING_OFF),
        token_limit_fields=("max_tokens", "max_completion_tokens"),
    )

    def __init__(self, settings: ModelSettings, key: SecretStr | None) -> None:
        super().__init__(settings, key, settings.base_url or "")
        self._ollama: OllamaProvider | None = None
        # The HTTP client sets the real key. A placeholder keeps the SDK from looking for one in the environment.
        shared: dict[str, Any] = {"api_key": "placeholder", "http_client": self._http, "max_retries": 0}
        url, version = self._base_url, settings.api_version
        if self._is_dated_azure:
            url = url if "/openai" in httpx2.URL(url).path else f"{url}/openai"
            self._sdk: openai.OpenAI = openai.AzureOpenAI(base_url=url, api_version=version, **shared)
        else:
            self._sdk = openai.OpenAI(
                base_url=url, default_query={"api-version": version} if version else None, **shared
            )

    @property
    def _is_dated_azure(self) -> bool:
        """Whether this is Azure's older API, which has a date as its version and the deployment in its path."""
        return bool(self.settings.api_version) and not self._base_url.endswith("/v1")

    def _headers(self, key: str | None) -> dict[str, str]:
        credentials = {"api-key": key} if key and self._is_dated_azure else super()._headers(key)
        return credentials | {"User-Agent": f"ranpilot/{__version__} OpenAI/Python {openai.__version__}"}

    def check(self) -> ModelIdentity:
        listed = self._list_models(_raw(self._sdk.models.with_raw_response.list), "data", "id")
        self._find_model(listed)
        self._ollama = self._ollama or (self._native_side() if listed else None)
        revision = self._ollama.check().revision if self._ollama else None
        return ModelIdentity(provider="openai_compatible", model=self._model, revision=revision)

    def _native_side(self) -> OllamaProvider | None:
        """Return Ollama's own API if this server has it, because only that gives the digest and loads weights."""
        if not self._base_url.endswith("/v1"):
            return None
        root = self._base_url.removesuffix("/v1")
        settings = self.settings.replace(provider="ollama", base_url=root, token_limit_field=None, api_version=None)
        native = OllamaProvider(settings, self._key)
        if native.list_models():
            return native
        native.close()
        return None

    def close(self) -> None:
        super().close()
        if self._ollama:
            self._ollama.close()

    def warm(self) -> None:
        if self._ollama:
            self._ollama.load({})

    def _body(self, request: Request) -> dict[str, Any]:
        form = request.form
        body = {
            "messages": list(map(wire_message, request.messages)),
            form.token_limit_field: request.token_limit,
            **THINKING_OFF[form.thinking_switch],
        }
        if form.send_temperature:
            body["temperature"] = request.temperature
        if request.seed is not None:
            body["seed"] = request.seed
        if schema := request.text_schema:
            named = {"name": request.tool.name if request.tool else "answer", "schema": schema}
            body["response_format"] = {"type": "json_schema", "json_schema": named | {"strict": _is_strict(schema)}}
        if tools := wire_tools(request):
            # llama.cpp silently ignores a named choice, while "required" means the same everywhere.
            body |= {"tools": tools, "tool_choice": "required" if request.tool and form.call == "tool" else "auto"}
            if form.forbid_parallel_calls:
                body["parallel_tool_calls"] = False
        return body

    def _chat(self, model: str, request: Request, timeout_s: float) -> Reply:
        create = self._sdk.chat.completions.with_raw_response.create
        data = self._json(_raw(create, model=model, **self._body(request)), timeout_s)
        try:
            (choice,) = data["choices"]
            reply = read_message(choice["message"]).replace(
                calls_in_text=request.form.calls_in_text,
                truncated=choice.get("finish_reason") == "length",
                fingerprint=read_name(data.get("system_fingerprint")),
                served_model=read_name(data.get("model")),
                **_token_counts(data.get("usage") or {}),
            )
        except (LookupError, TypeError, AttributeError, ValueError):
            raise TransientError("malformed_reply", "the reply is not a chat completion with one choice") from None
        is_refusal = choice.get("finish_reason") == "content_filter" or choice["message"].get("refusal")
        return reply if is_refusal else require_output(reply)


def _is_strict(schema: dict[str, Any]) -> bool:
    """Return whether a schema fits OpenAI's strict mode, in which every key is required and no other is allowed."""
    return schema.get("additionalProperties") is False and set(schema.get("required", ())) == set(schema["properties"])


def _token_counts(usage: dict[str, Any]) -> dict[str, int | None]:
    """Return a reply's token counts. Some servers count reasoning only in the total, not in `completion_tokens`."""
    prompt, completion, total = (read_count(usage.get(f"{kind}_tokens")) for kind in ("prompt", "completion", "total"))
    reasoning = read_count((usage.get("completion_tokens_details") or {}).get("reasoning_tokens"))
    if prompt is not None and completion is not None and total is not None and total > prompt + completion:
        reasoning, completion = total - prompt - completion, total - prompt
    return {"prompt_tokens": prompt, "completion_tokens": completion, "reasoning_tokens": reasoning}
