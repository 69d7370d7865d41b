"""Array types, and statistics that ignore missing values. NumPy's own warn when every value is missing."""

import math
import statistics
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
"""NaN stands for a missing value."""
Indices: TypeAlias = NDArray[np.intp]
Flags: TypeAlias = NDArray[np.bool_]
FEW_VALUES = 200
"""Up to this many values, NumPy's overhead is more than Python's whole work."""


def _known(values: Floats) -> Floats:
    return values[~np.isnan(values)]


def mean(values: Floats) -> float:
    """Return the mean of the known values, or NaN if there is none."""
    return float(known.sum() / known.size) if (known := _known(values)).size else np.nan


def quantile(values: Floats, level: float) -> float:
    """Return a quantile of the known values, or NaN if there is none. The level is between 0 and 1."""
    return float(np.quantile(known, level)) if (known := _known(values)).size else np.nan


def median(values: Floats) -> float:
    """Return the median of the known values, or NaN if there is none."""
    known = _known(values)
    if len(known) > FEW_VALUES:
        return float(np.median(known))
    return float(statistics.median(known.tolist())) if known.size else np.nan


def least(values: Floats) -> float:
    """Return the smallest known value, or NaN if there is none."""
    return float(np.fmin.reduce(values, axis=None, initial=np.nan))


def greatest(values: Floats) -> float:
    """Return the largest known value, or NaN if there is none."""
    return float(np.fmax.reduce(values, axis=None, initial=np.nan))


def share(holds: Flags, *inputs: Floats) -> float:
    """Return the fraction of rows where a condition holds, among those where all its inputs are known, or NaN."""
    known = np.isfinite(sum(inputs))
    return float(holds[known].sum() / known.sum()) if known.any() else np.nan


def are_known_to_differ(first: Floats, second: Floats | float) -> Flags:
    """Return where two values are both known and are not equal."""
    return np.asarray((first < second) | (first > second))


def first_known(*columns: Floats) -> Floats:
    """Return, for each row, the value of the first column that has one."""
    found = columns[0]
    for column in columns[1:]:
        found = np.where(np.isnan(found), column, found)
    return found


def sums_by(group: Indices, values: Any, count: int) -> Any:
    """Return the sums of the values in each of `count` groups, along the last axis, as float32."""
    rows = np.arange(math.prod(group.shape[:-1])).reshape(*group.shape[:-1], 1)
    sums = np.bincount((rows * count + group).ravel(), np.broadcast_to(values, group.shape).ravel(), rows.size * count)
    return sums.reshape(*group.shape[:-1], count).astype(np.float32)


def row_of_greatest(values: Any) -> Indices:
    """Return `values.argmax(axis=-2)` for values that are all known.

    NumPy's own searches one column at a time, which takes several times as long.
    """
    last = values.shape[-2] - 1
    countdown = np.arange(last, -1, -1, dtype=np.min_scalar_type(last))[:, None]
    is_greatest = values == values.max(axis=-2, keepdims=True)
    return np.asarray(last - (is_greatest * countdown).max(axis=-2), np.intp)
