"""Diagnosing drives from Python."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import pandas as pd
from rich.console import Console
from rich.progress import track

from ranpilot.api.running import PathLike, path_text
from ranpilot.diagnosis.batch import diagnose_all
from ranpilot.diagnosis.findings import Diagnosis
from ranpilot.diagnosis.job import DiagnosisJob
from ranpilot.diagnosis.conclusion import conclude
from ranpilot.diagnosis.settings import DiagnosisSettings, Profile
from ranpilot.drivetest.readers.columns import TableKind
from ranpilot.drivetest.readers.documents import Document, Page, pages
from ranpilot.drivetest.readers.explanation import ExplainedTable, columns_yaml, explain_survey
from ranpilot.drivetest.readers.renames import load_renames
from ranpilot.drivetest.readers.sources import Reader
from ranpilot.errors import InputError
from ranpilot.records import parse
from ranpilot.report.diagnosis.contents import Contents
from ranpilot.report.diagnosis.files import write_diagnosis
from ranpilot.storage.location import Location
from ranpilot.storage.tabular import frame_csv
from ranpilot.storage.workspace import Workspace
from ranpilot.drivetest.change_rows import ChangeRows, read_change_rows
from ranpilot.twin.records import Plan

DRIVES_WORTH_A_BAR = 10


@dataclass
class DiagnosisView:
    """What was found. A drive that could not be read has its `error`, and costs no other its result."""

    contents: Contents = field(repr=False)
    files: list[str]
    """What was written, the report last."""
    unused_files: dict[str, str]
    """Of the input, with the reason."""

    @property
    def diagnoses(self) -> list[Diagnosis]:
        return self.contents.conclusion.diagnoses

    @property
    def plan(self) -> Plan:
        """As in plan.json: the predicted gain, its interval, and what the twin fitted and assumed."""
        return self.contents.conclusion.plan

    @property
    def drives(self) -> pd.DataFrame:
        """As drives.csv: a row a drive."""
        return self.contents.frames["drives"]

    @property
    def problems(self) -> pd.DataFrame:
        """As problems.csv: a row a problem."""
        return self.contents.frames["problems"]

    @property
    def changes(self) -> pd.DataFrame:
        """As changes.csv: a row a change."""
        return self.contents.frames["changes"]

    @property
    def audit(self) -> pd.DataFrame:
        """As audit.csv: a row a contradiction of the cell table."""
        return self.contents.frames["audit"]

    @property
    def kpis(self) -> pd.DataFrame:
        """As kpis.csv: a row an acceptance KPI."""
        return self.contents.frames["kpis"]

    @property
    def spots(self) -> pd.DataFrame:
        """As spots.csv: a row a bad spot."""
        return self.contents.frames["spots"]


def _settings(settings: Mapping[str, object] | None, **flags: object) -> DiagnosisSettings:
    given = {name: value for name, value in flags.items() if value is not None}
    return parse(DiagnosisSettings, given | dict(settings or {}), "settings")


def _run(job: DiagnosisJob, out: PathLike | None, own_list: ChangeRows | None = None) -> DiagnosisView:
    found, count = diagnose_all(job.sources, job.settings, job.earlier), len(job.sources)
    console, is_quick = Console(stderr=True, force_jupyter=False), count < DRIVES_WORTH_A_BAR
    results = list(track(found, "Diagnosing", count, console=console, transient=True, disable=is_quick))
    contents = Contents(conclude(results, job.settings, own_list, one_network=job.is_one_network))
    files = write_diagnosis(Location.of(out), contents) if out else []
    return DiagnosisView(contents, list(map(str, files)), job.unused_files)


def diagnose(
    drives: PathLike,
    *,
    cells: PathLike | None = None,
    signaling: PathLike | None = None,
    traffic: PathLike | None = None,
    mr: PathLike | None = None,
    columns: PathLike | None = None,
    threshold: float | None = None,
    before: PathLike | None = None,
    profile: Profile = "field",
    max_changes: int | None = None,
    street_map: bool = False,
    settings: Mapping[str, object] | None = None,
    out: PathLike | None = None,
) -> DiagnosisView:
    """Find the problems of a drive, or a folder of them, in this process. Arguments are those of `ranpilot diagnose`.

    Args:
        settings: Thresholds and limits, as `--set` takes them.
        out: A folder for the report; by default nothing is written.

    Raises:
        InputError: Where a setting or a shared table is wrong, or the only drive cannot be read.
    """
    limits = _settings(
        settings, profile=profile, threshold_mbps=threshold, max_changes=max_changes, street_map=street_map
    )
    named: dict[TableKind, PathLike | None] = {"cells": cells, "signaling": signaling, "traffic": traffic, "mr": mr}
    paths = {kind: path_text(path) for kind, path in named.items()}
    return _run(
        DiagnosisJob.of(Workspace(), path_text(drives), paths, path_text(columns), path_text(before), limits), out
    )


def explain_files(drives: str, tables: Mapping[TableKind, str | None], columns: str | None) -> list[ExplainedTable]:
    """Return how each of a diagnosis's files, columns and units is understood, even if a file is refused."""
    if drives.lower().endswith(".json"):
        raise InputError("--explain is for logs and tables, and a scenario file has a fixed format")
    reader, given = (
        Reader(load_renames(Location.of(columns)) if columns else {}),
        {k: v for k, v in tables.items() if v},
    )
    locations = {kind: Location.of(path) for kind, path in given.items()}
    return explain_survey(reader.survey(Location.of(drives), locations, checks_given=False), reader.renames)


def save_columns(tables: Sequence[ExplainedTable], out: PathLike) -> str:
    """Write a map of columns and return its path.

    An earlier one that differs is kept, as the user may have edited it.
    """
    content, folder = columns_yaml(tables), Location.of(out)
    names = ("columns.yaml" if number == 1 else f"columns-{number}.yaml" for number in itertools.count(1))
    target = next(file for name in names if not (file := folder / name).exists() or file.read() == content)
    target.write(content)
    return str(target)


def whatif(
    drives: PathLike,
    changes: PathLike | pd.DataFrame,
    *,
    cells: PathLike | None = None,
    columns: PathLike | None = None,
    street_map: bool = False,
    settings: Mapping[str, object] | None = None,
    out: PathLike | None = None,
) -> DiagnosisView:
    """Predict what your own changes would do. The answer is the result's `plan`.

    Args:
        changes: A file or a frame in the form of changes.csv: `cell`, `parameter`, and `proposed` or `step`.

    Raises:
        InputError: For an unknown cell or parameter, a value past its limit, or no cell table.
    """
    own_list = read_change_rows(changes if isinstance(changes, pd.DataFrame) else Location.of(changes))
    limits, paths = _settings(settings, street_map=street_map), (path_text(columns), None)
    return _run(
        DiagnosisJob.of(Workspace(), path_text(drives), {"cells": path_text(cells)}, *paths, limits), out, own_list
    )
