"""What the drives and the cell table lack: enough for any prediction, and cells that were heard but not listed."""

from collections.abc import Iterator

import numpy as np

from ranpilot.arrays import are_known_to_differ
from ranpilot.drivetest.tables import NO_CELL
from ranpilot.twin.records import AuditFinding
from ranpilot.twin.route import Route

MIN_SAMPLES, MIN_SHARE = 60, 0.5
SQUARE_M, MIN_SQUARES = 25.0, 20
"""A log must pass through this many squares of this size. GPS noise at one spot does not reach that."""
UNLISTED_SAMPLES, UNLISTED_WITHIN_DB = 10, 6.0


def obstacle(route: Route) -> str | None:
    """Return what a prediction needs and the route lacks, or None if it lacks nothing."""
    is_placed, samples = np.isfinite(route.cells.longitude), route.samples
    if not is_placed.any():
        return "a cell table with each cell's position, azimuth, tilt, height and power"
    if len(samples) < MIN_SAMPLES:
        return f"at least {MIN_SAMPLES} samples with a position, a serving cell and its RSRP"
    if is_placed[samples.heard[:, 0]].mean() < MIN_SHARE:
        return "a cell table that lists the serving cells"
    if (samples.heard[:, 1:] != NO_CELL).any(axis=1).mean() < MIN_SHARE:
        return "neighbour measurements, without which the harm to other cells is unknown"
    east, north = np.floor(route.on_a_plane(samples.longitude, samples.latitude) / SQUARE_M).T
    if len(np.unique(east * 1e7 + north)) < MIN_SQUARES:
        return f"a drive of at least {MIN_SQUARES * SQUARE_M:.0f} m, and this log barely moves"
    return None


def unlisted_cells(route: Route) -> Iterator[AuditFinding]:
    """Yield the unlisted cells that matter on the route, on a technology and carrier that the table covers."""
    cells, listed, samples = route.cells, route.is_listed, route.samples
    matters = (samples.heard != NO_CELL) & (samples.heard_dbm >= samples.heard_dbm[:, :1] - UNLISTED_WITHIN_DB)
    counts = np.bincount(samples.heard[matters], minlength=len(cells))
    for cell in np.flatnonzero(~listed & (counts >= UNLISTED_SAMPLES)).tolist():
        is_apart = are_known_to_differ(cells.technology, cells.technology[cell])
        if (listed & ~is_apart & ~are_known_to_differ(cells.arfcn, cells.arfcn[cell])).any():
            level = np.where(samples.heard == cell, samples.heard_dbm, -np.inf).max(axis=1)
            yield AuditFinding(
                finding="unlisted_cell",
                cells=[cells.name[cell]],
                why=f"It serves or comes close in {counts[cell]} samples, at up to {level.max():.0f} dBm.",
                remedy="add it to the cell table, or correct its PCI or position there",
                longitude=samples.longitude[level.argmax()],
                latitude=samples.latitude[level.argmax()],
            )
