"""Supervisors whose every action `verify` can work out again."""

from pydantic import Field

from ranpilot.campaign.adapter import NewSupervisor
from ranpilot.link.outcomes import Action
from ranpilot.worlds.link.contract import LinkContract
from ranpilot.worlds.link.landscape import Landscape, TableSource
from ranpilot.worlds.link.observation import Observation
from ranpilot.worlds.link.references import best_constant
from ranpilot.worlds.link.slots import plan_slots
from ranpilot.worlds.link.supervisors.base import Recipe


class Static(Recipe):
    """One action throughout."""

    policy: str
    power_budget: float

    @property
    def action(self) -> Action:
        return Action(policy=self.policy, power_budget=self.power_budget)

    def check(self, contract: LinkContract) -> None:
        contract.actions.require(self.action, "")

    def prepare(self, contract: LinkContract, tables: TableSource) -> NewSupervisor:
        return lambda: self

    def decide(self, observation: Observation) -> Action:
        return self.action


class ThresholdRule(Recipe):
    """`cautious` with no history or after a BLER above the threshold, else `otherwise`."""

    bler_threshold: float = Field(ge=0, le=1)
    cautious: Action
    otherwise: Action

    def check(self, contract: LinkContract) -> None:
        contract.actions.require(self.cautious, "cautious.")
        contract.actions.require(self.otherwise, "otherwise.")

    def prepare(self, contract: LinkContract, tables: TableSource) -> NewSupervisor:
        return lambda: self

    def decide(self, observation: Observation) -> Action:
        is_safe = observation.history and observation.history[-1].predicted_bler <= self.bler_threshold
        return self.otherwise if is_safe else self.cautious


class BestConstant(Recipe):
    """The best feasible constant action, chosen in hindsight on the campaign's own slots."""

    def prepare(self, contract: LinkContract, tables: TableSource) -> NewSupervisor:
        landscape = Landscape.of(contract, (map(tables, slots) for slots in plan_slots(contract)))
        static = Static(**dict(best_constant(contract.objective, landscape)))
        return lambda: static
