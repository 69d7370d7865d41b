"""Diagnosing drives from Python."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import pandas as pd
from rich.console import Console
from rich.progress import track

from ranpilot.api.running import PathLike, path_text
from ranpilot.diagnosis.batch import diagnose_all
from ranpilot.diagnosis.conclusion import conclude
from ranpilot.diagnosis.findings import Diagnosis
from ranpilot.diagnosis.job import DiagnosisJob
from ranpilot.diagnosis.settings import DiagnosisSettings, Profile
from ranpilot.drivetest.change_rows import ChangeRows, read_change_rows
from ranpilot.drivetest.readers.columns import TableKind
from ranpilot.drivetest.readers.explanation import ExplainedTable, columns_yaml, explain_survey
from ranpilot.drivetest.readers.renames import load_renames
from ranpilot.drivetest.readers.sources import Reader
from ranpilot.errors import InputError
from ranpilot.records import parse
from ranpilot.report.diagnosis.contents import Contents
from ranpilot.report.diagnosis.files import write_diagnosis
from ranpilot.storage.location import Location
from ranpilot.storage.workspace import Workspace
from ranpilot.twin.records import Crowd, Plan

DRIVES_WORTH_A_BAR = 10


@dataclass
class DiagnosisView:
    """The result of `diagnose` or `whatif`.

    A drive that could not be read has its `error`, and the other drives still have their results. Each frame has the
    rows and columns of the CSV file of the same name.
    """

    contents: Contents = field(repr=False)
    files: list[str]
    """The files that were written, with the page last."""
    unused_files: dict[str, str]
    """The input's files that were not used, each with the reason."""

    @property
    def summary(self) -> dict[str, str]:
        """The summary for a manager, as sentences under each heading."""
        return self.contents.summary

    @property
    def diagnoses(self) -> list[Diagnosis]:
        """Each drive's problems and their causes, as in diagnosis.json."""
        return self.contents.conclusion.diagnoses

    @property
    def plan(self) -> Plan:
        """The predicted gains with their intervals, and what the twin fitted and assumed, as in plan.json."""
        return self.contents.conclusion.plan

    @property
    def drives(self) -> pd.DataFrame:
        """A row for each drive."""
        return self.contents.frames["drives"]

    @property
    def problems(self) -> pd.DataFrame:
        """A row for each problem."""
        return self.contents.frames["problems"]

    @property
    def changes(self) -> pd.DataFrame:
        """A row for each change."""
        return self.contents.frames["changes"]

    @property
    def audit(self) -> pd.DataFrame:
        """A row for each way in which the drives contradict the cell table."""
        return self.contents.frames["audit"]

    @property
    def kpis(self) -> pd.DataFrame:
        """A row for each acceptance KPI of each network."""
        return self.contents.frames["kpis"]

    @property
    def spots(self) -> pd.DataFrame:
        """A row for each bad spot."""
        return self.contents.frames["spots"]

    @property
    def comparison(self) -> pd.DataFrame:
        """A row for each problem of a repeat drive or of the earlier one, with what became of it."""
        return self.contents.frames["comparison"]

    @property
    def review(self) -> pd.DataFrame:
        """A row for each change that was made since the earlier drives, with the verdict `keep` or `revert`."""
        return self.contents.frames["review"]

    @property
    def loads(self) -> pd.DataFrame:
        """A row for each cell, with its load before and after the changes."""
        return self.contents.frames["loads"]

    @property
    def bins(self) -> pd.DataFrame:
        """A row for each square of ground of each network, with its measurements."""
        return self.contents.bins_frame

    @property
    def samples(self) -> pd.DataFrame:
        """A row for each sample of each drive, in standard names and units."""
        return self.contents.samples


def _settings(
    settings: Mapping[str, object] | None, without: str | Sequence[str], crowd: Sequence[float] | None, **flags: object
) -> DiagnosisSettings:
    if crowd is not None and len(crowd) != len(Crowd.model_fields):
        raise InputError("a crowd is four numbers: its longitude, its latitude, its radius in metres and its users")
    flags["without"] = [without] if isinstance(without, str) else list(without)
    flags["crowds"] = None if crowd is None else [dict(zip(Crowd.model_fields, crowd, strict=True))]
    given = {name: value for name, value in flags.items() if value is not None}
    return parse(DiagnosisSettings, given | dict(settings or {}), "settings")


def _run(
    job: DiagnosisJob, out: PathLike | None, own_list: ChangeRows | None = None, *, samples: bool = False
) -> DiagnosisView:
    found, count = diagnose_all(job.sources, job.settings, job.earlier), len(job.sources)
    console, is_quick = Console(stderr=True, force_jupyter=False), count < DRIVES_WORTH_A_BAR
    results = list(track(found, "Diagnosing", count, console=console, transient=True, disable=is_quick))
    contents = Contents(conclude(results, job.settings, own_list, one_network=job.is_one_network), job.name)
    files = write_diagnosis(Location.of(out), contents, with_samples=samples) if out else []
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
    lock: Sequence[str] = (),
    without: str | Sequence[str] = (),
    crowd: Sequence[float] | None = None,
    samples: bool = False,
    street_map: bool = False,
    settings: Mapping[str, object] | None = None,
    out: PathLike | None = None,
) -> DiagnosisView:
    """Find the problems of drive tests, name their causes, and plan changes. This runs in the caller's process.

    Args:
        drives: A log, a folder or zip archive of logs, or a Track A scenario file.
        cells: The cell table. Tables that lie beside the logs are found without being named.
        signaling: The event log.
        traffic: The cells' hourly counters.
        mr: Measurement reports.
        columns: A YAML file that maps your headers to known ones.
        threshold: The throughput, in Mbps, under which a stretch is poor. By default it comes from the drive.
        before: Earlier drives on the same roads. If their cell table differs, each change gets `keep` or `revert`.
        profile: `field`, or `telelogs` for that benchmark's definitions of its causes.
        max_changes: The greatest number of changes in the plan. By default it is 8.
        lock: The cells or sites that the plan must not change.
        without: The sites or cells that will be off. The plan covers for them.
        crowd: An event's longitude, latitude, radius in metres, and number of connected users.
        samples: Whether to write samples.csv too.
        street_map: Whether to draw streets under the maps, which tells a tile server where you drove.
        settings: Thresholds and limits, as `--set` takes them.
        out: A folder for the report. By default nothing is written.

    Returns:
        The summary, the diagnoses, the plan, and each table of the report as a frame.

    Raises:
        InputError: A setting or a shared table is wrong, or the only drive cannot be read.

    Example:
        >>> found = ranpilot.diagnose("examples/drive")
        >>> print(found.summary["Result"], found.plan.summary)
        >>> found.changes
    """
    limits = _settings(
        settings,
        without,
        crowd,
        profile=profile,
        threshold_mbps=threshold,
        max_changes=max_changes,
        locked=[lock] if isinstance(lock, str) else list(lock),
        street_map=street_map,
    )
    named: dict[TableKind, PathLike | None] = {"cells": cells, "signaling": signaling, "traffic": traffic, "mr": mr}
    paths = {kind: path_text(path) for kind, path in named.items()}
    return _run(
        DiagnosisJob.of(Workspace(), path_text(drives), paths, path_text(columns), path_text(before), limits),
        out,
        samples=samples,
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
    traffic: PathLike | None = None,
    columns: PathLike | None = None,
    before: PathLike | None = None,
    without: str | Sequence[str] = (),
    crowd: Sequence[float] | None = None,
    street_map: bool = False,
    settings: Mapping[str, object] | None = None,
    out: PathLike | None = None,
) -> DiagnosisView:
    """Predict what your own changes to tilts, azimuths, powers and A3 offsets would do.

    Args:
        drives: A log, or a folder or zip archive of logs, made at today's settings.
        changes: A file or a frame in the form of changes.csv: `cell`, `parameter`, and `proposed` or `step`.
        cells: The cell table.
        traffic: The cells' hourly counters.
        columns: A YAML file that maps your headers to known ones.
        before: Drives that were made under earlier settings, as further evidence.
        without: The sites or cells that will be off.
        crowd: An event's longitude, latitude, radius in metres, and number of connected users.
        street_map: Whether to draw streets under the maps, which tells a tile server where you drove.
        settings: Thresholds and limits, as `--set` takes them.
        out: A folder for the report. By default nothing is written.

    Returns:
        The drives' diagnosis, whose `plan` is the prediction for your list.

    Raises:
        InputError: There is no cell table, or a row has an unknown cell or parameter, a value past its limit, or
            values that contradict each other.

    Example:
        >>> changes = pandas.DataFrame({"cell": ["1001_1"], "parameter": ["tilt_deg"], "step": [2]})
        >>> ranpilot.whatif("examples/drive", changes).plan.summary
    """
    own_list = read_change_rows(changes if isinstance(changes, pd.DataFrame) else Location.of(changes))
    limits = _settings(settings, without, crowd, street_map=street_map)
    tables: dict[TableKind, str | None] = {"cells": path_text(cells), "traffic": path_text(traffic)}
    job = DiagnosisJob.of(Workspace(), path_text(drives), tables, path_text(columns), path_text(before), limits)
    return _run(job, out, own_list)
