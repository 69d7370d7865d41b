"""A table's recognised columns, as numbers in ranpilot's units, as labels and as times."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ranpilot.arrays import Flags, Floats, Indices, greatest
from ranpilot.drivetest.readers.documents import Page
from ranpilot.drivetest.readers.headers import Found
from ranpilot.drivetest.readers.layout import Layout
from ranpilot.drivetest.readers.numbers import MISSING, ValueFault, decimal_mark, parse_numbers
from ranpilot.drivetest.readers.times import Times, parse_times
from ranpilot.errors import InputError

NO_VALUE = 2**31 - 1
MAX_SENTINELS = 3
USUAL_SENTINELS = (NO_VALUE, -NO_VALUE - 1, 65535, 32767, 9999, 999, 255, 0, -1, -999, -9999)
DEFAULT_DIGITAL_TILT = (255, 6.0)
"""The code for a vendor's default, and the degrees that it stands for."""
MAX_NAMED = 12


@dataclass(frozen=True)
class Labels:
    """A column of text, with each distinct value once. A missing value is the empty one."""

    codes: Indices
    values: list[str]

    def rows(self) -> list[str]:
        return [self.values[code] for code in self.codes.tolist()]

    def map(self, function: Any) -> Any:
        return np.array([function(value) for value in self.values])[self.codes]


def _in_one_piece(column: Any) -> Any:
    return column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column


def _labels(column: Any) -> Labels:
    encoded = _in_one_piece(column).dictionary_encode(null_encoding="encode")
    values = [(value or "").strip() for value in encoded.dictionary.to_pylist()] or [""]
    return Labels(np.asarray(encoded.indices), ["" if value.casefold() in MISSING else value for value in values])


def listed(names: list[str]) -> str:
    more = f" and {len(names) - MAX_NAMED} more" if len(names) > MAX_NAMED else ""
    return ", ".join(names[:MAX_NAMED]) + more


@dataclass
class Sheet:
    page: Page
    layout: Layout
    lines: Indices
    """The line in the file of each row."""
    columns: dict[str, Any]
    """Arrow columns by `Match.key`: floats where pyarrow could convert them, else text."""
    strict: bool
    """Whether a column that seems to be in another unit is refused. Otherwise its values read as missing."""
    skipped_lines: Indices
    unreadable: dict[str, str] = field(default_factory=dict)
    """Headers of extras that were left out, with the reason."""
    ready: dict[str, Floats] = field(default_factory=dict, init=False)
    """What `numbers` gives, where that has been worked out for many tables at once."""

    def __len__(self) -> int:
        return len(self.lines)

    def __contains__(self, key: str) -> bool:
        return key in self.columns

    @property
    def source(self) -> str:
        return self.page.source

    @property
    def found(self) -> dict[str, Found]:
        return self.layout.found

    def subset(self, keep: Flags) -> "Sheet":
        columns = {key: column.filter(keep) for key, column in self.columns.items()}
        return replace(self, lines=self.lines[keep], columns=columns)

    def fault(self, key: str, error: ValueFault) -> InputError:
        return InputError(f"{self.source} line {self.lines[error.row]}, column {self.found[key].header!r}: {error}")

    def labels(self, key: str) -> Labels:
        return _labels(self.columns[key]) if key in self else Labels(np.zeros(len(self), dtype=np.intp), [""])

    @cached_property
    def _decimal_mark(self) -> str | None:
        numeric = [key for key, item in self.found.items() if item.match.column.kind == "number"]
        if any(self.columns[key].type != pa.string() for key in numeric):
            return "."
        return next(filter(None, (decimal_mark(self.labels(key).values) for key in numeric)), None)

    def numbers(self, key: str) -> Floats:
        """In the column's own unit; NaN for a missing value, a sentinel or an absent column."""
        if key in self.ready:
            return self.ready[key].copy()
        if key not in self:
            return np.full(len(self), np.nan)
        try:
            return self._in_range(key, self._converted(key))
        except InputError as error:
            if not self.found[key].match.column.is_extra:
                raise
            self.unreadable[self.found[key].header] = str(error).removeprefix(self.source).lstrip(": ")
            return np.full(len(self), np.nan)

    def is_read_row_by_row(self, key: str) -> bool:
        """Whether `numbers` cannot fail, and gives each row a value that the other rows have no say in."""
        is_plain = self.columns[key].type != pa.string() and not math.isnan(self.found[key].match.scale)
        return is_plain and not self.strict and not key.endswith("_pct")

    def _converted(self, key: str) -> Floats:
        found, raw = self.found[key], self.columns[key]
        column, scale = found.match.column, found.match.scale
        if math.isnan(scale):
            raise InputError(
                f"{self.source}: column {found.header!r} has a unit other than {', '.join(column.units)}, or one that "
                "cannot be told; state it in the header, as in `(0.1 deg)` or `(0.5 dB)`"
            )
        if raw.type == pa.string():
            labels = _labels(raw)
            units = {unit: factor / scale for unit, factor in {**column.units, **column.suffixes}.items()}
            try:
                values = parse_numbers(labels.values, self._decimal_mark, column.kind == "integer", units)[labels.codes]
            except ValueFault as error:
                raise self.fault(key, ValueFault(int((labels.codes == error.row).argmax()), str(error))) from None
        else:
            values = np.array(raw.to_numpy(zero_copy_only=False))
        if key.endswith("_pct") and greatest(values) <= 1:
            line = int(self.lines[np.nanargmax(values)])
            scale = 100 if self.page.is_shown_as_percent(line, found.index) else 1
        if key == "digital_tilt_deg":
            values[values == DEFAULT_DIGITAL_TILT[0]] = DEFAULT_DIGITAL_TILT[1] / scale
        return values if scale == 1 else np.where(values == NO_VALUE, np.nan, values * scale)

    def _in_range(self, key: str, values: Floats) -> Floats:
        match = self.found[key].match
        outside = (values < match.column.low) | (values > match.column.high)
        if not outside.any():
            return values
        if self.strict and outside.sum() > 0.2 * np.isfinite(values).sum():
            # A logger has a few sentinels, and a cell table only the usual ones. The rest is in another unit.
            distinct = np.unique(values[outside])
            is_odd_setting = self.layout.kind == "cells" and not np.isin(distinct, USUAL_SENTINELS).all()
            if len(distinct) > MAX_SENTINELS or is_odd_setting:
                row, column = int(outside.argmax()), match.column
                problem = (
                    f"{values[row]:.10g} and {outside.sum() - 1} more values are outside {column.low:g} to "
                    f"{column.high:g}, the range of {match.name}; convert the column, or state its unit in the header"
                )
                raise self.fault(key, ValueFault(row, problem))
        values[outside] = np.nan
        return values

    @property
    def has_times(self) -> bool:
        return "time" in self or "date" in self

    def times(self) -> Times:
        """The time column, joined with the date column where it has no date of its own."""
        key = "time" if "time" in self else "date"
        stamps = pc.utf8_trim_whitespace(_in_one_piece(self.columns[key]))
        if key == "time" and "date" in self:
            days = pc.replace_substring_regex(_in_one_piece(self.columns["date"]), r"[ T]00:00:00[.0]*\s*$", "")
            stamps = pc.replace_substring_regex(stamps, r"^(\d\d?)(\.0)?$", r"\1:00")
            is_undated = pc.and_(
                pc.match_substring_regex(stamps, r"^\d\d?:"), pc.match_substring_regex(days, r"\d\D+\d|\d{8}")
            )
            stamps = pc.if_else(is_undated.fill_null(False), pc.binary_join_element_wise(days, stamps, " "), stamps)
        try:
            return parse_times(stamps)
        except ValueFault as error:
            raise self.fault(key, error) from None

    def ignored_columns(self) -> list[str]:
        used = {item.index for item in self.found.values() if item.header not in self.unreadable}
        return [name.strip() for index, name in enumerate(self.layout.header) if index not in used and name.strip()]

    def omissions(self) -> list[str]:
        """What of this table was not used, and why."""
        name, notes = self.source.rpartition("/")[2], []
        if unknown := [header for header in self.ignored_columns() if header not in self.unreadable]:
            notes.append(
                f"{name}: columns not used, being unknown, unneeded or a second of their kind: {listed(unknown)}."
            )
        notes += [f"{name}: column {header!r} was not used: {why}." for header, why in self.unreadable.items()]
        if count := len(self.skipped_lines):
            lines = listed(list(map(str, self.skipped_lines.tolist())))
            notes.append(
                f"{name}: {count} rows were not used, being comments, totals, headers or valueless: lines {lines}."
            )
        return notes
