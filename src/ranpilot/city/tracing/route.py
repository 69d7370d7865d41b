"""The points that a city is traced to: a drive along its streets, and places all over them."""

import numpy as np
from scipy import ndimage, sparse
from scipy.sparse.csgraph import dijkstra

from ranpilot.arrays import Floats, Indices
from ranpilot.city.tracing.sites import cluster_centres
from ranpilot.city.tracing.terrain import Terrain

SPEED_M_S, HANDSET_HEIGHT_M = 8.0, 1.5
SAMPLES_A_WAYPOINT = 22
REPEAT_COST, ROAD_WIDTH_M = 5.0, 14.0
"""A road that has been driven costs this many times more, so that the route prefers new ones."""


def _at_handset_height(terrain: Terrain, xy_m: Floats) -> Floats:
    return np.column_stack([xy_m, terrain.ground_m.flat[terrain.square_at(xy_m)] + HANDSET_HEIGHT_M]).round(1)


def draw_places(terrain: Terrain, count: int, rng: np.random.Generator) -> Floats:
    """Return random points in the streets, as [point, 3]. Most are near a wall, since most subscribers are indoors."""
    squares = np.flatnonzero(terrain.is_street)
    weight = 1 / (1 + terrain.clearance_m.flat[squares] / 8)
    chosen = rng.choice(squares, count, replace=count > len(squares), p=weight / weight.sum())
    return _at_handset_height(terrain, terrain.xy_m(np.sort(chosen)))


def _links(terrain: Terrain, squares: Indices) -> tuple[Indices, Indices, Floats]:
    """Return each pair of touching street squares, as positions in `squares`, with the distance between them."""
    number = np.full(terrain.top_m.shape, -1)
    number.flat[squares] = np.arange(len(squares))
    padded, found = np.pad(number, 1, constant_values=-1), []
    for north, east in ((0, 1), (1, -1), (1, 0), (1, 1)):
        other = np.roll(padded, (-north, -east), (0, 1))[1:-1, 1:-1].flat[squares]
        own = np.flatnonzero(other >= 0)
        found.append((own, other[own], np.full(len(own), np.hypot(north, east))))
    first, second, length = map(np.concatenate, zip(*found, strict=True))
    return first, second, length


def _tour(terrain: Terrain, waypoints: int, rng: np.random.Generator) -> Indices:
    """Return the squares of a tour that always heads for the nearest waypoint that it has not yet reached."""
    squares = np.flatnonzero(terrain.is_street)
    xy, (first, second, length) = terrain.xy_m(squares), _links(terrain, squares)
    here, *left = (int(np.hypot(*(xy - centre).T).argmin()) for centre in cluster_centres(xy, waypoints, rng))
    cost, walked = 1 + 12 / np.minimum(terrain.clearance_m.flat[squares], 8), [here]
    while left:
        driven = np.zeros(terrain.top_m.shape)
        driven.flat[squares[walked]] = 1
        is_driven = terrain.highest_nearby_m(driven, ROAD_WIDTH_M).flat[squares] > 0
        weight = length * (cost * np.where(is_driven, REPEAT_COST, 1))[second]
        graph = sparse.csr_array((weight, (first, second)), shape=(len(squares),) * 2)
        distance, previous = dijkstra(graph, directed=False, indices=here, return_predecessors=True)
        leg = [left.pop(int(distance[left].argmin()))]
        while leg[-1] != here:
            leg.append(int(previous[leg[-1]]))
        walked, here = walked + leg[-2::-1], leg[0]
    return squares[walked]


def draw_route(terrain: Terrain, samples: int, rng: np.random.Generator) -> Floats:
    """Return a vehicle's position at each second of a tour through the streets, as [point, 3]."""
    path = terrain.xy_m(_tour(terrain, max(6, samples // SAMPLES_A_WAYPOINT), rng))
    smooth = ndimage.uniform_filter1d(path, 5, axis=0, mode="nearest")
    along = np.append(0, np.cumsum(np.hypot(*np.diff(smooth, axis=0).T)))
    wanted = np.arange(0, max(along[-1], 2 * SPEED_M_S), SPEED_M_S)[:samples]
    xy = np.column_stack([np.interp(wanted, along, axis) for axis in smooth.T])
    # Smoothing can cut the corner of a building.
    is_inside = terrain.is_built.flat[terrain.square_at(xy)]
    xy[is_inside] = path[np.searchsorted(along, wanted[is_inside]).clip(0, len(path) - 1)]
    return _at_handset_height(terrain, xy)
