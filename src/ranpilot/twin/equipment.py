"""What the cell table and the limits allow each cell: its locks, its shared antenna, its ranges and its peers."""

from functools import cached_property
from typing import Any

import numpy as np

from ranpilot.arrays import Flags, Floats, Indices, are_known_to_differ, median
from ranpilot.drivetest.names import CellNames
from ranpilot.drivetest.tables import Cells
from ranpilot.errors import InputError, suggest
from ranpilot.radio.geometry import distance_m, wrapped
from ranpilot.twin import limits as default
from ranpilot.twin.limits import Limits
from ranpilot.twin.moves import Move
from ranpilot.twin.route import Route

SAME_ANTENNA_M, SAME_AZIMUTH_DEG, SAME_HEIGHT_M = 15.0, 3.0, 1.0
"""Without `antenna_id`, cells on different carriers that agree this closely are taken to share an antenna."""
PEERS, PEER_HEIGHT_RATIO = 24, 2.0
"""A cell's peers are the nearest cells on its carrier whose antennas are about as high."""
ELECTRICAL_RANGE_DEG = 0.0, 15.0
"""The range that is assumed where the cell table gives none."""


def missing_for(cells: Cells, cell: int, parameter: str) -> list[str]:
    """Return the columns of the cell table that a prediction needs and that this cell lacks."""
    needs = {"tilt_deg": ["longitude", "azimuth_deg", "height_m"], "azimuth_deg": ["longitude"]}.get(parameter, [])
    return [name for name in (parameter, *needs) if np.isnan(getattr(cells, name)[cell])]


class Equipment:
    """What the cell table and the limits allow each cell of a route."""

    def __init__(self, route: Route, limits: Limits) -> None:
        self.route, self._cells, self.limits = route, route.cells, limits
        self.names = CellNames(route.cells, route.is_listed)

    def named(self, name: str) -> Indices:
        """Return the listed cells that a name stands for: a cell's, or a site's. Raise InputError if there are none."""
        if found := self.names.find(name):
            return np.array(found)
        hint = suggest(name, self.names.known())
        raise InputError(f"no cell or site {name[:60]!r} in the cell table near these drives; {hint}")

    @cached_property
    def is_locked(self) -> Flags:
        locked = self._cells.locked == 1
        for name in self.limits.locked:
            locked[self.named(name)] = True
        return np.asarray(locked)

    @cached_property
    def _power_capped(self) -> set[int]:
        return {cell for name in self.limits.power_capped for cell in self.named(name).tolist()}

    def _distances_m(self, cell: int) -> Floats:
        cells = self._cells
        return np.asarray(distance_m(cells.longitude[cell], cells.latitude[cell], cells.longitude, cells.latitude))

    def sharing_the_antenna(self, cell: int) -> list[int]:
        """Return the other cells on a cell's antenna."""
        cells = self._cells
        is_shared = cells.antenna == cells.antenna[cell]
        if np.isnan(cells.antenna[cell]):
            is_shared = (self._distances_m(cell) <= SAME_ANTENNA_M) & are_known_to_differ(
                cells.arfcn, cells.arfcn[cell]
            )
            is_shared &= abs(wrapped(cells.azimuth_deg - cells.azimuth_deg[cell])) <= SAME_AZIMUTH_DEG
            is_shared &= ~(abs(cells.height_m - cells.height_m[cell]) > SAME_HEIGHT_M)
        return [other for other in np.flatnonzero(is_shared).tolist() if other != cell]

    def peers(self, cell: int, parameter: str) -> Floats:
        """Return the values that a cell's peers have for a parameter."""
        cells, values = self._cells, getattr(self._cells, parameter)
        is_peer = np.isfinite(values) & ~are_known_to_differ(cells.arfcn, cells.arfcn[cell])
        is_peer &= ~(
            abs(np.log(np.maximum(cells.height_m, 1) / max(cells.height_m[cell], 1))) > np.log(PEER_HEIGHT_RATIO)
        )
        is_peer[cell] = False
        return np.asarray(values[is_peer][np.argsort(self._distances_m(cell)[is_peer])[:PEERS]])

    def electrical_range(self, cell: int) -> tuple[float, float]:
        """Return the least and the greatest total tilt that a cell can reach remotely."""
        cells = self._cells
        mechanical, present = np.nan_to_num(cells.mechanical_tilt_deg[cell]), cells.tilt_deg[cell]
        stated = np.array([cells.min_electrical_tilt_deg[cell], cells.max_electrical_tilt_deg[cell]])
        low, high = mechanical + np.where(np.isnan(stated), ELECTRICAL_RANGE_DEG, stated)
        return min(low, present), max(high, present)

    def move(self, cell: int, parameter: str, value: float, tilt_part: str = "") -> Move:
        """Return the move to a value.

        A tilt is electrical as far as its range allows, unless `tilt_part` says otherwise.
        """
        cells, present = self._cells, float(getattr(self._cells, parameter)[cell])
        step = round(float(value) - present, 2)
        if parameter == "azimuth_deg":
            return Move(cell, parameter, step, 0.0, tuple((other, step) for other in self.sharing_the_antenna(cell)))
        if parameter != "tilt_deg":
            return Move(cell, parameter, step)
        remote = {"mechanical": present, "electrical": value}.get(
            tilt_part, np.clip(value, *self.electrical_range(cell))
        )
        mechanical = round(float(value - remote), 2)
        # Bands that have the same tilt today are taken to have one motor.
        steps = [
            (other, mechanical if abs(cells.tilt_deg[other] - present) > 0.05 else step)
            for other in self.sharing_the_antenna(cell)
        ]
        return Move(cell, parameter, step, mechanical, tuple(item for item in steps if item[1]))

    def highest_power(self, cell: int) -> float:
        """Return a cell's stated maximum power, or else the highest among its peers."""
        peers, stated = self.peers(cell, "power_dbm"), self._cells.max_power_dbm[cell]
        return float(np.nan_to_num(stated, nan=peers.max(initial=self._cells.power_dbm[cell])))

    def _planned_values(self, cell: int, parameter: str) -> Any:
        limits, present = self.limits, getattr(self._cells, parameter)[cell]
        usual = np.round(median(self.peers(cell, parameter)))
        if parameter == "azimuth_deg":
            turn = default.PLANNED_TURN_DEG if limits.max_turn_deg is None else limits.max_turn_deg
            return np.asarray(present + np.floor(turn * np.array([0.5, 1])) * [[-1], [1]]).ravel()
        if parameter == "a3_offset_db":
            return np.clip([usual if usual >= 1 else 2, 3], limits.min_a3_offset_db, limits.max_a3_offset_db)
        if parameter == "power_dbm":
            step, high = limits.max_power_step_db, self.highest_power(cell)
            low = -np.inf if limits.power_range_db is None else high - limits.power_range_db
            values, usual = present + step * np.array([-1.0, 1]), median(self.peers(cell, parameter))
        else:
            deepest = np.fmax(default.PLANNED_TILT_DEG, self._cells.max_electrical_tilt_deg[cell])
            step, low, high = (
                limits.max_tilt_step_deg,
                limits.min_tilt_deg,
                deepest if limits.max_tilt_deg is None else limits.max_tilt_deg,
            )
            values = present + step * np.array([-1, -0.5, 0.5, 1])
            values = np.append(values, values.clip(*self.electrical_range(cell)))
        if abs(usual - present) > step > 0:
            values = np.append(
                values, [usual, present + np.sign(usual - present) * np.round((abs(usual - present) + step) / 2)]
            )
        return values.clip(min(low, present), max(high, present))

    def choices(self, cell: int, parameter: str) -> list[Move]:
        """Return the moves that the planner may try."""
        if parameter not in self.limits.parameters or missing_for(self._cells, cell, parameter):
            return []
        values = np.unique(self._planned_values(cell, parameter).round(1))
        moves = [self.move(cell, parameter, value) for value in values]
        return [move for move in moves if abs(move.step) >= 1 and self.is_allowed(move)]

    def is_allowed(self, move: Move) -> bool:
        """Return whether a move respects the locks and the power caps, and needs no tower visit that is forbidden."""
        if move.parameter == "power_dbm" and move.step > 0 and move.cell in self._power_capped:
            return False
        return not self.is_locked[move.cells].any() and (self.limits.tower_visits or not move.needs_a_visit)
