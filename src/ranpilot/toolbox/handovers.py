"""Handovers that did not happen: where a cell kept the handset although a neighbour was much stronger."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from ranpilot.drivetest.tables import NO_CELL, DriveTest

CLEAR_LEAD_DB = 7.0
"""A usual A3 offset, its hysteresis and a few decibels of fading come to less than this."""
LEAST_SAMPLES = 3


def missed_handovers(tests: Sequence[DriveTest]) -> list[dict[str, object]]:
    """Return a row for each cell and neighbour, with the pair that has the most such samples first."""
    samples, made, offsets = Counter[tuple[str, str]](), Counter[tuple[str, str]](), dict[str, float]()
    for test in tests:
        drive, names, rows = test.drive, test.cells.name, np.flatnonzero(test.best_margin_db > CLEAR_LEAD_DB)
        for row in rows[drive.serving[rows] != NO_CELL].tolist():
            cell, leader = drive.serving[row], drive.neighbors[row, np.nanargmax(test.co_channel_margin_db[row])]
            samples[names[cell], names[leader]] += 1
            offsets[names[cell]] = float(test.cells.a3_offset_db[cell])
        made.update((names[test.previous_serving[row]], names[drive.serving[row]]) for row in test.handover_rows)
    return [
        {
            "cell": cell,
            "a3_offset_db": offsets[cell],
            "stronger_neighbor": neighbor,
            "samples": count,
            "moves_to_that_neighbor": made[cell, neighbor],
        }
        for (cell, neighbor), count in samples.most_common()
        if count >= LEAST_SAMPLES
    ]
