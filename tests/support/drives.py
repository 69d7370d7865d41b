"""Made-up drives as files. Their values are written in by hand, with no physics, so that each shows one thing."""

import csv
from datetime import datetime
from functools import cache

import numpy as np
import pandas as pd

import ranpilot
from ranpilot.diagnosis.batch import diagnose_all
from ranpilot.diagnosis.job import DiagnosisJob
from ranpilot.diagnosis.settings import DiagnosisSettings
from ranpilot.drivetest.simulated import export
from ranpilot.drivetest.simulated.cell import SimulatedCell
from ranpilot.radio.geometry import moved
from ranpilot.storage.workspace import Workspace

START = datetime(2025, 5, 20, 9)


def road(seconds=120, seed=0, **columns):
    """A healthy download along a road that runs east at 10 m/s, on PCI 1."""
    rng, steps = np.random.default_rng(seed), np.arange(seconds)
    longitude, latitude = moved(11, 48, 10.0 * steps, np.zeros(seconds))
    log = {
        "time": START + pd.to_timedelta(steps, "s"),
        "longitude": longitude.round(7),
        "latitude": latitude,
        "pci": 1,
        "rsrp_dbm": rng.normal(-82, 1, seconds).round(1),
        "sinr_db": rng.normal(18, 1, seconds).round(1),
        "throughput_mbps": rng.normal(400, 15, seconds).round(1),
    }
    return pd.DataFrame(log | columns)


def spoiled(log, first, last, **values):
    log = log.copy()
    for name, value in values.items():
        log.loc[first:last, name] = value
    return log


def cell_at(name, pci, east_m, north_m, **settings):
    longitude, latitude = moved(11, 48, east_m, north_m)
    usual = {"azimuth_deg": 180, "total_tilt_deg": 6, "height_m": 30, "power_dbm": 18, "max_power_dbm": 24}
    place = {"name": name, "pci": pci, "longitude": longitude, "latitude": latitude}
    return place | usual | {"a3_offset_db": 3, "pdcch_symbols": 1} | settings


def write_log(folder, log, cells=()):
    folder.mkdir(parents=True, exist_ok=True)
    log.to_csv(folder / "drive.csv", index=False)
    if cells:
        pd.DataFrame(cells).to_csv(folder / "cells.csv", index=False)
    return folder


def found_in(folder, log, cells=(), **options):
    (diagnosis,) = ranpilot.diagnose(write_log(folder, log, cells), **options).diagnoses
    return diagnosis


def write_short_drive(folder):
    """Write a drive with one problem and a table of one cell, for tests that are about files and flows."""
    log = spoiled(road(600), 100, 130, rsrp_dbm=-118, throughput_mbps=2)
    return write_log(folder, log, [cell_at("A", 1, 600, 300)])


@cache
def _vendor_tables(faults):
    """Ten minutes past 16 sites: congestion, ping-pong, weak coverage, a missing neighbour and PDCCH, in that order."""
    cells = [
        SimulatedCell(
            1001 + site, 1 + n, 3 * site + n, *moved(11, 48, 400 * site + 200, 250), 180 - 120 * n, 3, 4, 30, 26
        )
        for site in range(16)
        for n in range(3)
    ]
    rng, rows = np.random.default_rng(4), np.arange(600)
    for index, cell in enumerate(cells):
        cell.idle_counters(rng)
        cell.neighbors = [other.relation for other in cells[max(index - 3, 0) : index + 4] if other is not cell]
    log = road(600, arfcn=cells[0].arfcn, rbs=260.0, grants=1580.0, cce_fail_rate=0.1, speed_kmh=36, pci=rows // 40 * 3)
    log = log.assign(mcs=20, initial_bler_pct=10, rival=log.pci + 3, lead_db=-12.0)
    events = []
    if faults:
        log = spoiled(log, 50, 62, rbs=60, throughput_mbps=95)
        cells[3].counters["dl_prb_pct"] = 88
        log = spoiled(log, 170, 181, pci=[15, 15, 12, 12] * 3, rival=[12, 12, 15, 15] * 3, lead_db=-1, sinr_db=1)
        log = spoiled(log, 170, 181, throughput_mbps=90)
        log = spoiled(log, 290, 306, rsrp_dbm=-112, sinr_db=-2, throughput_mbps=20)
        log = spoiled(log, 410, 423, lead_db=7, sinr_db=-2, throughput_mbps=60)
        cells[30].neighbors.remove(cells[33].relation)
        events = [(row, "NREventA3") for row in range(410, 423, 3)]
        log = spoiled(log, 530, 540, cce_fail_rate=0.6, grants=400, throughput_mbps=110)
    for row in np.flatnonzero(np.diff(log.pci)) + 1:
        events += [(row - 0.4, "NREventA3"), (row - 0.2, "NRHandoverAttempt")]
    heard = [[(cells[row.rival], row.rsrp_dbm + row.lead_db)] for row in log.itertuples()]
    return {
        "drive": export.drive_columns(START, rows, log, heard),
        "cells": export.cell_columns(cells),
        "signaling": export.signaling_columns(START, events),
        "traffic": export.traffic_columns([START], cells),
    }


def small_tables(faults=True):
    tables = _vendor_tables(faults)
    return {kind: {header: list(values) for header, values in table.items()} for kind, table in tables.items()}


def rows_of(table):
    return [list(table), *map(list, zip(*table.values(), strict=True))]


def write_rows(path, rows, separator=",", encoding="utf-8"):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", newline="", encoding=encoding) as stream:
        csv.writer(stream, delimiter=separator).writerows(rows)
    return path


def write_drive(folder, tables):
    for kind, table in tables.items():
        write_rows(folder / f"{kind}.csv", rows_of(table))
    return folder


def _job(target, columns=None):
    return DiagnosisJob.of(Workspace(), str(target), {}, columns and str(columns), None, DiagnosisSettings())


def diagnosed(target, columns=None):
    """One drive's tables and diagnosis. No plan is made, which would take ten times as long."""
    job = _job(target, columns)
    (found,) = diagnose_all(job.sources, job.settings)
    return found


def diagnosis_of(target, columns=None):
    return diagnosed(target, columns).diagnosis


def read(folder, log, cells=None, name="drive.csv"):
    """The `DriveTest` of a log, and perhaps a cell table, given as text or bytes."""
    for filename, content in ((name, log), ("cells.csv", cells)):
        if content is not None:
            (folder / filename).write_bytes(content.encode() if isinstance(content, str) else content)
    (source,) = _job(folder).sources
    return source.load()[0][1]


MARKUP, FORMULA = "</script><script>window.ran=1</script><img src=x onerror='window.ran=1'>", "=1+1"


def awkward_names():
    tables, names = small_tables(), {"1008_1": MARKUP, "1011_1": FORMULA}
    ids = map("_".join, zip(tables["cells"]["gNodeB ID"], tables["cells"]["Cell ID"], strict=True))
    tables["cells"]["Cell Name"] = [names.get(name, name) for name in ids]
    return tables
