"""Providers by name. Each is imported only when it is used."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Registration:
    path: str
    """The `module:class` of a `Provider`. If it uses `api_key_env`, its constructor also takes the key."""
    options: tuple[str, ...] = ()
    """Which of the provider-specific settings it accepts."""


_SERVER = ("base_url", "api_key_env", "model_revision", "concurrency")
PROVIDERS = {
    "scripted": Registration("ranpilot.agent.providers.scripted:ScriptedProvider"),
    "openai_compatible": Registration(
        "ranpilot.agent.providers.openai_compatible:OpenAICompatibleProvider",
        (*_SERVER, "token_limit_field", "api_version"),
    ),
    "ollama": Registration("ranpilot.agent.providers.ollama:OllamaProvider", _SERVER),
    "transformers": Registration(
        "ranpilot.agent.providers.in_process:TransformersProvider", ("model_revision", "device")
    ),
}
