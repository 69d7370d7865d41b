"""Providers by name. Each is imported only when it is used."""

from pydantic import SecretStr

from ranpilot.agent.provider import Provider
from ranpilot.agent.scripted import ScriptedProvider
from ranpilot.agent.settings import ModelSettings


def create_provider(settings: ModelSettings, key: SecretStr | None = None) -> Provider:
    """`key` comes from a secret block; without it the settings' own variable is read."""
    match settings.provider:
        case "scripted":
            return ScriptedProvider(settings.model)
        case "openai_compatible":
            from ranpilot.agent.openai_compatible import OpenAICompatibleProvider

            return OpenAICompatibleProvider(settings, key or settings.key())
        case "ollama":
            from ranpilot.agent.ollama import OllamaProvider

            return OllamaProvider(settings, key or settings.key())
        case "transformers":
            from ranpilot.agent.in_process import TransformersProvider

            return TransformersProvider(settings)
