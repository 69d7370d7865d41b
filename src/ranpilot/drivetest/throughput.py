"""The level of throughput that a drive reaches when it is healthy."""

import numpy as np

from ranpilot.arrays import Floats, Indices, mean, median

SHORT_DRIVE_SAMPLES = 60
SILENT_MBPS = 0.1
"""Keep-alives and acknowledgements stay under this."""


def best_level_mbps(throughput_mbps: Floats) -> float:
    """The mean of the best 15% of samples, and of at least two: what a short drive achieves when it is healthy."""
    known = np.sort(throughput_mbps[~np.isnan(throughput_mbps)])
    return mean(known[-max(2, round(0.15 * len(known))) :])


def runs(rows: Indices, max_step: int = 1) -> list[Indices]:
    """Sorted rows, cut wherever they step by more than `max_step`."""
    return np.split(rows, np.flatnonzero(np.diff(rows) > max_step) + 1) if len(rows) else []


def healthy_level_mbps(throughput_mbps: Floats) -> float:
    """The median of the samples near the best level, so that neither long faults nor peaks set it.

    Near is at least half of it on a short drive, and a quarter on a long one, which passes healthy cell edges too.
    """
    reach = 2 if len(throughput_mbps) < SHORT_DRIVE_SAMPLES else 4
    return median(throughput_mbps[throughput_mbps >= best_level_mbps(throughput_mbps) / reach])
