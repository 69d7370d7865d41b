"""The cells' antennas: their settings, their sites, and the gain that each gives in a direction."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from ranpilot.arrays import Flags, Floats, Indices, median
from ranpilot.drivetest.tables import NO_CELL, Cells
from ranpilot.radio.antenna import Pattern
from ranpilot.radio.geometry import UE_HEIGHT_M, bearing_deg, offsets_m, wrapped

ASSUMED = {"height_m": 25.0, "tilt_deg": 6.0, "a3_offset_db": 3.0, "a3_hysteresis_db": 1.0}
"""What stands in for a value that the cell table lacks."""
USUAL_WIDTHS_DEG = 65.0, 9.0
NEAREST_M, SAME_SITE_M, MAX_SECTORS = 10.0, 40.0, 6
MEASURED_STEPS_A_DEGREE, MEASURED_FLOORS_DB = 4, (35.0, 24.0)
"""A measured pattern's horizontal and vertical nulls are filled to these depths, as any surroundings fill them."""


@dataclass(frozen=True)
class Settings:
    """The settings by cell, with one more entry for `NO_CELL`. A cell with no azimuth radiates all round."""

    tilt_deg: Floats
    """The total tilt, of which the next field is the mechanical part."""
    mechanical_tilt_deg: Floats
    azimuth_deg: Floats
    power_dbm: Floats
    a3_offset_db: Floats

    def copy(self) -> "Settings":
        """Return settings whose arrays may be changed in place."""
        return Settings(*(getattr(self, item.name).copy() for item in fields(self)))

    def radiate_differently(self, other: "Settings") -> Indices:
        """Return the cells whose antenna or power differs from the other settings'."""
        moves = [np.nan_to_num(getattr(self, item.name) - getattr(other, item.name)) for item in fields(self)[:4]]
        return np.flatnonzero(np.any(moves, axis=0))


@dataclass(frozen=True)
class Aim:
    """Some cells with their settings, as float32 arrays that broadcast against directions."""

    cell: Any
    tilt_deg: Any
    mechanical_tilt_deg: Any
    azimuth_deg: Any
    power_dbm: Any

    @classmethod
    def of(cls, settings: Settings, cell: Any) -> "Aim":
        """Return the settings of some cells, in the shape of `cell`."""
        return cls(cell, *(getattr(settings, item.name).astype(np.float32)[cell] for item in fields(cls)[1:]))


@dataclass(frozen=True)
class Geometry:
    """The straight lines from sites to places."""

    bearing_deg: Any
    distance_m: Any
    height_m: Any
    """The antenna's height above the handset."""

    def __getitem__(self, index: Any) -> "Geometry":
        return Geometry(self.bearing_deg[index], self.distance_m[index], self.height_m[index])


@dataclass(frozen=True)
class Antennas:
    """The antennas of a list of cells."""

    cells: Cells

    def filled(self, name: str, cells: Cells | None = None) -> Floats:
        """Return a column of the table, with an assumed value in each gap and for `NO_CELL`."""
        values = np.append(getattr(cells or self.cells, name), np.nan)
        usual = ASSUMED[name] if name in ASSUMED else np.nan_to_num(median(values))
        return np.where(np.isnan(values), usual, values)

    def settings_of(self, cells: Cells) -> Settings:
        """Return the settings that one version of the cell table lists."""
        return Settings(
            self.filled("tilt_deg", cells),
            np.nan_to_num(np.append(cells.mechanical_tilt_deg, 0)),
            np.append(cells.azimuth_deg, np.nan),
            self.filled("power_dbm", cells),
            self.filled("a3_offset_db", cells),
        )

    @cached_property
    def listed(self) -> Settings:
        """Today's settings, as the cell table lists them."""
        return self.settings_of(self.cells)

    @cached_property
    def is_placed(self) -> Flags:
        """Whether each cell has a position."""
        return np.append(np.isfinite(self.cells.longitude), False)

    @cached_property
    def sectors(self) -> Indices:
        """The cells as [site, sector], padded with `NO_CELL`, and then a row of that alone for site -1.

        Here a site is the cells that stand together on one carrier, and so share their paths.
        """
        cells, placed = self.cells, np.flatnonzero(self.is_placed)
        east, north = offsets_m(cells.longitude[placed[0]], cells.latitude[placed[0]], cells.longitude, cells.latitude)
        points = np.column_stack([east, north, 2 * SAME_SITE_M * np.nan_to_num(cells.arfcn)])[placed]
        near = KDTree(points).query(points, MAX_SECTORS, distance_upper_bound=SAME_SITE_M)[1]
        sites: dict[int, list[int]] = {}
        for cell, first in zip(placed.tolist(), near.min(axis=1).tolist(), strict=True):
            sites.setdefault(first if len(sites.get(first, ())) < MAX_SECTORS else -cell, []).append(cell)
        width = max(map(len, sites.values()))
        return np.array([[*members, *[NO_CELL] * (width - len(members))] for members in [*sites.values(), []]])

    @cached_property
    def site(self) -> Indices:
        """Each cell's row of `sectors`, or -1 for a cell with no position."""
        sites = np.full(len(self.cells) + 1, -1)
        sites[self.sectors] = np.arange(len(self.sectors))[:, None]
        sites[NO_CELL] = -1
        return sites

    def geometry(self, site: Any, longitude: Any, latitude: Any) -> Geometry:
        """Return the straight lines from sites to places."""
        cell = self.sectors[site, 0]
        east, north = offsets_m(self.filled("longitude")[cell], self.filled("latitude")[cell], longitude, latitude)
        values = bearing_deg(east, north), np.maximum(np.hypot(east, north), NEAREST_M)
        height = np.broadcast_to(np.maximum(self.filled("height_m")[cell] - UE_HEIGHT_M, 1), east.shape)
        return Geometry(*(item.astype(np.float32) for item in (*values, height)))

    @cached_property
    def _narrowness(self) -> tuple[Any, Any]:
        """The factors by which stated beamwidths scale the one pattern that is fitted to all cells."""
        stated = self.cells.horizontal_beamwidth_deg, self.cells.vertical_beamwidth_deg
        sideways, upright = (
            np.nan_to_num(usual / np.append(width, np.nan), nan=1.0).astype(np.float32)
            for usual, width in zip(USUAL_WIDTHS_DEG, stated, strict=True)
        )
        return sideways, upright

    @cached_property
    def _measured(self) -> tuple[Indices, Any, Any] | None:
        """Each cell's row in two tables of losses, or -1, and those tables: by azimuth, and by angle under the beam."""
        patterns = {item: number for number, item in enumerate(dict.fromkeys(filter(None, self.cells.antenna_pattern)))}
        if not patterns:
            return None
        angles, whole = np.arange(360 * MEASURED_STEPS_A_DEGREE) / MEASURED_STEPS_A_DEGREE, np.arange(360)
        usual_dbi = np.median([item.gain_dbi for item in patterns])
        horizontal = [
            np.interp(angles, whole, item.horizontal_db, period=360).clip(0, MEASURED_FLOORS_DB[0])
            + usual_dbi - item.gain_dbi - item.horizontal_db.min()
            for item in patterns
        ]  # fmt: skip
        vertical = [
            np.interp(angles + item.tilt_deg, whole, item.vertical_db, period=360).clip(0, MEASURED_FLOORS_DB[1])
            for item in patterns
        ]
        rows = np.array([patterns[item] if item else -1 for item in [*self.cells.antenna_pattern, None]])
        return rows, np.array(horizontal, np.float32), np.array(vertical, np.float32)

    def loss_db(self, pattern: Pattern, aim: Aim, bearing: Any, depression: Any) -> Any:
        """Return the loss against the centre of the beam. Mechanical tilt fades to nothing at the sides."""
        off, (sideways, upright) = wrapped(bearing - aim.azimuth_deg), self._narrowness
        if np.isnan(aim.azimuth_deg).any():
            off = np.nan_to_num(off)
        below = depression - aim.tilt_deg
        if aim.mechanical_tilt_deg.any():
            below = below + aim.mechanical_tilt_deg * (1 - np.cos(off * (np.pi / 180)))
        loss = pattern.loss_db(off * sideways[aim.cell], below * upright[aim.cell])
        if self._measured is None:
            return loss
        rows, horizontal, vertical = self._measured
        across, down = (np.rint(angle * MEASURED_STEPS_A_DEGREE).astype(np.intp) for angle in (off, below))
        measured = horizontal[rows[aim.cell], across] + vertical[rows[aim.cell], down]
        return np.where(rows[aim.cell] >= 0, np.minimum(measured, pattern.total_floor_db), loss)
