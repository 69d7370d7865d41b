"""`ranpilot diagnose`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from ranpilot.cli.common import Json, assignments
from ranpilot.cli.terminal import Terminal
from ranpilot.errors import IncompleteError

if TYPE_CHECKING:
    from ranpilot.drivetest.diagnosis.findings import Diagnosis

MAX_DRIVES_IN_FULL = 3


def diagnose(
    drive: Annotated[str, Argument(help="A log, a folder of drives, or a Track A scenario file.")],
    cells: Annotated[str | None, Option(help="The cell table.")] = None,
    signaling: Annotated[str | None, Option("--signaling", "--signalling", help="The event log.")] = None,
    traffic: Annotated[str | None, Option(help="Hourly cell counters.")] = None,
    mr: Annotated[str | None, Option(help="Measurement reports.")] = None,
    columns: Annotated[str | None, Option(help="A YAML file that maps your headers to known ones.")] = None,
    threshold: Annotated[
        float | None, Option(metavar="MBPS", help="Throughput under this is poor.", show_default="from the drive")
    ] = None,
    before: Annotated[str | None, Option(help="An earlier drive on the same road.")] = None,
    set_: Annotated[
        list[str] | None, Option("--set", metavar="KEY=VALUE", help="A threshold or limit; repeatable.")
    ] = None,
    out: Annotated[str | None, Option(help="The report's folder.", show_default="a new one; none with --json")] = None,
    as_json: Json = False,
) -> None:
    """Find each stretch of poor throughput in a drive test, name its cause and propose the change."""
    from rich.console import Console
    from rich.progress import track

    from ranpilot.drivetest.columns import TableKind
    from ranpilot.drivetest.diagnosis.batch import diagnose_all
    from ranpilot.drivetest.diagnosis.settings import DiagnosisSettings
    from ranpilot.drivetest.files import DriveSource, Files, Reader, load_renames
    from ranpilot.records import parse
    from ranpilot.report.diagnosis import REPORT, write_diagnosis
    from ranpilot.storage.location import Location
    from ranpilot.storage.workspace import fresh_folder
    from ranpilot.troubleshoot.as_drives import scenario_sources

    settings = parse(DiagnosisSettings, {"threshold_mbps": threshold} | assignments(set_, "--set"), "settings")
    reader = Reader(load_renames(Location.of(columns)) if columns else None)
    paths: dict[TableKind, str | None] = {"cells": cells, "signaling": signaling, "traffic": traffic, "mr": mr}
    given = {kind: Location.of(path) for kind, path in paths.items() if path}

    def sources_of(path: str, tables: Files) -> list[DriveSource]:
        target = Location.of(path)
        return scenario_sources(target) if path.lower().endswith(".json") else reader.sources(target, tables)

    sources = sources_of(drive, given)
    earlier = sources_of(before, {"cells": given["cells"]} if cells else {}) if before else []
    found = diagnose_all(sources, settings, earlier)
    results = list(
        track(
            found, "Diagnosing", len(sources), console=Console(stderr=True), transient=True, disable=len(sources) < 10
        )
    )
    diagnoses, terminal = [result.diagnosis for result in results], Terminal(as_json)
    terminal.data([diagnosis.plain() for diagnosis in diagnoses])
    if not as_json:
        _show(terminal, diagnoses)
    if out or not as_json:
        folder = Location.of(out or fresh_folder("diagnosis", "drive"))
        written = write_diagnosis(folder, results, settings)
        terminal.say(f"Report: {folder / REPORT}", f"Beside it: {', '.join(written[:-1])}")
    if failed := [f"{item.drive}: {item.error}" for item in diagnoses if item.error]:
        raise IncompleteError("\n".join([f"{len(failed)} of {len(diagnoses)} drives could not be read", *failed[:20]]))


def _show(terminal: Terminal, diagnoses: Sequence["Diagnosis"]) -> None:
    from ranpilot.report import diagnosis_tables as tables

    if len(diagnoses) > MAX_DRIVES_IN_FULL:
        terminal.table(tables.drive_table(diagnoses))
        return
    for item in diagnoses:
        terminal.say(f"{item.drive}: {item.summary}.", *item.notes)
        if not item.error:
            terminal.say(f"Poor means under {tables.number(item.threshold_mbps)} Mbps, {item.threshold_basis}.")
        terminal.table(tables.problem_table(item))
        if item.comparison:
            terminal.say(tables.comparison_line(item.comparison))
            terminal.table(tables.comparison_table(item.comparison))
