"""An engineer's files, folders and archives, as drives that can be loaded anywhere."""

import uuid
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache, partial

import numpy as np

from ranpilot.drivetest.readers.assemble import assemble
from ranpilot.drivetest.readers.cell_table import CellTable
from ranpilot.drivetest.readers.columns import TableKind
from ranpilot.drivetest.readers.documents import Document, Page, members
from ranpilot.drivetest.readers.folders import DriveFiles, Files, Survey, documents_in, survey_documents
from ranpilot.drivetest.readers.headers import Renames
from ranpilot.drivetest.readers.kinds import require_essentials, tables_in
from ranpilot.drivetest.readers.layout import Layout
from ranpilot.drivetest.readers.parsing import read_sheet
from ranpilot.drivetest.readers.parts import split_log
from ranpilot.drivetest.readers.patterns import attach_patterns
from ranpilot.drivetest.readers.sheet import Sheet
from ranpilot.drivetest.tables import Cells, DriveTest
from ranpilot.errors import InputError
from ranpilot.storage.location import Location

_SIDE_FILES: dict[str, TableKind] = {"_datatest": "drive", "_events": "signaling"}


@dataclass(frozen=True)
class DriveSource:
    """One log with its tables, which can be sent to a worker and read there."""

    name: str
    load: Callable[[], list[tuple[str, DriveTest]]]
    """Returns the named drives in it. There is one for each handset and operator."""
    ignored_files: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Reader:
    """Finds and reads drives. A table that many drives share is read once in each process."""

    renames: Renames = field(default_factory=dict, compare=False)
    identity: str = field(default_factory=lambda: uuid.uuid4().hex)

    def kind_of(self, document: Document) -> TableKind | None:
        """Return the kind of a file by its columns. Raise InputError if it holds no known table."""
        kinds = [layout.kind for _, layout in tables_in(document, self.renames, None)[0]]
        if not kinds:
            tables_in(document, self.renames, "drive")
        return "drive" if "drive" in kinds else next(iter(kinds), None)

    def survey(self, target: Location, given: Mapping[TableKind, Location], *, checks_given: bool = True) -> Survey:
        """Return the drives at a path.

        The `given` tables serve all, but among several drives each one's own comes first.
        """
        if target.kind() is None:
            raise InputError(f"{target}: no such file or folder; check the path")
        flagged: Files = {kind: [Document(location)] for kind, location in given.items()}
        for kind, documents in flagged.items() if checks_given else ():
            _cell_table(self, tuple(documents)) if kind == "cells" else _shared_sheets(self, tuple(documents), kind)
        if target.kind() == "file" and not target.name.lower().endswith(".zip"):
            return Survey([DriveFiles(target.name, _with_side_files(target) | flagged)])
        survey = Survey()
        found = members(target) if target.kind() == "file" else documents_in(target, target.files(), survey)
        others = {name: item for name, item in found.items() if item.member or item.location not in given.values()}
        survey_documents(target.name, others, self.kind_of, survey)
        if not survey.drives:
            why = "".join(f" {name}: {reason}." for name, reason in list(survey.unused.items())[:3])
            raise InputError(f"{target}: no drives here; a log needs a time and a radio measure.{why}")
        for drive in survey.drives:
            drive.files = flagged | drive.files if len(survey.drives) > 1 else drive.files | flagged
        return survey

    def all_cells(self, location: Location) -> Cells:
        """Return every cell of a cell table, with no drive."""
        location.require_file()
        table = _cell_table(self, (Document(location),))
        return table.cells(np.arange(len(table)))

    def sources(self, survey: Survey) -> list[DriveSource]:
        """Return a source for each drive of a survey."""

        def beside(drive: DriveFiles) -> dict[str, str]:
            return {
                name: why
                for name, why in survey.unused.items()
                if f"/{drive.name}/".startswith(f"/{name}".rpartition("/")[0] + "/")
            }

        return [DriveSource(drive.name, partial(self._load, drive), beside(drive)) for drive in survey.drives]

    def _load(self, drive: DriveFiles) -> list[tuple[str, DriveTest]]:
        if drive.error:
            raise InputError(drive.error)
        own: dict[TableKind, list[Sheet]] = {}
        unused_sheets = []
        for document in drive.files["drive"]:
            tables, unused = tables_in(document, self.renames, "drive")
            unused_sheets += unused
            for page, layout in tables:
                own.setdefault(layout.kind, []).append(_read(page, layout))
        for kind, documents in drive.files.items():
            if kind not in ("drive", "cells"):
                own[kind] = _shared_sheets(self, tuple(documents), kind)
        in_workbook = own.pop("cells", [])
        cells = _cell_table(self, tuple(drive.files["cells"])) if "cells" in drive.files else CellTable.of(in_workbook)
        drives = []
        for part in split_log(own["drive"]):
            test = assemble(own | {"drive": part.sheets}, cells)
            test.operator, test.part_key = part.operator, part.key
            test.reading_notes += [
                f"{name.rpartition('/')[2]} was not used: it holds no known table." for name in unused_sheets
            ]
            drives.append((f"{drive.name} ({part.name})" if part.name else drive.name, test))
        return drives


def _read(page: Page, layout: Layout) -> Sheet:
    sheet = read_sheet(page, layout, is_strict=True)
    require_essentials(sheet)
    return sheet


def _with_side_files(log: Location) -> Files:
    files: Files = {"drive": [Document(log)]}
    if log.name.lower().endswith(".txt"):
        for suffix, kind in _SIDE_FILES.items():
            if (side := Location(f"{log.url[:-4]}{suffix}{log.url[-4:]}", log.options)).exists():
                files.setdefault(kind, []).append(Document(side))
    return files


@lru_cache(maxsize=4)
def _shared_sheets(reader: Reader, documents: tuple[Document, ...], kind: TableKind) -> list[Sheet]:
    tables = (table for document in documents for table in tables_in(document, reader.renames, kind)[0])
    return [_read(page, layout) for page, layout in tables if layout.kind == kind]


@lru_cache(maxsize=2)
def _cell_table(reader: Reader, documents: tuple[Document, ...]) -> CellTable:
    sheets = _shared_sheets(reader, documents, "cells")
    if not any(map(len, sheets)):
        raise InputError(f"{documents[0]}: the cell table has no rows; check the export")
    attach_patterns(table := CellTable.of(sheets), documents[0])
    return table
