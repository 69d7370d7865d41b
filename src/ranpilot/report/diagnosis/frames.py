"""A diagnosis as frames. The CSV files, the workbook and the Python API all take their rows from here."""

from collections.abc import Sequence
from dataclasses import asdict

import pandas as pd

from ranpilot.diagnosis.change_list import ListedChange
from ranpilot.diagnosis.cluster import Kpi, Spot
from ranpilot.diagnosis.findings import Diagnosis
from ranpilot.diagnosis.conclusion import problem_name
from ranpilot.report.diagnosis.tables import proposal
from ranpilot.twin.records import Plan


def lost_megabits(diagnosis: Diagnosis) -> float:
    return round(sum(problem.lost_megabits for problem in diagnosis.problems), 1)


def drives_frame(diagnoses: Sequence[Diagnosis]) -> pd.DataFrame:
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
        for item in diagnoses
    )


def problems_frame(diagnoses: Sequence[Diagnosis]) -> pd.DataFrame:
    plain = ("rank", "start", "end", "samples", "longitude", "latitude", "serving_cell")
    measured = ("throughput_mbps", "rsrp_dbm", "sinr_db", "primary_cause")
    added = ("kind", "technology", "lost_megabits")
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
    return pd.DataFrame(rows, columns=[*plain, "causes", "problems", "conflicts_with", *predicted, "moves_with", "fixes"])


def audit_frame(plan: Plan) -> pd.DataFrame:
    columns = ["finding", "cells", "why", "remedy", "longitude", "latitude"]
    return pd.DataFrame([item.plain() | {"cells": " ".join(item.cells)} for item in plan.audit], columns=columns)


def kpis_frame(kpis: Sequence[Kpi]) -> pd.DataFrame:
    columns = ["kpi", "value_pct", "target_pct", "basis", "met"]
    return pd.DataFrame([asdict(item) | {"met": item.is_met} for item in kpis], columns=columns)


def spots_frame(spots: Sequence[Spot]) -> pd.DataFrame:
    of_the_worst, of_all = ("longitude", "latitude", "serving_cell"), ("cause", "drives", "seconds", "lost_megabits")
    rows = [
        [
            rank,
            *(getattr(spot.worst, name) for name in of_the_worst),
            *(getattr(spot, name) for name in of_all),
            "; ".join(problem_name(*pair) for pair in spot.problems),
        ]
        for rank, spot in enumerate(spots, 1)
    ]
    return pd.DataFrame(rows, columns=["rank", *of_the_worst, *of_all, "problems"])
