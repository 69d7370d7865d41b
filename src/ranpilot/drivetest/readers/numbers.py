"""Parsing numbers as people and spreadsheets write them."""

import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from ranpilot.arrays import Flags, Floats
from ranpilot.drivetest.readers.columns import UNITS

MISSING = frozenset({"", "-", "--", "\u2013", "\u2014", "n/a", "na", "nan", "null", "none", "unknown"})
MISSING |= {"?", "n.a.", "#n/a", "#div/0!", "#value!", "#num!", "#ref!"}
_NUMBER = re.compile(r"([-+]?[\d.,]*\d\.?(?:e[-+]?\d+)?)°?(%|[a-z/]{0,8})")
_AS_AN_ACCOUNTANT = re.compile(r"^(?:\(([\d.,]+)\)|([\d.,]+)-)$")
_PLAIN_NUMBER = re.compile(r"-?[0-9]+(\.[0-9]+)?([eE][-+]?[0-9]+)? *")
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([.,])\d{3}(?:\1\d{3})*")
_PLAIN = str.maketrans({"\u2212": "-", "\u2013": "-", **dict.fromkeys(" \u00a0\u202f'\u2019")})


class ValueFault(Exception):
    """A column cannot be read. `row` is the index of the first value at fault."""

    def __init__(self, row: int, problem: str) -> None:
        super().__init__(problem)
        self.row = row


def _split(value: str) -> tuple[str | None, str]:
    """Return a number's digits and marks, and its unit. The first is empty for a missing value and None for a word."""
    text = unicodedata.normalize("NFKC", value).strip().casefold()
    if text in MISSING:
        return "", ""
    text = _AS_AN_ACCOUNTANT.sub(r"-\1\2", text)
    number = _NUMBER.fullmatch(text.translate(_PLAIN)) if len(text) < 64 else None
    return (number[1], UNITS.get(unit := number[2].replace("/", ""), unit)) if number else (None, "")


def is_plain_number(value: str) -> bool:
    """Return whether a value is missing, or is a number as a program would write it."""
    return value in MISSING or bool(_PLAIN_NUMBER.fullmatch(value))


def decimal_mark(values: Sequence[str]) -> str | None:
    """Return the decimal mark of the first value that shows it for certain, which `1,234` and `1.234` do not."""
    for value in values:
        if ("," in value or "." in value) and (text := _split(value)[0]) and not _GROUPED.fullmatch(text):
            return "," if text.rfind(",") > text.rfind(".") else "."
    return None


@dataclass(frozen=True)
class Parsed:
    """Some values as numbers."""

    numbers: Floats
    """The numbers, with NaN where a value is missing or is a word."""
    is_word: Flags
    units: list[str]
    """The unit that follows each value. The list is empty if none has one."""


def parse_numbers(values: Sequence[str], table_mark: str | None, is_integer: bool) -> Parsed:
    """Parse a column.

    `table_mark` is the decimal mark if the values do not show it. Raise ValueFault if that is open.
    """
    is_word = np.zeros(len(values), dtype=bool)
    if table_mark != ",":
        with suppress(ValueError):
            return Parsed(np.array([np.nan if value in MISSING else float(value) for value in values]), is_word, [])
    mark, numbers, units = decimal_mark(values) or table_mark, np.full(len(values), np.nan), []
    for row, value in enumerate(values):
        text, unit = _split(value)
        units.append(unit)
        if text and _GROUPED.fullmatch(text) and mark is None and "," in text and not is_integer:
            raise ValueFault(row, f"{value!r} may be a decimal or thousands; save it without thousands separators")
        text = "word" if text is None else text or "nan"
        try:
            numbers[row] = float(text.replace(".", "").replace(",", ".") if mark == "," else text.replace(",", ""))
        except ValueError:
            is_word[row] = True
    return Parsed(numbers, is_word, units if any(units) else [])
