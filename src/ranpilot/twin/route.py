"""Many drives as one route through one list of cells."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from ranpilot.arrays import Flags, Floats, Indices, quantile
from ranpilot.drivetest.tables import NO_CELL, Cells, DriveTest
from ranpilot.radio.geometry import offsets_m

SETTINGS = ("tilt_deg", "azimuth_deg", "power_dbm", "a3_offset_db")
RUN_S, PLACE_M, PASSES_KEPT, MAX_POINTS = 60, 10, 3, 30_000
"""Of a long log, random minutes are kept: enough for this many passes of each place, up to a limit."""
MAX_STEP_S = 15


@dataclass(frozen=True)
class Driven:
    name: str
    test: DriveTest
    is_usable: Flags
    is_full_buffer: Flags
    """[row]: whether its throughput is the link's."""


@dataclass(frozen=True)
class Route:
    """The samples that have a position, a serving cell and its level, in time order within each drive."""

    cells: Cells
    is_listed: Flags
    starts_a_run: Flags
    longitude: Floats
    latitude: Floats
    heard: Indices
    """[point, column]: the serving cell, then its co-channel neighbours or `NO_CELL`."""
    heard_dbm: Floats
    unheard_dbm: Floats
    """What a cell that is not listed must lie under."""
    sinr_db: Floats
    mbps: Floats
    left_out: list[str]
    """Drives that were made at other settings than the last one."""

    def __len__(self) -> int:
        return len(self.longitude)

    @property
    def has_neighbors(self) -> Flags:
        return np.asarray((self.heard[:, 1:] != NO_CELL).any(axis=1))


class _CellList:
    def __init__(self) -> None:
        self._numbers: dict[tuple[object, ...], int] = {}
        self._settings: list[list[float]] = []
        self._parts: list[tuple[DriveTest, Indices]] = []

    def add(self, test: DriveTest) -> Indices | None:
        """The number of each of its cells, then `NO_CELL`. None where its table contradicts an earlier one."""
        cells = test.cells
        places = np.nan_to_num(np.column_stack([cells.longitude, cells.latitude, cells.arfcn])).round(4)
        keys = list(zip(cells.name, *places.T.tolist(), strict=True))
        settings = np.nan_to_num(np.column_stack([getattr(cells, name) for name in SETTINGS]), nan=np.inf).tolist()
        known = [self._numbers.get(key) for key in keys]
        if any(
            number is not None and self._settings[number] != own for number, own in zip(known, settings, strict=True)
        ):
            return None
        new = []
        for index, key in enumerate(keys):
            if key not in self._numbers:
                self._numbers[key] = len(self._settings)
                self._settings.append(settings[index])
                new.append(index)
        self._parts.append((test, np.array(new, dtype=np.intp)))
        return np.array([*(self._numbers[key] for key in keys), NO_CELL])

    def whole(self) -> tuple[Cells, Flags]:
        columns: dict[str, Any] = {}
        for item in fields(Cells):
            parts = [(getattr(test.cells, item.name), new) for test, new in self._parts]
            if isinstance(parts[0][0], list):
                columns[item.name] = [values[index] for values, new in parts for index in new]
            else:
                columns[item.name] = np.concatenate([values[new] for values, new in parts])
        return Cells(**columns), np.concatenate([new < test.listed_cells for test, new in self._parts])


def _usable_rows(driven: Driven) -> Indices:
    """At most one a second."""
    drive = driven.test.drive
    rows = np.flatnonzero(driven.is_usable & np.isfinite(drive.longitude + drive.rsrp_dbm) & (drive.serving != NO_CELL))
    return np.compress(np.diff(np.round(drive.time_s[rows]), prepend=-np.inf) > 0, rows)


def _thinned(tests: Sequence[DriveTest], rows: list[Indices]) -> list[Indices]:
    longitude, latitude = (
        np.concatenate([getattr(test.drive, name)[part] for test, part in zip(tests, rows, strict=True)])
        for name in ("longitude", "latitude")
    )
    if len(longitude) <= MAX_POINTS // 10:
        return rows
    east, north = np.round(np.array(offsets_m(longitude[0], latitude[0], longitude, latitude)) / PLACE_M)
    places = len(np.unique(east * 1e7 + north))
    share = min(max(PASSES_KEPT * places, MAX_POINTS // 10), MAX_POINTS) / len(longitude)
    rng = np.random.default_rng(0)
    return [part[(rng.random(len(part) // RUN_S + 1) < share)[np.arange(len(part)) // RUN_S]] for part in rows]


def _points(driven: Driven, rows: Indices, numbers: Indices, columns: int) -> dict[str, Any]:
    drive, margins = driven.test.drive, driven.test.co_channel(driven.test.drive, rows)
    neighbors = np.where(np.isnan(margins), NO_CELL, drive.neighbors[rows])
    for column in range(1, neighbors.shape[1]):
        neighbors[(neighbors[:, :column] == neighbors[:, [column]]).any(axis=1), column] = NO_CELL  # a second beam
    margins = np.column_stack([np.zeros(len(rows)), np.where(neighbors == NO_CELL, np.nan, margins)])
    # A list with room to spare ends where the logger stops reporting, and a full one at its last entry.
    weakest, listed = np.nanmin(margins, axis=1), (drive.neighbors[rows] != NO_CELL).sum(axis=1)
    has_room = (listed > 0) & (listed < listed.max(initial=0))
    bound = np.where(has_room, np.fmin(weakest, quantile(weakest[listed > 0], 0.05)), weakest)
    padding = (0, 0), (0, columns - neighbors.shape[1])
    return {
        "starts_a_run": np.diff(drive.time_s[rows], prepend=-np.inf) > MAX_STEP_S,
        "longitude": drive.longitude[rows],
        "latitude": drive.latitude[rows],
        "heard": np.pad(numbers[np.column_stack([drive.serving[rows], neighbors])], padding, constant_values=NO_CELL),
        "heard_dbm": np.pad(drive.rsrp_dbm[rows, None] + margins, padding, constant_values=np.nan),
        "unheard_dbm": drive.rsrp_dbm[rows] + bound,
        "sinr_db": drive.sinr_db[rows],
        "mbps": np.where(driven.is_full_buffer[rows], drive.throughput_mbps[rows], np.nan),
    }


def pool(drives: Sequence[Driven]) -> Route:
    """Where drives come with tables that differ, the settings of the last one are taken for today's."""
    cell_list = _CellList()
    numbers = {index: cell_list.add(drives[index].test) for index in reversed(range(len(drives)))}
    kept = {index: found for index, found in sorted(numbers.items()) if found is not None}
    tests = [drives[index].test for index in kept]
    rows, columns = (
        _thinned(tests, [_usable_rows(drives[index]) for index in kept]),
        max(t.drive.neighbors.shape[1] for t in tests),
    )
    parts = [_points(drives[index], part, kept[index], columns) for index, part in zip(kept, rows, strict=True)]
    columns_of_all: dict[str, Any] = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    left_out = [drive.name for index, drive in enumerate(drives) if index not in kept]
    return Route(*cell_list.whole(), **columns_of_all, left_out=left_out)
