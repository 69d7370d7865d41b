"""What the page plots. Long drives are thinned evenly for drawing, but every distribution is of all their samples."""

import base64
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ranpilot.arrays import Floats, Indices
from ranpilot.diagnosis.acceptance import MEETS, binned, judged
from ranpilot.diagnosis.diagnosed import KPIS, Diagnosed
from ranpilot.diagnosis.settings import DiagnosisSettings
from ranpilot.drivetest.tables import NO_CELL
from ranpilot.radio.geometry import squares
from ranpilot.report.diagnosis.legends import CHARTED, LEGENDS
from ranpilot.report.diagnosis.sectors import Sectors

if TYPE_CHECKING:
    from ranpilot.twin.predict import BeforeAndAfter

POINTS_A_DRIVE, POINTS_A_PAGE, MAX_SQUARES = 20_000, 250_000, 15_000
MICRODEGREES = 1e6
PERCENTILES = np.linspace(0, 1, 101)
Layer = dict[str, Any]


def plotted_rows(item: Diagnosed, drives: int, in_all: int = POINTS_A_PAGE) -> Indices:
    """Return evenly spaced rows of a drive, together with the middle of each problem."""
    count, most = len(item.test.drive), max(min(POINTS_A_DRIVE, in_all // drives), 50)
    if count <= most:
        return np.arange(count)
    middles = [rows[len(rows) // 2] for rows in map(item.rows, item.diagnosis.problems)]
    return np.union1d(np.linspace(0, count - 1, most).astype(np.intp), np.array(middles, dtype=np.intp))


def _packed(values: Any, kind: str) -> str:
    return base64.b64encode(np.asarray(values, dtype=kind).tobytes()).decode()


def _layer(longitude: Floats, latitude: Floats, columns: Mapping[str, Any], whole: Mapping[str, Floats]) -> Layer:
    """Return a layer. Positions are whole microdegrees, with the least integer for none. Empty columns are left out."""
    place = (np.nan_to_num(np.round(axis * MICRODEGREES), nan=-(2**31)) for axis in (longitude, latitude))
    known = {name: values[~np.isnan(values)] for name, values in whole.items()}
    return {
        "place": [_packed(axis, "<i4") for axis in place],
        "columns": {name: _packed(values, "<f4") for name, values in columns.items() if np.isfinite(values).any()},
        "percentiles": {
            name: np.quantile(np.sort(values), PERCENTILES).round(2).tolist()
            for name, values in known.items()
            if values.size
        },
    }


def _numbers(cells: Indices) -> Floats:
    return np.where(cells == NO_CELL, np.nan, cells)


def _meets(measured: pd.DataFrame, settings: DiagnosisSettings) -> Floats:
    """Return 1 for each row that meets every target that it is measured for, and 0 for one that misses any."""
    return np.asarray(np.fmin.reduce(judged(measured, settings)[list(MEETS.values())].to_numpy(), axis=1))


def drive_layer(item: Diagnosed, sectors: Sectors, drives: int, settings: DiagnosisSettings) -> Layer:
    """Return one drive's samples."""
    test, drive, rows = item.test, item.test.drive, plotted_rows(item, drives)
    whole = {name: item.measure(name) for name in LEGENDS if name != "rsrq_db" or np.isnan(drive.sinr_db).all()}
    whole = {name: values for name, values in whole.items() if name != "uplink_mbps" or np.isfinite(values).any()}
    columns = {name: getattr(drive, name)[rows] for name in (*whole, *CHARTED, "technology")}
    targets = {"target_mbps": item.target_mbps[rows], "uplink_target_mbps": item.uplink_target_mbps[rows]}
    columns["meets"] = _meets(pd.DataFrame({name: item.measure(name)[rows] for name in MEETS} | targets), settings)
    columns |= {
        "seconds": drive.time_s[rows] - drive.time_s[0],
        "cell": _numbers(sectors.numbers(test, drive.serving[rows])),
    }
    if drive.neighbors.shape[1]:
        best = rows, np.fmax(drive.neighbor_rsrp_dbm[rows], -np.inf).argmax(axis=1)
        columns |= {
            "neighbor": _numbers(sectors.numbers(test, drive.neighbors[best])),
            "neighbor_dbm": drive.neighbor_rsrp_dbm[best],
        }
    problems = [
        {
            name: getattr(problem, name)
            for name in ("rank", "start_s", "end_s", "longitude", "latitude", "kind", "threshold_mbps")
        }
        for problem in item.diagnosis.problems
    ]
    extras = {"start_s": drive.time_s[0] % 86_400, "threshold": item.diagnosis.threshold_mbps, "problems": problems}
    extras["is_rate_judged"] = bool(np.isfinite(item.judged_mbps).any())
    return _layer(drive.longitude[rows], drive.latitude[rows], columns, whole) | extras


def cluster_layer(drives: Sequence[Diagnosed], sectors: Sectors, settings: DiagnosisSettings, most: int) -> Layer:
    """Return one network's drives as a point for each square. The squares grow until there are no more than `most`."""
    cell = [_numbers(sectors.numbers(item.test, item.test.drive.serving)) for item in drives]
    technology, side_m = [item.test.drive.technology for item in drives], settings.bin_m
    bins = binned(drives, [0] * len(drives), side_m, cell=cell, technology=technology).dropna(subset="longitude")
    bins = fine = bins.assign(meets=_meets(bins, settings))
    # A larger square misses a target if any of its small ones does, so that no failure is averaged away.
    merge = dict.fromkeys(fine, "mean") | {"cell": "last", "technology": "last", "meets": "min"}
    while len(bins) > most:
        side_m *= 1.2 * (len(bins) / most) ** 0.7
        bins = fine.groupby(squares(fine["longitude"], fine["latitude"], side_m).to_numpy()).agg(merge)
    names = (*KPIS, "uplink_mbps")
    whole = {name: np.concatenate([[], *(item.measure(name) for item in drives)]) for name in names}
    columns = {name: bins[name].to_numpy() for name in (*names, "cell", "technology", "meets")}
    return _layer(bins["longitude"].to_numpy(), bins["latitude"].to_numpy(), columns, whole)


def cell_layers(drives: Sequence[Diagnosed], sectors: Sectors) -> dict[int, Layer]:
    """Return for each cell some of the samples in which it serves or is heard, with its own level."""
    parts = [np.empty((5, 0))]
    for item in drives:
        drive, rows = item.test.drive, plotted_rows(item, len(drives), POINTS_A_PAGE // 5)
        cells = sectors.numbers(item.test, np.column_stack([drive.serving[rows], drive.neighbors[rows]]))
        level = np.column_stack([drive.rsrp_dbm[rows], drive.neighbor_rsrp_dbm[rows]])
        row, column = np.nonzero((cells != NO_CELL) & np.isfinite(drive.longitude[rows, None]))
        place = drive.longitude[rows[row]], drive.latitude[rows[row]]
        parts.append(np.array([cells[row, column], *place, level[row, column], column == 0]))
    every = np.hstack(parts)
    every = every[:, np.argsort(every[0], kind="stable")]
    most, layers = max(POINTS_A_PAGE // 3 // max(len(sectors.all), 1), 20), {}
    for part in np.split(every, np.flatnonzero(np.diff(every[0])) + 1, axis=1) if every.size else ():
        cell, longitude, latitude, level, serves = part[:, :: 1 + part.shape[1] // most]
        layers[int(cell[0])] = _layer(longitude, latitude, {"serves": serves, "rsrp_dbm": level}, {})
    return layers


def plan_layers(picture: "BeforeAndAfter", sectors: Sectors) -> dict[str, Layer]:
    """Return the route as the twin has it today, and as it predicts it."""
    numbers = np.array([*map(sectors.number, picture.cell_names), None], dtype=float)
    layers, rows = {}, slice(None, None, 1 + len(picture.longitude) // MAX_SQUARES)
    for name, service in (("today", picture.before), ("planned", picture.after)):
        whole = {"throughput_mbps": service.rate} if picture.is_in_mbps else {}
        whole |= {"sinr_db": service.sinr_db, "rsrp_dbm": service.rsrp_dbm}
        columns = {key: values[rows] for key, values in (whole | {"cell": numbers[service.cell]}).items()}
        layers[name] = _layer(picture.longitude[rows], picture.latitude[rows], columns, whole)
    return layers
