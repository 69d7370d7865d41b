"""The tools' answers. Each is short enough that a model with 16,000 tokens of context can read a dozen."""

import math
import re
from collections.abc import Iterable, Mapping
from typing import Any

from pydantic import Field

from ranpilot.records import Record, Span
from ranpilot.twin.records import Verdict

MAX_TEXT_CHARACTERS = 240
Value = str | int | float | None
_LONG_NUMBER = re.compile(r"\d{10,}|\d{8}-\d{6}-\d|\d{2}-\d{6}-\d{6}-\d")


def short(text: str, most: int = MAX_TEXT_CHARACTERS) -> str:
    """Return text cut to a length."""
    return text if len(text) <= most else f"{text[: most - 3]}..."


def anonymous(text: str) -> str:
    """Return text without any number that is long enough to be an IMEI, an IMSI or a telephone number."""
    return _LONG_NUMBER.sub("#", text)


def _value(value: Any) -> Value:
    if isinstance(value, float):
        return None if not math.isfinite(value) else int(value) if value.is_integer() else float(value)
    return short(value) if isinstance(value, str) else value


def count_pages(page: int, *lengths_and_sizes: tuple[int, int]) -> int:
    """Return the number of pages of the longest of some tables. Raise ValueError if there is no such page."""
    if page > (pages := max(1, *(math.ceil(length / size) for length, size in lengths_and_sizes))):
        raise ValueError(f"page: there is no page {page}; the last is {pages}")
    return pages


class Rows(Record):
    """One page of a table. A column that is empty in every row is left out."""

    columns: list[str]
    rows: list[list[Value]]
    page: int = 1
    pages: int = 1

    @classmethod
    def of(cls, rows: Iterable[Mapping[Any, Any]], page: int = 1, pages: int = 1) -> "Rows":
        """Return the rows of one page as a table."""
        shown = [{name: _value(value) for name, value in row.items()} for row in rows]
        columns = [name for name in (shown[0] if shown else ()) if any(row[name] not in (None, "") for row in shown)]
        return cls(columns=columns, rows=[[row[name] for name in columns] for row in shown], page=page, pages=pages)


class Problems(Record):
    """What the drive tests found."""

    summary: str
    wiring_faults: Rows
    """Where the drives contradict the cell table."""
    missed_handovers: Rows
    """Where a cell kept the handset although a neighbour was much stronger."""
    stretches: Rows
    """The poor stretches of road, with the greatest loss of data first."""


class Prediction(Record):
    """The predicted effect of some changes. Gains are in percent, and count from the outage or the crowd if any."""

    verdict: Verdict
    subscribers_gain_pct: float | None = None
    subscribers_interval_pct: Span | None = None
    route_gain_pct: float | None = None
    no_service_change_pct: float | None = None
    changes: Rows
    notes: list[str] = Field(default_factory=list)


ANSWERS: dict[str, type[Record]] = {
    "cells": Rows,
    "counters": Rows,
    "problems": Problems,
    "whatif": Prediction,
    "plan": Prediction,
}
