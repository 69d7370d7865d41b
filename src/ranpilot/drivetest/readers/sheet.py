"""A table's recognised columns, as numbers in ranpilot's units, as labels and as times."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ranpilot.arrays import Flags, Floats, Indices
from ranpilot.drivetest.readers.documents import Page
from ranpilot.drivetest.readers.headers import Found
from ranpilot.drivetest.readers.layout import Layout
from ranpilot.drivetest.readers.numbers import MISSING, ValueFault
from ranpilot.drivetest.readers.times import Times, parse_times
from ranpilot.errors import InputError

MAX_NAMED = 12


@dataclass(frozen=True)
class Labels:
    """A column of text, with each distinct value stored once. A missing value is empty text."""

    codes: Indices
    values: list[str]

    @classmethod
    def of(cls, column: Any) -> "Labels":
        """Return the labels of an Arrow column of text."""
        encoded = in_one_piece(column).dictionary_encode(null_encoding="encode")
        values = [(value or "").strip() for value in encoded.dictionary.to_pylist()] or [""]
        return cls(np.asarray(encoded.indices), ["" if value.casefold() in MISSING else value for value in values])

    def rows(self) -> list[str]:
        """Return the text of each row."""
        return [self.values[code] for code in self.codes.tolist()]

    def map(self, function: Callable[[str], Any]) -> Any:
        """Return an array of the function's result for each row. It is called once for each distinct value."""
        return np.array([function(value) for value in self.values])[self.codes]


def in_one_piece(column: Any) -> Any:
    """Return an Arrow column as one array."""
    return column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column


def listed(names: Sequence[str]) -> str:
    """Return the first few names for a message, with a count of the rest."""
    more = f" and {len(names) - MAX_NAMED} more" if len(names) > MAX_NAMED else ""
    return ", ".join(names[:MAX_NAMED]) + more


@dataclass
class Remarks:
    """What the user is told about the reading of a table."""

    notes: list[str] = field(default_factory=list)
    """What was inferred, and which values were treated as missing."""
    questions: list[str] = field(default_factory=list)
    """What is ambiguous, and so was left out until the user settles it."""
    left_out: dict[int, str] = field(default_factory=dict)
    """Why a recognised column was not used, by its index."""


@dataclass
class Sheet:
    """The columns that were chosen from one table, each by its `Match.key`."""

    page: Page
    layout: Layout
    lines: Indices
    """The line in the file of each row."""
    found: dict[str, Found] = field(default_factory=dict)
    values: dict[str, Floats] = field(default_factory=dict)
    """The numeric columns, in ranpilot's units."""
    texts: dict[str, Any] = field(default_factory=dict)
    """The other columns, as Arrow arrays."""
    skipped_lines: Indices = field(default_factory=lambda: np.arange(0))
    remarks: Remarks = field(default_factory=Remarks)
    has_commas: bool = False
    """Whether any number has a comma in it."""
    prepared: dict[str, Any] = field(default_factory=dict)
    """Results that were worked out for many small tables at once, by name."""

    def __len__(self) -> int:
        return len(self.lines)

    def __contains__(self, key: str) -> bool:
        return key in self.found

    @property
    def source(self) -> str:
        """The file's path, with the sheet's name if it is one of several in a workbook."""
        return self.page.source

    @property
    def name(self) -> str:
        """The source without its folder."""
        return self.source.rpartition("/")[2]

    def subset(self, keep: Flags) -> "Sheet":
        """Return some of the rows."""
        values = {key: column[keep] for key, column in self.values.items()}
        texts = {key: column.filter(keep) for key, column in self.texts.items()}
        return replace(self, lines=self.lines[keep], values=values, texts=texts)

    def labels(self, key: str) -> Labels:
        """Return a column of text. An absent one is empty in every row."""
        if key in self.prepared:
            return cast(Labels, self.prepared[key])
        return Labels.of(self.texts[key]) if key in self.texts else Labels(np.zeros(len(self), dtype=np.intp), [""])

    def numbers(self, key: str) -> Floats:
        """Return a numeric column, which must not be changed in place. An absent one is NaN in every row."""
        return self.values[key] if key in self.values else np.full(len(self), np.nan)

    def note(self, text: str) -> None:
        """Tell the user something about this table."""
        self.remarks.notes.append(f"{self.name}: {text}")

    def ask(self, text: str, *keys: str) -> None:
        """Ask the user something about this table, and leave these columns out until it is answered."""
        self.remarks.questions.append(f"{self.name}: {text}")
        for key in keys:
            self.drop(key, "see the question about it")

    def drop(self, key: str, why: str) -> None:
        """Leave a column out."""
        self.remarks.left_out[self.found.pop(key).index] = why
        self.values.pop(key, None)
        self.texts.pop(key, None)

    @property
    def has_times(self) -> bool:
        """Whether there is a column of times or of dates."""
        return "time" in self or "date" in self

    def times(self, longitude: float = np.nan) -> Times:
        """Return the times, joined with the dates where they have none. `longitude` settles a zone such as CST."""
        if "times" in self.prepared:
            return cast(Times, self.prepared["times"])
        key = "time" if "time" in self else "date"
        stamps = pc.utf8_trim_whitespace(in_one_piece(self.texts[key]))
        if key == "time" and "date" in self:
            days = pc.replace_substring_regex(in_one_piece(self.texts["date"]), r"[ T]00:00:00[.0]*\s*$", "")
            stamps = pc.replace_substring_regex(stamps, r"^(\d\d?)(\.0)?$", r"\1:00")
            is_undated = pc.and_(
                pc.match_substring_regex(stamps, r"^\d\d?:"), pc.match_substring_regex(days, r"\d\D+\d|\d{8}")
            )
            stamps = pc.if_else(is_undated.fill_null(False), pc.binary_join_element_wise(days, stamps, " "), stamps)
        try:
            return parse_times(stamps, longitude)
        except ValueFault as error:
            place = f"{self.source} line {self.lines[error.row]}, column {self.found[key].header!r}"
            raise InputError(f"{place}: {error}") from None

    def ignored_columns(self) -> list[str]:
        """Return the headers that were not used."""
        used = {item.index for item in self.found.values()}
        return [name.strip() for index, name in enumerate(self.layout.header) if index not in used and name.strip()]

    def notes(self) -> list[str]:
        """Return what was inferred about this table, and what of it was not used."""
        notes = list(self.remarks.notes)
        if unknown := self.ignored_columns():
            notes.append(f"{self.name}: these columns are unknown, unneeded or duplicated: {listed(unknown)}.")
        if count := len(self.skipped_lines):
            lines = listed(list(map(str, self.skipped_lines.tolist())))
            notes.append(
                f"{self.name}: {count} rows are comments, totals or headers, or have no values: lines {lines}."
            )
        return notes
