"""An engineer's own list as moves. Its limits are wider than a plan's, and only catch mistakes."""

from collections.abc import Sequence

import numpy as np

from ranpilot.drivetest.change_rows import SETTINGS, ChangeRow
from ranpilot.errors import InputError, suggest
from ranpilot.twin import limits as default
from ranpilot.twin.equipment import Equipment, missing_for
from ranpilot.twin.moves import Move

UNSTATED_RISE_DB, DEEPEST_CUT_DB = 3.0, 60.0
"""An engineer's list may raise a power this far over its peers' highest if no maximum is stated, and cut it
this far.
"""


def _allowed(equipment: Equipment, cell: int, parameter: str, tilt_part: str) -> tuple[float, float, str]:
    route, limits = equipment.route, equipment.limits
    present = float(getattr(route.cells, parameter)[cell])
    if parameter == "azimuth_deg":
        turn = default.LISTED_TURN_DEG if limits.max_turn_deg is None else limits.max_turn_deg
        return present - turn, present + turn, f"a turn of {turn:g} degrees from {present:g} (max_turn_deg)"
    if parameter == "power_dbm":
        unstated = max(equipment.highest_power(cell), present + UNSTATED_RISE_DB)
        low, high = present - DEEPEST_CUT_DB, float(np.nan_to_num(route.cells.max_power_dbm[cell], nan=unstated))
        return low, high, f"{low:g} to {high:g} (the cell table's max_power_dbm)"
    if tilt_part == "electrical" and parameter == "tilt_deg":
        low, high = equipment.electrical_range(cell)
        return low, high, f"{low:g} to {high:g} (the cell table's range of electrical tilt)"
    low, high = limits.min_a3_offset_db, limits.max_a3_offset_db
    if parameter == "tilt_deg":
        low, high = (
            limits.min_tilt_deg,
            default.LISTED_TILT_DEG if limits.max_tilt_deg is None else limits.max_tilt_deg,
        )
    return low, high, f"{low:g} to {high:g} (min_{parameter} and max_{parameter})"


def _move_of(equipment: Equipment, row: ChangeRow) -> Move:
    route = equipment.route
    heard = route.samples.heard
    if not (named := equipment.names.cells_called(row.cell)):
        hint = suggest(row.cell, [route.cells.name[cell] for cell in np.flatnonzero(route.is_listed)])
        raise InputError(f"{row.where}: no cell {row.cell[:60]!r} in the cell table near these drives; {hint}")
    cell = max(named, key=lambda cell: np.count_nonzero(heard == cell) if len(named) > 1 else 0)
    if missing := missing_for(route.cells, cell, row.parameter):
        raise InputError(f"{row.where}: the cell table has no {' or '.join(missing)} for {row.cell}; add it there")
    present = float(getattr(route.cells, row.parameter)[cell])
    value, (low, high, limit) = row.new_value(present), _allowed(equipment, cell, row.parameter, row.tilt_part)
    if not min(low, present) - 1e-6 <= value <= max(high, present) + 1e-6:
        raise InputError(
            f"{row.where}: {row.parameter} {row.proposed or row.step} for {row.cell} is past its limit of {limit}"
        )
    return equipment.move(cell, row.parameter, value, row.tilt_part)


def moves_of(equipment: Equipment, rows: Sequence[ChangeRow]) -> list[Move]:
    """Return the moves of an engineer's list. Rows that change none of `SETTINGS` are skipped."""
    moves: dict[tuple[int, str], Move] = {}
    for row in rows:
        if row.parameter in SETTINGS:
            move = _move_of(equipment, row)
            if moves.setdefault((move.cell, move.parameter), move) != move:
                raise InputError(f"{row.where}: {row.cell} has another {row.parameter} above; keep one")
    return list(moves.values())
