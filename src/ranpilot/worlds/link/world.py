"""The link as a `World`. A step looks its action up in the slot's table of outcomes."""

import math
import reprlib
from dataclasses import dataclass, field
from typing import Any

from ranpilot.agent.errors import CallError
from ranpilot.agent.messages import ToolSpec
from ranpilot.campaign.world import Tool
from ranpilot.errors import InputError
from ranpilot.link.outcomes import Action
from ranpilot.worlds.link.contract import Actions, LinkContract
from ranpilot.worlds.link.landscape import TableSource, metric_values
from ranpilot.worlds.link.observation import Observation, PastRun, observe
from ranpilot.worlds.link.slots import Slot

TOOL_NAME, SHIFT, MAX_SHIFT_DB = "configure_allocator", "expected_shift_db", 20


class FallbackAction(Action):
    """The contract's fallback, when it replaces a failed decision. Later observations say that it did."""


class ActionWithReading(Action):
    """An action together with the shift in path gain that its supervisor read from the notices.

    Attributes:
        expected_shift_db: The shift that the supervisor expects in the coming run, in dB. It is scored, and has no
            effect on the link.

    Example:
        >>> ranpilot.ActionWithReading(policy="wiener_water_filling", power_budget=1.6, expected_shift_db=-3)
    """

    expected_shift_db: float


@dataclass(frozen=True, kw_only=True)
class _Allocator(Tool):
    """The link's one tool, whose schema lists the contract's policies and budgets."""

    actions: Actions
    asks_for_shift: bool

    def spec(self) -> ToolSpec:
        shift = {"type": "integer", "minimum": -MAX_SHIFT_DB, "maximum": MAX_SHIFT_DB}
        reading = shift | {"description": "The shift in path gain that the notices announce for this run, in dB."}
        properties = ({SHIFT: reading} if self.asks_for_shift else {}) | {
            "policy": {"type": "string", "enum": self.actions.policies},
            "power_budget": {"type": "number", "enum": self.actions.power_budgets},
        }
        return ToolSpec(
            name=self.name,
            description="Set the power allocation policy and the mean power per subcarrier for the whole next run.",
            parameters={
                "type": "object",
                "properties": properties,
                "required": list(properties),
                "additionalProperties": False,
            },
        )

    def parse(self, arguments: dict[str, Any]) -> Action:
        policy, budget = arguments.get("policy"), arguments.get("power_budget")
        if policy not in self.actions.policies:
            raise CallError("invalid_value", f"unknown policy {reprlib.repr(policy)}")
        if type(budget) not in (int, float) or budget not in self.actions.power_budgets:
            raise CallError("invalid_value", f"power_budget {reprlib.repr(budget)} is off the grid")
        if type(shift := arguments.get(SHIFT, 0)) not in (int, float) or not abs(shift) <= MAX_SHIFT_DB:
            raise CallError(
                "invalid_value", f"{SHIFT} {reprlib.repr(shift)} is not a number of dB within {MAX_SHIFT_DB}"
            )
        return Action(policy=policy, power_budget=float(budget))


@dataclass(frozen=True)
class LinkState:
    """An episode and its runs so far."""

    episode: int
    past: tuple[PastRun, ...] = ()


@dataclass
class LinkWorld:
    """An OFDM downlink with delayed CSI. An action never changes the channel, so every slot is simulated in advance."""

    contract: LinkContract
    slots: list[list[Slot]] = field(repr=False)
    tables: TableSource = field(repr=False)

    def __post_init__(self) -> None:
        self._tools = [
            _Allocator(TOOL_NAME, Action, actions=self.contract.actions, asks_for_shift=self.contract.asks_for_shift)
        ]
        self._episodes = {seed: episode for episode, seed in enumerate(self.contract.schedule.episode_seeds)}

    def reset(self, seed: int) -> LinkState:
        if seed not in self._episodes:
            raise InputError(f"seed {seed} is not one of the contract's episode_seeds")
        return LinkState(self._episodes[seed])

    def _slot(self, state: LinkState) -> Slot:
        """Return the slot of the next run. After the last run, return that one's again."""
        return self.slots[state.episode][min(len(state.past), self.contract.schedule.decisions - 1)]

    def observe(self, state: LinkState) -> Observation:
        return observe(self.contract, self._slot(state), state.past)

    def tools(self, state: LinkState) -> list[_Allocator]:
        return self._tools

    def step(self, state: LinkState, action: Action) -> tuple[LinkState, dict[str, float]]:
        slot, taken = self._slot(state), Action(policy=action.policy, power_budget=action.power_budget)
        table = self.tables(slot)
        run = PastRun(slot.public, taken, isinstance(action, FallbackAction), table.metrics(taken), table.observed_csi)
        return LinkState(state.episode, (*state.past, run)), metric_values(
            taken, run.metrics, self.contract.outage_charge
        )

    @staticmethod
    def features(observation: Observation) -> list[float]:
        """Return an observation as four numbers of about unit size, for a learner.

        They are the next run's noise variance in bels, its speed in units of 100 km/h, the last run's mean gain in
        bels (zero before the first), and whether there was a last run.
        """
        coming, csi = observation.next_run, observation.observed_csi
        gain = math.log10(csi.mean_gain) if csi else 0.0
        return [math.log10(coming.noise_variance), coming.speed_kmh / 100, gain, float(csi is not None)]
