"""Writing a traced city, and what the user is told about it."""

import numpy as np

from ranpilot.city.file import MAX_BYTES, NO_PATH, City
from ranpilot.city.records import CityHeader
from ranpilot.errors import InputError
from ranpilot.records import Record
from ranpilot.storage.location import Location


def require_replaceable(target: Location) -> None:
    """Raise InputError if something other than a city is already at the path of a city's file."""
    if target.kind() == "directory":
        raise InputError(f"{target}: this is a folder; give --out a file's name, such as {target / 'city.npz'}")
    try:
        if target.exists():
            City.from_bytes(target.read_input(MAX_BYTES), "")
    except InputError:
        raise InputError(f"{target} exists and is not a city, so it is kept; choose another --out") from None


class TraceResult(Record):
    """A finished trace."""

    file: str
    size_bytes: int
    header: CityHeader
    route_km: float
    reach_pct: list[float]
    """For each site, the share of all points to which a path was found."""
    unreached_pct: float
    """The share of all points to which no site has a path."""
    cached_sites: int

    @classmethod
    def written(cls, city: City, target: Location, cached_sites: int) -> "TraceResult":
        """Write a city's file, and return its description."""
        target.write(content := city.to_bytes())
        is_reached = city.bundles[0, :, :, 0] != NO_PATH
        return cls(
            file=str(target),
            size_bytes=len(content),
            header=city.header,
            route_km=round(float(np.linalg.norm(np.diff(city.route_m, axis=0), axis=1).sum()) / 1000, 1),
            reach_pct=(100 * is_reached.mean(axis=1)).round(1).tolist(),
            unreached_pct=round(100 * float((~is_reached.any(axis=0)).mean()), 1),
            cached_sites=cached_sites,
        )
