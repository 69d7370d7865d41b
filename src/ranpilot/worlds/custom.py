"""A user's own world, which a contract names by its import path."""

import inspect
from collections.abc import Sequence
from functools import cached_property
from typing import Any

from pydantic import Field, JsonValue

from ranpilot.agent.errors import CallError
from ranpilot.agent.messages import ToolSpec
from ranpilot.campaign.adapter import WorldAdapter
from ranpilot.campaign.evidence.formats import CURRENT, Format
from ranpilot.campaign.objective import Objective
from ranpilot.campaign.world import ToolAction, World, legal_action
from ranpilot.errors import InputError
from ranpilot.plugins import IMPORT_PATH, OBJECTS, load_plugin, plugin_digest
from ranpilot.records import Record
from ranpilot.storage.digests import readable_json
from ranpilot.storage.location import Location
from ranpilot.worlds.checker import check_world
from ranpilot.worlds.tool_world import STATIC, ToolContract, ToolWorldAdapter

WORLD_FILE = "world.json"
PROMPT = b"""{{world}}

## Objective

{{objective}}

## Tools

{{actions}}

## Observation

{{observation}}

Call one tool at a time, and give no explanation. A decision ends with an action. If that is invalid or late, a fixed
fallback is applied and counts in your result.
"""


class CustomContract(ToolContract):
    """The terms of a campaign on a user's own world."""

    world: str = Field(pattern=IMPORT_PATH)
    settings: dict[str, JsonValue] = Field(default_factory=dict)
    """The keyword arguments with which the world is made."""


class CustomBrief(Record):
    """What a supervisor or an agent is told when it is made."""

    objective: Objective
    decisions: int
    fallback: ToolAction


class WorldRecord(Record):
    """The content of `world.json`."""

    description: str
    """The world's docstring, which the model is given."""
    code_sha256: str | None
    """Null for a world that was given as an object."""


class CustomAdapter(ToolWorldAdapter[CustomContract]):
    """The world's code is imported only by `check`, so verifying evidence never runs it."""

    placeholders = ("world",)
    _world: World[Any, Any, Any] | None = None

    def load_world(self, source: str) -> None:
        """Import and make the world. Raise InputError, naming the source, if that fails."""
        factory = load_plugin(self.contract.world)
        try:
            self._world = factory(**self.contract.plain()["settings"])
        except Exception as error:
            raise InputError(f"{source}: world: {self.contract.world}(**settings): {error}") from None

    def check(self, source: str) -> None:
        super().check(source)
        self.load_world(source)
        world = self._world
        assert world is not None
        contract, seed = self.contract, self.contract.schedule.episode_seeds[0]
        try:
            metrics = check_world(world, seeds=[seed], steps=1, fallback=contract.fallback)
        except InputError as error:
            raise InputError(f"{source}: world: {error}") from None
        if problem := self._missing_metric(dict.fromkeys(metrics, 0.0)):
            raise InputError(f"{source}: objective: {problem}")
        for index, item in enumerate(contract.comparators):
            if item.supervisor == STATIC:
                try:
                    legal_action(ToolAction.model_validate(item.params), world.tools(world.reset(seed)))
                except CallError as error:
                    raise InputError(f"{source}: comparators.{index}.params: {error}") from None

    def default_prompt(self) -> bytes:
        return PROMPT

    def world(self) -> World[Any, Any, Any] | None:
        return self._world

    def brief(self) -> CustomBrief:
        contract = self.contract
        return CustomBrief(
            objective=contract.objective, decisions=contract.schedule.decisions, fallback=contract.fallback
        )

    def code_sha256(self) -> str | None:
        """Return the digest of the world's code as it is now. An object has none that is the same in every process."""
        return None if self.contract.world.startswith(OBJECTS) else plugin_digest(self.contract.world)

    @cached_property
    def record(self) -> WorldRecord:
        """The world's description and the digest of its code. `attach` replaces it with the stored one."""
        description = inspect.cleandoc(type(self._world).__doc__ or "")
        return WorldRecord(description=description, code_sha256=self.code_sha256())

    def prompt_values(self, observation: Any, tools: Sequence[ToolSpec]) -> dict[str, str]:
        return super().prompt_values(observation, tools) | {"world": self.record.description}

    def header_files(self) -> dict[str, bytes]:
        return {WORLD_FILE: readable_json(self.record.plain())}

    def file_names(self, stored_as: Format) -> tuple[list[str], list[str]]:
        return [WORLD_FILE], []

    def attach(self, folder: Location, stored_as: Format = CURRENT) -> None:
        self.record = stored_as.read(WorldRecord, (folder / WORLD_FILE).read(), WORLD_FILE)

    def unpaired(self, other: WorldAdapter[Any]) -> str | None:
        assert isinstance(other, CustomAdapter)
        return (
            None if other.record.code_sha256 == self.record.code_sha256 else "the world's code was changed between them"
        )
