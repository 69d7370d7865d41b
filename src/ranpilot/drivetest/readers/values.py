"""Reading one column's values under one of its header's meanings, and checking that they fit it."""

import re
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa

from ranpilot.arrays import Flags, Floats, greatest
from ranpilot.drivetest.readers.headers import Found
from ranpilot.drivetest.readers.numbers import ValueFault, parse_numbers
from ranpilot.drivetest.readers.sheet import Labels, Sheet
from ranpilot.drivetest.readers.units import AmbiguousUnitError, infer_unit

NO_VALUE = 2**31 - 1
USUAL_FILLERS = (NO_VALUE, -NO_VALUE - 1, 65535, 32767, 9999, 999, 255, 0, -1, -999, -9999)
_LARGE_FILLERS = (NO_VALUE, -NO_VALUE - 1, 65535, 32767, 9999, -999, -9999)
MAX_FILLERS = 3
DEFAULT_DIGITAL_TILT = (255, 6.0)
"""The code for a vendor's default tilt, and the degrees that it stands for."""
HIGHEST_FREQUENCY_MHZ = 7125
STUCK_AFTER_SAMPLES = 10
NO_SERVICE = re.compile(r"(no|out.?of|lost).?(service|signal|coverage|network)|无服务|脱网", re.IGNORECASE)


class UnfitColumnError(Exception):
    """A column's values do not fit a meaning. The message says why, and what the user can do."""


@dataclass
class NumericColumn:
    """A column that fits its meaning."""

    found: Found
    """The column's meaning, with any unit that was inferred."""
    values: Floats
    notes: list[str] = field(default_factory=list)
    has_no_service: Flags | None = None
    """The rows that say in words that the handset had no service."""


def mapping_lines(found: Found, *units: str) -> str:
    """Return advice to state a column's unit, with the lines that a map of columns would need."""
    lines = [f"`{found.header}: {replace(found.match, unit=unit).spelled()}`" for unit in units]
    return f"state the unit in the header, or give --columns a file with {' or '.join(lines)}"


def _parse(sheet: Sheet, found: Found, raw: Any, mark: str | None) -> tuple[NumericColumn, Floats | None]:
    """Return a column's bare numbers, and apart from them, converted, those that have a unit of their own."""
    if raw.type != pa.string():
        return NumericColumn(found, np.array(raw.to_numpy(zero_copy_only=False))), None
    labels, column = Labels.of(raw), found.match.column
    sheet.has_commas |= any("," in value for value in labels.values)
    try:
        parsed = parse_numbers(labels.values, mark, column.kind == "integer")
    except ValueFault as error:
        raise UnfitColumnError(f"on line {sheet.lines[(labels.codes == error.row).argmax()]}, {error}") from None
    numbers, is_word, converted = parsed.numbers, parsed.is_word, None
    if parsed.units and (column.units or column.suffixes):
        units, converted = np.array(parsed.units), np.full(len(numbers), np.nan)
        for unit in set(parsed.units) - {""}:
            if unit in column.units or unit in column.suffixes:
                converted[units == unit] = column.convert(numbers[units == unit], unit)
            else:
                is_word = is_word | (units == unit)
        numbers, converted = np.where(units == "", numbers, np.nan), converted[labels.codes]
    result = NumericColumn(found, numbers[labels.codes])
    if (words := is_word[labels.codes]).any():
        result.has_no_service = labels.map(lambda text: bool(NO_SERVICE.search(text)))
        example, line = labels.values[labels.codes[words.argmax()]][:30], sheet.lines[words.argmax()]
        is_expected = result.has_no_service | labels.map(lambda text: text.casefold().startswith("omni"))
        if 2 * (words & ~is_expected).sum() > labels.map(bool).sum():
            # The value is not quoted, since a column of text may hold anything.
            raise UnfitColumnError(f"most of its values are not numbers in a known unit, as on line {line}")
        result.notes.append(f"{words.sum()} values are not numbers, and count as missing: {example!r} on line {line}")
    return result, converted


def _without_fillers(sheet: Sheet, result: NumericColumn, is_strict: bool) -> None:
    match, values = result.found.match, result.values
    outside = (values < match.column.low) | (values > match.column.high)
    if is_strict and match.name.endswith("rsrp_dbm") and (top := greatest(values[~outside])) >= -45:
        outside |= (values == top) & (greatest(values[values < top]) < top - 15)
    if not outside.any():
        return
    if is_strict and (odd := outside & ~np.isin(values, USUAL_FILLERS)).any():
        value, line, share = values[odd][0], sheet.lines[odd.argmax()], odd.sum() / np.isfinite(values).sum()
        kinds = len(np.unique(values[odd]))
        if (share > 0.2 and kinds > MAX_FILLERS) or (share > 0.5 and (kinds > 1 or sheet.layout.kind == "cells")):
            others = [unit for unit in match.column.units if unit != match.unit][:2]
            raise UnfitColumnError(
                f"{value:.10g} on line {line} and {odd.sum() - 1} more values are outside {match.column.low:g} to "
                f"{match.column.high:g}, the range of {match.name}; convert the column"
                + (f", {mapping_lines(result.found, *others)}" if others else "")
            )
        result.notes.append(f"{odd.sum()} values are impossible, and count as missing: {value:.10g} on line {line}")
    values[outside] = np.nan


def _require_plausible(found: Found, values: Floats) -> None:
    name, known = found.match.name, values[~np.isnan(values)]
    if name == "sinr_db" and len(known) >= STUCK_AFTER_SAMPLES and known[0] in (0, -1) and not np.ptp(known):
        raise UnfitColumnError(f"it is always {known[0]:g}, which a logger writes when it has no value")
    is_a_frequency = name.endswith("arfcn") and re.search("freq", found.header, re.IGNORECASE) and found.match.is_guess
    if is_a_frequency and (found.match.unit or not greatest(known) > HIGHEST_FREQUENCY_MHZ):
        raise UnfitColumnError("it may be a frequency, and not a channel number")
    if name.endswith(("pci", "arfcn")) and found.match.is_guess and (known % 1).any():
        raise UnfitColumnError("its values are not whole numbers")


def read_numbers(
    sheet: Sheet, found: Found, raw: Any, mark: str | None, *, is_strict: bool, peer_unit: str = ""
) -> NumericColumn:
    """Return a column in ranpilot's unit, with NaN for a missing value. Raise UnfitColumnError if it cannot be read.

    Without `is_strict`, nothing is inferred, and no value depends on the other rows.
    """
    match = found.match
    if match.has_foreign_unit:
        raise UnfitColumnError(
            f"its unit is not one of {match.name}; {mapping_lines(found, *list(match.column.units)[:2])}"
        )
    result, converted = _parse(sheet, found, raw, mark)
    values, unit = result.values, match.unit
    values[np.isinf(values) | (values == NO_VALUE)] = np.nan
    is_default = (values == DEFAULT_DIGITAL_TILT[0]) & (match.name == "digital_tilt_deg")
    if is_strict and match.column.units:
        try:
            unit = infer_unit(
                found, values[~(np.isnan(values) | is_default | np.isin(values, _LARGE_FILLERS))], peer_unit
            )
        except AmbiguousUnitError as error:
            raise UnfitColumnError(
                f"its unit cannot be told from its values; {mapping_lines(found, *error.args)}"
            ) from None
        if unit != match.unit and (unit != next(iter(match.column.units)) or match.name.endswith("_mbps")):
            result.notes.append(f"its unit is taken to be {unit}, which is the only one that fits its values")
        result.found = replace(found, match=replace(match, unit=unit))
    if is_strict and match.name.endswith("_pct") and greatest(values) <= 1:
        line = int(sheet.lines[np.nanargmax(values)])
        values *= 100 if sheet.page.is_shown_as_percent(line, found.index) else 1
    result.values = values = match.column.convert(values, unit)
    values[is_default] = DEFAULT_DIGITAL_TILT[1]
    if converted is not None:
        values[~np.isnan(converted)] = converted[~np.isnan(converted)]
    _without_fillers(sheet, result, is_strict)
    if is_strict:
        _require_plausible(found, values)
    return result
