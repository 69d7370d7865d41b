"""Files on disk, in a bucket or in a zip archive, and the tables of text that each holds."""

import csv
import io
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
"""Unpacked."""
MAX_ARCHIVE_FILES = 20_000
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".psv")
_WORKBOOK_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


@dataclass(frozen=True)
class Document:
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
    """The files of a zip archive, by their path in it. Nothing is unpacked to disk."""
    with Document(location).open() as stream, _archive(stream, str(location)) as archive:
        names = [item.filename for item in archive.infolist() if not item.is_dir()]
    if len(names) > MAX_ARCHIVE_FILES:
        raise InputError(f"{location}: holds more than {MAX_ARCHIVE_FILES} files; split it")
    return {name.replace("\\", "/").strip("/"): Document(location, name) for name in sorted(names)}


def pages(document: Document) -> list[Page]:
    if document.name.lower().endswith(".azm"):
        raise InputError(f"{document}: an Azenqos log is a database; export its parameters to CSV in Azenqos")
    with document.open() as stream:
        start = stream.read(4)
        content = start + stream.read(MAX_WORKBOOK_BYTES) if start in _WORKBOOK_STARTS else None
    return [Page(str(document), document.open)] if content is None else workbook_pages(content, str(document))


def workbook_pages(content: bytes, source: str) -> list[Page]:
    """Every sheet that holds anything. A line of its text is a row of the sheet."""
    import python_calamine

    if content.startswith(b"PK"):
        with _archive(io.BytesIO(content), source) as archive:
            if sum(item.file_size for item in archive.infolist()) > MAX_WORKBOOK_BYTES:
                raise InputError(f"{source}: unpacks to more than {MAX_WORKBOOK_BYTES >> 30} GiB; save it as CSV")
    try:
        workbook = python_calamine.load_workbook(io.BytesIO(content))
        sheets = {
            name: _as_text(workbook.get_sheet_by_name(name, load_merged_cells=False).to_python(False))
            for name in workbook.sheet_names
        }
    except python_calamine.CalamineError as error:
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
    """calamine gives values without their formats, so openpyxl is asked for the one cell that matters."""

    def is_shown_as_percent(line: int, column: int) -> bool:
        import openpyxl

        with zipfile.ZipFile(io.BytesIO(content)) if content.startswith(b"PK") else nullcontext() as archive:
            if archive is None or "xl/workbook.xml" not in archive.namelist():
                return False
        cell = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)[sheet].cell(line, column + 1)
        return bool(re.search(r"[0#] ?%", cell.number_format or ""))

    return is_shown_as_percent
