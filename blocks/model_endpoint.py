"""A language model and its key."""

from pydantic import SecretStr

from ranpilot.agent.settings import ModelSettings
from ranpilot.blocks.base import RanpilotBlock


class ModelEndpoint(RanpilotBlock):
    """A language model for ranpilot's campaigns and troubleshooting, with its key."""

    _block_type_name = "ranpilot Model Endpoint"

    settings: ModelSettings = ModelSettings()
    api_key: SecretStr | None = None
    """Sent over https, or over plain http to loopback only."""


def resolve_model(settings: ModelSettings, block: str | None) -> tuple[ModelSettings, SecretStr | None]:
    """The named block's model and key, or else the settings that were given."""
    if block is None:
        return settings, None
    endpoint = ModelEndpoint.named(block)
    return endpoint.settings, endpoint.api_key or None
