"""A rule for choosing the power once the notices have been read.

The prompt states it, and `literal_reader` follows it.
"""

import itertools
import math
from collections.abc import Sequence

from pydantic import Field

from ranpilot.records import Record


class PowerGuide(Record):
    """The budget is the one nearest to `factor * need ** exponent`, where the need is noise over expected gain."""

    factor: float = Field(gt=0, le=1e6)
    exponent: float = Field(gt=0.1, le=2)

    def table(self, budgets: Sequence[float]) -> list[tuple[float, float]]:
        """Return each budget with the greatest need for which it is chosen, rounded as the prompt shows it."""
        ordered = sorted(budgets)
        edges = (
            (math.sqrt(low * high) / self.factor) ** (1 / self.exponent) for low, high in itertools.pairwise(ordered)
        )
        return list(zip([*(float(f"{edge:.2g}") for edge in edges), math.inf], ordered, strict=True))

    def budget(self, budgets: Sequence[float], noise_variance: float, last_gain: float, change_db: float) -> float:
        """Return the budget for a run whose shift is `change_db` higher than the last run's."""
        need = noise_variance / (last_gain * 10 ** (change_db / 10))
        return next(budget for most, budget in self.table(budgets) if need <= most)

    def describe(self, budgets: Sequence[float]) -> str:
        """Return the rule in words."""
        rows = [
            f"| {most:g} | {budget:g} |" if most < math.inf else f"| more | {budget:g} |"
            for most, budget in self.table(budgets)
        ]
        return "\n".join(
            [
                "Follow this rule.",
                "",
                "1. Find the shift of this run, and the shift of the run before it.",
                "2. The expected gain is `observed_csi.mean_gain` x 10^((this run's shift - the one before) / 10)."
                " In run 0 it is 10^(this run's shift / 10).",
                "3. The need is `next_run.noise_variance` / the expected gain.",
                "4. Take the budget in the first row that covers the need, with the first policy.",
                "",
                "| need up to | power_budget |",
                "| --- | --- |",
                *rows,
            ]
        )
