"""Where a drive's throughput is poor."""

import numpy as np

from ranpilot.drivetest.numbers import Floats, mean
from ranpilot.drivetest.tables import Indices


def best_level_mbps(throughput_mbps: Floats) -> float:
    """The mean of the best 15% of samples, and of at least two: what a short drive achieves when it is healthy."""
    known = np.sort(throughput_mbps[throughput_mbps == throughput_mbps])
    return mean(known[-max(2, round(0.15 * len(known))) :])


def runs(rows: Indices, max_step: int = 1) -> list[Indices]:
    """Sorted rows, cut wherever they step by more than `max_step`."""
    return np.split(rows, np.flatnonzero(np.diff(rows) > max_step) + 1) if len(rows) else []
