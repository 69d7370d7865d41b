"""Which cell a row names: its site and sector, or its ECI. And which technology."""

import re
from dataclasses import dataclass

import numpy as np

from ranpilot.arrays import Floats, Indices
from ranpilot.drivetest.readers.sheet import NO_VALUE, Sheet
from ranpilot.drivetest.tables import cell_key
from ranpilot.radio.carriers import LARGEST_ECI, LEGACY, LTE, NR, SECTORS_PER_ENB

_TECHNOLOGIES = {
    LEGACY: re.compile(r"[23]\.?\d?G|GSM|GPRS|EDGE|UMTS|W?CDMA|HS[DU]?PA|EV-?DO|TD-?SCDMA", re.IGNORECASE),
    NR: re.compile(r"5G|NR|N?SA\b|EN-?DC|LTE.*NR", re.IGNORECASE),
    LTE: re.compile(r"4\.?\d?G|LTE|E-?UTRA", re.IGNORECASE),
}
_NO_ID = {"-1", str(NO_VALUE), str(LARGEST_ECI), str(2**63 - 1)}
_POINT_ZERO = re.compile(r"(?<=\d)[.,]0+(?=_|$)")
_ID_COLUMNS = ("site_id", "site_hex", "cell_id", "eci")


@dataclass(frozen=True)
class CellId:
    label: str
    """As the file has it."""
    key: str
    """The same for an ECI as for its site and sector."""
    site: str = ""

    @property
    def is_whole(self) -> bool:
        """A bare sector number recurs at every site."""
        return "_" in self.key or not self.key.isdigit() or int(self.key) >= SECTORS_PER_ENB


NO_ID = CellId("", "")


def technology(label: str) -> float:
    return next((code for code, pattern in _TECHNOLOGIES.items() if pattern.match(label)), np.nan)


def technologies(sheet: Sheet, key: str) -> Floats:
    return np.asarray(sheet.labels(key).map(technology)) if key in sheet else np.full(len(sheet), np.nan)


def cell_id(site: str, site_hex: str, sector: str, eci: str) -> CellId:
    site, sector, eci = (
        "" if text in _NO_ID else text for text in (_POINT_ZERO.sub("", t) for t in (site, sector, eci))
    )
    if not site and re.fullmatch(r"[0-9a-fA-F]{1,8}", site_hex):
        site = str(int(site_hex, 16))
    whole = (eci if eci != "0" else "") or sector
    label = f"{site}_{sector}" if site and sector else whole
    if re.fullmatch(r"[0-9]{3,9}", whole) and SECTORS_PER_ENB <= int(whole) < LARGEST_ECI:
        enb, number = divmod(int(whole), SECTORS_PER_ENB)
        if eci or not site.isdecimal() or site.lstrip("0") == str(enb):
            # The ECI is logged as one number, so it never mixes one cell's site with the next one's sector.
            split = f"{enb}_{number}"
            return CellId(split if site and eci and site.isdecimal() else label, split, site or str(enb))
    return CellId(label, cell_key(label), site) if label else NO_ID


def cell_ids(sheet: Sheet) -> tuple[Indices, list[CellId]]:
    """For each row, its place in a list of the distinct ids."""
    if "cell_id" not in sheet and "eci" not in sheet:
        return np.zeros(len(sheet), dtype=np.intp), [NO_ID]
    columns, codes = [sheet.labels(name) for name in _ID_COLUMNS], np.zeros(len(sheet), dtype=np.intp)
    for column in columns:
        if len(column.values) > 1:
            codes = np.unique(codes * len(column.values) + column.codes, return_inverse=True)[1]
    rows = np.unique(codes, return_index=True)[1]
    parts = ([column.values[code] for code in column.codes[rows].tolist()] for column in columns)
    return codes, list(map(cell_id, *parts)) or [NO_ID]
