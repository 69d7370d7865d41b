"""How each file, column and unit was understood, and the same as a map of columns that the user can correct."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from ranpilot.drivetest.readers.cell_table import CellTable
from ranpilot.drivetest.readers.columns import TableKind
from ranpilot.drivetest.readers.documents import Document, pages
from ranpilot.drivetest.readers.folders import Survey
from ranpilot.drivetest.readers.headers import IGNORE, Found, Renames
from ranpilot.drivetest.readers.kinds import tables_in
from ranpilot.drivetest.readers.layout import Head, NoHeaderError
from ranpilot.drivetest.readers.parsing import read_sheet
from ranpilot.drivetest.readers.sheet import Sheet
from ranpilot.drivetest.readers.words import squash
from ranpilot.errors import InputError

_SEPARATORS = {"\t": "tabs", " ": "spaces", ",": "commas", ";": "semicolons", "|": "pipes"}
_KINDS = {
    "drive": "a drive log",
    "cells": "a cell table",
    "signaling": "a signalling log",
    "traffic": "traffic counters",
    "mr": "measurement reports",
}
_INTRODUCTION = """\
# How ranpilot understood each header. Correct a line, and give this file to --columns.
# A unit goes in brackets, as in `total_tilt_deg (0.1 deg)`, and `ignore` leaves a column out.
# A line that starts with # is a column that was not used, or whose unit is still open.
"""


@dataclass(frozen=True)
class ExplainedColumn:
    """One header and what it was read as."""

    header: str
    meaning: str
    """Its line in a map of columns, or empty text if it was not used."""
    basis: str
    is_settled: bool = True


@dataclass(frozen=True)
class ExplainedTable:
    """One file, or one sheet of a workbook."""

    source: str
    summary: str
    columns: list[ExplainedColumn] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)


def _basis(sheet: Sheet, found: Found) -> str:
    match = found.match
    stated = next(
        item.match for item in sheet.layout.found if item.index == found.index and item.match.leg == match.leg
    )
    basis = "your map" if match.is_mapped else "its words, and its values fit" if match.is_guess else "its words"
    basis = "its values" if stated.name != match.name and not match.is_guess else basis
    if not match.column.units:
        return basis
    unit = match.unit or next(iter(match.column.units))
    how = "assumed" if not match.unit else "stated" if stated.unit == unit else "inferred"
    return f"{basis}; the unit, {unit}, is {how}"


def _explain_sheet(sheet: Sheet) -> ExplainedTable:
    layout = sheet.layout
    undecided = CellTable.of([sheet]).undecided_a3 if layout.kind == "cells" else {}
    used, columns = {item.index: item for item in sheet.found.values()}, []
    rivals = {item.index: sheet.found.get(item.match.key) for item in layout.found}
    for index, header in enumerate(map(str.strip, layout.header)):
        if found := used.get(index):
            is_settled = (
                found.match.key not in undecided and sum(item.index == index for item in sheet.found.values()) == 1
            )
            columns.append(ExplainedColumn(header, found.match.spelled(), _basis(sheet, found), is_settled))
        elif header:
            rival = rivals.get(index)
            why = sheet.remarks.left_out.get(index) or (
                f"{rival.header!r} is used instead" if rival else "unknown or unneeded"
            )
            columns.append(ExplainedColumn(header, "", why))
    summary = (
        f"{_KINDS[layout.kind]} with {len(sheet)} rows from line {layout.lines_above + 1}, in {layout.encoding}, "
        f"separated by {_SEPARATORS[layout.separator]}"
    )
    return ExplainedTable(sheet.source, summary, columns, [*sheet.remarks.notes, *sheet.remarks.questions])


def _explain_file(document: Document, kind: TableKind, renames: Renames) -> Iterator[ExplainedTable]:
    try:
        yield from [
            _explain_sheet(read_sheet(*table, is_strict=True)) for table in tables_in(document, renames, kind)[0]
        ]
    except InputError as error:
        try:  # The columns of a file that is refused are the ones that the user most needs to see.
            sheet = read_sheet(page := pages(document)[0], Head(page, renames).layout(kind), is_strict=True)
            columns = _explain_sheet(sheet).columns
        except (InputError, NoHeaderError, IndexError):
            columns = []
        yield ExplainedTable(str(document), "refused", columns, [str(error)])


def explain_survey(survey: Survey, renames: Renames) -> list[ExplainedTable]:
    """Read each file of a survey once, and say how it was understood."""
    files = {document: kind for drive in survey.drives for kind, found in drive.files.items() for document in found}
    tables = [table for document, kind in files.items() for table in _explain_file(document, kind, renames)]
    return tables + [ExplainedTable(name, f"not used, because {why}") for name, why in survey.unused.items()]


def columns_yaml(tables: Sequence[ExplainedTable]) -> bytes:
    """Return a map of columns that gives the same reading. A header with different meanings is left as a comment."""
    meanings: dict[str, set[str]] = {}
    for column in (column for table in tables for column in table.columns):
        meanings.setdefault(squash(column.header), set()).add(column.meaning if column.is_settled else "")
    lines, written = [_INTRODUCTION], set[str]()
    for table in tables:
        fresh = {squash(item.header): item for item in table.columns if squash(item.header) not in written}
        written |= fresh.keys()
        lines += [f"# {' '.join(table.source.rpartition('/')[2].split())}\n"] * bool(fresh)
        for key, item in fresh.items():
            is_active = key and item.meaning and meanings[key] == {item.meaning}
            lines.append(
                f"{'' if is_active else '# '}{json.dumps(item.header, ensure_ascii=False)}: {item.meaning or IGNORE}\n"
            )
    return "".join(lines).encode(errors="replace")
