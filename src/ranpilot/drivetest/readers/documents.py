"""Files on disk, in a bucket or in a zip archive, and the tables of text that each holds."""

import csv
import io
import itertools
import re
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from typing import IO

from ranpilot.errors import InputError, StorageError
from ranpilot.storage.location import Location

MAX_TEXT_BYTES = 1 << 33
MAX_WORKBOOK_BYTES = 1 << 31
"""The limit on a workbook's size after it is unpacked."""
MAX_ARCHIVE_FILES = 20_000
MAX_BLANK_ROWS = 1000
_DIMENSION = re.compile(rb'<(?:\w+:)?dimension ref="[A-Z0-9]+:([A-Z]{1,3})(\d+)"')
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".psv")
_WORKBOOK_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


@dataclass(frozen=True)
class Document:
    """A file, which may lie inside a zip archive."""

    location: Location
    member: str | None = None
    """Its path inside the zip archive at `location`."""

    def __str__(self) -> str:
        return f"{self.location}/{self.member}" if self.member else str(self.location)

    @property
    def name(self) -> str:
        return str(self).rpartition("/")[2]

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        self.location.require_file()
        try:
            with self.location.reader() as stream:
                if self.member is None:
                    yield stream
                    return
                with _archive(stream, str(self.location)) as archive, archive.open(self.member) as member:
                    yield member
        except StorageError as error:
            # Unlike an outage, this is the fault of one file, and must not stop the others.
            if isinstance(error.__cause__, PermissionError):
                raise InputError(f"{self.location}: may not be read; check its permissions") from None
            raise


@dataclass(frozen=True)
class Page:
    """One table as delimited text: a whole text file, or one sheet of a workbook."""

    source: str
    open: Callable[[], AbstractContextManager[IO[bytes]]]
    is_shown_as_percent: Callable[[int, int], bool] = lambda line, column: False
    """Whether a spreadsheet shows this cell, which it stores as a fraction, with a percent sign."""

    @classmethod
    def of(cls, content: bytes, source: str) -> "Page":
        return cls(source, lambda: nullcontext(io.BytesIO(content)))


@contextmanager
def _archive(stream: IO[bytes], source: str) -> Iterator[zipfile.ZipFile]:
    try:
        try:
            archive = zipfile.ZipFile(stream)
        except ValueError as error:  # A remote stream's answer where it is too short to be an archive.
            raise zipfile.BadZipFile(error) from None
        with archive:
            yield archive
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, NotImplementedError) as error:
        raise InputError(f"{source}: not a readable zip archive or workbook ({error}); save it again") from None


def members(location: Location) -> dict[str, Document]:
    """Return the files of a zip archive by their path in it. Nothing is unpacked to disk."""
    with Document(location).open() as stream, _archive(stream, str(location)) as archive:
        names = [item.filename for item in archive.infolist() if not item.is_dir()]
    if len(names) > MAX_ARCHIVE_FILES:
        raise InputError(f"{location}: holds more than {MAX_ARCHIVE_FILES} files; split it")
    return {name.replace("\\", "/").strip("/"): Document(location, name) for name in sorted(names)}


def pages(document: Document) -> list[Page]:
    """Return the tables of a file."""
    if document.name.lower().endswith(".azm"):
        raise InputError(f"{document}: an Azenqos log is a database; export its parameters to CSV in Azenqos")
    with document.open() as stream:
        start = stream.read(4)
        content = start + stream.read(MAX_WORKBOOK_BYTES) if start in _WORKBOOK_STARTS else None
    return [Page(str(document), document.open)] if content is None else workbook_pages(content, str(document))


def _has_a_far_cell(archive: zipfile.ZipFile) -> bool:
    """Return whether a sheet spans far more cells than it holds, as it does after a slip of the keyboard."""
    for item in archive.infolist():
        if item.filename.startswith("xl/worksheets/") and item.filename.endswith(".xml"):
            with archive.open(item) as sheet:
                if size := _DIMENSION.search(sheet.read(4096)):
                    columns = sum((letter - 64) * 26**place for place, letter in enumerate(size[1][::-1]))
                    if columns * int(size[2]) > max(1 << 20, 2 * item.file_size):
                        return True
    return False


def _sparse_sheets(content: bytes) -> dict[str, bytes]:
    """Read sheets with openpyxl, which is slower than calamine but does not allocate the cells that are empty."""
    import openpyxl

    sheets = {}
    for sheet in openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True).worksheets:
        sheet.reset_dimensions()
        runs = itertools.groupby(sheet.iter_rows(values_only=True), bool)
        sheets[sheet.title] = _as_text(
            row for is_filled, rows in runs for row in itertools.islice(rows, None if is_filled else MAX_BLANK_ROWS)
        )
    return sheets


def workbook_pages(content: bytes, source: str) -> list[Page]:
    """Return every sheet that holds anything, as text with one line for each row."""
    import python_calamine

    is_sparse = False
    if content.startswith(b"PK"):
        with _archive(io.BytesIO(content), source) as archive:
            if sum(item.file_size for item in archive.infolist()) > MAX_WORKBOOK_BYTES:
                raise InputError(f"{source}: unpacks to more than {MAX_WORKBOOK_BYTES >> 30} GiB; save it as CSV")
            is_sparse = _has_a_far_cell(archive)
    try:
        workbook = python_calamine.load_workbook(io.BytesIO(content))
        sheets = (
            _sparse_sheets(content)
            if is_sparse
            else {
                name: _as_text(workbook.get_sheet_by_name(name, load_merged_cells=False).to_python(False))
                for name in workbook.sheet_names
            }
        )
    except (python_calamine.CalamineError, SyntaxError, KeyError, ValueError) as error:
        raise InputError(f"{source}: not a readable workbook ({error}); save it again") from None
    filled = {name: text for name, text in sheets.items() if text.strip()}
    return [
        Page(source if len(filled) == 1 else f"{source} sheet {name}", Page.of(text, "").open, _percent(content, name))
        for name, text in filled.items()
    ]


def _as_text(rows: Iterable[Iterable[object]]) -> bytes:
    text = io.StringIO()
    one_line = ([" ".join(cell.splitlines()) if isinstance(cell, str) else cell for cell in row] for row in rows)
    csv.writer(text, delimiter="\t").writerows(one_line)
    return text.getvalue().encode()


def _percent(content: bytes, sheet: str) -> Callable[[int, int], bool]:
    """Return a test of whether a cell is shown as a percentage. calamine has no formats, so it asks openpyxl."""

    def is_shown_as_percent(line: int, column: int) -> bool:
        import openpyxl

        with zipfile.ZipFile(io.BytesIO(content)) if content.startswith(b"PK") else nullcontext() as archive:
            if archive is None or "xl/workbook.xml" not in archive.namelist():
                return False
        cell = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)[sheet].cell(line, column + 1)
        return bool(re.search(r"[0#] ?%", cell.number_format or ""))

    return is_shown_as_percent
