"""Parsing time stamps in any common spelling into seconds."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from functools import lru_cache, partial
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
STRAY_SHARE = 0.1
"""Up to this share of a column's values may be something else, such as a footer. They count as missing."""
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_ZONE_HOURS: dict[str, tuple[float, ...]] = {
    "z": (0,),
    "utc": (0,),
    "gmt": (0,),
    "wet": (0,),
    "west": (1,),
    "cet": (1,),
    "cest": (2,),
    "eet": (2,),
    "eest": (3,),
    "msk": (3,),
    "wat": (1,),
    "sast": (2,),
    "eat": (3,),
    "pkt": (5,),
    "wib": (7,),
    "ict": (7,),
    "sgt": (8,),
    "hkt": (8,),
    "myt": (8,),
    "kst": (9,),
    "jst": (9,),
    "aest": (10,),
    "aedt": (11,),
    "brt": (-3,),
    "est": (-5,),
    "edt": (-4,),
    "cdt": (-5,),
    "mst": (-7,),
    "mdt": (-6,),
    "pdt": (-7,),
    "cst": (-6, 8),
    "ist": (1, 2, 5.5),
    "bst": (1, 6),
    "pst": (-8, 8),
    "ast": (-4, 3),
}
"""The offsets that a zone's abbreviation can stand for. Where there are several, the drive's longitude decides."""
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
    """A column of time stamps."""

    readings: list[Floats]
    """Seconds on the clock as written: one reading, or two where day and month could be either way round."""
    utc_offset_s: Floats | None = None
    """Each stamp's offset from UTC, if every stamp states one."""


@lru_cache(maxsize=4096)
def _days(text: str) -> tuple[float, float]:
    """Return the days since 1970, read with the day first and with the month first, or NaN if that is no date."""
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


def _offset_s(longitude: float, zone: str) -> float:
    if stated := re.search(r"([+-])(\d\d?):?(\d\d)?$", zone):
        return int(f"{stated[1]}1") * (int(stated[2]) * HOUR_S + int(stated[3] or 0) * 60)
    hours = _ZONE_HOURS.get(zone.strip(), (np.nan,))
    if len(hours) > 1 and np.isnan(longitude):
        return np.nan
    return min(hours, key=lambda offset: abs(offset - longitude / 15)) * HOUR_S


def _each_distinct(texts: Any, function: Any) -> Any:
    encoded = texts.fill_null("").dictionary_encode()
    return np.array([function(text) for text in encoded.dictionary.to_pylist()], dtype=float)[
        np.asarray(encoded.indices)
    ]


def _floats(values: Any) -> Floats:
    return np.asarray(values.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False))


def _from_numbers(numbers: Floats) -> Times:
    """Read numbers as a spreadsheet's days, as time since 1970 in seconds or smaller units, or as seconds elapsed."""
    low, high = least(numbers), greatest(numbers)
    if _SPREADSHEET_DAYS[0] < low <= high < min(_SPREADSHEET_DAYS[1], low + 2):
        return Times([np.round((numbers - SPREADSHEET_EPOCH_DAYS) * DAY_S, 3)])
    while greatest(numbers) > _LARGEST_EPOCH_S:
        numbers = numbers / 1000
    return Times([numbers], np.zeros(len(numbers)) if low > 365 * DAY_S else None)


def _from_text(text: Any, stamps: Any, longitude: float) -> Times:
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
    is_no_time = is_given & (np.isnan(readings).all(axis=0) | ~np.asarray(parts.is_valid()))
    if is_no_time.sum() <= min(STRAY_SHARE * is_given.sum() + 1, is_given.sum() / 3):
        is_given = is_given & ~is_no_time
    readings[:, ~is_given | is_no_time] = np.nan
    unread = np.isnan(readings) & is_given
    if unread.any(axis=1).all():
        row = int((unread.all(axis=0) if unread.all(axis=0).any() else unread.any(axis=0)).argmax())
        raise ValueFault(row, f"cannot read the time {stamps[row].as_py()[:40]!r}; write it like 2025-05-07 14:30:05")
    fitting = list(readings[~unread.any(axis=1)])
    offsets = _each_distinct(zone, partial(_offset_s, longitude))
    is_one = np.array_equal(fitting[0], fitting[-1], equal_nan=True)
    return Times(fitting[:1] if is_one else fitting, None if np.isnan(offsets[is_given]).any() else offsets)


def iso_seconds(stamps: Any) -> Floats | None:
    """Return stamps as seconds if all are in ISO 8601 with no zone, and otherwise None."""
    with suppress(pa.ArrowInvalid):
        # Counter exports write 2025_05_07, and are otherwise ISO 8601.
        return _floats(pc.replace_substring(stamps, "_", "-").cast(pa.timestamp("us")).cast(pa.int64())) / 1e6
    return None


def parse_times(stamps: Any, longitude: float = np.nan) -> Times:
    """Parse an Arrow array of text.

    A missing stamp is NaN. Raise ValueFault if the column holds no consistent times.
    """
    if (seconds := iso_seconds(stamps)) is not None:
        return Times([seconds])
    text = pc.utf8_lower(stamps)
    text = pc.if_else(pc.is_in(text, pa.array(sorted(MISSING))), None, text)
    is_number = pc.match_substring_regex(text, r"^[-+]?\d*[.,]?\d+(e[-+]?\d{1,2})?$")
    if (pc.sum(is_number).as_py() or 0) >= (1 - STRAY_SHARE) * (len(text) - text.null_count):
        numbers = _floats(pc.replace_substring(pc.if_else(is_number, text, None), ",", "."))
        is_compact_date = 2e7 < least(numbers) < 2.1e7 or 2e13 < least(numbers) < 2.1e13
        if not is_compact_date and not np.isinf(numbers).any():
            return _from_numbers(numbers)
    return _from_text(text, stamps, longitude)


def clock(seconds: float) -> str:
    """Return the time of day as text."""
    minutes, second = divmod(int(seconds % DAY_S), 60)
    return f"{minutes // 60:02d}:{minutes % 60:02d}:{second:02d}"
