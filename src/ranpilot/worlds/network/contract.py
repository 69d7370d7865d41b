"""The terms of a campaign on the world `network`."""

from typing import Literal, Self

from pydantic import Field, field_validator, model_validator

from ranpilot.campaign.adapter import FIRST_TRAINING_SEED
from ranpilot.campaign.world import ToolAction
from ranpilot.city.catalog import CITIES
from ranpilot.errors import suggest
from ranpilot.records import Record
from ranpilot.worlds.tool_world import ToolContract

TRAINING_SEEDS = range(FIRST_TRAINING_SEED, FIRST_TRAINING_SEED + 100_000)
"""These seeds get the training wordings. All others get the wordings that are used for scoring."""
ABANDON = ToolAction(tool="close", arguments={"keep_changes": False})
MAX_TICKETS, LEAST_TOOL_CALLS = 1000, 8


class Budgets(Record):
    """What one ticket may use."""

    drives: int = Field(default=2, ge=0, le=10)
    changes: int = Field(default=4, ge=0, le=12)
    visits: int = Field(default=2, ge=0, le=10)


class Prices(Record):
    """What is taken off the gain, in percentage points."""

    change: float = Field(default=1.0, ge=0, le=5)
    visit: float = Field(default=2.0, ge=0, le=5)


class TicketTerms(Record):
    """Everything beside its seed that decides a ticket."""

    cities: list[str] = Field(min_length=1, max_length=len(CITIES))
    budgets: Budgets = Budgets()
    prices: Prices = Prices()

    @field_validator("cities")
    @classmethod
    def _are_shipped(cls, cities: list[str]) -> list[str]:
        for name in set(cities) - CITIES.keys():
            raise ValueError(f"unknown city {name[:40]!r}; {suggest(name, CITIES)}")
        return cities


class NetworkContract(ToolContract):
    """A contract in which each episode is one ticket."""

    world: Literal["network"]
    tickets: TicketTerms
    training_tickets: int = Field(default=15, ge=0, le=MAX_TICKETS)
    """The number of chats that `campaign export` writes for fine-tuning."""
    fallback: ToolAction = ABANDON

    @model_validator(mode="after")
    def _fits_the_world(self) -> Self:
        if self.fallback != ABANDON:
            raise ValueError("fallback: on this world it always undoes the ticket's changes; leave it out")
        if (self.objective.metric, self.objective.aggregation, self.objective.sign) != ("net_gain_pct", "total", -1):
            raise ValueError("objective: on this world it is to maximize the total net_gain_pct")
        if self.episodes > MAX_TICKETS or self.schedule.decisions < 4:
            raise ValueError(f"schedule: give at most {MAX_TICKETS} seeds, and at least 4 decisions")
        if self.limits.tool_calls < LEAST_TOOL_CALLS:
            raise ValueError(f"limits.tool_calls: the built-in arms need {LEAST_TOOL_CALLS}; give at least that")
        if any(seed in TRAINING_SEEDS for seed in self.schedule.episode_seeds):
            raise ValueError(f"schedule: the seeds {TRAINING_SEEDS[0]} to {TRAINING_SEEDS[-1]} are kept for training")
        return self
