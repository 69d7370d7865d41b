"""One stretch of poor throughput or poor radio, with the measurements that several causes share."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import cast

import numpy as np

from ranpilot.arrays import Flags, Floats, Indices, greatest, median
from ranpilot.diagnosis.findings import Cause, Change, Finding, ProblemKind
from ranpilot.diagnosis.ranks import Rank
from ranpilot.diagnosis.settings import DiagnosisSettings
from ranpilot.drivetest.evidence import CellEvidence, Mobility
from ranpilot.drivetest.tables import NO_CELL, DriveTest, Sightings

SUSTAINED_SAMPLES = 3
LINK_MEASURES = {
    "cqi": ("CQI", "", -2),
    "mcs": ("MCS", "", -4),
    "rank": ("rank", "", -0.7),
    "bler_pct": ("BLER", "%", 5),
}
"""Each measure of the link's adaptation, with its title, its unit and the change that is worth mentioning."""
GOOD_CQI, LEAST_CQI = 7, 3
"""The CQIs that correspond roughly to a good SINR and to the SINR target."""
NOTICEABLE_DB = 3.0
"""Two passes of one road differ by nearly this much."""


class NotAssessableError(Exception):
    """The files lack what a cause needs. The message says what that is."""


def need(value: float, what: str) -> float:
    if np.isnan(value):
        raise NotAssessableError(f"needs {what}")
    return float(value)


@dataclass(frozen=True)
class Healthy:
    """The drive's own medians outside its problems. One that is unknown is NaN."""

    throughput_mbps: float
    rsrp_dbm: float
    sinr_db: float
    rsrq_db: float
    rbs: float
    grants: float
    bler_pct: float
    mcs: float
    cqi: float
    rank: float
    top_speed_kmh: float
    logs_neighbors: bool
    carrier_rbs: Floats
    """The size of each row's carrier, in resource blocks."""
    is_capped: bool


@dataclass(frozen=True)
class Heard:
    serving: Indices
    neighbors: Indices
    margin_db: Floats
    """Each co-channel neighbour's lead over the serving cell, as [row, column]."""

    def strongest(self, allowed: Flags | bool = True) -> tuple[Indices, Floats]:
        """Return for each row the strongest allowed neighbour and its lead, which is -inf if there is none."""
        margins = np.where(allowed, np.fmax(self.margin_db, -np.inf), -np.inf)
        place = np.arange(len(margins)), margins.argmax(axis=1)
        return np.where(np.isfinite(margins[place]), self.neighbors[place], NO_CELL), margins[place]


@dataclass
class Stretch:
    test: DriveTest
    rows: Indices
    healthy: Healthy
    settings: DiagnosisSettings
    kind: ProblemKind = "throughput"
    misses_the_target: bool = False
    """Whether it is under the target, and not only under the drive's own level.

    Only then can something that is poor all along be its cause.
    """

    @property
    def is_of_throughput(self) -> bool:
        """Whether it is a problem of throughput, in either direction."""
        return self.kind != "radio"

    @property
    def duration_s(self) -> float:
        return float(self.test.drive.time_s[self.rows[-1]] - self.test.drive.time_s[self.rows[0]])

    @cached_property
    def rsrp_dbm(self) -> float:
        return self.typical(self.test.drive.rsrp_dbm)

    @cached_property
    def sinr_db(self) -> float:
        return self.typical(self.test.drive.sinr_db)

    @cached_property
    def technology(self) -> float:
        """The technology's code in `radio.carriers`, or NaN if it is unknown."""
        return float(np.ceil(self.typical(self.test.drive.technology)))

    @cached_property
    def is_weak(self) -> bool:
        """Whether the RSRP is under its target, or is low and lower than where the drive is healthy."""
        is_as_usual = self.rsrp_dbm > self.healthy.rsrp_dbm - NOTICEABLE_DB and not self.settings.geometry_suffices
        is_low = self.rsrp_dbm < self.settings.weak_rsrp_dbm and self.is_of_throughput
        return self.rsrp_dbm < self.settings.rsrp_target_dbm or (is_low and not is_as_usual)

    @cached_property
    def is_noisy(self) -> bool:
        """Whether the SINR is under its target, or is low and lower than where the drive is healthy.

        Without SINR, RSRQ is used.
        """
        settings, healthy = self.settings, self.healthy
        quality, good, target, usual = self.sinr_db, settings.good_sinr_db, settings.sinr_target_db, healthy.sinr_db
        if np.isnan(quality):
            quality, good, target = (
                self.typical(self.test.drive.rsrq_db),
                settings.good_rsrq_db,
                settings.rsrq_target_db,
            )
            usual = healthy.rsrq_db + NOTICEABLE_DB / 2  # RSRQ spans half the decibels that SINR does
        if np.isnan(quality):
            quality, good, target, usual = self.typical(self.test.drive.cqi), GOOD_CQI, LEAST_CQI, healthy.cqi
        is_as_usual = quality > usual - NOTICEABLE_DB
        return quality < target or (quality < good and not is_as_usual)

    @property
    def quality_is_low_all_along(self) -> bool:
        return self.misses_the_target and self.sinr_db < self.settings.good_sinr_db

    @property
    def signal_suffered(self) -> bool:
        return self.is_weak or self.is_noisy

    def is_listed(self, cell: int) -> bool:
        return 0 <= cell < self.test.listed_cells

    @cached_property
    def cell(self) -> int:
        """The cell in which the problem starts.

        If that serves under a third of it, this is the cell that serves most.
        """
        served = Counter(cell for cell in self.test.drive.serving[self.rows].tolist() if cell != NO_CELL)
        first = next(iter(served), NO_CELL)
        return first if 3 * served[first] >= served.total() else served.most_common(1)[0][0]

    @cached_property
    def own_rows(self) -> Indices:
        """The poor rows that `cell` serves."""
        return np.compress(self.test.drive.serving[self.rows] == self.cell, self.rows)

    @cached_property
    def evidence(self) -> CellEvidence:
        return CellEvidence.of(self.test, self.own_rows)

    @cached_property
    def mobility(self) -> Mobility:
        return Mobility.of(self.test, max(self.rows[0] - 1, 0), self.rows[-1] + 1)

    def typical(self, values: Floats) -> float:
        return median(values[self.rows])

    def of_cell(self, values: Floats, cell: int | None = None) -> float:
        cell = self.cell if cell is None else cell
        return np.nan if cell == NO_CELL else float(values[cell])

    def name(self, cell: int | None = None) -> str:
        cell = self.cell if cell is None else cell
        return "the serving cell" if cell == NO_CELL else self.test.cells.name[cell]

    def counter(self, name: str, cell: int | None = None) -> float:
        """Return a cell's traffic counter, or NaN if it is from another time than the drive."""
        traffic = self.evidence.traffic
        is_stale = self.of_cell(traffic["age_h"], cell) > self.settings.stale_traffic_h
        return np.nan if is_stale else self.of_cell(traffic[name], cell)

    def heard(self, rows: Indices) -> Heard:
        """Return the neighbours of some rows.

        If the log lists none, measurement reports from `cell` at a similar level are used.
        """
        test, log, reports = self.test, cast(Sightings, self.test.drive), self.test.reports
        if reports and np.isnan(log.margin_db[rows]).all():
            is_alike = abs(reports.rsrp_dbm - self.rsrp_dbm) <= self.settings.close_db
            log, rows = reports, np.flatnonzero(is_alike & (reports.serving == self.cell))
        need(greatest(log.margin_db[rows]), "neighbour measurements")
        return Heard(log.serving[rows], log.neighbors[rows], test.co_channel(log, rows))

    @cached_property
    def all_heard(self) -> Heard:
        return self.heard(self.rows)

    @cached_property
    def leader(self) -> tuple[int, float]:
        """The neighbour that stays stronger than `cell`, and its median lead. It is `NO_CELL` if there is none."""
        cells, leads = self.heard(self.own_rows).strongest()
        ahead = leads > self.settings.handover_lead_db
        cell = commonest(cells[ahead])
        leading = leads[ahead & (cells == cell)]
        is_sustained = len(self.own_rows) >= SUSTAINED_SAMPLES and len(leading) > 0.5 * len(leads)
        return (cell, median(leading)) if is_sustained else (NO_CELL, np.nan)

    @property
    def beamwidth_deg(self) -> float:
        stated = self.of_cell(self.test.cells.vertical_beamwidth_deg)
        return self.settings.default_beamwidth_deg if np.isnan(stated) else stated

    @property
    def above_beam_deg(self) -> float:
        """How far the road lies above the upper edge of `cell`'s main beam."""
        return self.of_cell(self.test.cells.tilt_deg - self.evidence.wanted_tilt_deg) - self.beamwidth_deg / 2

    def link_evidence(self) -> tuple[str, dict[str, float]]:
        """Return a sentence on how CQI, MCS, rank and BLER differ here from the healthy drive, and their values."""
        here = {name: self.typical(getattr(self.test.drive, name)) for name in LINK_MEASURES}
        moved = [
            f"{title} is {here[name]:.3g}{unit} against {usual:.3g}{unit}"
            for name, (title, unit, step) in LINK_MEASURES.items()
            if (here[name] - (usual := getattr(self.healthy, name))) / step >= 1
        ]
        sentence = f" Compared with the rest of the drive, {', '.join(moved)}." if moved else ""
        return sentence, {name: round(value, 2) for name, value in here.items() if np.isfinite(value)}

    def finding(
        self, cause: Cause, rank: Rank, cell: int, why: str, changes: list[Change], **measurements: float
    ) -> Finding:
        return Finding(
            cause=cause,
            score=rank.value,
            cell=None if cell == NO_CELL else self.name(cell),
            why=why,
            measurements={name: round(float(value), 2) for name, value in measurements.items() if np.isfinite(value)},
            changes=list({change.describe(): change for change in changes}.values()),
        )


def commonest(cells: Indices) -> int:
    counts = Counter(cell for cell in cells.tolist() if cell != NO_CELL)
    return counts.most_common(1)[0][0] if counts else NO_CELL
