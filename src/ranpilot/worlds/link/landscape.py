"""Every action's outcome at every slot, as one array."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from ranpilot.link.metrics import Metrics
from ranpilot.link.outcomes import Action, OutcomeTable
from ranpilot.worlds.link.contract import METRICS, OUTAGE_BLER, LinkContract
from ranpilot.worlds.link.slots import Slot

TableSource: TypeAlias = Callable[[Slot], OutcomeTable]


def metric_values(action: Action, metrics: Metrics, outage_charge: float | None) -> dict[str, float]:
    """Return the metrics that an objective may use, by name. One that was not computed is left out."""
    charged = outage_charge and (outage_charge if metrics.predicted_bler > OUTAGE_BLER else action.power_budget)
    of_the_action = {"power_budget": action.power_budget, "charged_power": charged}
    values = {name: of_the_action[name] if name in of_the_action else getattr(metrics, name) for name in METRICS}
    return {name: value for name, value in values.items() if value is not None}


@dataclass(frozen=True)
class Landscape:
    """The outcomes of all actions. It is for evaluation, and for training on other seeds; no supervisor sees it."""

    actions: list[Action]
    values: NDArray[np.float64]
    """[episode, decision, action, metric], with the metrics in the order of `METRICS` and NaN for a missing one."""

    @classmethod
    def of(cls, contract: LinkContract, episodes: Iterable[Iterable[OutcomeTable]]) -> "Landscape":
        return cls(contract.actions.grid(), np.stack([cls.episode_values(tables) for tables in episodes]))

    @staticmethod
    def episode_values(tables: Iterable[OutcomeTable]) -> NDArray[np.float64]:
        """Return one episode's outcomes as [decision, action, metric]."""
        outcomes = []
        for table in tables:
            largest = max(item.action.power_budget for item in table.outcomes)
            outcomes.append([metric_values(item.action, item.metrics, largest) for item in table.outcomes])
        return np.array([[[item.get(name, np.nan) for name in METRICS] for item in slot] for slot in outcomes])

    def metric(self, metric: str) -> NDArray[np.float64]:
        """Return one metric as [episode, decision, action]."""
        return self.values[..., METRICS.index(metric)]
