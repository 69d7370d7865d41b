"""A supervisor that adapts as a base station's outer loop does."""

import math
from dataclasses import dataclass

from pydantic import Field

from ranpilot.campaign.adapter import NewSupervisor
from ranpilot.link.outcomes import Action
from ranpilot.worlds.link.contract import LinkContract
from ranpilot.worlds.link.landscape import TableSource
from ranpilot.worlds.link.observation import Observation
from ranpilot.worlds.link.supervisors.base import Recipe
from ranpilot.worlds.link.supervisors.learned import decibels


class OuterLoop(Recipe):
    """Holds a target SNR, and moves the target by how far the episode's BLER has been from its aim."""

    policy: str
    snr_db: float = Field(ge=-30, le=60)
    target_bler: float = Field(gt=0, lt=1)
    step_db: float = Field(ge=0, le=30)
    """The rise in the target for each unit of BLER spent over the aim."""

    def check(self, contract: LinkContract) -> None:
        contract.actions.require(Action(policy=self.policy, power_budget=contract.fallback.power_budget), "")

    def prepare(self, contract: LinkContract, tables: TableSource) -> NewSupervisor:
        loop = _Loop(self, contract.actions.power_budgets)
        return lambda: loop


@dataclass(frozen=True)
class _Loop:
    recipe: OuterLoop
    budgets: list[float]

    def decide(self, observation: Observation) -> Action:
        recipe, csi = self.recipe, observation.observed_csi
        blers = (
            run.predicted_bler if run.estimated_bler is None else run.estimated_bler for run in observation.history
        )
        overspent = math.fsum(bler - recipe.target_bler for bler in blers)
        noise_db = decibels(observation.next_run.noise_variance / (csi.mean_gain if csi else 1))
        wanted_db = recipe.snr_db + recipe.step_db * overspent + noise_db
        budget = min(self.budgets, key=lambda budget: abs(decibels(budget) - wanted_db))
        return Action(policy=recipe.policy, power_budget=budget)
