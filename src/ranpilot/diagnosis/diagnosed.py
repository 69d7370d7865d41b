"""A drive's diagnosis together with its samples."""

from dataclasses import dataclass

import numpy as np

from ranpilot.arrays import Floats, Indices
from ranpilot.diagnosis.findings import Diagnosis, Problem
from ranpilot.drivetest.tables import DriveTest


@dataclass(frozen=True)
class Diagnosed:
    """A drive that was read and diagnosed."""

    diagnosis: Diagnosis
    test: DriveTest
    judged_mbps: Floats
    """Each row's downlink throughput, or NaN where it is not judged."""
    target_mbps: Floats
    judged_uplink_mbps: Floats
    uplink_target_mbps: Floats
    earlier: "Diagnosed | None" = None

    def rows(self, problem: Problem) -> Indices:
        """Return the rows from a problem's start to its end."""
        time_s = self.test.drive.time_s
        return np.arange(*np.searchsorted(time_s, time_s[0] + np.array([problem.start_s - 1e-3, problem.end_s + 1e-3])))

    def places(self, rows: Indices) -> Floats:
        """Return the longitude and latitude of those of the rows that have them, as [row, 2]."""
        places = np.column_stack([self.test.drive.longitude[rows], self.test.drive.latitude[rows]])
        return np.compress(np.isfinite(places).all(axis=1), places, axis=0)

    def measure(self, name: str) -> Floats:
        """Return a measure of each row. A throughput is NaN where it is not judged."""
        judged = {"throughput_mbps": self.judged_mbps, "uplink_mbps": self.judged_uplink_mbps}
        return judged[name] if name in judged else getattr(self.test.drive, name)


@dataclass(frozen=True)
class Unread:
    """A drive that could not be read."""

    diagnosis: Diagnosis
    """Its `error` says why."""


Result = Diagnosed | Unread
KPIS = ("throughput_mbps", "rsrp_dbm", "sinr_db")
