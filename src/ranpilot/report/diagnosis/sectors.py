"""The cells that a report shows, with one number each across all drives."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from ranpilot.arrays import Indices
from ranpilot.diagnosis.diagnosed import Diagnosed
from ranpilot.diagnosis.findings import known
from ranpilot.drivetest.tables import NO_CELL, Cells, DriveTest

SHOWN = {
    "pci": "PCI",
    "arfcn": "Carrier (ARFCN)",
    "bandwidth_mhz": "Bandwidth, MHz",
    "longitude": "Longitude",
    "latitude": "Latitude",
    "height_m": "Height, m",
    "azimuth_deg": "Azimuth, degrees",
    "tilt_deg": "Total tilt, degrees",
    "power_dbm": "Power, dBm",
    "max_power_dbm": "Maximum power, dBm",
    "a3_offset_db": "A3 offset, dB",
    "a2_threshold_dbm": "A2 threshold, dBm",
    "a5_threshold_dbm": "A5 threshold, dBm",
    "pdcch_symbols": "PDCCH symbols",
}


@dataclass
class Sector:
    name: str
    settings: dict[str, float]
    """The settings of `SHOWN` that are known."""
    samples: dict[str, tuple[int, int]] = field(default_factory=dict)
    """For each drive, the number of samples in which it serves, and in which it is a neighbour."""

    @property
    def place(self) -> tuple[float, float] | None:
        return (self.settings["longitude"], self.settings["latitude"]) if "longitude" in self.settings else None


class Sectors:
    """The cells that a drive heard, and those that `also` names."""

    def __init__(self, drives: Sequence[Diagnosed], also: set[str]) -> None:
        self.all: list[Sector] = []
        self._numbers: dict[tuple[object, ...], int] = {}
        self._of_drive: dict[int, Indices] = {}
        self._by_name: dict[tuple[str | None, str], int] = {}
        for item in drives:
            self._add(item.diagnosis.drive, item.test, also)
        for earlier in (item.earlier for item in drives if item.earlier):
            self._add(None, earlier.test, set())

    def _number(self, cells: Cells, cell: int) -> int:
        key = (
            cells.name[cell],
            known(cells.longitude[cell], 4),
            known(cells.latitude[cell], 4),
            known(cells.arfcn[cell]),
        )
        if key not in self._numbers:
            self._numbers[key] = len(self.all)
            values = {name: known(getattr(cells, name)[cell], 6) for name in SHOWN}
            self.all.append(Sector(key[0], {name: value for name, value in values.items() if value is not None}))
        return self._numbers[key]

    def _add(self, drive: str | None, test: DriveTest, also: set[str]) -> None:
        cells, numbers = test.cells, np.full(len(test.cells) + 1, NO_CELL)
        serves, heard = (
            np.bincount(column.ravel() + 1, minlength=len(cells) + 1)[1:]
            for column in (test.drive.serving, test.drive.neighbors)
        )
        is_named = np.array([name in also for name in cells.name], dtype=bool)
        for cell in sorted(np.flatnonzero((serves + heard > 0) | is_named).tolist(), key=lambda cell: -serves[cell]):
            numbers[cell] = number = self._number(cells, cell)
            if drive is not None and (serves[cell] or heard[cell]):
                self.all[number].samples[drive] = int(serves[cell]), int(heard[cell])
            for scope in (drive, None):
                self._by_name.setdefault((scope, cells.name[cell]), number)
        self._of_drive[id(test)] = numbers

    def numbers(self, test: DriveTest, cells: Indices) -> Indices:
        return self._of_drive[id(test)][cells]

    def site_of(self, name: str) -> object:
        """Return a value that the cells of one site share."""
        number = self.number(name)
        return name if number is None else tuple(np.round(self.all[number].place or (number,), 4).tolist())

    def number(self, name: str | None, drive: str | None = None) -> int | None:
        """Return a cell's number. Where tables reuse a name, it is that of the given drive's cell."""
        return self._by_name.get((drive, name or ""), self._by_name.get((None, name or "")))
