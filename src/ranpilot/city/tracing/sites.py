"""Where a city's sites stand: placed on its roofs and in its streets, or taken from a cell table."""

from collections.abc import Sequence

import numpy as np
from scipy.cluster.vq import kmeans2

from ranpilot.arrays import Floats
from ranpilot.city.records import MAX_SITES, Site, TraceSettings
from ranpilot.city.tracing.terrain import Terrain
from ranpilot.drivetest.tables import Cells
from ranpilot.errors import InputError
from ranpilot.radio.geometry import offsets_m

ROOF_POLE_M, STREET_POLE_M, TOWER_M = 6.0, 9.0, 25.0
NARROW_CLEARANCE_M, CANYON_M = 7.0, 12.0
"""A street is narrow if its middle is this near a wall, between buildings that are at least this high."""
CANDIDATES, FIRST_SITE_ID = 1500, 1001
ROOF_QUANTILE = 0.9
"""An operator rents one of the highest roofs of the area, but not a church tower."""


def cluster_centres(points_m: Floats, count: int, rng: np.random.Generator) -> Floats:
    """Return the centres of `count` clusters of points, as [centre, 2]."""
    some = rng.permutation(points_m)[: max(4000, 20 * count)]
    return np.asarray(kmeans2(some, min(count, len(some)), iter=25, minit="++", seed=rng)[0])


def _nearest(terrain: Terrain, is_allowed: np.ndarray, centre_m: Floats) -> np.ndarray:
    squares = np.flatnonzero(is_allowed)
    return np.asarray(squares[np.argsort(np.hypot(*(terrain.xy_m(squares) - centre_m).T), kind="stable")[:CANDIDATES]])


def place_sites(terrain: Terrain, settings: TraceSettings, rng: np.random.Generator) -> list[Site]:
    """Return sites near the centres of equal parts of the streets. A scene with no buildings gets towers."""
    centres = cluster_centres(terrain.xy_m(np.flatnonzero(terrain.is_street)), settings.sites, rng)
    if len(centres) < settings.sites:
        raise InputError(f"the scene is too small for {settings.sites} sites; give a smaller --sites")
    roof_m = terrain.highest_nearby_m(terrain.top_m, 8) - terrain.ground_m
    is_roof_edge = terrain.is_built & (terrain.highest_nearby_m(terrain.is_street.astype(float), 8) > 0)
    is_canyon = (
        terrain.is_street
        & (terrain.highest_nearby_m(terrain.clearance_m, 8) <= NARROW_CLEARANCE_M)
        & (terrain.highest_nearby_m(terrain.building_m, 10) >= CANYON_M)
    )
    in_streets = rng.permutation(settings.sites) < round(settings.street_share * settings.sites)
    if in_streets.any() and not is_canyon.any():
        raise InputError("the scene has no narrow street between high buildings; leave out --street-share")
    sites = []
    for number, (centre, is_in_a_street) in enumerate(zip(centres, in_streets.tolist(), strict=True)):
        if is_in_a_street:
            square, height = _nearest(terrain, is_canyon, centre)[0], STREET_POLE_M
        elif is_roof_edge.any():
            near = _nearest(terrain, is_roof_edge, centre)
            square = near[np.argmin(abs(roof_m.flat[near] - np.quantile(roof_m.flat[near], ROOF_QUANTILE)).round())]
            height = np.ceil(roof_m.flat[square] + ROOF_POLE_M)
        else:
            square, height = _nearest(terrain, terrain.is_street, centre)[0], TOWER_M
        (x, y), ground = terrain.xy_m(square)[0].round(1).tolist(), round(float(terrain.ground_m.flat[square]), 1)
        sites.append(
            Site(
                name=str(FIRST_SITE_ID + number),
                x_m=x,
                y_m=y,
                height_m=float(height),
                ground_m=ground,
                is_below_roofs=is_in_a_street,
            )
        )
    return sites


def listed_sites(cells: Cells, origin: tuple[float, float], source: str) -> list[Site]:
    """Return the sites of a cell table in the scene's coordinates, each with its sectors' azimuths."""
    for name in ("longitude", "height_m"):
        if (lacking := np.flatnonzero(np.isnan(getattr(cells, name)))).size:
            raise InputError(f"{source}: {cells.name[lacking[0]]} has no {name}, which a trace needs; add it")
    if not 0 < len(numbers := list(dict.fromkeys(cells.site.tolist()))) <= MAX_SITES:
        raise InputError(f"{source}: it lists {len(numbers)} sites, and a city has 1 to {MAX_SITES}; keep the scene's")
    east, north = offsets_m(*origin, cells.longitude, cells.latitude)
    sites = []
    for number in numbers:
        own = np.flatnonzero(cells.site == number)
        azimuths = np.unique(cells.azimuth_deg[own])
        sites.append(
            Site(
                name=next(reversed(cells.site_names[own[0]]), cells.name[own[0]])[:200],
                x_m=round(float(east[own].mean()), 1),
                y_m=round(float(north[own].mean()), 1),
                height_m=max(float(cells.height_m[own].max()), 0.1),
                azimuths_deg=azimuths[np.isfinite(azimuths)][:12].tolist(),
            )
        )
    return sites


def stand_on_the_ground(terrain: Terrain, sites: Sequence[Site]) -> list[Site]:
    """Return listed sites with the ground's height. Raise InputError for one outside the scene or inside a building."""
    squares = terrain.square_at(np.array([[site.x_m, site.y_m] for site in sites])).tolist()
    roofs_m, placed = terrain.highest_nearby_m(terrain.building_m, 15), []
    for site, square in zip(sites, squares, strict=True):
        if square < 0:
            raise InputError(
                f"site {site.name} lies outside the scene, {site.x_m:.0f} m east and {site.y_m:.0f} m north of its "
                "origin; check its coordinates and --origin, or remove it from the cell table"
            )
        if site.height_m <= (roof := terrain.building_m.flat[square]):
            raise InputError(
                f"site {site.name} is inside a building: its antennas are {site.height_m:g} m high and the roof there "
                f"is {roof:.1f} m high; correct its height or its coordinates in the cell table"
            )
        ground = round(float(terrain.ground_m.flat[square]), 1)
        placed.append(site.replace(ground_m=ground, is_below_roofs=bool(site.height_m < roofs_m.flat[square])))
    return placed
