"""A simulated town for the example drive, tests and benchmarks. Its faults are wrong settings, and the rest is physics.

It has the twin's kind of antenna, so it shows that the machinery works, not how well the twin fits a real town.
"""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd

from ranpilot.arrays import Floats
from ranpilot.radio.antenna import Pattern
from ranpilot.radio.geometry import bearing_deg, depression_deg, moved, wrapped
from ranpilot.radio.path import LogDistance
from ranpilot.radio.rate import linear
from ranpilot.twin.fit import Link
from ranpilot.twin.handover import Handovers
from ranpilot.twin.model import HANDOVER_LOSS

PATTERN, PATH, LINK = Pattern(65, 10, 24, 16, 12, 30), LogDistance(8, 37), Link(load=0.3)
ORIGIN, SPACING_M, SPEED_M_S, MBPS_A_BIT = (11.0, 48.0), 500.0, 10.0, 90.0
SHADOWING_DB, WAVES, NEIGHBORS = 6.0, 12, 6
FAULTS = (("tilt_deg", 18), ("tilt_deg", 0), ("power_dbm", 6), ("a3_offset_db", 12))
Changes = Iterable[tuple[str, str, float]]
"""A cell's name, a parameter and its new value."""


class Town:
    """Three-sector sites on a jittered grid, and a road that snakes between them, sampled once a second."""

    def __init__(self, seed: int, side: int = 4, faulty_share: float = 0.2) -> None:
        rng, count = np.random.default_rng(seed), 3 * side**2
        self._site, sector = np.divmod(np.arange(count), 3)
        sites_m = SPACING_M * (
            np.column_stack(np.divmod(np.arange(side**2), side)) + rng.uniform(-0.15, 0.15, (side**2, 2))
        )
        longitude, latitude = moved(*ORIGIN, *sites_m[self._site].T)
        self.cells = pd.DataFrame(
            {
                "name": [f"{1001 + site}_{1 + n}" for site, n in zip(self._site, sector, strict=True)],
                "longitude": longitude.round(6),
                "latitude": latitude.round(6),
                "pci": np.arange(count) % 1008,
                "arfcn": 633334,
                "bandwidth_mhz": 100,
                "height_m": rng.integers(25, 36, side**2)[self._site],
                "azimuth_deg": rng.integers(0, 120, side**2)[self._site] + 120.0 * sector,
                "tilt_deg": rng.integers(7, 11, count).astype(float),
                "power_dbm": 18.0,
                "max_power_dbm": 21,
                "a3_offset_db": 2.0,
                "a3_hysteresis_db": 1,
            }
        ).set_index("name")
        for number, name in enumerate(rng.choice(self.cells.index, round(faulty_share * count), replace=False)):
            parameter, value = FAULTS[number % len(FAULTS)]
            self.cells.loc[name, parameter] = value
        self.azimuth_error_deg = pd.Series(0.0, self.cells.index)
        """What the table does not know: set it to cross feeders or to turn an antenna."""

        lanes = [(x, y + 0.4) for y in range(-1, side) for x in (-0.4, side - 0.6)[:: 1 if y % 2 else -1]]
        corners = SPACING_M * np.array(lanes)
        along = np.append(0, np.cumsum(np.hypot(*np.diff(corners, axis=0).T)))
        self._road_m = np.column_stack(
            [np.interp(np.arange(0, along[-1], SPEED_M_S), along, axis) for axis in corners.T]
        )
        east, north = np.moveaxis(self._road_m[:, None] - sites_m, 2, 0)
        waves = np.einsum("pa,swa->psw", self._road_m, rng.normal(0, 1 / 80, (side**2, WAVES, 2)))
        shadowing = np.cos(waves + rng.uniform(0, 2 * np.pi, (side**2, WAVES))).sum(axis=2) * (2 / WAVES) ** 0.5
        distance = np.hypot(east, north) + 10
        self._path_db = (SHADOWING_DB * shadowing - PATH.loss_db(distance))[:, self._site]
        self._bearing_deg = bearing_deg(east, north)[:, self._site]
        self._depression_deg = depression_deg(self.cells["height_m"].to_numpy(), distance[:, self._site])

    def _changed(self, changes: Changes) -> pd.DataFrame:
        cells = self.cells.copy()
        for name, parameter, value in changes:
            cells.loc[name, parameter] = value
        return cells

    def drive(self, changes: Changes = (), run: int = 0) -> pd.DataFrame:
        """One pass. Only the noise differs between runs."""
        cells, rng, rows = self._changed(changes), np.random.default_rng(run), np.arange(len(self._road_m))

        def column(name: str) -> Floats:
            return cells[name].to_numpy()

        off = wrapped(self._bearing_deg - column("azimuth_deg") - self.azimuth_error_deg.to_numpy())
        level = self._path_db + column("power_dbm") - PATTERN.loss_db(off, self._depression_deg - column("tilt_deg"))
        measured = level + rng.normal(0, 1, level.shape)
        heard = np.argsort(-measured, axis=1)[:, : NEIGHBORS + 1]
        dbm = np.take_along_axis(measured, heard, axis=1).round(1)
        place, handovers = Handovers(heard, rows == 0).follow(dbm, column("a3_offset_db") + column("a3_hysteresis_db"))
        serving = heard[rows, place]
        sinr = LINK.sinr_db(linear(level[rows, serving]), linear(level).sum(axis=1)) + rng.normal(0, 1, len(rows))
        mbps = MBPS_A_BIT * LINK.efficiency(sinr) * rng.lognormal(0, 0.05, len(rows))
        mbps[handovers] *= 1 - HANDOVER_LOSS
        longitude, latitude = moved(*ORIGIN, *self._road_m.T)
        log = {
            "time": pd.Timestamp("2025-05-20 09:00") + pd.to_timedelta(rows, "s"),
            "longitude": longitude.round(6),
            "latitude": latitude.round(6),
            "pci": column("pci")[serving],
            "rsrp_dbm": dbm[rows, place],
            "sinr_db": sinr.round(1),
            "throughput_mbps": mbps.round(1),
        }
        for n in range(NEIGHBORS):
            other = n + (n >= place)
            log |= {
                f"neighbor_{n + 1}_pci": column("pci")[heard[rows, other]],
                f"neighbor_{n + 1}_rsrp_dbm": dbm[rows, other],
            }
        return pd.DataFrame(log)

    def write(self, folder: Path, changes: Changes = (), run: int = 0) -> Path:
        changes = list(changes)
        folder.mkdir(parents=True, exist_ok=True)
        self._changed(changes).rename(columns={"tilt_deg": "total_tilt_deg"}).to_csv(
            folder / "cells.csv", float_format="%.8g"
        )
        self.drive(changes, run).to_csv(folder / "drive.csv", index=False)
        return folder


def example_town() -> Town:
    """The town of examples/drive, which also has one pair of crossed feeders."""
    town = Town(seed=1)
    town.azimuth_error_deg["1006_1"], town.azimuth_error_deg["1006_2"] = 120.0, -120.0
    return town
