"""Medians over time and runs of rows, for series whose samples need not be evenly spaced."""

import numpy as np
import pandas as pd

from ranpilot.arrays import Flags, Floats, Indices, median

MAX_PAUSE_S = 15
"""A longer gap in a log ends a run, unless the log's samples are about that far apart anyway."""


def step_s(time_s: Floats) -> float:
    """Return the usual time from one sample to the next.

    Loggers repeat stamps and pause, so the mean and the median would both mislead.
    """
    steps = np.diff(time_s)
    usual = median(steps[steps > 0])
    return 1.0 if np.isnan(usual) else float(np.minimum(steps, 3 * usual).mean())


def rolling_median(values: Floats, span_s: float, each_s: float) -> Floats:
    """Return the centred rolling median of the known values. A sample that is missing stays missing."""
    window = round(span_s / each_s) // 2 * 2 + 1
    known = ~np.isnan(values)
    if window == 1 or not known.any():
        return values
    smooth = np.full(len(values), np.nan)
    smooth[known] = pd.Series(values[known]).rolling(window, center=True, min_periods=1).median()
    return smooth


def spans(flags: Flags) -> tuple[Indices, Indices]:
    """Return the first index of each run of true values, and the index after its last."""
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False))
    return edges[::2], edges[1::2]


def run_lengths(flags: Flags) -> Indices:
    """Return for each true value the length of its run, and zero for each false one."""
    starts, ends = spans(flags)
    lengths = np.zeros(len(flags), dtype=np.intp)
    lengths[flags] = np.repeat(ends - starts, ends - starts)
    return lengths


def stretches(time_s: Floats, judged: Flags, is_poor: Flags, shortest: int, merge_gap: int) -> list[Indices]:
    """Return the poor rows of each stretch.

    A few healthy samples do not end a stretch, but a pause in the judged samples does.
    """
    rows = np.flatnonzero(judged)
    poor, steps = np.flatnonzero(is_poor[rows]), np.diff(time_s[rows])
    if not poor.size:
        return []
    pauses = np.append(0, np.cumsum(steps > np.fmax(MAX_PAUSE_S, 5 * median(steps[steps > 0]))))
    cuts = np.flatnonzero((np.diff(poor) > merge_gap + 1) | (np.diff(pauses[poor]) > 0)) + 1
    starts, ends = np.append(0, cuts), np.append(cuts, len(poor))
    is_kept = (ends - starts >= shortest) & (2 * (ends - starts) > poor[ends - 1] - poor[starts])
    return [rows[poor[start:end]] for start, end in zip(starts[is_kept], ends[is_kept], strict=True)]
