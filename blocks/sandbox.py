"""The server that holds placeholder scenarios' tables."""

from pydantic import SecretStr

from ranpilot.blocks.base import RanpilotBlock
from ranpilot.troubleshoot.sandbox.settings import SandboxSettings


class SandboxEndpoint(RanpilotBlock):
    """A Track A sandbox for ranpilot, with its token."""

    _block_type_name = "ranpilot Sandbox"

    settings: SandboxSettings = SandboxSettings()
    token: SecretStr | None = None
    """Sent as X-API-Token."""


def resolve_sandbox(settings: SandboxSettings | None, block: str | None) -> tuple[SandboxSettings, SecretStr | None]:
    """Settings given for this run come first. A block's token goes only with the block's own settings."""
    if settings or block is None:
        return settings or SandboxSettings(), None
    endpoint = SandboxEndpoint.named(block)
    return endpoint.settings, endpoint.token or None
