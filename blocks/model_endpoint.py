"""The block for a language model and its key."""

from pydantic import SecretStr

from ranpilot.agent.settings import ModelSettings
from ranpilot.blocks.base import RanpilotBlock


class ModelEndpoint(RanpilotBlock):
    """A language model for ranpilot's campaigns and troubleshooting, with its key."""

    _block_type_name = "ranpilot Model Endpoint"

    settings: ModelSettings = ModelSettings()
    api_key: SecretStr | None = None
    """The key. It is sent over https, or over plain http to loopback only."""


def resolve_model(
    settings: ModelSettings | None, block: str | None, default: ModelSettings
) -> tuple[ModelSettings, SecretStr | None]:
    """Return a model's settings and key. Settings given for this run override the block, whose key is then not used."""
    if settings or block is None:
        return settings or default, None
    endpoint = ModelEndpoint.named(block)
    return endpoint.settings, endpoint.api_key or None
