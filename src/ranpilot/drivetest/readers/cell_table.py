"""A cell table, read once however many drives share it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ranpilot.arrays import Flags, Floats, Indices, first_known, greatest, least
from ranpilot.drivetest.msi import MsiPattern
from ranpilot.drivetest.readers.conventions import A3_COLUMNS, settle_conventions
from ranpilot.drivetest.readers.identity import cell_ids, technologies
from ranpilot.drivetest.readers.samples import position
from ranpilot.drivetest.readers.sheet import Sheet
from ranpilot.drivetest.tables import Cells, cell_key
from ranpilot.errors import InputError
from ranpilot.radio.carriers import FIRST_NR_ARFCN, LEGACY, lies_within, technology_of_carrier
from ranpilot.radio.geometry import distance_m

MAX_REACH_M = 35_000
MAX_CELLS_A_DRIVE = 2000
"""Of a larger table, a drive keeps the cells that it heard and this many of the nearest."""
_AS_THEY_ARE = (
    *("pci", "arfcn", "horizontal_beamwidth_deg", "height_m", "bandwidth_mhz", "power_dbm", "max_power_dbm"),
    *("a2_threshold_dbm", "a5_threshold_dbm", "a3_offset_db", "a3_hysteresis_db", "pdcch_symbols"),
    *("min_electrical_tilt_deg", "max_electrical_tilt_deg"),
)
_IDENTITY = ["key", "name", "technology", "pci", "arfcn", "longitude", "latitude", "azimuth_deg"]
_TEXT = ("name", "key", "site_id", "site_name", "neighbors", "antenna_id", "antenna_pattern")
_UNLOCKED = {"", "no", "n", "false", "f", "0", "0.0", "unlocked", "off", "free", "否"}


def _beamwidth_deg(scenario: str) -> float:
    """Return the vertical beamwidth of a vendor's beam scenario, such as DEFAULT or SCENARIO_7."""
    if not scenario:
        return np.nan
    number = int(found[0]) if (found := re.search(r"\d{1,3}", scenario)) else 0
    return 6.0 if number <= 5 else 12.0 if number <= 11 else 25.0


def cell_columns(sheet: Sheet) -> dict[str, np.ndarray]:
    """Return a cell table's columns. Each row's values depend on that row alone."""
    numbers = {name: sheet.numbers(name) for name in _AS_THEY_ARE}
    (longitude, latitude), (codes, distinct) = position(sheet), cell_ids(sheet)
    text, ids = {name: sheet.labels(name).rows() for name in _TEXT}, [distinct[code] for code in codes.tolist()]
    text["name"] = [
        name or item.label or f"PCI {pci:.0f}"
        for name, item, pci in zip(text["name"], ids, numbers["pci"].tolist(), strict=True)
    ]
    text["key"] = [item.key or cell_key(name) for item, name in zip(ids, text["name"], strict=True)]
    text["site_id"] = [site or item.site for site, item in zip(text["site_id"], ids, strict=True)]
    mechanical, digital = sheet.numbers("mechanical_tilt_deg"), sheet.numbers("digital_tilt_deg")
    tilt = sheet.values.get("total_tilt_deg")
    if tilt is None:  # Only a scenario's table has no total. Its missing part counts as zero, as it did in training.
        tilt = first_known(first_known(mechanical, sheet.numbers("tilt_deg")) + np.nan_to_num(digital), digital)
    return {
        **{name: np.array(values, dtype=object) for name, values in text.items()},
        **numbers,
        "technology": first_known(technologies(sheet, "technology"), technology_of_carrier(numbers["arfcn"])),
        "longitude": longitude,
        "latitude": latitude,
        "azimuth_deg": (sheet.numbers("azimuth_deg") + np.nan_to_num(sheet.numbers("digital_azimuth_deg"))) % 360,
        "tilt_deg": tilt,
        "mechanical_tilt_deg": first_known(mechanical, tilt - digital),
        "vertical_beamwidth_deg": first_known(
            sheet.numbers("vertical_beamwidth_deg"), sheet.labels("beam_scenario").map(_beamwidth_deg)
        ),
        "locked": sheet.labels("locked").map(lambda text: float(text.casefold() not in _UNLOCKED)),
    }


def _each_cell_once(sheet: Sheet, columns: dict[str, np.ndarray], is_strict: bool) -> Flags:
    """Return which rows to keep of a table that lists a cell twice. Raise InputError if the two rows disagree."""
    if len(set(zip(columns["key"], columns["name"], strict=True))) == len(sheet):
        return np.ones(len(sheet), dtype=bool)
    frame = pd.DataFrame(columns)
    is_repeat = frame.duplicated(_IDENTITY).to_numpy()
    if is_strict and (disagreeing := np.flatnonzero(is_repeat & ~frame.duplicated().to_numpy())).size:
        row = int(disagreeing[0])
        cells = frame.groupby(_IDENTITY, dropna=False).ngroup().to_numpy()
        first, stored = int((cells == cells[row]).argmax()), sheet.values | sheet.texts
        header = next(
            item.header for key, item in sheet.found.items() if str(stored[key][first]) != str(stored[key][row])
        )
        raise InputError(
            f"{sheet.source} lines {sheet.lines[first]} and {sheet.lines[row]}: both list the same cell but "
            f"disagree on {header!r}; keep the row that held during the drive"
        )
    return ~is_repeat


@dataclass
class CellTable:
    """The LTE and NR cells of a cell table, as columns."""

    columns: dict[str, np.ndarray]
    source: str = ""
    notes: list[str] = field(default_factory=list)
    questions: list[str] = field(default_factory=list)
    undecided_a3: dict[str, str] = field(default_factory=dict)
    """The header of each A3 column whose unit only a drive can show."""
    has_ids: bool = False
    patterns: dict[int, MsiPattern] = field(default_factory=dict)
    """The measured antenna pattern of each row that has one."""

    @classmethod
    def of(cls, sheets: Sequence[Sheet], *, is_strict: bool = True) -> "CellTable":
        """Return one table from its sheets. With `is_strict`, their conventions are checked."""
        if not sheets:
            return cls(
                {name: np.empty(0, dtype=object if name in _TEXT else float) for name in [*Cells.NUMBERS, *_TEXT]}
            )
        table, parts = (
            cls({}, sheets[0].source, has_ids=any(name in sheets[0] for name in ("cell_id", "eci", "nci"))),
            [],
        )
        for sheet in sheets:
            if is_strict:
                settle_conventions(sheet)
                bare = [key for key in A3_COLUMNS if key in sheet and not sheet.found[key].match.unit]
                table.undecided_a3 |= {key: sheet.found[key].header for key in bare if (sheet.numbers(key) > 0).any()}
            columns = sheet.prepared.get("cells") or cell_columns(sheet)
            is_kept = _each_cell_once(sheet, columns, is_strict) & (columns["technology"] != LEGACY)
            if not is_kept.all():
                columns = {name: values[is_kept] for name, values in columns.items()}
                sheet.note(f"{(~is_kept).sum()} rows are 2G or 3G cells, or repeats, and were not used.")
            parts.append(columns)
            table.notes += sheet.notes()
            table.questions += sheet.remarks.questions
        table.columns = (
            parts[0] if len(parts) == 1 else {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        )
        return table

    def __len__(self) -> int:
        return len(self.columns["name"])

    def __getitem__(self, name: str) -> Floats:
        return self.columns[name]

    @cached_property
    def _in_order(self) -> list[int]:
        """The rows by place and carrier, so that no choice between equal cells depends on the order of the file."""
        return list(np.lexsort((self["arfcn"], self["latitude"], self["longitude"])).tolist())

    @cached_property
    def by_pci(self) -> dict[float, list[int]]:
        """The rows that have each PCI."""
        found: dict[float, list[int]] = {}
        for row, pci in zip(self._in_order, self["pci"][self._in_order].tolist(), strict=True):
            found.setdefault(pci, []).append(row)
        return found

    @cached_property
    def by_key(self) -> dict[str, list[int]]:
        """The rows that have each id or name."""
        found: dict[str, list[int]] = {}
        for row in self._in_order:
            for key in {self.columns["key"][row], cell_key(self.columns["name"][row])}:
                found.setdefault(key, []).append(row)
        return found

    @cached_property
    def is_compact(self) -> bool:
        """Whether no two cells are known to be out of each other's reach."""
        longitude, latitude = self["longitude"], self["latitude"]
        across_m = distance_m(least(longitude), least(latitude), greatest(longitude), greatest(latitude))
        return bool(np.isnan(across_m) or across_m <= MAX_REACH_M)

    @cached_property
    def _tree(self) -> tuple[Any, Indices]:
        from scipy.spatial import KDTree

        placed = np.flatnonzero(~np.isnan(self["longitude"]))
        return KDTree(_on_the_globe(self["longitude"][placed], self["latitude"][placed])), placed

    def around(self, longitude: Floats, latitude: Floats) -> Indices:
        """Return the rows that may matter to a route, which is given as some of its points."""
        if len(self) <= MAX_CELLS_A_DRIVE:
            return np.arange(len(self))
        tree, placed = self._tree
        if not placed.size or not longitude.size:
            return placed[:0]
        each = min(len(placed), max(50, MAX_CELLS_A_DRIVE // len(longitude)))
        return np.asarray(placed[np.unique(tree.query(_on_the_globe(longitude, latitude), each)[1])])

    def covers(self, arfcn: float, rows: Indices) -> Flags:
        """Return whether an ARFCN lies within the NR carrier of each of these rows."""
        return np.asarray(lies_within(arfcn, self["arfcn"][rows], self["bandwidth_mhz"][rows]))

    @cached_property
    def _carriers(self) -> Indices:
        return np.unique(self["arfcn"], return_index=True)[1]

    def carrier_of(self, arfcn: float) -> float:
        """Return the table's nearest carrier that holds an SSB's ARFCN, or else that ARFCN itself."""
        if not arfcn >= FIRST_NR_ARFCN or arfcn in self["arfcn"][self._carriers]:
            return arfcn
        carriers = self["arfcn"][self._carriers[self.covers(arfcn, self._carriers)]]
        return float(min(carriers, key=lambda carrier: abs(carrier - arfcn), default=arfcn))

    def _relations(self, row: int) -> frozenset[int] | None:
        """Return the PCIs in a cell's neighbour list, or None if it has none.

        Entries are PCIs, `site_carrier_pci` or names.
        """
        if not (text := self.columns["neighbors"][row]):
            return None
        entries, pcis = re.findall(r"[^\s,;|\[\]'\"]+", text), set()
        for entry in entries:
            if numbered := re.fullmatch(r"(?:\w+_\d+_)?(\d{1,4})(?:\.0)?", entry):
                pcis.add(float(numbered[1]))
            else:
                pcis.update(self["pci"][self.by_key.get(cell_key(entry), [])].tolist())
        known = frozenset(int(pci) for pci in pcis if not np.isnan(pci))
        return known if known or not entries else None

    def cells(self, rows: Indices) -> Cells:
        """Return some of the rows."""
        chosen = (
            self.columns if len(rows) == len(self) else {name: values[rows] for name, values in self.columns.items()}
        )
        places = [
            f"{x:.3f},{y:.3f}" for x, y in zip(chosen["longitude"].tolist(), chosen["latitude"].tolist(), strict=True)
        ]
        named = [site or name for site, name in zip(chosen["site_id"], chosen["site_name"], strict=True)]
        sites = [cell_key(site) or place for site, place in zip(named, places, strict=True)]
        # An antenna's id may be unique only within its site.
        antennas = [own and f"{place} {own}" for own, place in zip(chosen["antenna_id"], places, strict=True)]
        return Cells(
            name=chosen["name"].tolist(),
            key=chosen["key"].tolist(),
            neighbor_pcis=list(map(self._relations, rows.tolist())),
            site_names=[tuple(filter(None, pair)) for pair in zip(chosen["site_id"], chosen["site_name"], strict=True)],
            antenna_pattern=list(map(self.patterns.get, rows.tolist())),
            **{name: chosen[name] for name in Cells.NUMBERS if name not in ("site", "antenna")},
            site=_numbered(sites),
            antenna=_numbered(antennas),
        )


def _numbered(names: list[str]) -> Floats:
    numbers = {name: float(number) for number, name in enumerate(names)} | {"nan,nan": np.nan, "": np.nan}
    return np.array([numbers[name] for name in names])


def _on_the_globe(longitude: Floats, latitude: Floats) -> Floats:
    east, north = np.radians(longitude), np.radians(latitude)
    return np.column_stack([np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)])
