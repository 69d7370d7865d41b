"""Array types, and statistics that pass over missing values. NumPy's own warn on a column with none known."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
"""NaN stands for a missing value."""
Indices: TypeAlias = NDArray[np.intp]
Flags: TypeAlias = NDArray[np.bool_]


def mean(values: Floats) -> float:
    """The mean of what is known, or NaN."""
    known = values[~np.isnan(values)]
    return float(known.sum() / known.size) if known.size else np.nan


def quantile(values: Floats, level: float) -> float:
    known = np.sort(values[~np.isnan(values)])
    if not known.size:
        return np.nan
    below, fraction = divmod(level * (known.size - 1), 1)
    return float(known[int(below)] * (1 - fraction) + known[min(int(below) + 1, known.size - 1)] * fraction)


def median(values: Floats) -> float:
    return quantile(values, 0.5)


def least(values: Floats) -> float:
    return float(np.fmin.reduce(values, axis=None, initial=np.nan))


def greatest(values: Floats) -> float:
    return float(np.fmax.reduce(values, axis=None, initial=np.nan))


def share(holds: Flags, *inputs: Floats) -> float:
    """How often a condition holds, among the rows where all its inputs are known; NaN where none is."""
    known = np.isfinite(sum(inputs))
    return float(holds[known].sum() / known.sum()) if known.any() else np.nan


def are_known_to_differ(first: Floats, second: Floats | float) -> Flags:
    """False wherever either is missing."""
    return np.asarray((first < second) | (first > second))


def first_known(*columns: Floats) -> Floats:
    found = columns[0]
    for column in columns[1:]:
        found = np.where(np.isnan(found), column, found)
    return found
