"""Judging a drive's throughput in one direction."""

from collections.abc import Sequence

import numpy as np

from ranpilot.arrays import Floats, Indices, first_known, median, quantile
from ranpilot.diagnosis.ceilings import carrier_rbs, find_cap_mbps, full_allocations, stated_bandwidth_mhz
from ranpilot.diagnosis.demand import find_demand
from ranpilot.diagnosis.detection import Threshold, threshold_of, throughput_stretches
from ranpilot.diagnosis.findings import ProblemKind
from ranpilot.diagnosis.series import step_s
from ranpilot.diagnosis.settings import DiagnosisSettings
from ranpilot.diagnosis.stretch import LINK_MEASURES, Healthy
from ranpilot.diagnosis.yardstick import OwnLevel, own_level
from ranpilot.drivetest.tables import NO_CELL, DriveTest


class Direction:
    """The downlink or the uplink of a drive, with its demand, its threshold and its slow stretches.

    Args:
        test: The drive, whose throughput is that of this direction.
        settings: The thresholds.
        kind: `throughput` for the downlink, or `uplink`.
        inherited: An earlier drive's level, to use in place of this drive's own.
    """

    def __init__(
        self, test: DriveTest, settings: DiagnosisSettings, kind: ProblemKind, inherited: OwnLevel | None = None
    ) -> None:
        if kind == "uplink":
            targets = {
                "lte_target_mbps": settings.lte_uplink_target_mbps,
                "nr_target_mbps": settings.nr_uplink_target_mbps,
            }
            settings = settings.replace(threshold_mbps=None, **targets)
        self.test, self.settings, self.kind = test, settings, kind
        self.demand = demand = find_demand(test.drive, settings)
        self.judged_mbps = rate = np.where(demand.asked, test.drive.throughput_mbps, np.nan)
        self.threshold: Threshold | None = None
        self.slow: list[Indices] = []
        self.target_mbps, self.swings, self._healthy_mbps = rate, False, np.nan
        self._is_fine, self._each_s = np.ones(len(rate), dtype=bool), step_s(test.drive.time_s[demand.asked])
        # TeleLogs defines congestion by a count of resource blocks on a carrier of 100 MHz.
        rbs, width = np.full((2, len(rate)), np.nan) if settings.geometry_suffices else full_allocations(test)
        self._carrier_rbs = carrier_rbs(test, rbs, settings.assumed_nr_bandwidth_mhz)
        self.cap_mbps = find_cap_mbps(test, demand.asked, median(self._carrier_rbs)) if demand.kind != "tests" else None
        if demand.asked.any():
            level = inherited or own_level(test, demand, settings)
            self.threshold = threshold_of(test, demand, level, first_known(stated_bandwidth_mhz(test), width), settings)
            self.slow = throughput_stretches(test, demand, level, self.threshold, settings)
            self.target_mbps, self.swings = self.threshold.target_mbps, not level.is_steady and demand.kind != "tests"
            self._is_fine = rate >= np.fmax(self.threshold.by_row_mbps, 0 if level.is_steady else level.healthy_mbps)
            self._healthy_mbps = max(level.healthy_mbps, self.threshold.typical_mbps)
        self.is_under_target = rate < self.target_mbps

    def lost_megabits(self, rows: Indices) -> float:
        """Return how much less data these rows carried than they would have at the drive's healthy level."""
        return float(np.fmax(self._healthy_mbps - self.test.drive.throughput_mbps[rows], 0).sum() * self._each_s)

    def threshold_at(self, rows: Indices) -> float | None:
        """Return the threshold, in Mbps, that these rows were judged against."""
        return float(f"{median(self.threshold.by_row_mbps[rows]):.4g}") if self.threshold else None

    def healthy(self, radio_problems: Sequence[Indices]) -> Healthy:
        """Return the drive's medians outside its problems."""
        drive, is_fine = self.test.drive, self._is_fine.copy()
        for rows in radio_problems:
            is_fine[rows] = False
        measures: dict[str, Floats] = {
            name: getattr(drive, name) for name in ("rsrp_dbm", "sinr_db", "rsrq_db", "rbs", "grants", *LINK_MEASURES)
        }
        return Healthy(
            throughput_mbps=self._healthy_mbps,
            **{name: median(values[is_fine]) for name, values in measures.items()},
            top_speed_kmh=quantile(drive.speed_kmh[is_fine], 0.75),
            logs_neighbors=any(
                log is not None and (log.neighbors != NO_CELL).any() for log in (drive, self.test.reports)
            ),
            carrier_rbs=self._carrier_rbs,
            is_capped=self.cap_mbps is not None,
        )
