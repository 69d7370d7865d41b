"""Confidence intervals over episodes. The runs of one episode are not independent, so the episode is the unit."""

import math
from collections.abc import Sequence

from ranpilot.records import Record

CONFIDENCE = 0.95


class Interval(Record):
    """An estimate with the ends of its confidence interval."""

    mean: float
    low: float | None
    high: float | None
    """Both ends are null if there is only one episode."""

    def covers(self, value: float) -> bool:
        return self.low is None or self.high is None or self.low <= value <= self.high

    def within(self, least: float, most: float = math.inf) -> "Interval":
        """Return the interval cut to the range that its quantity can have."""
        if self.low is None or self.high is None:
            return self
        return self.replace(low=max(self.low, least), high=min(self.high, most))


def mean_interval(values: Sequence[float], confidence: float = CONFIDENCE) -> Interval:
    """Return Student's t interval for the mean of the values."""
    from scipy.special import stdtrit

    count = len(values)
    mean = math.fsum(values) / count
    if count < 2:
        return Interval(mean=round(mean, 12), low=None, high=None)
    variance = math.fsum((value - mean) ** 2 for value in values) / (count - 1)
    half = float(stdtrit(count - 1, (1 + confidence) / 2)) * math.sqrt(variance / count)
    return Interval(mean=round(mean, 12), low=round(mean - half, 12), high=round(mean + half, 12))


def paired_interval(first: Sequence[float], second: Sequence[float]) -> Interval:
    """Return the interval for the mean of `first - second`, taken episode by episode."""
    return mean_interval([a - b for a, b in zip(first, second, strict=True)])


def ratio_interval(values: Sequence[float], references: Sequence[float]) -> Interval:
    """Return the interval for the sum of some values over the sum of their paired references, by the delta method."""
    ratio, scale = math.fsum(values) / math.fsum(references), math.fsum(references) / len(references)
    return mean_interval([ratio + (a - ratio * b) / scale for a, b in zip(values, references, strict=True)])


def binomial_interval(errors: int, trials: int) -> Interval:
    """Return Wilson's interval for an error rate."""
    from scipy.stats import binomtest

    low, high = binomtest(errors, trials).proportion_ci(CONFIDENCE, "wilson")
    return Interval(mean=errors / trials, low=round(float(low), 12) + 0.0, high=round(float(high), 12))


def in_range(interval: Interval, quantity: str) -> Interval:
    """Return an interval cut to the range of a quantity, which is known by the end of its name."""
    if quantity.endswith(("bler", "accuracy", "_rate")):
        return interval.within(0, 1)
    return interval.within(0) if quantity.endswith(("power", "power_budget", "bps_hz", "regret", "cost")) else interval
