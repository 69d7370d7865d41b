"""Checking a cell table against itself.

Where its conventions stay ambiguous, the values are left out and asked about.
"""

from dataclasses import replace

import numpy as np

from ranpilot.arrays import Floats, first_known, median
from ranpilot.drivetest.readers.sheet import Sheet, listed

MOSTLY = 0.8
TILT_TOLERANCE_DEG = 0.6
HIGHEST_PER_ELEMENT_DBM, LOWEST_TOTAL_DBM = 35, 38
CONVENTION_GAP_DB = 12
"""A carrier has at least 72 subcarriers, so its total power is far more than this above that of one."""
A3_COLUMNS = ("a3_offset_db", "a3_hysteresis_db")
_MECHANICAL, _ELECTRICAL, _TOTAL, _UNNAMED = "mechanical_tilt_deg", "digital_tilt_deg", "total_tilt_deg", "tilt_deg"


def _is_mostly_negative(values: Floats) -> bool:
    tilted = values[abs(values) > 0]
    return bool(tilted.size and (tilted < 0).mean() >= MOSTLY and (len(tilted) > 2 or median(tilted) <= -3))


def _make_downtilt_positive(sheet: Sheet) -> bool:
    """Flip the tilts of a table that counts downtilt as negative. Return False if its sign convention is ambiguous."""
    tilted = [key for key in (_MECHANICAL, _ELECTRICAL, _TOTAL, _UNNAMED) if (abs(sheet.numbers(key)) > 0).any()]
    negative = [key for key in tilted if _is_mostly_negative(sheet.numbers(key))]
    if not set(negative) - {_MECHANICAL} and len(negative) < len(tilted):
        return not negative or _TOTAL in sheet  # Mechanical uptilt is real, and a total shows whether it is meant.
    for key in tilted:
        if key in negative or (key == _MECHANICAL and median(sheet.numbers(key)) <= 0):
            sheet.values[key] = 0.0 - sheet.values[key]
    if _is_mostly_negative(sheet.numbers("min_electrical_tilt_deg") + sheet.numbers("max_electrical_tilt_deg")):
        low, high = (sheet.values[f"{end}_electrical_tilt_deg"] for end in ("min", "max"))
        sheet.values |= {"min_electrical_tilt_deg": -np.fmax(low, high), "max_electrical_tilt_deg": -np.fmin(low, high)}
    if negative:
        sheet.note(
            "nearly all its tilts are negative, so negative is taken to mean down. Reports count down as positive."
        )
    return True


def _name_the_unnamed_tilt(sheet: Sheet) -> bool:
    """Decide what a column called just `Tilt` is. Return False if it may be either the total or a part."""
    parts, tilt = [key for key in (_MECHANICAL, _ELECTRICAL) if key in sheet], sheet.numbers(_UNNAMED)
    if _UNNAMED not in sheet or _TOTAL in sheet or len(parts) == 2:
        return True
    if parts and (abs(sheet.numbers(parts[0])) > 0).any():
        if not (tilt < sheet.numbers(parts[0])).any():
            return False
        sheet.values[_ELECTRICAL if parts == [_MECHANICAL] else _MECHANICAL] = tilt
    else:
        sheet.values[_TOTAL] = tilt
    return True


def _total_tilt(sheet: Sheet) -> Floats:
    unknown, found = np.full(len(sheet), np.nan), sheet.found
    if not _make_downtilt_positive(sheet):
        sheet.ask(
            f"most values of {found[_MECHANICAL].header!r} are negative, and the electrical tilts are not. Is that "
            "uptilt? No tilt is used until the table has a column `total_tilt_deg`."
        )
        return unknown
    if not _name_the_unnamed_tilt(sheet):
        header, other = found[_UNNAMED].header, _ELECTRICAL if _MECHANICAL in sheet else _MECHANICAL
        sheet.ask(
            f"is {header!r} the total tilt, or one part of it? No tilt is used until --columns has "
            f"`{header}: {_TOTAL}` or `{header}: {other}`.",
            _UNNAMED,
        )
        return unknown
    total, summed = sheet.numbers(_TOTAL), sheet.numbers(_MECHANICAL) + sheet.numbers(_ELECTRICAL)
    parts = [key for key in (_MECHANICAL, _ELECTRICAL) if key in sheet and np.isfinite(sheet.numbers(key)).any()]
    if np.isnan(total).all() and np.isnan(summed).all() and parts:
        header, lacking = found[parts[0]].header, "electrical" if parts == [_MECHANICAL] else "mechanical"
        sheet.ask(
            f"it has {header!r} but no {lacking} tilt, so the total is unknown and no tilt is used. Add that column, "
            f"or if the antennas have none, give --columns a file with `{header}: {_TOTAL}`.",
            parts[0],
        )
    is_contradicted = abs(total - summed) > TILT_TOLERANCE_DEG
    if is_contradicted.any():
        lines = listed(list(map(str, sheet.lines[is_contradicted].tolist())))
        sheet.ask(
            f"the total tilt is not the sum of its parts on lines {lines}, so those are not used. Which is right?"
        )
    return np.where(is_contradicted, np.nan, first_known(total, summed))


def _check_the_maximum_power(sheet: Sheet) -> None:
    """Leave out a maximum that is for the whole carrier where the power is for one resource element, or the reverse."""
    power, most = sheet.numbers("power_dbm"), sheet.numbers("max_power_dbm")
    low, high = np.minimum(power, most), np.maximum(power, most)
    is_apart = (low <= HIGHEST_PER_ELEMENT_DBM) & (high >= LOWEST_TOTAL_DBM)
    if is_apart.any() and median((high - low)[is_apart]) > CONVENTION_GAP_DB and is_apart.mean() > 0.2:
        sheet.values["max_power_dbm"] = np.where(is_apart, np.nan, most)
        sheet.note(
            f"{sheet.found['max_power_dbm'].header!r} is not used for {is_apart.sum()} cells. It and the power "
            "differ in convention: one is for the whole carrier, and the other for one resource element."
        )


def _share_the_a3_unit(sheet: Sheet) -> None:
    """An offset and a hysteresis whose headers state no unit have the same one."""
    present = [key for key in A3_COLUMNS if key in sheet]
    if any(item.match.unit for key in present for item in sheet.layout.candidates[key][:1]):
        return
    units = {sheet.found[key].match.unit for key in present} - {""}
    for key in present if len(units) == 1 else ():
        if not (found := sheet.found[key]).match.unit:
            (unit,) = units
            sheet.found[key] = replace(found, match=replace(found.match, unit=unit))
            sheet.values[key] = found.match.column.convert(sheet.values[key], unit)


def settle_conventions(sheet: Sheet) -> None:
    """Give a cell table a total tilt with down as positive, and powers and A3 settings that can be trusted."""
    sheet.values[_TOTAL] = _total_tilt(sheet)
    _check_the_maximum_power(sheet)
    _share_the_a3_unit(sheet)
