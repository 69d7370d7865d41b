"""Where the twin predicts: the route, and points in the area around it, each with the sites that matter there."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import csr_array
from scipy.spatial import KDTree

from ranpilot.arrays import Floats, Indices, median
from ranpilot.drivetest.tables import NO_CELL
from ranpilot.errors import InputError
from ranpilot.radio.geometry import distance_m, moved
from ranpilot.twin.antennas import Antennas, Geometry
from ranpilot.twin.records import Crowd
from ranpilot.twin.route import Route, RouteSamples

NEAR_SITES = 8
AREA_POINTS_A_SITE, MIN_AREA_POINTS = 40, 700
LONE_SITE_SPACING_M, REACH = 1000.0, 0.8
"""A site's area reaches this share of the way to its neighbours."""
SAME_PLACE_M = 15.0
CROWD_POINTS, MAX_CROWD_DISTANCE_M = 120, 1500.0


@dataclass(frozen=True)
class Places:
    """Today's samples, then the roads that only an earlier drive covered, and then points that no drive covered.

    Each place belongs to one carrier, and has a list of sites: those that were heard there, and then the nearest.
    """

    longitude: Floats
    latitude: Floats
    xy_m: Floats
    carrier: Floats
    driven: int
    """The number of today's samples."""
    surveyed: int
    """The number of places that any drive covered."""
    sites: Indices
    """The sites as [slot, place], with -1 in an empty slot."""
    lines: Geometry
    """The lines from those sites."""
    cells: Indices
    """The cells as [column, place].

    The sites' sectors come first, as [sector, slot], and then cells with no position.
    """
    sectors: int
    measured_dbm: Any
    """The levels as [state, column, surveyed place], with today's state first.

    NaN stands for a cell that was not heard.
    """
    unheard_dbm: Any
    """The bound on those cells, as [state, surveyed place]. It is infinite where the state's drives did not pass."""
    cell_count: int
    """The number of cells in the route's table."""
    extra_users: Floats
    """The users at each of the last few places, which stand for a crowd."""

    def __len__(self) -> int:
        return len(self.longitude)

    @property
    def extra(self) -> int:
        """The number of places that stand for a crowd."""
        return len(self.extra_users)

    @cached_property
    def cell_numbers(self) -> Indices:
        """`cells`, with the number after the last cell in place of `NO_CELL`."""
        return np.where(self.cells == NO_CELL, self.cell_count, self.cells)

    def blocks(self, side_m: float) -> Indices:
        """Return the number of the square in which each place lies."""
        east, north = np.floor(self.xy_m / side_m).T
        return np.unique(east * 1e7 + north, return_inverse=True)[1]

    def cell_at(self, column: Indices) -> Indices:
        """Return the cell in one column of each of the first places."""
        return self.cell_numbers[column, np.arange(column.shape[-1])]

    def interference_mw(self, level_mw: Any, strength: Any, cell: Indices, own_mw: Any) -> Any:
        """Return the sum of the levels of all but the serving cell, each times its `strength`, which is
        [draw, cell].
        """
        strength = np.asarray(strength, np.float32)
        factors = np.take(strength, self.cell_numbers[:, : level_mw.shape[2]], axis=1)
        own = own_mw * np.take_along_axis(strength, cell, 1)
        return np.maximum(np.einsum("dcp,dcp->dp", factors, level_mw) - own, 0)

    @property
    def site_columns(self) -> int:
        """The number of columns that hold sites' sectors."""
        return self.sectors * len(self.sites)

    @cached_property
    def _by_cell(self) -> tuple[Indices, Indices]:
        order = np.argsort(self.cells.ravel(), kind="stable")
        return order, self.cells.ravel()[order]

    @cached_property
    def _membership(self) -> csr_array:
        """A matrix of [cell, link], with a one where the link is the cell's."""
        cells, links = self.cell_numbers.ravel(), np.arange(self.cells.size)
        return csr_array((np.ones(len(links), np.float32), (cells, links)), (self.cell_count + 1, len(links)))

    def sums_by_cell(self, values: Any) -> Any:
        """Return the sums of each cell's values as [draw, cell], given them as [draw, column, place]."""
        return np.array([self._membership @ draw.ravel() for draw in values])

    def links(self, cells: Sequence[int]) -> tuple[Indices, Indices]:
        """Return the columns and the places in which some cells stand."""
        order, ranked = self._by_cell
        parts = [order[slice(*np.searchsorted(ranked, [cell, cell + 1]))] for cell in cells]
        return np.divmod(np.concatenate([order[:0], *parts]), len(self))


def _area_points(route: Route, antennas: Antennas, rng: np.random.Generator) -> tuple[Floats, Floats, Floats]:
    """Return the longitudes, latitudes and carriers of random points around each site that the drives heard."""
    cells, first = route.cells, antennas.sectors[:-1, 0]
    carriers, at = np.nan_to_num(cells.arfcn)[first], route.on_a_plane(cells.longitude[first], cells.latitude[first])
    spacing = np.full(len(first), LONE_SITE_SPACING_M)
    for carrier in np.unique(carriers):
        if len(own := np.flatnonzero(carriers == carrier)) > 1:
            apart = KDTree(at[own]).query(at[own], min(4, len(own)))[0][:, 1:].mean(axis=1)
            spacing[own] = np.minimum(apart, 3 * median(apart))
    heard = np.unique(antennas.site[route.samples.heard])
    around = np.repeat(heard[heard >= 0], max(AREA_POINTS_A_SITE, MIN_AREA_POINTS // (heard >= 0).sum()))
    radius, turn = REACH * spacing[around] * rng.random(len(around)) ** 0.5, rng.uniform(0, 2 * np.pi, len(around))
    site = cells.longitude[first[around]], cells.latitude[first[around]]
    return *moved(*site, radius * np.sin(turn), radius * np.cos(turn)), carriers[around]


def _matched(route: Route) -> tuple[list[tuple[RouteSamples, Indices]], list[Indices]]:
    """Return the surveyed places as rows of samples, and for each state its sample at each place, or -1."""
    carriers = np.append(np.nan_to_num(route.cells.arfcn), 0)

    def points(samples: RouteSamples) -> Floats:
        apart = 10 * SAME_PLACE_M * carriers[samples.heard[:, 0]]
        return np.column_stack([route.on_a_plane(samples.longitude, samples.latitude), apart])

    sources, known = [(route.samples, np.arange(len(route.samples)))], points(route.samples)
    for state in route.earlier:
        own = points(state.samples)
        new = np.flatnonzero(np.isinf(KDTree(known).query(own, distance_upper_bound=2 * SAME_PLACE_M)[0]))
        sources, known = [*sources, (state.samples, new)], np.concatenate([known, own[new]])
    rows = [np.pad(sources[0][1], (0, len(known) - len(route.samples)), constant_values=-1)]
    for state in route.earlier:
        distance, nearest = KDTree(points(state.samples)).query(known, distance_upper_bound=SAME_PLACE_M)
        rows.append(np.where(np.isinf(distance), -1, nearest))
    return sources, rows


def _first_distinct(values: Indices, count: int) -> Indices:
    """Return the first `count` different values of each row that are not -1, padded with -1."""
    is_new = values >= 0
    for column in range(1, values.shape[1]):
        is_new[:, column] &= (values[:, :column] != values[:, [column]]).all(axis=1)
    order = np.argsort(~is_new, axis=1, kind="stable")[:, : min(count, is_new.sum(axis=1).max(initial=0))]
    return np.where(np.take_along_axis(is_new, order, 1), np.take_along_axis(values, order, 1), -1)


def _crowd_points(route: Route, crowd: Crowd) -> tuple[Floats, Floats, Floats]:
    """Return points that fill a crowd's circle evenly, on the carriers that served the drives nearest to it."""
    samples, number = route.samples, np.arange(CROWD_POINTS)
    away = distance_m(crowd.longitude, crowd.latitude, samples.longitude, samples.latitude)
    if away.min() > crowd.radius_m + MAX_CROWD_DISTANCE_M:
        raise InputError(
            f"the crowd is {away.min() / 1000:.1f} km from the nearest drive; give its longitude first and then its "
            "latitude, or drive nearer to it"
        )
    radius, turn = crowd.radius_m * np.sqrt((number + 0.5) / CROWD_POINTS), number * np.pi * (3 - 5**0.5)
    served = np.resize(samples.heard[np.argsort(away)[:CROWD_POINTS], 0], CROWD_POINTS)
    centre = np.full(CROWD_POINTS, crowd.longitude), np.full(CROWD_POINTS, crowd.latitude)
    return *moved(*centre, radius * np.sin(turn), radius * np.cos(turn)), np.nan_to_num(route.cells.arfcn)[served]


def lay_out(route: Route, antennas: Antennas, crowds: Sequence[Crowd] = ()) -> Places:
    """Return the places of a route, with those of any crowds at the end."""
    cells, first, (sources, rows) = route.cells, antennas.sectors[:-1, 0], _matched(route)
    carriers = np.append(np.nan_to_num(cells.arfcn), 0)
    parts = [(item.longitude[own], item.latitude[own], carriers[item.heard[own, 0]]) for item, own in sources]
    parts += [
        _area_points(route, antennas, np.random.default_rng(1)),
        *(_crowd_points(route, crowd) for crowd in crowds),
    ]
    longitude, latitude, carrier = (np.concatenate(axis) for axis in zip(*parts, strict=True))
    xy, nearest = route.on_a_plane(longitude, latitude), np.full((len(longitude), NEAR_SITES), -1)
    for value in np.unique(carrier):
        if (own := np.flatnonzero(carriers[first] == value)).size:
            tree = KDTree(route.on_a_plane(cells.longitude[first[own]], cells.latitude[first[own]]))
            nearest[carrier == value] = np.append(own, -1)[tree.query(xy[carrier == value], NEAR_SITES)[1]]
    states, surveyed = [state.samples for state in (route.today, *route.earlier)], len(rows[0])
    heard = [np.where(own[:, None] >= 0, item.heard[own], NO_CELL) for item, own in zip(states, rows, strict=True)]
    every = np.pad(np.hstack(heard), ((0, len(longitude) - surveyed), (0, 0)), constant_values=NO_CELL)
    sites = _first_distinct(np.hstack([antennas.site[every], nearest]), NEAR_SITES).T
    width = int((antennas.sectors[np.unique(sites)] != NO_CELL).sum(axis=1).max())
    today = every[:, : heard[0].shape[1]]
    is_covered = (antennas.site[today][None] == sites[:, :, None]).any(axis=0) & antennas.is_placed[today]
    others = _first_distinct(np.where(is_covered, NO_CELL, today), today.shape[1]).T
    columns = np.vstack([antennas.sectors[sites, :width].transpose(2, 0, 1).reshape(-1, len(xy)), others])
    measured = np.full((len(states), len(columns), surveyed), np.nan, np.float32)
    for levels, item, own, found in zip(measured, states, rows, heard, strict=True):
        for cell, dbm in zip(found.T, item.heard_dbm[own].T, strict=True):
            np.copyto(levels, dbm, where=(columns[:, :surveyed] == cell) & (cell != NO_CELL), casting="same_kind")
    unheard = [np.where(own >= 0, item.unheard_dbm[own], np.inf) for item, own in zip(states, rows, strict=True)]
    return Places(
        longitude,
        latitude,
        xy,
        carrier,
        len(route.samples),
        surveyed,
        sites,
        antennas.geometry(sites, longitude, latitude),
        columns,
        width,
        measured,
        np.array(unheard, np.float32),
        len(cells),
        np.repeat([crowd.users / CROWD_POINTS for crowd in crowds], CROWD_POINTS),
    )
