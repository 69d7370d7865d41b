"""What some rows of a drive say about each cell. The ranker and the diagnosis both rest on this."""

from dataclasses import dataclass

import numpy as np

from ranpilot.arrays import Floats, Indices, median
from ranpilot.drivetest.tables import EVENTS, TRAFFIC_COUNTERS, DriveTest, Sightings
from ranpilot.radio.geometry import bearing_deg, depression_deg, offsets_m, wrapped

CLOSE_DB = 6.0
HOUR_S = 3600
EVENT_SLACK_S = 1.5


@dataclass(frozen=True)
class RadioEvidence:
    """What some rows of a drive, or of the measurement reports, show of each cell.

    A value is NaN for a cell that was not measured.
    """

    serving_share: Floats
    rsrp_dbm: Floats
    """The cell's mean RSRP, whether it served or was a neighbour."""
    margin_db: Floats
    """Its mean lead over the serving cell, while it was a neighbour."""
    max_margin_db: Floats
    close_share: Floats
    """The share of the rows in which it is a neighbour within `CLOSE_DB` of the serving cell, or above it."""

    @classmethod
    def of(cls, log: Sightings, rows: Indices, cells: int) -> "RadioEvidence":
        serving, neighbors, margin = log.serving[rows], log.neighbors[rows].ravel(), log.margin_db[rows].ravel()
        heard = ~np.isnan(margin)

        def count(cell: Indices, weights: Floats | None = None) -> Floats:
            return np.bincount(cell + 1, weights, cells + 1)[1:].astype(float)

        def average(cell: Indices, values: Floats) -> Floats:
            known = ~np.isnan(values)
            seen = count(cell[known])
            return count(cell[known], values[known]) / np.where(seen > 0, seen, np.nan)

        best = np.full(cells, np.nan)
        np.fmax.at(best, neighbors[heard], margin[heard])
        levels = np.append(log.rsrp_dbm[rows], log.neighbor_rsrp_dbm[rows])
        return cls(
            serving_share=count(serving) / (len(rows) or np.nan),
            rsrp_dbm=average(np.append(serving, neighbors), levels),
            margin_db=average(neighbors, margin),
            max_margin_db=best,
            close_share=count(neighbors[margin >= -CLOSE_DB]) / (len(rows) if heard.any() else np.nan),
        )


@dataclass(frozen=True)
class CellEvidence:
    """What is known of each cell at the place and time of some rows of the drive."""

    radio: RadioEvidence
    distance_m: Floats
    azimuth_error_deg: Floats
    """The clockwise turn that would aim the antenna at the place."""
    wanted_tilt_deg: Floats
    """The downtilt that would aim it there."""
    traffic: dict[str, Floats]
    """Each counter from the hour nearest in time, and `age_h`: how far that hour is from the drive."""

    @classmethod
    def of(cls, test: DriveTest, rows: Indices) -> "CellEvidence":
        drive, cells = test.drive, test.cells
        place = median(drive.longitude[rows]), median(drive.latitude[rows])
        east, north = offsets_m(cells.longitude, cells.latitude, *place)
        distance = np.hypot(east, north)
        return cls(
            radio=RadioEvidence.of(drive, rows, len(cells)),
            distance_m=distance,
            azimuth_error_deg=wrapped(bearing_deg(east, north) - cells.azimuth_deg),
            wanted_tilt_deg=depression_deg(cells.height_m, distance),
            traffic=traffic_at(test, median(drive.time_s[rows])),
        )


def traffic_at(test: DriveTest, time_s: float) -> dict[str, Floats]:
    """Return each cell's counters from the hour nearest to a time, with `age_h`: how far away that hour is."""
    found = {name: np.full(len(test.cells), np.nan) for name in (*TRAFFIC_COUNTERS, "age_h")}
    if traffic := test.traffic:
        age_h = np.maximum(abs(time_s - traffic.time_s - HOUR_S / 2) - HOUR_S / 2, 0) / HOUR_S
        order = np.argsort(age_h, kind="stable")
        order = order[traffic.cell[order] >= 0]
        cells, first = np.unique(traffic.cell[order], return_index=True)
        for name, values in {**traffic.counters, "age_h": age_h}.items():
            found[name][cells] = values[order[first]]
    return found


@dataclass(frozen=True)
class Mobility:
    """Handovers and signalling from the start of a span of rows to the row after its end."""

    handover_rows: Indices
    returns: int
    """Handovers straight back to the cell that the one before had left."""
    events: dict[str, float]
    """The count of each kind of event. They are NaN without a signalling log."""

    @classmethod
    def of(cls, test: DriveTest, first: int, last: int) -> "Mobility":
        drive, every = test.drive, test.handover_rows
        rows = every[np.searchsorted(every, first) : np.searchsorted(every, last + 1, "right")]
        returns = int((drive.serving[rows[1:]] == test.previous_serving[rows[:-1]]).sum())
        start, end = drive.time_s[first] - EVENT_SLACK_S, drive.time_s[min(last + 1, len(drive) - 1)] + EVENT_SLACK_S
        log = test.signaling
        return cls(rows, returns, {kind: log.count(kind, start, end) if log else np.nan for kind in EVENTS})
