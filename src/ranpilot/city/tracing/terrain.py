"""A scene's ground and roofs on a grid, and the streets between the buildings."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage

from ranpilot.arrays import Flags, Floats, Indices

LOWEST_BUILDING_M = 2.5
NARROWEST_CLEARANCE_M, WIDEST_CLEARANCE_M = 2.5, 45.0
"""A street's points lie between these distances from the nearest wall."""
WIDEST_GAP_M, OUTSKIRTS_M = 90.0, 25.0
"""The town's outline bridges gaps of this width between buildings. Its outer band is left out, since a real town would
go on beyond it."""


@dataclass(frozen=True, eq=False)
class Terrain:
    """Heights on a grid, as [north, east]. A square is named by its flat index."""

    corner_m: tuple[float, float]
    step_m: float
    ground_m: Floats
    top_m: Floats

    @cached_property
    def building_m(self) -> Floats:
        """The height of the building on each square, or zero."""
        height = self.top_m - self.ground_m
        return np.where(height >= LOWEST_BUILDING_M, height, 0)

    @cached_property
    def is_built(self) -> Flags:
        return self.building_m > 0

    @cached_property
    def clearance_m(self) -> Floats:
        """The distance from each square to the nearest building."""
        if not self.is_built.any():
            return np.full(self.top_m.shape, WIDEST_CLEARANCE_M)
        return np.asarray(self.step_m * ndimage.distance_transform_edt(~self.is_built))

    @cached_property
    def is_street(self) -> Flags:
        """Whether each square is part of the largest connected network of streets. Closed courtyards are not."""
        is_open = self.clearance_m >= NARROWEST_CLEARANCE_M
        town = np.pad(self.clearance_m <= WIDEST_GAP_M / 2, 1)
        depth_m = self.step_m * ndimage.distance_transform_edt(ndimage.binary_fill_holes(town))[1:-1, 1:-1]
        in_town = is_open & (depth_m >= WIDEST_GAP_M / 2 + OUTSKIRTS_M) & (self.clearance_m <= WIDEST_CLEARANCE_M)
        labels, count = ndimage.label(in_town if in_town.any() else is_open, np.ones((3, 3)))
        return np.asarray(labels == 1 + np.bincount(labels.ravel())[1:].argmax()) if count else is_open

    def squares(self, length_m: float) -> int:
        """Return a length as a number of squares."""
        return max(1, round(length_m / self.step_m))

    def highest_nearby_m(self, values: Floats, reach_m: float) -> Floats:
        """Return the greatest value within a distance of each square, along each axis."""
        return np.asarray(ndimage.maximum_filter(values, 1 + 2 * self.squares(reach_m)))

    def xy_m(self, squares: Indices) -> Floats:
        """Return the coordinates of squares, as [square, 2]."""
        north, east = np.divmod(squares, self.top_m.shape[1])
        return np.asarray(self.corner_m + self.step_m * np.column_stack([east, north]))

    def square_at(self, xy_m: Floats) -> Indices:
        """Return the square nearest to each point of [point, 2], or -1 for a point outside the scene."""
        east, north = np.round((xy_m - self.corner_m) / self.step_m).astype(np.intp).T
        rows, columns = self.top_m.shape
        return np.where((east >= 0) & (east < columns) & (north >= 0) & (north < rows), north * columns + east, -1)
