"""A well-tuned network for a ticket, with the history of its tuning."""

from dataclasses import dataclass

import numpy as np

from ranpilot.city.changes import present_value
from ranpilot.city.design import design_network
from ranpilot.city.file import shipped_city
from ranpilot.city.tuning import greedy_search, modest_steps
from ranpilot.toolbox.arguments import NewValue
from ranpilot.worlds.network.meaning import Meaning
from ranpilot.worlds.network.ticket import Kind, Ticket
from ranpilot.worlds.network.work import POWER_RANGE_DB, needs_a_visit

ROUNDS, LEAST_GAIN = 5, 0.008
"""Tuning goes on until no single change gains this share, which is a little less than the usual price of a change."""


@dataclass(frozen=True)
class PastChange:
    """One step of the tuning."""

    new: NewValue
    before: float
    is_remote: bool


class TunedNetwork:
    """A network on which ordinary tuning no longer pays, so that only what its ticket is about does."""

    def __init__(self, city: str, rng: np.random.Generator) -> None:
        self.city, self.design = city, design_network(shipped_city(city), int(rng.integers(2**31)))
        self.network, self.history = self.design, list[PastChange]()
        self.cells = [cell.name for cell in self.design.cells]
        self.sites = [site.name for site in self.design.city.header.sites]
        for _ in range(ROUNDS):
            if self._tune() <= 1:
                break

    def _tune(self) -> int:
        """Change each setting once at most, and return the number of changes."""
        lowest = [cell.max_power_dbm - POWER_RANGE_DB for cell in self.network.cells]
        steps = [s for s in modest_steps(self.network) if s.parameter != "power_dbm" or s.value >= lowest[s.cell]]
        _, taken = greedy_search(self.network, steps, len(self.cells), lambda step: LEAST_GAIN)
        for step in taken:
            before, self.network = self.network, step.made_on(self.network)
            new = NewValue(cell=self.cells[step.cell], parameter=step.parameter, value=step.value)
            is_remote = not needs_a_visit(before, self.network, step.cell)
            self.history.append(PastChange(new, present_value(before, step.cell, step.parameter), is_remote))
        return len(taken)

    def ticket(self, seed: int, kind: Kind, meaning: Meaning) -> Ticket:
        """Return a ticket on this network, with no fault. Steps that the meaning's log holds are left to that log."""
        logged = {(item.cell, item.parameter, item.before, item.after) for item in meaning.log}
        tuning = [s.new for s in self.history if (s.new.cell, s.new.parameter, s.before, s.new.value) not in logged]
        return Ticket(
            seed=seed, kind=kind, city=self.city, network_seed=self.design.seed, tuning=tuning, meaning=meaning
        )
