"""Many drives as one route through one list of cells, with drives under earlier settings as further evidence."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from ranpilot.arrays import Flags, Floats, Indices, median, quantile
from ranpilot.drivetest.change_rows import SETTINGS
from ranpilot.drivetest.evidence import traffic_at
from ranpilot.drivetest.tables import NO_CELL, Cells, DriveTest
from ranpilot.radio.geometry import offsets_m

RUN_S, PLACE_M, PASSES_KEPT, FEW_POINTS, MAX_POINTS = 60, 10, 2, 2500, 20_000
"""Of a long log, random minutes are kept: enough for this many passes of each place, between these two limits."""
MAX_STEP_S = 15
MAX_EARLIER_STATES = 2
COUNTERS = ("dl_prb_pct", "users", "dl_volume_gb")


@dataclass(frozen=True)
class Driven:
    """One drive, with what its diagnosis found out about its throughput."""

    name: str
    test: DriveTest
    link_mbps: Floats
    """Each row's throughput, or NaN where something other than the radio link and the cell's load limited it."""
    target_mbps: Floats
    """The throughput that each row should reach, or NaN where it is not judged."""
    cap_mbps: float | None = None
    is_earlier: bool = False
    """Whether the user gave it as an earlier drive, so that its settings cannot be today's."""


@dataclass(frozen=True)
class RouteSamples:
    """The samples that have a position, a serving cell and its level, in time order within each drive."""

    starts_a_run: Flags
    longitude: Floats
    latitude: Floats
    heard: Indices
    """The serving cell and then its co-channel neighbours, padded with `NO_CELL`, as [sample, column]."""
    heard_dbm: Floats
    unheard_dbm: Floats
    """The level under which every cell that was not heard must lie."""
    sinr_db: Floats
    mbps: Floats
    target_mbps: Floats
    cap_mbps: Floats
    """The rate at which the sample's test was capped, or infinity."""

    def __len__(self) -> int:
        return len(self.longitude)


@dataclass(frozen=True)
class NetworkState:
    """The drives that were made under one version of the cell table."""

    drives: list[str]
    cells: Cells
    """The route's cells, with the settings of that version."""
    samples: RouteSamples
    counters: dict[str, Floats]
    """The mean of each of `COUNTERS` over the hours of these drives, by cell. It is NaN where unknown."""


@dataclass(frozen=True)
class Route:
    """All drives through one network."""

    today: NetworkState
    earlier: list[NetworkState]
    """The states before today's, the latest first."""
    is_listed: Flags
    """Whether each cell comes from a cell table."""
    left_out: list[str]
    """The drives whose settings are older than those of all the earlier states that are kept."""

    @property
    def cells(self) -> Cells:
        return self.today.cells

    @property
    def samples(self) -> RouteSamples:
        return self.today.samples

    def on_a_plane(self, longitude: Any, latitude: Any) -> Floats:
        """Return points as metres east and north of the route's start, as [point, 2]."""
        return np.column_stack(offsets_m(self.samples.longitude[0], self.samples.latitude[0], longitude, latitude))


def _numbered_cells(tests: Sequence[DriveTest]) -> tuple[Cells, Flags, list[Indices]]:
    """Return every cell once, whether it is listed, and for each drive the number of each of its cells.

    The numbers follow the names. They decide the Monte Carlo draws, which must not depend on how a table is sorted.
    """
    numbers, parts, by_drive = dict[tuple[object, ...], int](), [], []
    for test in tests:
        cells, known = test.cells, len(numbers)
        places = np.nan_to_num(np.column_stack([cells.longitude, cells.latitude, cells.arfcn])).round(4)
        keys = list(zip(cells.name, *places.T.tolist(), strict=True))
        for row in sorted(range(len(keys)), key=lambda row: (row >= test.listed_cells, keys[row])):
            numbers.setdefault(keys[row], len(numbers))
        own = np.array([numbers[key] for key in keys])
        values, first = np.unique(own, return_index=True)
        parts.append((test, first[values >= known]))
        by_drive.append(np.append(own, NO_CELL).astype(np.intp))
    columns: dict[str, Any] = {}
    for item in fields(Cells):
        pieces = [(getattr(test.cells, item.name), new) for test, new in parts]
        if item.name in Cells.NUMBERS:
            columns[item.name] = np.concatenate([values[new] for values, new in pieces])
        else:
            columns[item.name] = [values[index] for values, new in pieces for index in new]
    # Each table numbers its own sites and antennas.
    for name in ("site", "antenna"):
        columns[name] = columns[name] + 1e6 * np.repeat(np.arange(len(parts)), [len(new) for _, new in parts])
    return Cells(**columns), np.concatenate([new < test.listed_cells for test, new in parts]), by_drive


def _usable_rows(test: DriveTest) -> Indices:
    """Return the rows that have a position, a serving cell and its level, but no more than one each second."""
    drive = test.drive
    rows = np.flatnonzero(np.isfinite(drive.longitude + drive.rsrp_dbm) & (drive.serving != NO_CELL))
    return np.compress(np.diff(np.round(drive.time_s[rows]), prepend=-np.inf) > 0, rows)


def _thinned(tests: Sequence[DriveTest]) -> list[Indices]:
    rows = list(map(_usable_rows, tests))
    longitude, latitude = (
        np.concatenate([getattr(test.drive, name)[part] for test, part in zip(tests, rows, strict=True)])
        for name in ("longitude", "latitude")
    )
    if len(longitude) <= FEW_POINTS:
        return rows
    east, north = np.round(np.array(offsets_m(longitude[0], latitude[0], longitude, latitude)) / PLACE_M)
    share = np.clip(PASSES_KEPT * len(np.unique(east * 1e7 + north)), FEW_POINTS, MAX_POINTS) / len(longitude)
    rng = np.random.default_rng(0)
    return [part[(rng.random(len(part) // RUN_S + 1) < share)[np.arange(len(part)) // RUN_S]] for part in rows]


def _samples_of(driven: Driven, rows: Indices, numbers: Indices, columns: int) -> dict[str, Any]:
    drive, margins = driven.test.drive, driven.test.co_channel(driven.test.drive, rows)
    neighbors = np.where(np.isnan(margins), NO_CELL, drive.neighbors[rows])
    for column in range(1, neighbors.shape[1]):  # A cell may be listed again for a second beam.
        neighbors[(neighbors[:, :column] == neighbors[:, [column]]).any(axis=1), column] = NO_CELL
    margins = np.column_stack([np.zeros(len(rows)), np.where(neighbors == NO_CELL, np.nan, margins)])
    # A list with room to spare ends where the logger stops reporting, and a full one at its last entry.
    weakest, listed = np.nanmin(margins, axis=1), (drive.neighbors[rows] != NO_CELL).sum(axis=1)
    bound = np.where(listed < listed.max(initial=0), np.fmin(weakest, quantile(weakest[listed > 0], 0.05)), weakest)
    lowest_dbm = quantile((drive.rsrp_dbm[rows] + weakest)[listed > 0], 0.002)
    padding = (0, 0), (0, columns - neighbors.shape[1])
    return {
        "starts_a_run": np.diff(drive.time_s[rows], prepend=-np.inf) > MAX_STEP_S,
        "longitude": drive.longitude[rows],
        "latitude": drive.latitude[rows],
        "heard": np.pad(numbers[np.column_stack([drive.serving[rows], neighbors])], padding, constant_values=NO_CELL),
        "heard_dbm": np.pad(drive.rsrp_dbm[rows, None] + margins, padding, constant_values=np.nan),
        "unheard_dbm": np.fmin(np.fmax(drive.rsrp_dbm[rows] + bound, lowest_dbm), drive.rsrp_dbm[rows] + weakest),
        "sinr_db": drive.sinr_db[rows],
        "mbps": driven.link_mbps[rows],
        "target_mbps": driven.target_mbps[rows],
        "cap_mbps": np.full(len(rows), driven.cap_mbps or np.inf),
    }


def _counters(drives: Sequence[tuple[Driven, Indices]], count: int) -> dict[str, Floats]:
    total, hours = np.zeros((2, len(COUNTERS), count))
    for driven, numbers in drives:
        if driven.test.traffic:
            found = traffic_at(driven.test, median(driven.test.drive.time_s))
            values = np.array([found[name] for name in COUNTERS])
            total[:, numbers[:-1]] += np.nan_to_num(values)
            hours[:, numbers[:-1]] += np.isfinite(values)
    return dict(zip(COUNTERS, total / np.where(hours > 0, hours, np.nan), strict=True))


def _state(cells: Cells, drives: Sequence[tuple[Driven, Indices]], columns: int) -> NetworkState:
    settings = {name: getattr(cells, name).copy() for name in (*SETTINGS, "mechanical_tilt_deg")}
    for driven, numbers in drives:
        for name, values in settings.items():
            listed = slice(driven.test.listed_cells)
            values[numbers[listed]] = getattr(driven.test.cells, name)[listed]
    rows = _thinned([driven.test for driven, _ in drives])
    parts = [_samples_of(driven, part, numbers, columns) for (driven, numbers), part in zip(drives, rows, strict=True)]
    joined: dict[str, Any] = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    own = Cells(**{item.name: getattr(cells, item.name) for item in fields(Cells)} | settings)
    return NetworkState(
        [driven.name for driven, _ in drives], own, RouteSamples(**joined), _counters(drives, len(cells))
    )


def pool(drives: Sequence[Driven]) -> Route:
    """Return the drives as one route. Where their cell tables differ, the latest drive's settings are today's."""
    ordered = sorted(drives, key=lambda item: (not item.is_earlier, item.test.drive.time_s[-1]))[::-1]
    cells, is_listed, numbers = _numbered_cells([item.test for item in ordered])
    groups: list[tuple[Floats, list[tuple[Driven, Indices]]]] = []
    for driven, own in zip(ordered, numbers, strict=True):
        settings, listed = np.full((len(SETTINGS), len(cells)), np.nan), slice(driven.test.listed_cells)
        settings[:, own[listed]] = [getattr(driven.test.cells, name)[listed] for name in SETTINGS]
        known, members = next(
            (group for group in groups if not (abs(group[0] - settings) > 0.05).any()), (settings, [])
        )
        groups += [(known, members)] * (not members)
        known[:] = np.where(np.isnan(known), settings, known)
        # An earlier drive under today's settings would mix another day's load into the route.
        if not (driven.is_earlier and members is groups[0][1]):
            members.insert(0, (driven, own))
    columns = max(item.test.drive.neighbors.shape[1] for item in drives)
    today, *earlier = (_state(cells, members, columns) for _, members in groups[: 1 + MAX_EARLIER_STATES])
    left_out = [driven.name for _, members in groups[1 + MAX_EARLIER_STATES :] for driven, _ in members]
    return Route(today, [state for state in earlier if len(state.samples)], is_listed, left_out)
