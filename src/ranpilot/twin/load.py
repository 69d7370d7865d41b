"""How demand loads a cell and slows its users.

The right model for a network is unknown. So the twin holds a family of them, weighs each by how well it explains
the counters and the drive's throughput, and gives each Monte Carlo draw another.
"""

import itertools
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from ranpilot.arrays import Floats
from ranpilot.twin.rates import Rates

IDLE_LOAD, USUAL_LOAD, SATURATED_LOAD = 0.05, 0.5, 0.93
UNKNOWN_DEMAND_SPREAD = 0.6
"""The standard deviation of the logarithm of a cell's demand, where neither a counter nor the drive shows it."""
USUAL_EFFICIENCY, PATIENCE = 3.0, 0.8
"""Demand is stated at the first efficiency, in bit/s/Hz. Users of a link under the second give up rather than wait."""
FAMILY = {
    "sharpness": (1, 2, 4),
    "elasticity": (0, 0.5, 1),
    "crowding": (0.1, 0.5, 1, 2, 4, 10),
    "steepness": (1, 1.5, 2.2),
}
MIN_CELLS, EVIDENCE_IN_CELLS, LEAST_MISFIT = 5, 7, 0.15
"""However many cells there are, they count as this many, and no model is taken to fit closer than this, in
logarithms.
"""


@dataclass(frozen=True)
class LoadModels:
    """Some models. Each field is [model, 1]. `offered` is a cell's demand, with 1 for all that it can carry."""

    sharpness: Any
    """How abruptly the load levels off at 100%."""
    elasticity: Any
    """1 if users fetch a fixed volume, so that a slow link holds the cell longer. 0 if they stay for a fixed time."""
    crowding: Any
    steepness: Any
    """These two say how soon and how fast a user's share of the cell falls as demand grows."""

    @classmethod
    def family(cls) -> "LoadModels":
        """Return every model."""
        return cls(*np.array(list(itertools.product(*FAMILY.values())), np.float32).T[..., None])

    def __getitem__(self, rows: Any) -> "LoadModels":
        return LoadModels(*(getattr(self, item.name)[rows] for item in fields(self)))

    def load(self, offered: Any) -> Any:
        """Return the share of its resources on which a cell transmits."""
        return IDLE_LOAD + (1 - IDLE_LOAD) * offered / (1 + offered**self.sharpness) ** (1 / self.sharpness)

    def offered(self, load: Any) -> Any:
        """Return the demand that gives a load. For a saturated cell this is only a lower bound."""
        busy = (np.clip(load, IDLE_LOAD + 0.01, SATURATED_LOAD) - IDLE_LOAD) / (1 - IDLE_LOAD)
        return busy / (1 - busy**self.sharpness) ** (1 / self.sharpness)

    def share(self, offered: Any) -> Any:
        """Return the part of its link's rate that a user gets."""
        return (1 + (self.crowding * offered) ** self.steepness) ** (-(1 + self.steepness) / 2 / self.steepness)

    def holding(self, efficiency: Any) -> Any:
        """Return the resources that a user needs, against one whose link has the usual efficiency."""
        return (USUAL_EFFICIENCY / np.maximum(efficiency, PATIENCE)) ** self.elasticity


def _log_likelihood(errors: Any, weight: Any) -> Any:
    """Return each model's score, given its errors as [model, cell]. An error that all cells share costs nothing."""
    if np.count_nonzero(weight) < MIN_CELLS:
        return np.zeros(len(errors))
    errors = np.where(weight > 0, errors, 0)
    deviations = errors - np.average(errors, 1, weight)[:, None]
    return -EVIDENCE_IN_CELLS / 2 * np.log(np.average(deviations**2, 1, weight) + LEAST_MISFIT**2)


def likely_models(load: Floats, users: Floats, holding: Floats, rates: Rates, count: int) -> LoadModels:
    """Return models that are spread evenly over the likely ones.

    `load` and `users` are the counters by cell, with NaN where unknown. `holding` is the mean of `LoadModels.holding`
    over each cell's area, as [model, cell].
    """
    family = LoadModels.family()
    offered, is_clear = family.offered(load), load < SATURATED_LOAD
    score = _log_likelihood(np.log(offered / holding / np.maximum(users, 0.1)), 1.0 * (is_clear & (users > 0)))
    score += _log_likelihood(np.log(family.share(offered) / rates.cell_share), rates.cell_trust * is_clear)
    if np.isnan(load).all() and rates.cell_trust.sum() >= MIN_CELLS / 2:
        # With no counters, cells that all gave the drive the same rate show that load matters little.
        usual = family.offered(USUAL_LOAD)
        expected = (
            np.log(family.share(usual) / family.share(usual * np.exp(UNKNOWN_DEMAND_SPREAD)))[:, 0] ** 2 + 0.05**2
        )
        found = np.cov(np.log(rates.cell_share), aweights=rates.cell_trust)
        score = -EVIDENCE_IN_CELLS / 2 * (np.log(expected) + found / expected)
    order = np.argsort((family.crowding * family.steepness + 3 * family.elasticity + 0.01 * family.sharpness)[:, 0])
    total = np.cumsum(np.exp(score - score.max())[order])
    # The golden ratio spreads the first few evenly too.
    return family[order[np.searchsorted(total, (0.3 + 0.618 * np.arange(count)) % 1 * total[-1])]]
