"""Writing a scene as a scenario's five tables, with all their columns or only some."""

from datetime import datetime, timedelta

import numpy as np

from ranpilot.drivetest.simulated import export
from ranpilot.drivetest.simulated.cell import spectral_share
from ranpilot.troubleshoot.scenarios import TABLES
from ranpilot.troubleshoot.simulator.scene import N1, S, Scene

# How many leading columns of each table a cut always keeps.
_KEPT = {"drive": 9, "cells": 11, "signaling": 2, "traffic": 4, "mr": 6}


def _heard(scene: Scene, row: int, serving: int, count: int, noise_db: float = 0.0) -> export.Heard:
    """Return the cells that the handset measures: the serving cell, and then its co-channel neighbours in the order of
    their roles.
    """
    cells = scene.cells
    order = [serving, *(i for i, cell in enumerate(cells) if i != serving and cell.arfcn == cells[serving].arfcn)]
    return [(cells[i], scene.level_dbm[i, row] + scene.rng.normal(0, noise_db)) for i in order[: count + 1]]


def _drive(scene: Scene, start: datetime) -> export.Columns:
    rng, rows = scene.rng, scene.rows
    share = spectral_share(scene.sinr_db.clip(max=np.quantile(scene.sinr_db, 0.8)))
    rate = share * scene.rbs * scene.grants * scene.loss * rng.uniform(0.72, 1.28, rows)
    count, echo = int(rng.choice([3, 3, 2, 5])), rng.random() < 0.3
    heard = [list(_heard(scene, row, scene.serving[row], count)) for row in range(rows)]
    if echo and scene.sinr_db.min() > 5:
        for row in heard[rng.integers(rows // 2, rows) :]:
            row[1:2] = [(row[0][0], row[0][1] - 4)]
    values = {
        **{name: getattr(scene, name) for name in ("longitude", "latitude", "sinr_db", "speed_kmh", "rbs", "grants")},
        "pci": [row[0][0].pci for row in heard],
        "arfcn": [row[0][0].arfcn for row in heard],
        "rsrp_dbm": [row[0][1] for row in heard],
        "throughput_mbps": rate / rate.max() * rng.choice([590, rng.uniform(150, 1500)]),
        "cce_fail_rate": scene.cce_fail_rate,
        "mcs": (7 + 0.65 * scene.sinr_db + rng.normal(0, 1.5, rows)).clip(0, 27),
        "initial_bler_pct": (10 + 3 * (5 - scene.sinr_db).clip(0, 6) + rng.normal(0, 2, rows)).clip(0),
    }
    return export.drive_columns(start, scene.seconds, values, [row[1:] for row in heard])


def _reports(scene: Scene, poor: np.ndarray) -> export.Columns:
    """Return measurement reports from other handsets in the poor stretch, some of them on the best neighbour."""
    rng, rows = scene.rng, []
    for row in rng.choice(poor, rng.integers(3, 12)):
        serving = scene.serving[row]
        if serving == S and scene.level_dbm[N1, row] > scene.level_dbm[S, row] - 3 and rng.random() < 0.4:
            serving = N1
        rows.append(_heard(scene, row, serving, 3, noise_db=1.5))
    return export.report_columns(rows)


def _cut(scene: Scene, columns: export.Columns, kept: int) -> export.Columns:
    """Drop a table's right-hand columns, or a few columns at random."""
    rng, headers = scene.rng, list(columns)
    if rng.random() < 0.7:
        return {header: columns[header] for header in headers[: kept + rng.integers(0, 5)]}
    return {header: columns[header] for index, header in enumerate(headers) if index < kept or rng.random() < 0.75}


def write_tables(scene: Scene, poor: np.ndarray, *, cut: bool) -> dict[str, str | None]:
    rng = scene.rng
    start = datetime(2025, 1, 1) + timedelta(seconds=int(rng.integers(0, 365 * 86_400)))
    shuffled = [scene.cells[index] for index in rng.permutation(len(scene.cells))]
    opening = [(0.0, "NRRandomAccessAttempt"), (0.1, "NREventA2MeasConfig"), (0.1, "NREventA3MeasConfig")]
    tables = {
        "drive": _drive(scene, start),
        "cells": export.cell_columns(shuffled),
        "signaling": export.signaling_columns(start, opening + scene.events),
        "traffic": export.traffic_columns([start - timedelta(hours=scene.traffic_age_h)], shuffled),
        "mr": _reports(scene, poor),
    }
    if cut:
        absent = [
            kind for kind, chance in (("signaling", 0.2), ("traffic", 0.12), ("mr", 0.35)) if rng.random() < chance
        ]
        tables = {kind: _cut(scene, columns, _KEPT[kind]) for kind, columns in tables.items() if kind not in absent}
    return {name: export.as_text(tables[kind]) if kind in tables else None for name, kind in TABLES.items()}
