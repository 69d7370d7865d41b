"""Finding the cell of a measured PCI or cell id. Networks reuse both, so technology, carrier and distance decide."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from ranpilot.arrays import Floats, Indices, are_known_to_differ
from ranpilot.drivetest.readers.cell_table import MAX_REACH_M, CellTable
from ranpilot.drivetest.readers.identity import CellId, match_ids
from ranpilot.drivetest.tables import NO_CELL, Cells
from ranpilot.radio.carriers import LTE, technology_of_carrier
from ranpilot.radio.geometry import distance_m

_CARRIERS = 1 << 22
MAX_DISTANCES = 1 << 21
"""The number of distances that are computed at once."""


@dataclass(frozen=True)
class Positions:
    """Where the handset was at each row."""

    longitude: Floats
    latitude: Floats


@dataclass(frozen=True)
class _Unlisted:
    name: str
    pci: float
    arfcn: float
    technology: float
    site: str = ""


@dataclass(frozen=True)
class _Identified:
    """The rows of a log that state one cell id on one carrier."""

    id: CellId
    name: str
    carrier: float
    rows: Indices
    listed: Indices
    """For each of them, the table's cell with that id, or `NO_CELL`."""


def _groups(codes: Floats) -> Iterator[Indices]:
    """Yield the rows of each distinct known code."""
    (known,) = (~np.isnan(codes)).nonzero()
    if known.size:
        order = known[codes[known].argsort(kind="stable")]
        ordered = codes[order]
        (lasts,) = (ordered[1:] != ordered[:-1]).nonzero()
        yield from (order[start:stop] for start, stop in pairwise([0, *(lasts + 1).tolist(), None]))


def _commonest(values: Floats) -> float:
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    return float(distinct[counts.argmax()]) if distinct.size else np.nan


class Resolver:
    """Numbers a log's cells: first the table's rows, and then the cells that were measured but are not in it."""

    def __init__(self, table: CellTable, *, has_two_legs: bool) -> None:
        self._table, self._has_two_legs = table, has_two_legs
        self._numbers: dict[str, int] = {}
        self._unlisted: list[_Unlisted] = []
        self._fitting: dict[float, Indices] = {}
        """The table's rows for each PCI, carrier and leg, since a cell turns up in many columns of neighbours."""
        self._named_by_pci: dict[float, list[int]] = {}
        """Unlisted cells that are known by their id, so that they are also recognised as neighbours."""

    def _unlisted_cell(self, cell: _Unlisted) -> int:
        if cell.name not in self._numbers:
            self._numbers[cell.name] = len(self._table) + len(self._unlisted)
            self._unlisted.append(cell)
        return self._numbers[cell.name]

    def attribute(self, name: str, cells: Indices) -> Floats:
        """Return the `arfcn` or the `technology` of each cell, with NaN at `NO_CELL`."""
        extra = [*(getattr(cell, name) for cell in self._unlisted), np.nan]
        return np.append(self._table[name], extra)[cells]

    def _listed(self, rows: Sequence[int], carrier: float, technology: float, *, is_stated: bool) -> Indices:
        """Return those of the table's rows that fit. If none is on a carrier that is only likely, it excludes none."""
        candidates = np.array(rows, dtype=np.intp)
        candidates = candidates[~are_known_to_differ(self._table["technology"][candidates], technology)]
        on_carrier = candidates[~are_known_to_differ(self._table["arfcn"][candidates], carrier)]
        if not on_carrier.size and candidates.size:  # An NR log gives the SSB's ARFCN, and a table often the carrier's.
            on_carrier = candidates[self._table.covers(carrier, candidates)]
        return on_carrier if on_carrier.size or is_stated else candidates

    def by_pci(self, pci: Floats, arfcn: Floats, likely_arfcn: Floats, leg: Floats, positions: Positions) -> Indices:
        """Return each row's cell by its PCI. `likely_arfcn` is used where `arfcn` is unknown."""
        found, is_stated = np.full(len(pci), NO_CELL, dtype=np.intp), ~np.isnan(arfcn)
        carrier = np.where(is_stated, arfcn, likely_arfcn)
        codes = ((pci * _CARRIERS + np.fmax(carrier + 1, 0)) * 2 + is_stated) * 8 + np.fmax(leg, 0)
        for rows in _groups(codes):
            first = rows[0]
            if (listed := self._fitting.get(codes[first])) is None:
                listed = self._fitting[codes[first]] = self._listed(
                    self._table.by_pci.get(pci[first], []), carrier[first], leg[first], is_stated=is_stated[first]
                )
            if len(listed) == 1 and self._table.is_compact:
                found[rows] = listed[0]
                continue
            if listed.size:
                found[rows] = self._nearest(listed, rows, positions)
            if (lost := rows[found[rows] == NO_CELL]).size:
                found[lost] = self._heard_only(pci[first], carrier[first], leg[first])
        return found

    def _heard_only(self, pci: float, carrier: float, leg: float) -> int:
        carrier = self._table.carrier_of(carrier)
        for number in self._named_by_pci.get(pci, []):
            named = self._unlisted[number - len(self._table)]
            if not are_known_to_differ(np.array([named.arfcn, named.technology]), np.array([carrier, leg])).any():
                return number
        name = f"LTE PCI {pci:.0f}" if self._has_two_legs and leg == LTE else f"PCI {pci:.0f}"
        name += f" on {carrier:.0f}" if carrier > 0 else ""
        technology = leg if np.isnan(carrier) else float(technology_of_carrier(carrier))
        return self._unlisted_cell(_Unlisted(name, pci, carrier, technology))

    def _by_id(
        self, ids: Sequence[CellId], codes: Floats, arfcn: Floats, positions: Positions
    ) -> Iterator[_Identified]:
        if not ids:
            return
        ids = match_ids(ids, self._table.by_key)
        numbers = {item.key: float(number) for number, item in enumerate(ids)}
        by_code = np.array([*(numbers[item.key] for item in ids), np.nan])
        distinct = by_code[np.nan_to_num(codes, nan=-1).astype(np.intp)]
        for rows in _groups(distinct):
            item = ids[int(distinct[rows[0]])]
            # A row that states no carrier is on the cell's usual one.
            carriers = np.where(np.isnan(arfcn[rows]), np.nan_to_num(_commonest(arfcn[rows]), nan=-1), arfcn[rows])
            for part in (rows[group] for group in _groups(carriers)):
                carrier = _commonest(arfcn[part])
                candidates = self._listed(self._table.by_key.get(item.key, []), carrier, np.nan, is_stated=False)
                listed = self._nearest(candidates, part, positions) if candidates.size else np.full(len(part), NO_CELL)
                name = f"cell {item.label}" + (f" on {carrier:.0f}" if len(part) < len(rows) else "")
                yield _Identified(item, name, carrier, part, listed)

    def serving(
        self,
        ids: Sequence[CellId],
        codes: Floats,
        pci: Floats,
        arfcn: Floats,
        likely: Floats,
        leg: Floats,
        positions: Positions,
    ) -> Indices:
        """Return each row's serving cell: by a whole id that the table lists, or else by a listed PCI, or
        else as logged.
        """
        found = np.full(len(pci), NO_CELL, dtype=np.intp)

        def by_pci(resolver: Resolver) -> Indices:
            rest = resolver.by_pci(np.where(found == NO_CELL, pci, np.nan), arfcn, likely, leg, positions)
            return np.where(found == NO_CELL, rest, found)

        groups = list(self._by_id(ids, codes, arfcn, positions))
        for group in groups:
            if group.id.is_whole:
                found[group.rows] = group.listed
        if groups:
            # On a resolver of its own, so that a PCI outside the table does not become a cell yet.
            found = by_pci(Resolver(self._table, has_two_legs=False))
            found[found >= len(self._table)] = NO_CELL
        for group in groups:
            rows, carrier = group.rows, group.carrier
            found[rows] = np.where(found[rows] == NO_CELL, group.listed, found[rows])
            lost = rows[(found[rows] == NO_CELL) & (group.id.is_whole | np.isnan(pci[rows]))]
            if lost.size:
                technology = _commonest(leg[lost]) if np.isnan(carrier) else float(technology_of_carrier(carrier))
                cell = _Unlisted(
                    group.name, _commonest(pci[lost]), self._table.carrier_of(carrier), technology, group.id.site
                )
                found[lost] = number = self._unlisted_cell(cell)
                self._named_by_pci.setdefault(cell.pci, []).append(number)
        return by_pci(self)

    def _nearest(self, candidates: Indices, rows: Indices, positions: Positions) -> Indices:
        """Return each row's nearest candidate.

        Without positions, only a PCI or id that the table uses once is resolved.
        """
        longitude, latitude = self._table["longitude"][candidates], self._table["latitude"][candidates]
        found = []
        for part in np.array_split(rows, 1 + len(rows) * len(candidates) // MAX_DISTANCES):
            distance = distance_m(positions.longitude[part, None], positions.latitude[part, None], longitude, latitude)
            distance[np.isnan(distance)] = 0 if len(candidates) == 1 else np.inf
            found.append(np.where(distance.min(axis=1) <= MAX_REACH_M, candidates[distance.argmin(axis=1)], NO_CELL))
        return np.concatenate(found)

    def cells(self, wanted: Indices) -> tuple[Cells, Indices]:
        """Return these rows of the table and every unlisted cell, with the new index of each cell number."""
        rows, unlisted = wanted[(wanted >= 0) & (wanted < len(self._table))], self._unlisted
        places = np.full(len(self._table) + len(unlisted) + 1, NO_CELL, dtype=np.intp)
        places[np.append(rows, len(self._table) + np.arange(len(unlisted)))] = np.arange(len(rows) + len(unlisted))
        sites = {cell.site: -1.0 - number for number, cell in enumerate(unlisted)} | {"": np.nan}
        known = {name: [getattr(cell, name) for cell in unlisted] for name in ("pci", "arfcn", "technology")}
        known["site"] = [sites[cell.site] for cell in unlisted]
        return self._table.cells(rows).with_unlisted([cell.name for cell in unlisted], known), places
