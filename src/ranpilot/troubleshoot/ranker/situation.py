"""A scenario's poor rows, the evidence about its cells, and the role that each cell plays."""

from collections.abc import Sequence

import numpy as np

from ranpilot.arrays import greatest, least
from ranpilot.drivetest.evidence import CellEvidence, Mobility, RadioEvidence
from ranpilot.drivetest.tables import NO_CELL, DriveTest, Sightings
from ranpilot.drivetest.throughput import best_level_mbps, runs
from ranpilot.errors import InputError
from ranpilot.troubleshoot.options import Option

POOR_FRACTION = 0.42
CELL_FEATURES = (
    *("role", "serving_share", "drive_serving_share", "is_serving_at_onset", "rsrp_dbm", "margin_db"),
    *("max_margin_db", "close_share", "report_rsrp_dbm", "report_lead_db", "report_serving_share"),
    *("power_headroom_db", "a3_offset_db", "a2_threshold_dbm", "a5_threshold_dbm", "pdcch_symbols"),
    *("azimuth_error_deg", "excess_tilt_deg", "dl_prb_pct", "ul_interference_dbm", "weak_coverage_ratio"),
    *("far_ratio", "cce_success_pct"),
)
SERVING, FIRST_NEIGHBOR, SECOND_NEIGHBOR, OTHER = range(4)


def targets(test: DriveTest, option: Option) -> list[int]:
    return [test.cells.index.get(key, NO_CELL) for key in option.targets]


def roles_around(test: DriveTest, serving: int, otherwise: Sequence[int] = ()) -> list[int]:
    """Return the serving cell and its first two neighbours, from the drive log or else from the measurement reports."""

    def listed(log: Sightings | None) -> list[int]:
        if (
            log is None
            or not (rows := np.flatnonzero((log.serving == serving) & (log.neighbors >= 0).any(axis=1))).size
        ):
            return []
        return [int(cell) for cell in log.neighbors[rows[0]]]

    neighbors = dict.fromkeys([*listed(test.drive), *listed(test.reports), *otherwise])
    return [serving, *(cell for cell in neighbors if cell not in (serving, NO_CELL)), NO_CELL, NO_CELL][:3]


def roles(test: DriveTest) -> list[int]:
    """Return the problem's serving cell and its two neighbours.

    That is the first serving cell, unless the drive leaves it at once and never returns.
    """
    served = [*test.drive.serving[test.drive.serving != NO_CELL].tolist(), NO_CELL]
    is_passing = len(served) > 3 and served[0] not in served[1:] and served[1] == served[2]
    return roles_around(test, served[1] if is_passing else served[0])


class Situation:
    def __init__(self, test: DriveTest, roles: list[int]) -> None:
        self.test, drive = test, test.drive
        self.best_mbps = best_level_mbps(drive.throughput_mbps)
        if np.isnan(drive.throughput_mbps).all() and np.isnan(drive.sinr_db).all():
            raise InputError("user_plane_data has neither throughput nor SINR values")
        self.is_poor = self._poor_rows()
        self.poor = np.flatnonzero(self.is_poor)
        self.evidence = CellEvidence.of(test, self.poor)
        self.mobility = [Mobility.of(test, rows[0], rows[-1]) for rows in runs(self.poor, max_step=3)]
        self.roles = roles
        self._table, self._cells = self._cell_table(), dict[int, dict[str, float]]()

    def _poor_rows(self) -> np.ndarray:
        """Return the rows whose throughput is below a fraction of the drive's best, or low in its range if the drop is
        shallow.
        """
        drive = self.test.drive
        values = drive.sinr_db if np.isnan(drive.throughput_mbps).all() else drive.throughput_mbps
        is_poor = drive.throughput_mbps < POOR_FRACTION * self.best_mbps
        return is_poor if is_poor.any() else values <= least(values) + 0.35 * (greatest(values) - least(values))

    def _cell_table(self) -> np.ndarray:
        """Return the features of each cell as [cell, feature], with a last row of NaN that `NO_CELL` indexes."""
        test, evidence, cells = self.test, self.evidence, self.test.cells
        count, drive = len(cells), test.drive
        role = np.full(count + 1, float(OTHER))
        role[self.roles] = (SERVING, FIRST_NEIGHBOR, SECOND_NEIGHBOR)
        reported_dbm = reported_share = np.full(count, np.nan)
        if test.reports:
            reports = RadioEvidence.of(test.reports, np.arange(len(test.reports.serving)), count)
            reported_dbm, reported_share = reports.rsrp_dbm, reports.serving_share
        columns = {
            **vars(cells),
            **vars(evidence.radio),
            **evidence.traffic,
            "role": role[:-1],
            "drive_serving_share": np.bincount(drive.serving + 1, minlength=count + 1)[1:] / len(drive),
            "is_serving_at_onset": np.arange(count) == drive.serving[max(self.poor[0] - 1, 0)],
            "report_rsrp_dbm": reported_dbm,
            "report_lead_db": reported_dbm - np.append(reported_dbm, np.nan)[self.roles[SERVING]],
            "report_serving_share": reported_share,
            "power_headroom_db": cells.max_power_dbm - cells.power_dbm,
            "azimuth_error_deg": abs(evidence.azimuth_error_deg),
            "excess_tilt_deg": cells.tilt_deg - evidence.wanted_tilt_deg,
        }
        table = np.full((count + 1, len(CELL_FEATURES)), np.nan)
        table[:-1] = np.column_stack([columns[name] for name in CELL_FEATURES])
        return table

    def cell(self, index: int) -> dict[str, float]:
        if index not in self._cells:
            self._cells[index] = dict(zip(CELL_FEATURES, self._table[index].tolist(), strict=True))
        return self._cells[index]
