"""An engineer's list of changes, in the form of changes.csv."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, get_args

import numpy as np

from ranpilot.drivetest.readers.documents import Document, Page, pages
from ranpilot.drivetest.readers.layout import Head, NoHeaderError
from ranpilot.drivetest.readers.numbers import ValueFault, parse_numbers
from ranpilot.errors import InputError, suggest
from ranpilot.radio.geometry import wrapped
from ranpilot.storage.location import Location
from ranpilot.storage.tabular import frame_csv

if TYPE_CHECKING:
    import pandas as pd

MAX_CHANGES = 500
Setting = Literal["tilt_deg", "azimuth_deg", "power_dbm", "a3_offset_db"]
SETTINGS: tuple[str, ...] = get_args(Setting)
"""The parameters whose effect can be predicted."""
OTHER_PARAMETERS = (
    *("pci", "neighbor_relation", "pdcch_symbols", "a2_threshold_dbm", "a5_threshold_dbm", "load_balancing"),
    *("capacity", "collect", "site_check", "test_server", "test_speed_kmh", "traffic_counters", "coverage"),
)
TILT_PARTS = ("electrical", "mechanical", "both")
ROUNDING = 0.051


@dataclass(frozen=True)
class ChangeRow:
    """One row of a list, with its values as they were typed."""

    where: str
    cell: str
    parameter: str
    proposed: str
    step: str = ""
    present: str = ""
    tilt_part: str = ""
    """One of `TILT_PARTS`, or empty text to move the electrical tilt as far as its range allows."""

    def describe(self) -> str:
        """Return the row in a few words."""
        return " ".join(filter(None, (self.cell, self.parameter, self.proposed or self.step)))

    def _numbers(self) -> list[float]:
        texts = [self.present, self.proposed, self.step]
        try:
            numbers: list[float] = parse_numbers(texts, None, False).numbers.tolist()
        except ValueFault as error:
            raise InputError(f"{self.where}: {error}") from None
        for text, number in zip(texts, numbers, strict=True):
            if np.isnan(number) and text.strip("-"):
                raise InputError(f"{self.where}: {text[:40]!r} is not a number; correct it")
        return numbers

    def new_value(self, today: float) -> float:
        """Return the value that the row asks for, given today's. An azimuth is returned within 180 degrees of today's.

        Raise InputError if `present`, `step` and `proposed` disagree with each other or with today's value.
        """
        present, proposed, step = self._numbers()

        def gap(first: float, second: float) -> float:
            return float(wrapped(first - second) if self.parameter == "azimuth_deg" else first - second)

        if np.isnan(proposed) and np.isnan(step):
            raise InputError(f"{self.where}: no proposed value or step for {self.parameter}; fill one in")
        if abs(gap(present, today)) > ROUNDING:
            raise InputError(
                f"{self.where}: `present` is {present:g}, but the cell table gives {self.cell} a {self.parameter} of "
                f"{today:g}; correct the row, or use the table that the list was made for"
            )
        if abs(gap(today + step, proposed)) > 2 * ROUNDING:
            raise InputError(
                f"{self.where}: a `step` of {step:g} from {today:g} does not give the `proposed` {proposed:g}; "
                "correct one of them, or leave one empty"
            )
        return today + (step if np.isnan(proposed) else gap(proposed, today))


@dataclass(frozen=True)
class ChangeRows:
    """The changes of a list, and what else the file held."""

    rows: list[ChangeRow]
    unread: list[str]
    """A description of each sheet and row that holds no change."""


def _row(where: str, values: dict[str, str]) -> ChangeRow:
    parameter, part = re.sub(r"[\s-]+", "_", values["parameter"].casefold()), values.get("tilt_part", "").casefold()
    if not parameter:
        raise InputError(f"{where}: the row has a value but no parameter; fill it in, or remove the row")
    if parameter not in (*SETTINGS, *OTHER_PARAMETERS):
        raise InputError(f"{where}: unknown parameter {parameter[:60]!r}; {suggest(parameter, SETTINGS)}")
    if part and part not in TILT_PARTS:
        raise InputError(f"{where}: unknown tilt_part {part[:60]!r}; {suggest(part, TILT_PARTS)}")
    cell = re.sub(r"^'(?=[=+@-])", "", values.get("cell", ""))  # This quote keeps a name from being a formula.
    texts = (re.sub(r"^'(?=[+-])", "", values.get(name, "")) for name in ("proposed", "step", "present"))
    return ChangeRow(where, cell, parameter, next(texts), next(texts), next(texts), part)


def _read(tables: Iterable[Page], source: str) -> ChangeRows:
    found, has_header = ChangeRows([], []), False
    for page in tables:
        try:
            records = Head(page, {}).records("cell", "parameter")
        except NoHeaderError:
            found.unread.append(f"{page.source.rpartition('/')[2]}, which has no columns `cell` and `parameter`")
            continue
        has_header = True
        for line, record in records:
            values = {"parameter": ""} | record
            if values["parameter"].casefold() == "parameter":
                continue
            if any(values.get(name) for name in ("parameter", "proposed", "step")):
                found.rows.append(_row(f"{page.source} line {line}", values))
            elif any(values.values()):
                found.unread.append(f"{page.source.rpartition('/')[2]} line {line}, which has no parameter or value")
            if len(found.rows) > MAX_CHANGES:
                raise InputError(f"{source}: more than {MAX_CHANGES} changes; split the list")
    if not has_header:
        raise InputError(
            f"{source}: no header row with cell, parameter and proposed, as changes.csv has; check the file"
        )
    return found


def read_change_rows(changes: "Location | pd.DataFrame") -> ChangeRows:
    """Return the changes in a frame, a CSV file, or every sheet of a workbook."""
    if isinstance(changes, Location):
        return _read(pages(Document(changes)), str(changes))
    return _read([Page.of(frame_csv(changes), "changes")], "changes")
