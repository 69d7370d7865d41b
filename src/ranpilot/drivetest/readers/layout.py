"""Reading the first lines of a table, to find its encoding, its separator and its header."""

import csv
import io
import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from ranpilot.drivetest.readers.columns import COLUMNS, UNITS, TableKind
from ranpilot.drivetest.readers.documents import Page
from ranpilot.drivetest.readers.headers import Found, Renames, find_columns
from ranpilot.drivetest.readers.words import squash
from ranpilot.errors import InputError
from ranpilot.storage.tabular import text_encoding

HEAD_BYTES = 1 << 20
HEADER_SEARCH_ROWS = 40
SAMPLE_ROWS = 30
SEPARATORS = "|\t;,"
"""Spaces separate values only if none of these does."""
SURELY_A_HEADER = 4
"""A row with this many known columns is taken for the header, and no later row is tried."""


class NoHeaderError(InputError):
    """No row has two or more recognised headers."""


@dataclass(frozen=True)
class Layout:
    """How a table is written, and what its headers may mean."""

    kind: TableKind
    encoding: str
    separator: str
    header: list[str]
    lines_above: int
    """The number of lines before the first row of values."""
    candidates: dict[str, list[Found]]
    """For each `Match.key`, the headers that may hold it, with the best first."""
    sample: list[list[str]]
    """The first rows of values."""

    def has(self, *names: str) -> bool:
        """Return whether any of these columns is there, for any technology or handset."""
        return any(items[0].match.name in names for items in self.candidates.values())

    @property
    def found(self) -> list[Found]:
        """Every header that may be used, with its meaning."""
        return [item for items in self.candidates.values() for item in items]


class Head:
    """The start of a table's text."""

    def __init__(self, page: Page, renames: Renames, encoding: str | None = None) -> None:
        with page.open() as stream:
            content = stream.read(HEAD_BYTES)
        self._is_cut = len(content) == HEAD_BYTES
        if self._is_cut:
            content = content[: max(content.rfind(b"\n"), content.rfind(b"\r"), 0) // 4 * 4]
            content = content.rstrip(bytes(range(0x80, 0x100)))
        self.page, self._renames, self.encoding = page, renames, encoding or text_encoding(content)
        self._text = content.decode(self.encoding, errors="replace").removeprefix("\ufeff")

    def _rows(self, separator: str) -> Iterator[tuple[int, list[str]]]:
        """Yield each row with the line on which it ends. A fault is left for the full reading to report."""
        reader = csv.reader(io.StringIO(self._text, newline=""), delimiter=separator, skipinitialspace=True)
        try:
            for row in reader:
                yield reader.line_num, row
        except csv.Error:
            return

    def _best_header(self, kind: TableKind, separators: str) -> tuple[int, str, int]:
        """Return the highest number of known columns in any of the first rows, with its separator and its row."""
        best = (0, ",", 0)
        for separator in filter(self._text.__contains__, separators):
            for index, (_, row) in enumerate(itertools.islice(self._rows(separator), HEADER_SEARCH_ROWS)):
                if len(row) > best[0] and best[0] < sum(not _is_a_value(cell) for cell in row):
                    found = [item for items in find_columns(kind, row, self._renames).values() for item in items[:1]]
                    # A row of data can hold words such as `LTE` or `Serving` too, but they are only ever guesses.
                    count = len({item.index for item in found}) * any(not item.match.is_guess for item in found)
                    best = max(best, (count, separator, index), key=lambda option: option[0])
                    if count >= SURELY_A_HEADER:
                        return best
        return best

    def _no_header(self, kind: TableKind) -> NoHeaderError:
        first = max((next(self._rows(separator), (0, []))[1] for separator in SEPARATORS), key=len)
        if len(first) > 2 and 2 * sum(map(_is_a_value, first)) > len(first):
            lacking = "and so no time" if kind == "drive" else "of a known table"
            return NoHeaderError(
                f"{self.page.source}: line 1 holds values, so there is no header row {lacking}; export it with its "
                "header, or add a first line that names each column, such as `time,latitude,longitude,rsrp_dbm`"
            )
        return NoHeaderError(
            f"{self.page.source}: no header row of a {kind} table, with columns such as "
            f"{', '.join(list(COLUMNS[kind])[:7])}; check the file, or map its headers with --columns, in lines such "
            f"as `{(first or ['My header'])[0][:40]}: {next(iter(COLUMNS[kind]))}`"
        )

    def layout(self, kind: TableKind) -> Layout:
        """Return the layout as a table of this kind. Raise NoHeaderError if no row looks like its header."""
        count, separator, index = self._best_header(kind, SEPARATORS)
        if count < 2 and not any(map(self._text.rstrip().rpartition("\n")[2].__contains__, SEPARATORS)):
            count, separator, index = self._best_header(kind, " ")
        if count < 2:
            raise self._no_header(kind)
        (line, header), *below = itertools.islice(self._rows(separator), index, index + 2 + SAMPLE_ROWS)
        names = header
        if below and _is_a_row_of_units(units := below[0][1]):
            line, names, below = below[0][0], _with_units(header, units), below[1:]
        candidates = find_columns(kind, names, self._renames)
        return Layout(kind, self.encoding, separator, header, line, candidates, [row for _, row in below])

    def records(self, *required: str) -> list[tuple[int, dict[str, str]]]:
        """Return the rows of a small table, each with its line, as dictionaries by lower-case header."""
        if self._is_cut:
            raise InputError(f"{self.page.source}: larger than {HEAD_BYTES >> 20} MiB; check that it is the right file")
        for separator in SEPARATORS:
            rows = self._rows(separator)
            for _, row in itertools.islice(rows, HEADER_SEARCH_ROWS):
                if set(required) <= set(header := [name.strip().casefold() for name in row]):
                    return [(line, dict(zip(header, map(str.strip, values), strict=False))) for line, values in rows]
        raise NoHeaderError(f"{self.page.source}: no header row with {' and '.join(required)}; check the file")

    def continuing(self, earlier: Layout) -> Layout | None:
        """Return the layout of a sheet that has no header and continues the one before it, or else None."""
        sample = [row for _, row in itertools.islice(self._rows(earlier.separator), SAMPLE_ROWS)]
        if not sample or not earlier.sample or _shape(sample[0]) != _shape(earlier.sample[0]):
            return None
        return replace(earlier, lines_above=0, sample=sample)


def _is_a_value(cell: str) -> bool:
    return not cell or (cell[0] in "-0123456789" and cell[-1:].isdigit())


def _is_a_row_of_units(row: Sequence[str]) -> bool:
    has_numbers = re.search(r"\d", re.sub(r"0[.,][15]", "", "".join(row)))
    is_a_rule = "---" in "".join(row)  # Markdown draws one under the header.
    return not has_numbers and (is_a_rule or any(squash(cell.replace("\xb0", "deg")) in UNITS for cell in row))


def _shape(row: Sequence[str]) -> tuple[int, bool]:
    return len(row), bool(row) and _is_a_value(row[0])


def _with_units(header: Sequence[str], units: Sequence[str]) -> list[str]:
    """Return the header, joined with a row of units below it."""
    bare = (unit.strip(" ()[]-:") for unit in itertools.chain(units, itertools.repeat("")))
    return [f"{name} ({unit})" if unit else name for name, unit in zip(header, bare, strict=False)]
