"""A diagnosis as frames. The CSV files, the workbook and the Python API all take their rows from here."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict

import numpy as np
import pandas as pd

from ranpilot.diagnosis.acceptance import MEASURES, MEETS, TARGETS, DriveStanding, Kpi
from ranpilot.diagnosis.change_list import ListedChange
from ranpilot.diagnosis.conclusion import problem_name
from ranpilot.diagnosis.diagnosed import KPIS, Diagnosed
from ranpilot.diagnosis.findings import Diagnosis, Revisit
from ranpilot.diagnosis.spots import Spot
from ranpilot.radio.carriers import NAMES
from ranpilot.records import Record
from ranpilot.report.diagnosis.tables import proposal
from ranpilot.twin.records import Plan

STATUSES = ("fixed", "persists", "new", "inconclusive", "not driven")


def lost_megabits(diagnosis: Diagnosis) -> float:
    return round(sum(problem.lost_megabits for problem in diagnosis.problems), 1)


def drives_frame(
    diagnoses: Sequence[Diagnosis], networks: Mapping[str, str], standings: Mapping[str, DriveStanding]
) -> pd.DataFrame:
    """Return a row for each drive. Its `rank` is 1 for the drive that misses the targets most."""
    ranks = {name: rank for rank, name in enumerate(standings, 1)}
    plain = (
        "drive",
        "primary_cause",
        "summary",
        "traffic",
        "threshold_mbps",
        "poor_pct",
        "samples",
        "handovers",
        "error",
    )
    return pd.DataFrame(
        {name: getattr(item, name) for name in plain}
        | {"problems": len(item.problems), "lost_megabits": lost_megabits(item), "notes": " ".join(item.notes)}
        | {"network": networks.get(item.drive), "rank": ranks.get(item.drive)}
        | {"missed_pct": standings[item.drive].worst_pct if item.drive in standings else None}
        | {f"median_{name}": item.medians.get(name) for name in KPIS}
        | {name: getattr(item, name) for name in ("drops", "failed_accesses", "not_compared")}
        for item in diagnoses
    ).astype({"rank": "Int64"})


def problems_frame(diagnoses: Sequence[Diagnosis]) -> pd.DataFrame:
    plain = ("rank", "start", "end", "samples", "longitude", "latitude", "serving_cell")
    measured = ("throughput_mbps", "rsrp_dbm", "sinr_db", "primary_cause")
    added = ("kind", "technology", "lost_megabits", "threshold_mbps", "outlook")
    rows = [
        [
            item.drive,
            *(getattr(problem, name) for name in (*plain, *measured)),
            problem.causes[0].cell,
            problem.causes[0].why,
            proposal(problem),
            " ".join(finding.cause for finding in problem.causes[1:]),
            " ".join(problem.not_assessable),
            *(getattr(problem, name) for name in added),
        ]
        for item in diagnoses
        for problem in item.problems
    ]
    explained = ("cell", "why", "change", "other_causes", "not_assessable")
    return pd.DataFrame(rows, columns=["drive", *plain, *measured, *explained, *added])


def changes_frame(changes: Sequence[ListedChange]) -> pd.DataFrame:
    plain, predicted = (
        ("cell", "parameter", "present", "proposed", "step"),
        ("gain_pct", "streets_gain_pct", "cost", "harm", "subscribers_gain_pct", "tilt_part"),
    )
    rows = [
        [
            *(getattr(item.change, name) for name in plain),
            " ".join(item.causes),
            "; ".join(item.problems),
            "; ".join(change.describe() for change in item.conflicts),
            *(getattr(item.predicted, name, None) for name in predicted),
            " ".join(item.predicted.moves_with) if item.predicted else None,
            "; ".join(item.predicted.mends) if item.predicted else None,
        ]
        for item in changes
    ]
    return pd.DataFrame(
        rows, columns=[*plain, "causes", "problems", "conflicts_with", *predicted, "moves_with", "fixes"]
    )


def audit_frame(plan: Plan) -> pd.DataFrame:
    columns = ["finding", "cells", "why", "remedy", "longitude", "latitude"]
    return pd.DataFrame([item.plain() | {"cells": " ".join(item.cells)} for item in plan.audit], columns=columns)


def kpis_frame(kpis: Sequence[Kpi]) -> pd.DataFrame:
    columns = ["kpi", "value_pct", "target_pct", "basis", "met", "counted", "network"]
    return pd.DataFrame([asdict(item) | {"met": item.is_met} for item in kpis], columns=columns)


def spots_frame(spots: Sequence[Spot]) -> pd.DataFrame:
    of_the_worst, of_all = ("longitude", "latitude", "serving_cell"), ("cause", "drives", "seconds", "lost_megabits")
    rows = [
        [
            rank,
            *(getattr(spot.worst, name) for name in of_the_worst),
            *(getattr(spot, name) for name in of_all),
            "; ".join(problem_name(*pair) for pair in spot.problems),
            spot.network,
            spot.length_m,
            " ".join(spot.other_causes),
        ]
        for rank, spot in enumerate(spots, 1)
    ]
    return pd.DataFrame(
        rows, columns=["rank", *of_the_worst, *of_all, "problems", "network", "length_m", "other_causes"]
    )


def records_frame(records: Sequence[Record], kind: type[Record]) -> pd.DataFrame:
    """Return a row for each record, with a column for each field."""
    return pd.DataFrame([item.plain() for item in records], columns=list(kind.model_fields))


def comparison_frame(diagnoses: Sequence[Diagnosis]) -> pd.DataFrame:
    """Return a row for each stretch of road that was a problem in either drive, and one for each drive with
    no partner.
    """
    rows = [
        {"drive": item.drive, "earlier_drive": item.comparison.earlier_drive} | stretch.plain()
        for item in diagnoses
        if item.comparison
        for stretch in item.comparison.stretches
    ]
    rows.sort(key=lambda row: STATUSES.index(row["status"]))
    rows += [
        {"drive": item.drive, "status": "not compared", "note": item.not_compared}
        for item in diagnoses
        if item.not_compared
    ]
    frame = pd.DataFrame(rows, columns=["drive", "earlier_drive", *Revisit.model_fields, "note"])
    return frame.astype({"earlier_problem": "Int64", "problem": "Int64"})


def bins_frame(bins: pd.DataFrame) -> pd.DataFrame:
    """Return the squares over which the KPIs are counted. A square's position is the mean of its samples'."""
    measures = [*MEASURES, *TARGETS.values()]
    frame = bins[["network", "longitude", "latitude", "samples", *measures, *MEETS.values()]]
    return frame.round({"longitude": 6, "latitude": 6} | dict.fromkeys(measures, 2)).astype(
        dict.fromkeys(MEETS.values(), "boolean")
    )


def _samples_of(item: Diagnosed, network: str) -> pd.DataFrame:
    test, drive, problem = item.test, item.test.drive, np.full(len(item.test.drive), np.nan)
    for found in item.diagnosis.problems:
        problem[item.rows(found)] = found.rank
    names = np.array([*test.cells.name, None], dtype=object)
    columns = {
        "drive": item.diagnosis.drive,
        "network": network,
        "time": pd.to_datetime(drive.time_s, unit="s", errors="coerce").round("ms"),
        **{name: getattr(drive, name) for name in ("longitude", "latitude", "speed_kmh")},
        "technology": pd.Series(drive.technology).map(NAMES),
        "serving_cell": names[drive.serving],
        **{name: test.of_cells(getattr(test.cells, name), drive.serving) for name in ("pci", "arfcn")},
        **{name: getattr(drive, name) for name in (*MEASURES, "cqi", "mcs", "rank", "bler_pct", "rbs")},
        "is_throughput_judged": np.isfinite(item.judged_mbps),
        "problem": problem,
    }
    for number, (cells, levels) in enumerate(zip(drive.neighbors.T, drive.neighbor_rsrp_dbm.T, strict=True), 1):
        columns |= {f"neighbor_{number}_cell": names[cells], f"neighbor_{number}_rsrp_dbm": levels}
    return pd.DataFrame(columns).astype({"problem": "Int64"})


def samples_frame(drives: Sequence[Diagnosed], networks: Mapping[str, str]) -> pd.DataFrame:
    """Return every sample as it was understood, in standard names and units.

    A log with no dates is dated 1970-01-01.
    """
    parts = [_samples_of(item, networks[item.diagnosis.drive]) for item in drives]
    return pd.concat(parts, ignore_index=True) if parts else pd.DataFrame(columns=["drive"])
