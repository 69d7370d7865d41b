"""The block for the server that holds the tables of scenarios with placeholders."""

from pydantic import SecretStr

from ranpilot.blocks.base import RanpilotBlock
from ranpilot.troubleshoot.sandbox.settings import SandboxSettings


class SandboxEndpoint(RanpilotBlock):
    """A Track A sandbox for ranpilot, with its token."""

    _block_type_name = "ranpilot Sandbox"

    settings: SandboxSettings = SandboxSettings()
    token: SecretStr | None = None
    """The token, which is sent in the header X-API-Token."""


def resolve_sandbox(settings: SandboxSettings | None, block: str | None) -> tuple[SandboxSettings, SecretStr | None]:
    """Return a sandbox's settings and token.

    Settings given for this run override the block, whose token is then not used.
    """
    if settings or block is None:
        return settings or SandboxSettings(), None
    endpoint = SandboxEndpoint.named(block)
    return endpoint.settings, endpoint.token or None
