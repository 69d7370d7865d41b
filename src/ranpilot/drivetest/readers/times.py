"""Time stamps in any common spelling, as seconds."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ranpilot.arrays import Floats, greatest, least
from ranpilot.drivetest.readers.numbers import MISSING, ValueFault

DAY_S, HOUR_S = 86_400, 3600
SPREADSHEET_EPOCH_DAYS = 25_569
_SPREADSHEET_DAYS = (36_000, 80_000)
_LARGEST_EPOCH_S = 1e11
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_ZONE_HOURS = {"z": 0, "utc": 0, "gmt": 0, "wet": 0, "west": 1, "bst": 1, "cet": 1, "cest": 2, "eet": 2, "eest": 3}
_ZONE_HOURS |= {"est": -5, "edt": -4, "cst": -6, "cdt": -5, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7}
_STAMP = (
    r"^(?:(?P<day>.*?)[\s_t,]+)?(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,:](?P<fraction>\d+))?)?"
    r"\s*(?:(?P<half>[ap])\.?m\.?)?\s*(?P<zone>[a-z]{0,5}\s*(?:[+-]\d\d?:?(?:\d\d)?)?)$"
)
_RESPELLINGS = {
    r"^(.*\D\d\d?) (\d\d?:\d\d:\d\d.*) (\d{4})$": r"\1 \3 \2",  # Java: Mon Mar 07 18:46:49 UTC 2022
    r"^(20\d{6})(\d{6})$": r"\1_\2",
    r"^([^:]+[\s_t])(\d\d?)[._-]?(\d\d)[._-]?(\d\d)([.,]\d+)?(z?)$": r"\1\2:\3:\4\5\6",
    r"^([^:]+)$": r"\1 00:00",
}


@dataclass(frozen=True)
class Times:
    readings: list[Floats]
    """Seconds on the clock as written: one reading, or two where day and month could be either way round."""
    utc_offset_s: Floats | None = None
    """Where every stamp states it."""


@lru_cache(maxsize=4096)
def _days(text: str) -> tuple[float, float]:
    """Days since 1970, read day first and read month first; NaN where that is no date."""
    numbers = re.findall(r"\d+", text)
    named = next((index + 1 for index, name in enumerate(_MONTHS) if name in text), None)
    if len(numbers) == 1 and len(numbers[0]) == 8:
        numbers = [numbers[0][:4], numbers[0][4:6], numbers[0][6:]]
    if named and len(numbers) == 2:
        year, day = numbers if len(numbers[0]) == 4 else numbers[::-1]
        readings = [(int(year), named, int(day))] * 2
    elif len(numbers) == 3:
        a, b, c = map(int, numbers)
        readings = [(a, b, c)] * 2 if len(numbers[0]) == 4 else [(c, b, a), (c, b, a) if "." in text else (c, a, b)]
    else:
        return (np.nan, np.nan) if text else (0.0, 0.0)
    days = [np.nan, np.nan]
    for index, (y, m, d) in enumerate(readings):
        with suppress(ValueError, OverflowError):
            days[index] = (date(y + 2000 if y < 100 else y, m, d) - date(1970, 1, 1)).days
    return days[0], days[1]


def _offset_s(zone: str) -> float:
    if stated := re.search(r"([+-])(\d\d?):?(\d\d)?$", zone):
        return int(f"{stated[1]}1") * (int(stated[2]) * HOUR_S + int(stated[3] or 0) * 60)
    return _ZONE_HOURS.get(zone.strip(), np.nan) * HOUR_S


def _each_distinct(texts: Any, function: Any) -> Any:
    encoded = texts.fill_null("").dictionary_encode()
    return np.array([function(text) for text in encoded.dictionary.to_pylist()], dtype=float)[
        np.asarray(encoded.indices)
    ]


def _floats(values: Any) -> Floats:
    return np.asarray(values.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False))


def _from_numbers(numbers: Floats) -> Times:
    """A spreadsheet's days, time since 1970 in seconds or any thousandth of them, or seconds from the start."""
    low, high = least(numbers), greatest(numbers)
    if _SPREADSHEET_DAYS[0] < low <= high < min(_SPREADSHEET_DAYS[1], low + 2):
        return Times([np.round((numbers - SPREADSHEET_EPOCH_DAYS) * DAY_S, 3)])
    while greatest(numbers) > _LARGEST_EPOCH_S:
        numbers = numbers / 1000
    return Times([numbers], np.zeros(len(numbers)) if low > 365 * DAY_S else None)


def _from_text(text: Any, stamps: Any) -> Times:
    parts = pc.extract_regex(text, _STAMP)
    if parts.null_count > text.null_count:
        for pattern, usual in _RESPELLINGS.items():
            text = pc.replace_substring_regex(text, pattern, usual)
        parts = pc.extract_regex(text, _STAMP)
    day, hour, minute, second, fraction, half, zone = parts.flatten()
    hours, minutes, seconds = (_each_distinct(part, lambda digits: digits or 0) for part in (hour, minute, second))
    seconds += _floats(pc.binary_join_element_wise("0.", fraction, "0", ""))
    halves = _each_distinct(half, lambda letter: {"a": 0, "p": 12}.get(letter, np.nan))
    of_day = np.where(np.isnan(halves), hours, hours % 12 + halves) * HOUR_S + minutes * 60 + seconds
    of_day[(hours > 24) | (minutes > 59) | (seconds >= 61)] = np.nan
    readings = of_day + DAY_S * _each_distinct(day, _days).T
    is_given = np.asarray(text.is_valid())
    unread = np.isnan(readings) & is_given
    if unread.any(axis=1).all():
        row = int((unread.all(axis=0) if unread.all(axis=0).any() else unread.any(axis=0)).argmax())
        raise ValueFault(row, f"cannot read the time {stamps[row].as_py()[:40]!r}; write it like 2025-05-07 14:30:05")
    fitting = list(readings[~unread.any(axis=1)])
    offsets = _each_distinct(zone, _offset_s)
    is_one = np.array_equal(fitting[0], fitting[-1], equal_nan=True)
    return Times(fitting[:1] if is_one else fitting, None if np.isnan(offsets[is_given]).any() else offsets)


def parse_times(stamps: Any) -> Times:
    """An Arrow array of text. A missing stamp is NaN, and one that fits no reading of the others raises."""
    with suppress(pa.ArrowInvalid):
        # Counter exports write 2025_05_07, and are otherwise ISO 8601.
        return Times([_floats(pc.replace_substring(stamps, "_", "-").cast(pa.timestamp("us")).cast(pa.int64())) / 1e6])
    text = pc.utf8_lower(stamps)
    text = pc.if_else(pc.is_in(text, pa.array(sorted(MISSING))), None, text)
    with suppress(pa.ArrowInvalid):
        numbers = _floats(pc.replace_substring(text, ",", "."))
        is_compact_date = 2e7 < least(numbers) < 2.1e7 or 2e13 < least(numbers) < 2.1e13
        if not is_compact_date and not np.isinf(numbers).any():
            return _from_numbers(numbers)
    return _from_text(text, stamps)


def clock(seconds: float) -> str:
    """The time of day. The date is left out: no diagnosis depends on it, and a log may leave it ambiguous."""
    minutes, second = divmod(int(seconds % DAY_S), 60)
    return f"{minutes // 60:02d}:{minutes % 60:02d}:{second:02d}"
