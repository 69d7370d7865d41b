"""Which model to ask and how. These settings are stored with results, so they hold no secret."""

import re
from typing import Any, Literal, Self

from pydantic import Field, SecretStr, field_validator, model_validator

from ranpilot.agent.form import CallMode, TokenLimitField
from ranpilot.agent.registry import PROVIDERS
from ranpilot.errors import suggest
from ranpilot.plugins import IMPORT_PATH
from ranpilot.records import Record
from ranpilot.urls import check_key_variable, check_url, key_from_environment

KEY_NAMESPACES = ("RANPILOT_AGENT_", "NOEMA_AGENT_")
MAX_CONCURRENCY = 256
_ENDPOINT_URL = re.compile(r"([^?]*?)(?:/chat/completions)?/?(?:\?api-version=([\w.-]+))?")


class ModelSettings(Record):
    provider: str = Field(default="scripted", json_schema_extra={"enum": list(PROVIDERS)})
    model: str | None = Field(default=None, min_length=1, max_length=300)
    """The model's name on its server or hub, or a folder of weights; for `scripted`, the script."""
    agent: str | None = Field(default=None, pattern=IMPORT_PATH)
    """The `module:factory` of your own agent, which then decides in place of the model and may call it."""
    base_url: str | None = None
    """The server's address, such as http://localhost:8001/v1. Ollama's default is http://127.0.0.1:11434."""
    api_version: str | None = Field(default=None, pattern=r"^[\w.-]{1,40}$")
    """Azure's `api-version`. It may also be given as the query of `base_url`."""
    model_revision: str | None = None
    """The commit (required on a hub) or the digest (of an Ollama model or a folder) that the weights must have."""
    device: str | None = None
    """Where `transformers` runs: cpu (the default), cuda or cuda:N."""
    api_key_env: str | None = None
    """The name of a RANPILOT_AGENT_* variable that holds the key. Never the key itself."""
    call: CallMode | None = None
    """How the tool call is obtained. This and the next four are found by a trial unless they are set."""
    token_limit_field: TokenLimitField | None = None
    send_temperature: bool | None = None
    thinking_switch: Literal["auto", "chat_template_kwargs", "reasoning_effort", "none"] = "auto"
    """The request field that turns thinking off; `none` lets the model think."""
    thinks: bool | None = None
    """Whether the model gets the allowance for reasoning."""
    concurrency: int | None = Field(default=None, ge=1, le=MAX_CONCURRENCY)
    """Calls in flight at once; by default as many as the server is found to serve."""
    max_wait_s: float = Field(default=120.0, ge=0, le=3600)
    """How long the server may fail every request before the run stops unfinished."""
    on_server_error: Literal["stop", "fall_back"] = "stop"
    """With `fall_back`, nothing is retried, and every server error takes the fallback as an invalid answer does."""
    seed: int = Field(default=0, ge=0, le=2**30)
    """The sampling seed."""
    check_model: bool = True
    """Whether the model must be in the server's list.

    Turn this off if the server takes a name that it does not list.
    """
    context_tokens: int = Field(default=8192, ge=512, le=2**21)
    """The context size that Ollama is asked for, without any reasoning. A longer prompt fails, and is not trimmed."""

    @model_validator(mode="before")
    @classmethod
    def _split_endpoint_url(cls, data: Any) -> Any:
        """Accept the full URL of the chat endpoint, which is what Azure's portal shows."""
        url = data.get("base_url") if isinstance(data, dict) else None
        if not isinstance(url, str) or not (parts := _ENDPOINT_URL.fullmatch(url.strip())):
            return data
        return data | {"base_url": parts[1], "api_version": parts[2] or data.get("api_version")}

    @field_validator("provider")
    @classmethod
    def _provider_exists(cls, name: str) -> str:
        if name not in PROVIDERS:
            raise ValueError(f"unknown provider {name[:40]!r}; {suggest(name, PROVIDERS)}")
        return name

    @field_validator("base_url")
    @classmethod
    def _url_is_plain(cls, url: str | None) -> str | None:
        return url and check_url(url)

    @field_validator("api_key_env")
    @classmethod
    def _variable_is_ours(cls, name: str | None) -> str | None:
        return name and check_key_variable(name, KEY_NAMESPACES)

    @model_validator(mode="after")
    def _fits_the_provider(self) -> Self:
        optional = {name for entry in PROVIDERS.values() for name in entry.options}
        for name in sorted(optional - set(PROVIDERS[self.provider].options)):
            if getattr(self, name) is not None:
                users = " or ".join(provider for provider, entry in PROVIDERS.items() if name in entry.options)
                raise ValueError(f"{name}: provider {self.provider} does not use it; drop it or use --provider {users}")
        if self.provider != "scripted" and not self.model:
            raise ValueError(f"model: provider {self.provider} needs one; add --model NAME")
        if self.provider == "openai_compatible" and not self.base_url:
            raise ValueError("base_url: provider openai_compatible needs one; add --base-url http://HOST:PORT/v1")
        revision = self.model_revision
        if self.provider == "transformers" and revision and not re.fullmatch(r"[0-9a-f]{40}|[0-9a-f]{64}", revision):
            raise ValueError("model_revision: transformers needs the commit's 40 or 64 hex digits in --model-revision")
        return self

    def key(self) -> SecretStr | None:
        return key_from_environment(self.api_key_env) if self.api_key_env else None
