"""Which cell a row names, by its site and sector or by its ECI or NCI, and which technology it is on."""

import re
from collections import Counter
from collections.abc import Container, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import cast

import numpy as np

from ranpilot.arrays import Floats, Indices
from ranpilot.drivetest.readers.sheet import Sheet
from ranpilot.drivetest.tables import cell_key
from ranpilot.radio.carriers import FIRST_NR_ARFCN, LARGEST_ECI, LEGACY, LTE, NR, SECTOR_BITS, SECTORS_PER_ENB

_TECHNOLOGIES = {
    LEGACY: re.compile(r"[23]\.?\d?G|GSM|GPRS|EDGE|UMTS|W?CDMA|HS[DU]?PA|EV-?DO|TD-?SCDMA", re.IGNORECASE),
    NR: re.compile(r"5G|NR|N?SA\b|EN-?DC|LTE.*NR", re.IGNORECASE),
    LTE: re.compile(r"4\.?\d?G|LTE|E-?UTRA", re.IGNORECASE),
}
_NO_ID = {"-1", *map(str, (2**31 - 1, LARGEST_ECI, 2**36 - 1, 2**63 - 1))}
_POINT_ZERO = re.compile(r"(?<=\d)[.,]0+(?=_|$)")
_GLOBAL_ID = re.compile(r"\d{1,3}[-_:]\d{1,3}[-_:](\d{4,11})|\d{3}[-_:]\d{1,3}[-_:](\d+)[-_:](\d+)")
"""An id that starts with its country and network codes."""
_ID_COLUMNS = ("site_id", "site_hex", "cell_id", "eci", "nci")


@dataclass(frozen=True)
class CellId:
    """A cell's id, as one file gives it."""

    label: str
    """The id as the file has it."""
    key: str
    """The id in a standard form, which is the same for an ECI as for its site and sector."""
    site: str = ""
    number: int | None = None
    """The whole id, if the file gives it as one number."""

    @property
    def is_whole(self) -> bool:
        """Whether it is more than a sector number, which recurs at every site."""
        return "_" in self.key or not self.key.isdigit() or int(self.key) >= SECTORS_PER_ENB


NO_ID = CellId("", "")


def technology(label: str) -> float:
    """Return the code of the technology that a label such as `5G NSA` names, or NaN."""
    return next((code for code, pattern in _TECHNOLOGIES.items() if pattern.match(label)), np.nan)


def technologies(sheet: Sheet, key: str) -> Floats:
    """Return each row's technology from a column of labels."""
    return np.asarray(sheet.labels(key).map(technology)) if key in sheet else np.full(len(sheet), np.nan)


@lru_cache(maxsize=1 << 12)
def cell_id(site: str, site_hex: str, sector: str, eci: str, nci: str, is_nr: bool) -> CellId:
    """Return the id that some columns give.

    An NCI is not split, because each network chooses where its site id ends.
    """
    site, sector, eci, nci = (
        "" if (bare := _POINT_ZERO.sub("", text)) in _NO_ID else bare for text in (site, sector, eci, nci)
    )
    if not site and re.fullmatch(r"[0-9a-fA-F]{1,8}", site_hex):
        site = str(int(site_hex, 16))
    eci, nci = ("" if text == "0" else text for text in (eci, nci))
    whole = (nci if is_nr or not eci else "") or eci or sector
    is_nr |= whole == nci != ""
    if parts := _GLOBAL_ID.fullmatch(whole):
        whole = parts[1] or f"{parts[2]}_{parts[3]}"
    label = f"{site}_{sector}" if site and sector else whole
    if not re.fullmatch(r"[0-9]{3,11}", whole) or int(whole) < SECTORS_PER_ENB:
        is_hex = re.fullmatch(r"(?=.*[a-fA-F])(0x)?[0-9a-fA-F]{6,9}", whole)
        return CellId(label, cell_key(label), site, int(whole, 16) if is_hex else None) if label else NO_ID
    number = int(whole)
    for bits in SECTOR_BITS if site.isdecimal() else ():
        if number >> bits == int(site):
            key = f"{number >> bits}_{number % (1 << bits)}"
            return CellId(key if whole != sector else label, key, site, number)
    if is_nr or number >= LARGEST_ECI or (site.isdecimal() and whole == sector):
        return CellId(label, cell_key(label), site, number)
    # A logger may update the site later than the ECI, so the ECI alone decides.
    key = "{}_{}".format(*divmod(number, SECTORS_PER_ENB))
    return CellId(key if site.isdecimal() else label, key, site or key.partition("_")[0], number)


def cell_ids(sheet: Sheet, leg: str = "") -> tuple[Indices, list[CellId]]:
    """Return the distinct ids of a table, and before them each row's index into that list."""
    if "ids" in sheet.prepared:
        return cast(tuple[Indices, list[CellId]], sheet.prepared["ids"])
    columns = [
        sheet.labels(name if (name := f"{leg}{own}") in sheet or "site" not in own else own) for own in _ID_COLUMNS
    ]
    is_nr = (sheet.numbers(f"{leg}arfcn") >= FIRST_NR_ARFCN) | (leg == "nr:")
    if sheet.layout.kind == "cells":  # A phone also says 5G while it logs its LTE anchor, but a cell table does not.
        is_nr |= technologies(sheet, "technology") == NR
    codes = is_nr.astype(np.intp)
    for column in columns:
        if len(column.values) > 1:
            codes = np.unique(codes * len(column.values) + column.codes, return_inverse=True)[1]
    _, rows, codes = np.unique(codes, return_index=True, return_inverse=True)
    parts = ([column.values[code] for code in column.codes[rows].tolist()] for column in columns)
    return codes, list(map(cell_id, *parts, is_nr[rows].tolist())) or [NO_ID]


def _other_keys(item: CellId, bits: int) -> list[str]:
    """Return the keys that the same NR cell has in a table which splits, or joins, its id at this many bits."""
    if item.number is not None:
        return [f"{item.number >> bits}_{item.number % (1 << bits)}", str(item.number)]
    if (parts := re.fullmatch(r"(\d{1,10})_(\d{1,5})", item.key)) and int(parts[2]) < 1 << bits:
        number = int(parts[1]) << bits | int(parts[2])
        return [str(number), "{}_{}".format(*divmod(number, SECTORS_PER_ENB))]
    return []


def match_ids(ids: Sequence[CellId], keys: Container[str]) -> list[CellId]:
    """Return ids with the keys that a cell table has for them, where one gives an NCI and the other its two parts.

    A network splits all its NCIs at the same bit, so the split that matches the most cells is used.
    """
    lost = [item for item in ids if item.key and item.key not in keys]
    votes = Counter(
        bits for item in lost for bits in SECTOR_BITS if any(key in keys for key in _other_keys(item, bits))
    )
    if not votes:
        return list(ids)
    bits = max(SECTOR_BITS, key=votes.__getitem__)
    found = {item: next((key for key in _other_keys(item, bits) if key in keys), item.key) for item in lost}
    return [replace(item, key=found[item]) if item in found else item for item in ids]
