"""Worlds by name. To add a built-in one, write a `WorldAdapter` and list it in `WORLDS`."""

import pkgutil
from typing import Any

from pydantic import field_validator

from ranpilot.campaign.adapter import WorldAdapter
from ranpilot.campaign.evidence.verify import Evidence, verify_with
from ranpilot.errors import suggest
from ranpilot.records import Record
from ranpilot.storage.location import Location

DEFAULT_WORLD = "link"
WORLDS = {
    "link": ("ranpilot.worlds.link.contract:LinkContract", "ranpilot.worlds.link.adapter:LinkAdapter"),
    "network": ("ranpilot.worlds.network.contract:NetworkContract", "ranpilot.worlds.network.adapter:NetworkAdapter"),
}
"""The classes of each world's contract and adapter. They are imported only when they are used."""
_CUSTOM = ("ranpilot.worlds.custom:CustomContract", "ranpilot.worlds.custom:CustomAdapter")


class _WorldName(Record):
    world: str = DEFAULT_WORLD

    @field_validator("world")
    @classmethod
    def _exists(cls, name: str) -> str:
        if name not in WORLDS and ":" not in name:
            raise ValueError(f"unknown world {name[:40]!r}; {suggest(name, [*WORLDS, 'module:Class'])}")
        return name


def adapter_for(data: Any) -> WorldAdapter[Any]:
    """Return the adapter for a contract's JSON data, without importing a user's code. Raise ValidationError."""
    name = _WorldName(world=data.get("world", DEFAULT_WORLD) if isinstance(data, dict) else DEFAULT_WORLD).world
    contract_type, adapter_type = map(pkgutil.resolve_name, WORLDS.get(name, _CUSTOM))
    adapter: WorldAdapter[Any] = adapter_type(contract_type.model_validate(data))
    return adapter


def verify(folder: Location, expected_manifest_sha256: str | None = None) -> Evidence:
    """Verify a finished campaign on any world. Raise VerificationError at the first file and field that disagree."""
    return verify_with(adapter_for, folder, expected_manifest_sha256)
