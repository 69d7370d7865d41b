"""What a campaign is scored on: a metric to optimise, an optional constraint, and an optional tie-break."""

import math
from collections.abc import Sequence
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from ranpilot.records import Record

_ANY_CASE = BeforeValidator(lambda value: value.lower() if isinstance(value, str) else value)


class Measure(Record):
    """One number for an arm, made from one metric of all its runs."""

    metric: Annotated[str, _ANY_CASE, Field(min_length=1, max_length=100)]
    aggregation: Annotated[Literal["mean", "max", "min", "total"], _ANY_CASE] = "mean"
    """The first three are over all runs. `total` is the sum over an episode, averaged over the episodes."""

    def aggregate(self, episodes: Sequence[Sequence[float]]) -> float:
        """Return the measure of each episode's values. It is rounded to 12 places, so that equal sums tie exactly."""
        values = [value for episode in episodes for value in episode]
        if self.aggregation in ("mean", "total"):
            return round(math.fsum(values) / len(values if self.aggregation == "mean" else episodes), 12)
        return round(max(values) if self.aggregation == "max" else min(values), 12)

    @property
    def is_average(self) -> bool:
        """Whether an interval over episodes is an interval for this measure."""
        return self.aggregation in ("mean", "total")

    def __str__(self) -> str:
        return f"{self.aggregation} {self.metric}"


class Goal(Measure):
    """A measure with the direction in which it is better."""

    direction: Annotated[Literal["minimize", "maximize"], _ANY_CASE]

    @property
    def sign(self) -> int:
        """The factor that turns the measure into a cost, for which lower is better."""
        return 1 if self.direction == "minimize" else -1


class Constraint(Measure):
    """A limit on a measure. An arm that breaks it is not ranked."""

    operator: Literal["<=", ">="]
    threshold: float

    @model_validator(mode="after")
    def _bler_is_a_fraction(self) -> Self:
        if self.metric.endswith("_bler") and not 0 <= self.threshold <= 1:
            raise ValueError(f"threshold: a BLER is a fraction, such as 0.25 for 25% (found {self.threshold:g})")
        return self

    def is_near(self, value: float) -> bool:
        """Return whether a value differs from the threshold by at most half the threshold."""
        return abs(value - self.threshold) <= abs(self.threshold) / 2

    def excess(self, value: Any) -> Any:
        """Return how far a value, or an array of them, lies on the wrong side of the threshold. Negative is within."""
        return value - self.threshold if self.operator == "<=" else self.threshold - value


class Objective(Goal):
    """The rule by which arms are ranked."""

    constraint: Constraint | None = None
    tie_break: Goal | None = None

    @property
    def measures(self) -> list[Measure]:
        """The objective, and its constraint and tie-break where it has them."""
        return [measure for measure in (self, self.constraint, self.tie_break) if measure]

    def describe(self) -> str:
        """Return the objective in words, for a prompt or a report."""
        text = (
            f"{self.direction.capitalize()} {self} over {'an episode' if self.aggregation == 'total' else 'all runs'}"
        )
        if constraint := self.constraint:
            text += f", subject to {constraint} {constraint.operator} {constraint.threshold:g}"
        if tie_break := self.tie_break:
            text += f". Ties go to the {'lower' if tie_break.sign > 0 else 'higher'} {tie_break}"
        return f"{text}."
