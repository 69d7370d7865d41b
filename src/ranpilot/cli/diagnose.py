"""`ranpilot diagnose` and `ranpilot whatif`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

from ranpilot.cli.common import Json, assignments, numbers
from ranpilot.cli.terminal import Terminal

if TYPE_CHECKING:
    from ranpilot.api.diagnosis import DiagnosisView
    from ranpilot.diagnosis.findings import Diagnosis
    from ranpilot.drivetest.readers.columns import TableKind

MAX_DRIVES_IN_FULL, MAX_ROWS = 3, 20
IN_THE_TERMINAL = ("Result", "What changed", "Worst")
Cells = Annotated[str | None, Option(help="The cell table.")]
Columns = Annotated[str | None, Option(help="A YAML file that maps your headers to known ones.")]
Settings = Annotated[list[str] | None, Option("--set", metavar="KEY=VALUE", help="A threshold or limit; repeatable.")]
StreetMap = Annotated[bool, Option("--street-map", help="Draw streets, which tells a tile server where you drove.")]
Traffic = Annotated[str | None, Option(help="Hourly cell counters.")]
Without = Annotated[list[str] | None, Option(metavar="SITE", help="A site or cell that will be off; repeatable.")]
CROWD = "LON,LAT,RADIUS_M,USERS"
Crowd = Annotated[str | None, Option(metavar=CROWD, help="An event, with the connected users that it adds.")]
Out = Annotated[str | None, Option(help="The report's folder.", show_default="a new one; none with --json")]


def diagnose(
    drive: Annotated[str, Argument(help="A log, a folder or zip archive of them, or a Track A scenario file.")],
    cells: Cells = None,
    signaling: Annotated[str | None, Option("--signaling", "--signalling", help="The event log.")] = None,
    traffic: Traffic = None,
    mr: Annotated[str | None, Option(help="Measurement reports.")] = None,
    columns: Columns = None,
    threshold: Annotated[
        float | None, Option(metavar="MBPS", help="Throughput under this is poor.", show_default="from the drive")
    ] = None,
    before: Annotated[str | None, Option(help="An earlier drive on the same road.")] = None,
    profile: Annotated[
        Literal["field", "telelogs"], Option(help="telelogs uses that benchmark's definitions of its causes.")
    ] = "field",
    max_changes: Annotated[int | None, Option(help="The most that the plan may have.", show_default="8")] = None,
    lock: Annotated[list[str] | None, Option(metavar="CELL", help="A cell or site to leave alone; repeatable.")] = None,
    without: Without = None,
    crowd: Crowd = None,
    samples: Annotated[bool, Option("--samples", help="Also write the cleaned samples as samples.csv.")] = False,
    explain: Annotated[
        bool, Option("--explain", help="Show how each file, column and unit is understood, and write columns.yaml.")
    ] = False,
    street_map: StreetMap = False,
    set_: Settings = None,
    out: Out = None,
    as_json: Json = False,
) -> None:
    """Find the problems of a drive test, name their causes and plan changes."""
    from ranpilot.api.diagnosis import diagnose as diagnose_drives
    from ranpilot.storage.workspace import fresh_folder

    terminal = Terminal(as_json)
    folder = out or (None if as_json and not explain else fresh_folder("diagnosis", "drive"))
    if explain and folder:
        _explain(
            terminal, drive, {"cells": cells, "signaling": signaling, "traffic": traffic, "mr": mr}, columns, folder
        )
    found = diagnose_drives(
        drive,
        cells=cells,
        signaling=signaling,
        traffic=traffic,
        mr=mr,
        columns=columns,
        threshold=threshold,
        before=before,
        profile=profile,
        max_changes=max_changes,
        lock=lock or (),
        without=without or (),
        crowd=numbers(crowd, "--crowd", CROWD) if crowd else None,
        samples=samples,
        street_map=street_map,
        settings=assignments(set_, "--set"),
        out=folder,
    )
    terminal.data([diagnosis.plain() for diagnosis in found.diagnoses])
    if not as_json:
        _show(terminal, found.contents.worst_first)
        terminal.say(*(f"{title}: {text}" for title, text in found.summary.items() if title in IN_THE_TERMINAL))
    _finish(terminal, found)


def whatif(
    drive: Annotated[str, Argument(help="A log, or a folder or zip archive of them, at today's settings.")],
    changes: Annotated[str, Option(help="Your list, in the form of changes.csv.")],
    cells: Cells = None,
    traffic: Traffic = None,
    columns: Columns = None,
    before: Annotated[str | None, Option(help="Drives under earlier settings, as further evidence.")] = None,
    without: Without = None,
    crowd: Crowd = None,
    street_map: StreetMap = False,
    set_: Settings = None,
    out: Out = None,
    as_json: Json = False,
) -> None:
    """Predict what changes to tilts, azimuths, powers and A3 offsets would do."""
    from ranpilot.api.diagnosis import whatif as predict
    from ranpilot.storage.workspace import fresh_folder

    folder, settings = out or (None if as_json else fresh_folder("diagnosis", "whatif")), assignments(set_, "--set")
    found = predict(
        drive,
        changes,
        cells=cells,
        traffic=traffic,
        columns=columns,
        before=before,
        without=without or (),
        crowd=numbers(crowd, "--crowd", CROWD) if crowd else None,
        street_map=street_map,
        settings=settings,
        out=folder,
    )
    terminal = Terminal(as_json)
    terminal.data(found.plan.plain())
    _finish(terminal, found)


def _explain(
    terminal: Terminal, drives: str, tables: "dict[TableKind, str | None]", columns: str | None, folder: str
) -> None:
    from ranpilot.api.diagnosis import explain_files, save_columns
    from ranpilot.report.page import Table

    explained, shown = explain_files(drives, tables, columns), []
    for item in explained:
        terminal.say(f"{item.source}: {item.summary}.")
        if item.columns in shown:
            terminal.say("Its columns are read as above.")
        elif item.columns:
            shown.append(item.columns)
            rows = [[column.header, column.meaning or "not used", column.basis] for column in item.columns]
            terminal.table(Table(["header", "read as", "why"], rows), len(rows))
        terminal.say(*item.remarks)
    terminal.say(f"To correct any of this, edit {save_columns(explained, folder)} and give it to --columns.")


def _finish(terminal: Terminal, found: "DiagnosisView") -> None:
    from ranpilot.diagnosis.batch import require_all_read
    from ranpilot.report.diagnosis import tables

    terminal.say(*(f"Question: {text}" for text in found.contents.questions))
    terminal.table(tables.review_table(found.plan), MAX_ROWS)
    terminal.say(*tables.audit_lines(found.plan), *filter(None, [found.plan.situation]), found.plan.summary)
    terminal.table(tables.change_table(found.contents.changes), MAX_ROWS)
    if found.plan.by_cell:
        terminal.say(tables.winners_and_losers(found.plan), *filter(None, [tables.load_line(found.plan)]))
    terminal.say(*(f"Not predicted: {row}" for row in found.plan.not_predicted))
    terminal.say(*(f"Not used: {name}: {why}" for name, why in found.unused_files.items()))
    if found.files:
        *others, report = found.files
        terminal.say(f"Report: {report}", f"Beside it: {', '.join(path.rpartition('/')[2] for path in others)}")
    require_all_read(found.diagnoses)


def _show(terminal: Terminal, diagnoses: Sequence["Diagnosis"]) -> None:
    from ranpilot.report.diagnosis import tables

    if len(diagnoses) > MAX_DRIVES_IN_FULL:
        terminal.table(tables.drive_table(diagnoses))
        return
    for item in diagnoses:
        terminal.say(f"{item.drive}: {item.summary}.", *item.notes)
        if item.medians:
            terminal.say(tables.overview(item))
        if item.threshold_mbps:
            terminal.say(tables.threshold_line(item))
        terminal.table(tables.problem_table(item), MAX_ROWS)
        if item.comparison:
            terminal.say(tables.comparison_line(item.comparison))
            terminal.table(tables.comparison_table(item.comparison), MAX_ROWS)
