"""Which model to ask and how. These settings are stored with results, so they hold no secret."""

import re
from typing import Literal, Self

from pydantic import Field, SecretStr, field_validator, model_validator

from ranpilot.network import check_key_variable, check_url, key_from_environment
from ranpilot.records import Record

ProviderName = Literal["scripted", "openai_compatible", "ollama", "transformers"]
KEY_NAMESPACES = ("RANPILOT_AGENT_", "NOEMA_AGENT_")
_OPTIONS: dict[str, set[str]] = {
    "scripted": set(),
    "openai_compatible": {"base_url", "api_key_env", "model_revision", "token_limit_field"},
    "ollama": {"base_url", "api_key_env", "model_revision"},
    "transformers": {"model_revision", "device"},
}


class ModelSettings(Record):
    provider: ProviderName = "scripted"
    model: str | None = Field(default=None, min_length=1, max_length=300)
    """The model's name on its server or hub; for `scripted`, the script."""
    base_url: str | None = None
    """Such as http://localhost:8001/v1. Ollama's default is http://127.0.0.1:11434."""
    model_revision: str | None = None
    """The commit (transformers, required) or the digest (Ollama, optional) that the weights must have."""
    device: str | None = None
    """Where `transformers` runs: cpu (the default), cuda or cuda:N."""
    api_key_env: str | None = None
    """The name of a RANPILOT_AGENT_* variable that holds the key. Never the key itself."""
    token_limit_field: Literal["max_tokens", "max_completion_tokens"] | None = None
    """By default max_completion_tokens for api.openai.com and max_tokens elsewhere."""
    send_temperature: bool = True
    """Turn off for reasoning models that refuse a temperature."""
    thinking_switch: Literal["auto", "chat_template_kwargs", "reasoning_effort", "none"] = "auto"
    """The request field that turns thinking off; `auto` goes by the server, and `none` sends neither."""
    check_model: bool = True
    """Turn off for a gateway that does not list its models."""
    context_tokens: int = Field(default=8192, ge=512, le=2**21)
    """The context that native Ollama is asked for. A longer prompt fails rather than being trimmed."""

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
        for name in sorted(set().union(*_OPTIONS.values()) - _OPTIONS[self.provider]):
            if getattr(self, name) is not None:
                users = " or ".join(provider for provider, names in _OPTIONS.items() if name in names)
                raise ValueError(f"{name}: provider {self.provider} does not use it; drop it or use --provider {users}")
        if self.provider != "scripted" and not self.model:
            raise ValueError(f"model: provider {self.provider} needs one; add --model NAME")
        if self.provider == "openai_compatible" and not self.base_url:
            raise ValueError("base_url: provider openai_compatible needs one; add --base-url http://HOST:PORT/v1")
        if self.provider == "transformers" and not re.fullmatch(
            r"[0-9a-f]{40}|[0-9a-f]{64}", self.model_revision or ""
        ):
            raise ValueError("model_revision: transformers needs the commit's 40 or 64 hex digits in --model-revision")
        return self

    def key(self) -> SecretStr | None:
        return key_from_environment(self.api_key_env) if self.api_key_env else None
