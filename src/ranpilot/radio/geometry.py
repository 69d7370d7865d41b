"""Distances and angles between antennas and the road. Arrays broadcast; angles are degrees, clockwise from north."""

from typing import Any

import numpy as np

METRES_PER_DEGREE = 111_195.0
SQUARES_A_COLUMN = 1 << 26
UE_HEIGHT_M = 1.5


def offsets_m(from_longitude: Any, from_latitude: Any, longitude: Any, latitude: Any) -> tuple[Any, Any]:
    """Return the metres east and north from one point to others, on a plane that is accurate over the reach
    of a cell.
    """
    east = wrapped(longitude - from_longitude) * np.cos(np.radians((from_latitude + latitude) / 2))
    return east * METRES_PER_DEGREE, (latitude - from_latitude) * METRES_PER_DEGREE


def distance_m(from_longitude: Any, from_latitude: Any, longitude: Any, latitude: Any) -> Any:
    return np.hypot(*offsets_m(from_longitude, from_latitude, longitude, latitude))


def moved(longitude: Any, latitude: Any, east_m: Any, north_m: Any) -> tuple[Any, Any]:
    east_deg = east_m / METRES_PER_DEGREE / np.cos(np.radians(latitude))
    return longitude + east_deg, latitude + north_m / METRES_PER_DEGREE


def wrapped(angle_deg: Any) -> Any:
    """Return angles between -180 and 180 degrees. NumPy's remainder would take ten times as long."""
    return angle_deg - 360 * np.floor((angle_deg + 180) / 360)


def bearing_deg(east_m: Any, north_m: Any) -> Any:
    return np.degrees(np.arctan2(east_m, north_m)) % 360


def depression_deg(height_m: Any, ground_distance_m: Any) -> Any:
    """Return the downtilt that would aim an antenna at a handset."""
    return np.degrees(np.arctan2(height_m - UE_HEIGHT_M, ground_distance_m))


def squares(longitude: Any, latitude: Any, side_m: float) -> Any:
    """Return a number for each point's square of ground.

    The next square to the north has one more, and the next to the east `SQUARES_A_COLUMN` more.
    """
    north = np.floor((latitude + 90) * METRES_PER_DEGREE / side_m)
    metres_a_degree = METRES_PER_DEGREE * np.cos(np.radians(np.round(latitude)))
    return np.floor((longitude + 180) * metres_a_degree / side_m) * SQUARES_A_COLUMN + north
