"""The contract: everything about a campaign that the model, its provider and its prompt cannot change.

This module has the part that every world shares. A world's own contract adds its settings and its fallback.
"""

import re
from collections.abc import Hashable, Iterable
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, JsonValue, field_validator, model_validator

from ranpilot.agent.form import ReasoningLimits
from ranpilot.campaign.objective import Objective
from ranpilot.plugins import IMPORT_PATH
from ranpilot.records import Record, Seed

AGENT = "agent"
"""The name of the arm under test."""
FORMAT_VERSION = 3
MAX_EPISODES = 10_000
MAX_RUNS = 1_000_000
MAX_CALLS = 64


def _plain_name(name: str) -> str:
    if not re.fullmatch(r"\w[\w .-]{0,63}", name):
        raise ValueError("names a folder or a run, so use up to 64 letters, digits, spaces, dots and dashes")
    return name


Name = Annotated[str, AfterValidator(_plain_name)]


def require_distinct(values: Iterable[Hashable], field: str) -> None:
    """Raise ValueError, naming the field, if a value appears twice."""
    seen = set()
    for value in values:
        if value in seen:
            raise ValueError(f"{field}: {value} appears twice; remove one")
        seen.add(value)


class DecisionLimits(ReasoningLimits):
    """What the arm under test may spend on one decision."""

    decision_timeout_s: float = Field(default=30.0, gt=0, le=3600)
    """The time for all of the decision's model calls together."""
    model_calls: int = Field(default=1, ge=1, le=MAX_CALLS)
    tool_calls: int = Field(default=1, ge=1, le=MAX_CALLS)
    """The queries and the action together."""
    output_tokens: int = Field(default=160, ge=1, le=65536)
    """The limit for each model call."""
    temperature: float = Field(default=0.0, ge=0, le=2)
    memory: bool = False
    """Whether the model keeps one conversation through an episode. Otherwise each decision starts afresh."""

    @property
    def is_conversation(self) -> bool:
        """Whether the model's replies may be sent back to it."""
        return self.model_calls > 1 or self.memory


class SeedRange(Record):
    """Consecutive seeds."""

    first: Seed
    count: int = Field(ge=1, le=MAX_EPISODES)

    def seeds(self) -> list[int]:
        return list(range(self.first, self.first + self.count))


class Schedule(Record):
    """The episodes that every arm plays."""

    episode_seeds: list[Seed] = Field(min_length=1, max_length=MAX_EPISODES)
    """One seed for each episode. `{first: N, count: M}` stands for M consecutive seeds."""
    decisions: int = Field(ge=1, le=1000)
    """The number of decisions in an episode, unless the world ends it sooner. Each is followed by one run."""

    @field_validator("episode_seeds", mode="before")
    @classmethod
    def _expand_range(cls, seeds: object) -> object:
        return SeedRange.model_validate(seeds).seeds() if isinstance(seeds, dict) else seeds

    @model_validator(mode="after")
    def _seeds_differ(self) -> Self:
        require_distinct(self.episode_seeds, "episode_seeds")
        return self


class Comparator(Record):
    """An arm that the one under test is compared with."""

    name: Name
    supervisor: str
    """One of the world's built-in supervisors, or a user's `module:factory`."""
    params: dict[str, JsonValue] = Field(default_factory=dict)

    @property
    def is_custom(self) -> bool:
        """Whether it runs a user's code."""
        return bool(re.fullmatch(IMPORT_PATH, self.supervisor))


class Contract(Record):
    """The terms of a campaign."""

    format_version: Annotated[Literal[1, 2, 3], AfterValidator(lambda version: FORMAT_VERSION)] = 3
    """Later versions only add keys that have defaults, so an older contract is read as one of the newest version."""
    name: Name
    world: str
    """The name of a built-in world, or the `module:Class` of a user's own."""
    objective: Objective
    limits: DecisionLimits = DecisionLimits()
    schedule: Schedule
    comparators: list[Comparator] = Field(default_factory=list, max_length=32)

    @model_validator(mode="after")
    def _arms_and_runs_fit(self) -> Self:
        require_distinct(self.arms, "comparators")
        if self.run_count > MAX_RUNS:
            raise ValueError(f"schedule: {self.run_count} runs exceed the limit of {MAX_RUNS}; use fewer")
        return self

    @property
    def arms(self) -> list[str]:
        """The names of all arms, with the one under test first."""
        return [AGENT, *(comparator.name for comparator in self.comparators)]

    def arm_of(self, supervisor: str) -> str | None:
        """Return the name of the first comparator that runs this supervisor."""
        return next((item.name for item in self.comparators if item.supervisor == supervisor), None)

    @property
    def episodes(self) -> int:
        return len(self.schedule.episode_seeds)

    @property
    def run_count(self) -> int:
        """The number of runs over all arms, if no episode ends early."""
        return len(self.arms) * self.episodes * self.schedule.decisions
