"""Parsing a table's rows with pyarrow. Only columns whose header is recognised are loaded."""

import csv
import io
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from ranpilot.arrays import Flags, Indices
from ranpilot.drivetest.readers.choosing import choose_columns
from ranpilot.drivetest.readers.columns import TableKind
from ranpilot.drivetest.readers.documents import MAX_TEXT_BYTES, Page
from ranpilot.drivetest.readers.layout import Head, Layout
from ranpilot.drivetest.readers.numbers import MISSING, is_plain_number
from ranpilot.drivetest.readers.sheet import Sheet
from ranpilot.errors import InputError

MAX_ROWS = 5_000_000
BLOCK_BYTES = 1 << 21
_NULLS = sorted({spelling for text in MISSING for spelling in (text, text.upper(), text.title())} | {"NaN"})
_FOOTERS = {"total", "totals", "grand total", "sum", "average", "mean"}
_LOG_FOOTERS = _FOOTERS | {"avg", "min", "max", "minimum", "maximum", "median", "count", "std", "stdev", "sample count"}


class _Watched(io.RawIOBase):
    """A stream that counts its lines as they pass, and stops past the limits."""

    def __init__(self, stream: IO[bytes], source: str) -> None:
        self._stream, self._source = stream, source
        self.has_quotes, self.line_ends, self.ends_a_line, self._bytes = False, 0, True, 0

    def readable(self) -> bool:
        return True

    def read(self, size: int = -1, /) -> bytes:
        block = self._stream.read(size)
        self._bytes += len(block)
        self.line_ends += block.count(b"\n") or block.count(b"\r")
        self.has_quotes = self.has_quotes or b'"' in block
        self.ends_a_line = block.rstrip(b"\0").endswith((b"\n", b"\r")) if block else self.ends_a_line
        if self._bytes > MAX_TEXT_BYTES or self.line_ends > MAX_ROWS:
            raise InputError(f"{self._source}: more than {MAX_ROWS} rows or {MAX_TEXT_BYTES >> 30} GiB; split the log")
        return block


@dataclass
class _Reading:
    """One pass over a table."""

    page: Page
    layout: Layout
    types: dict[int, Any]
    """The Arrow type of each column that is loaded, by its index."""
    ragged: dict[int, str] = field(default_factory=dict)
    """The text of each row with another number of fields than most, by its place among the rows."""

    def __post_init__(self) -> None:
        widths = Counter(len(row) for row in self.layout.sample if len(row) > 1)
        self.width = max(len(self.layout.header), *(width for width, _ in widths.most_common(1)), 0)
        # Some loggers end each row with a separator, and G-NetTrack lists more neighbours than it has headers for.
        self.may_overflow = self.layout.separator == "\t" or self.layout.kind == "signaling"
        self._surplus = [] if self.may_overflow else list(range(len(self.layout.header), self.width))

    def _parse(self, stream: Any, *, is_whole_file: bool) -> Any:
        def set_aside(row: Any) -> str:
            self.ragged[row.number - self.layout.lines_above - 1] = row.text
            return "skip"

        types = self.types | dict.fromkeys(self._surplus, pa.string())
        where = {"skip_rows": self.layout.lines_above, "encoding": self.layout.encoding} if is_whole_file else {}
        return arrow_csv.read_csv(
            stream,
            arrow_csv.ReadOptions(
                use_threads=False, block_size=BLOCK_BYTES, column_names=list(map(str, range(self.width))), **where
            ),
            arrow_csv.ParseOptions(
                delimiter=self.layout.separator,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=set_aside,
            ),
            arrow_csv.ConvertOptions(
                column_types={str(index): kind for index, kind in types.items()},
                include_columns=list(map(str, types)),
                null_values=_NULLS,
                strings_can_be_null=True,
            ),
        )

    def rows(self) -> tuple[Any, Indices]:
        """Return the table, and the line in the file of each row."""
        with self.page.open() as stream:
            table = self._parse(watched := _Watched(stream, self.page.source), is_whole_file=True)
        count, above = table.num_rows + len(self.ragged), self.layout.lines_above
        adds_up = above + count == watched.line_ends + (not watched.ends_a_line)
        lines = np.arange(count) + above + 1 if adds_up or not watched.has_quotes else row_lines(self.page, self.layout)
        if len(lines) != count:
            raise InputError(f"{self.page.source}: {len(lines)} rows were counted but {count} read; check its quotes")
        if self.ragged:
            table = self._with_ragged_rows(table, lines)
        for index in self._surplus:
            if (filled := np.flatnonzero(_is_filled(table[str(index)]))).size:
                raise self._overflow(lines[filled[0]], self.width)
        return table, lines

    def _overflow(self, line: int, fields: int) -> InputError:
        return InputError(
            f"{self.page.source} line {line}: {fields} fields under {len(self.layout.header)} headers; a value holds "
            "the separator, so quote it or save with another separator"
        )

    def _with_ragged_rows(self, table: Any, lines: Indices) -> Any:
        """Add the rows that have too few or too many fields. A long row is refused, as its values may have shifted."""
        places, text = list(self.ragged), io.StringIO()
        writer = csv.writer(text, delimiter=self.layout.separator)
        for place, raw in self.ragged.items():
            row = next(csv.reader([raw], delimiter=self.layout.separator, skipinitialspace=True), [])
            is_prose = raw.startswith("#") or not any(cell[-1:].isdigit() for cell in row)
            if not self.may_overflow and not is_prose and "".join(row[len(self.layout.header) :]).strip():
                raise self._overflow(lines[place], len(row))
            writer.writerow([*(cell.strip() for cell in row), *[""] * self.width][: self.width])
        padded = self._parse(pa.BufferReader(text.getvalue().encode()), is_whole_file=False)
        order = np.append(np.delete(np.arange(len(lines)), places), places)
        return pa.concat_tables([table, padded]).take(np.argsort(order))


def row_lines(page: Page, layout: Layout) -> Indices:
    """Return the line on which each row starts. Raise InputError if an unclosed quote swallows whole rows."""
    lines, start = [], 1
    with page.open() as stream:
        text = io.TextIOWrapper(stream, layout.encoding, errors="replace", newline="")
        reader = csv.reader(text, delimiter=layout.separator)
        try:
            for row in reader:
                spanning = [cell for cell in row if "\n" in cell or "\r" in cell] if reader.line_num > start else []
                if any(cell.count(layout.separator) >= len(layout.header) - 1 for cell in spanning):
                    raise csv.Error
                if start > layout.lines_above:
                    lines.append(start)
                start = reader.line_num + 1
        except csv.Error:
            raise InputError(
                f"{page.source} line {start}: a quote opens here and swallows the rows below it; close or remove it"
            ) from None
    return np.array(lines, dtype=np.intp)


def _is_filled(column: Any) -> Flags:
    if column.null_count == 0:
        return np.ones(len(column), dtype=bool)
    return np.asarray(column.is_valid())


def _plain_columns(layout: Layout) -> set[int]:
    """Return the numeric columns whose first rows pyarrow can convert.

    In a table with decimal commas there are none.
    """
    numeric = {item.index for item in layout.found} - {
        item.index for item in layout.found if item.match.column.kind == "text"
    }
    values = {index: {row[index] for row in layout.sample if index < len(row)} for index in numeric}
    plain = {index for index in numeric if all(map(is_plain_number, values[index]))}
    return set() if any("," in value for index in values.keys() - plain for value in values[index]) else plain


def _trimmed(column: Any) -> Any:
    return pc.utf8_lower(pc.utf8_trim(column, " :\t\ufeff"))


def _is_no_data(first_column: Any, layout: Layout, header: str) -> Flags:
    """Return which rows are comments, totals or the header again, as where files were pasted together."""
    if first_column.type != pa.string():
        return np.zeros(len(first_column), dtype=bool)
    text = _trimmed(first_column)
    words = pa.array([*(_LOG_FOOTERS if layout.kind == "drive" else _FOOTERS), header.strip(" :").lower()])
    return np.asarray(pc.or_kleene(pc.is_in(text, words), pc.starts_with(text, "#")).fill_null(False))


def _require_one_order(page: Page, layout: Layout, table: Any, lines: Indices) -> None:
    """Raise InputError if a later header puts a numeric column elsewhere, as the rows below it would be misread."""
    for item in layout.found:
        column, others = table[str(item.index)], {name.strip().lower() for name in layout.header} - {""}
        if item.match.column.kind != "text" and column.type == pa.string():
            others.discard(layout.header[item.index].strip().lower())
            is_moved = np.asarray(pc.is_in(_trimmed(column), pa.array(sorted(others), pa.string())))
            if is_moved.any():
                raise InputError(
                    f"{page.source} line {lines[is_moved.argmax()]}: a second header has its columns in another order; "
                    "save the two parts as separate files"
                )


def _read_table(page: Page, layout: Layout, first: int) -> tuple[Any, Indices]:
    as_text = dict.fromkeys([first, *(item.index for item in layout.found)], pa.string())
    if not layout.sample:
        return pa.table({str(index): pa.array([], pa.string()) for index in as_text}), np.arange(0)
    with suppress(pa.ArrowInvalid, csv.Error, UnicodeError):
        return _Reading(page, layout, as_text | dict.fromkeys(_plain_columns(layout), pa.float64())).rows()
    try:  # A numeric column holds a word or a unit somewhere.
        return _Reading(page, layout, as_text).rows()
    except (pa.ArrowInvalid, csv.Error, UnicodeError) as error:
        row_lines(page, layout)
        raise InputError(f"{page.source}: not a table in {layout.encoding} ({error}); save it again as UTF-8") from None


def read_sheet(page: Page, layout: Layout, *, is_strict: bool) -> Sheet:
    """Read a table. With `is_strict`, units are inferred and each column's values are checked as a whole."""
    first = next(index for index, name in enumerate(layout.header) if name.strip())
    table, lines = _read_table(page, layout, first)
    _require_one_order(page, layout, table, lines)
    filled = np.zeros(len(lines), dtype=np.int16)
    for index in {item.index for item in layout.found}:
        filled += _is_filled(table[str(index)])
    has_text = (filled > 0) | _is_filled(table[str(first)])
    keep = (filled >= 2) & ~_is_no_data(table[str(first)], layout, layout.header[first])
    sheet = Sheet(page, layout, lines[keep], skipped_lines=lines[has_text & ~keep])
    return choose_columns(sheet, table if keep.all() else table.filter(keep), is_strict=is_strict)


def sheet_from_text(text: str, kind: TableKind, source: str) -> Sheet:
    """Read one table of a scenario. Nothing is inferred, since the ranker was trained on tables as they are."""
    page = Page.of(text.encode(errors="replace"), source)
    return read_sheet(page, Head(page, {}, "utf-8").layout(kind), is_strict=False)
