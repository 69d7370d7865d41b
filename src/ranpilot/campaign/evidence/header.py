"""What is fixed before a campaign's first run."""

from dataclasses import dataclass

from pydantic import Field

from ranpilot.agent.connection import Connection
from ranpilot.campaign.contract import Contract
from ranpilot.campaign.evidence import folder as files
from ranpilot.campaign.evidence.formats import CURRENT, Format, read_json
from ranpilot.errors import VerificationError
from ranpilot.storage.digests import readable_json
from ranpilot.storage.location import Location


class ProviderRecord(Connection):
    """The model of a campaign, as `provider.json` stores it."""

    carried_over: int = Field(default=0, ge=0)
    """How many of the model's first decisions were made under format 1, which stored no request and no form."""


@dataclass(frozen=True)
class Header:
    """The contract, the prompt and the model."""

    contract: Contract
    prompt: str
    provider: ProviderRecord

    def files(self) -> dict[str, bytes]:
        """Return the header's files by name."""
        return {
            files.CONTRACT: readable_json(self.contract.plain()),
            files.PROMPT: self.prompt.encode(),
            files.PROVIDER: readable_json(self.provider.plain()),
        }

    @classmethod
    def read(cls, folder: Location, contract: Contract, stored_as: Format = CURRENT) -> "Header":
        """Read the header of a folder whose contract is known."""
        provider = stored_as.read(ProviderRecord, (folder / files.PROVIDER).read(), files.PROVIDER)
        for name in ("reasoning_tokens", "reasoning_timeout_s"):
            if getattr(provider.form, name) > getattr(contract.limits, name):
                raise VerificationError(files.PROVIDER, f"form.{name}: is more than the contract allows")
        return cls(contract, (folder / files.PROMPT).read().decode(errors="replace"), provider)


def stored_provider(folder: Location) -> ProviderRecord | None:
    """Return the model of an unfinished campaign, if the folder records one with its form of request."""
    if not (folder / files.PROVIDER).exists():
        return None
    data = read_json((folder / files.PROVIDER).read(), files.PROVIDER)
    return CURRENT.load(ProviderRecord, data, files.PROVIDER) if isinstance(data, dict) and "form" in data else None
