"""Choosing, for each column that ranpilot uses, the best header whose values fit it."""

from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from ranpilot.arrays import greatest
from ranpilot.drivetest.readers.columns import ROLES, SIGHTING
from ranpilot.drivetest.readers.headers import Found
from ranpilot.drivetest.readers.identity import technology
from ranpilot.drivetest.readers.numbers import ValueFault, decimal_mark, parse_numbers
from ranpilot.drivetest.readers.roles import is_a_role_column
from ranpilot.drivetest.readers.sheet import Labels, Sheet, in_one_piece
from ranpilot.drivetest.readers.times import parse_times
from ranpilot.drivetest.readers.units import PEERS
from ranpilot.drivetest.readers.values import NO_SERVICE, NO_VALUE, UnfitColumnError, read_numbers
from ranpilot.radio.carriers import NR_PCIS, SECTORS_PER_ENB

OUT_OF_SERVICE = "is_out_of_service"
"""The key of a sheet's values that are 1 where a row says in words that the handset had no service."""
TIMES_TRIED = 200


def _decimal_mark(sheet: Sheet, table: Any) -> str | None:
    columns = [table[str(item.index)] for item in sheet.layout.found if item.match.column.kind == "number"]
    if any(column.type != pa.string() for column in columns):
        return "."
    return next(filter(None, (decimal_mark(Labels.of(column).values) for column in columns)), None)


def _require_fitting_text(found: Found, raw: Any, has_rivals: bool) -> None:
    name = found.match.name
    if name in ROLES and not is_a_role_column(name, Labels.of(raw)):
        raise UnfitColumnError("its values do not say which cell is serving")
    if name.endswith("technology") and (found.match.is_guess or has_rivals):
        if np.isnan(list(map(technology, Labels.of(raw).values))).all():
            raise UnfitColumnError("its values are not technologies")
    elif name == "time" and (found.match.is_guess or has_rivals):
        try:
            parse_times(in_one_piece(raw).drop_null()[:TIMES_TRIED])
        except ValueFault:
            raise UnfitColumnError("its values are not times") from None


def _choose(sheet: Sheet, key: str, table: Any, mark: str | None, is_strict: bool) -> None:
    """Put the first candidate that fits and is not empty into the sheet, or else an empty one."""
    candidates, failures, empty = sheet.layout.candidates[key], list[tuple[Found, str]](), None
    peer = sheet.layout.candidates.get(key.replace(candidates[0].match.name, PEERS.get(candidates[0].match.name, "")))
    is_inferred = peer and peer[0].match.key in sheet and (not peer[0].match.unit or key == "power_dbm")
    peer_unit = sheet.found[peer[0].match.key].match.unit if peer and is_inferred else ""
    for found in candidates if is_strict else candidates[:1]:
        raw = table[str(found.index)]
        try:
            if found.match.column.kind == "text":
                if raw.null_count < len(raw) or not is_strict:
                    _require_fitting_text(found, raw, len(candidates) > 1)
                    sheet.found[key], sheet.texts[key] = found, raw
                    return
                continue
            read = read_numbers(sheet, found, raw, mark, is_strict=is_strict, peer_unit=peer_unit)
        except UnfitColumnError as error:
            sheet.remarks.left_out[found.index] = str(error)
            failures.append((found, str(error)))
            continue
        if read.has_no_service is not None and found.match.name in ("rsrp_dbm", "pci", "sinr_db"):
            sheet.values[OUT_OF_SERVICE] = np.fmax(sheet.numbers(OUT_OF_SERVICE), read.has_no_service)
        if np.isnan(read.values).all():
            empty = empty or read
            continue
        sheet.found[key], sheet.values[key] = read.found, read.values
        for note in read.notes:
            sheet.note(f"in the column {found.header!r}, {note}.")
        return
    if empty and not failures:
        sheet.found[key], sheet.values[key] = empty.found, empty.values
    for found, why in [failure for failure in failures if not failure[0].match.is_guess][:1]:
        is_minor = found.match.column.is_extra or why.startswith("it is always")
        (sheet.note if is_minor else sheet.ask)(f"the column {found.header!r} was left out, because {why}.")


def _take_ids_for_pcis(sheet: Sheet) -> None:
    """Some tools call the PCI a cell id. A whole id is larger than any PCI, and a sector needs its site."""
    for key, found in list(sheet.found.items()):
        match, pci = found.match, key.replace(found.match.name, "pci")
        has_site = any(item.match.name.startswith("site_") for item in sheet.found.values())
        if match.name not in ("cell_id", "eci") or match.is_mapped or has_site or pci in sheet:
            continue
        labels = sheet.labels(key)
        parsed = parse_numbers(labels.values, ".", is_integer=True)
        numbers = np.where((parsed.numbers == NO_VALUE) | (parsed.numbers < 0), np.nan, parsed.numbers)
        least_wanted = SECTORS_PER_ENB if match.name == "cell_id" and not match.leg else 1
        if (
            not parsed.units
            and parsed.is_word[labels.codes].mean() < 0.5
            and least_wanted <= greatest(numbers) < NR_PCIS
        ):
            del sheet.found[key], sheet.texts[key]
            sheet.found[pci] = replace(found, match=replace(match, name="pci", column=SIGHTING["pci"]))
            # Under a header like this, 0 usually means that there is no cell.
            is_filler = (numbers == 0) & (match.name == "cell_id")
            sheet.values[pci] = np.where(is_filler, np.nan, numbers)[labels.codes]


def choose_columns(sheet: Sheet, table: Any, *, is_strict: bool) -> Sheet:
    """Fill a sheet from an Arrow table of its candidate columns, which are named by their index."""
    mark = _decimal_mark(sheet, table)
    for key in sorted(sheet.layout.candidates, key=lambda key: sheet.layout.candidates[key][0].match.name in PEERS):
        _choose(sheet, key, table, mark, is_strict)
    if sheet.layout.kind == "drive" and is_strict:
        _take_ids_for_pcis(sheet)
        if (
            "technology" in sheet
            and (lost := sheet.labels("technology").map(lambda text: bool(NO_SERVICE.search(text)))).any()
        ):
            sheet.values[OUT_OF_SERVICE] = np.fmax(sheet.numbers(OUT_OF_SERVICE), lost)
    return sheet
