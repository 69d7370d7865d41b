"""A network on a traced city, and its true KPIs."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from ranpilot.arrays import Floats, Indices
from ranpilot.city.equipment import A3_HYSTERESIS_DB, Antenna, Cell
from ranpilot.city.file import City
from ranpilot.city.propagation import Propagation
from ranpilot.city.subscribers import Subscribers
from ranpilot.city.traffic import Service, TrafficModel, after_handovers, best_cells, serve

SLOWEST_MBPS = 1.0
"""In the typical throughput, a subscriber who gets less than this, or nothing, counts as getting this."""
OFF_MW = 1e-9


@dataclass(frozen=True)
class Fault:
    """Something that is wrong with a network: a setting, or wiring that the cell table does not show."""

    kind: str
    cells: tuple[str, ...]
    detail: str


@dataclass(frozen=True)
class SubscriberKpis:
    """What the subscribers of a whole city truly get."""

    typical_mbps: float
    """The geometric mean of their throughput, so that taking from the poorly served does not pay."""
    p5_mbps: float
    no_service_pct: float
    mean_load_pct: float
    highest_load_pct: float


@dataclass(frozen=True, eq=False)
class CityNetwork:
    """A network with its subscribers. It is immutable: each change returns a new one."""

    city: City = field(repr=False)
    seed: int
    antennas: tuple[Antenna, ...] = field(repr=False)
    cells: tuple[Cell, ...] = field(repr=False)
    subscribers: Subscribers = field(repr=False)
    traffic: TrafficModel
    to_places: Propagation = field(repr=False)
    to_route: Propagation = field(repr=False)
    faults: tuple[Fault, ...] = ()
    """The faults that were planted and have not been repaired by a site visit."""

    def with_antenna(self, number: int, **values: Any) -> "CityNetwork":
        """Return the network with some fields of one antenna replaced."""
        new = replace(self.antennas[number], **values)
        return replace(self, antennas=(*self.antennas[:number], new, *self.antennas[number + 1 :]))

    def with_cell(self, number: int, **values: Any) -> "CityNetwork":
        """Return the network with some fields of one cell replaced."""
        return replace(
            self, cells=(*self.cells[:number], replace(self.cells[number], **values), *self.cells[number + 1 :])
        )

    def site_of(self, cell: int) -> int:
        """Return the number of a cell's site."""
        return self.antennas[self.cells[cell].antenna].site

    def cells_of(self, site: int) -> list[int]:
        """Return the numbers of a site's cells."""
        return [number for number in range(len(self.cells)) if self.site_of(number) == site]

    @cached_property
    def band(self) -> Indices:
        """Each cell's index in `BANDS`."""
        return np.array([cell.band for cell in self.cells])

    @cached_property
    def hold_db(self) -> Floats:
        """The lead that the second cell needs to take a handset from the first, as [cell, cell]."""
        margin_db = np.array([cell.a3_offset_db + A3_HYSTERESIS_DB for cell in self.cells])
        hold = margin_db[:, None].repeat(len(self.cells), axis=1)
        for number, cell in enumerate(self.cells):
            if cell.missing_neighbors:
                hold[number, list(cell.missing_neighbors)] = np.inf
        return hold

    def levels_mw(self, points: Propagation) -> np.ndarray:
        """Return each cell's RSRP outdoors, as [cell, point]."""
        power = np.array([10 ** (cell.power_dbm / 10) if cell.is_on else OFF_MW for cell in self.cells], np.float32)
        gains = [points.gain(self.antennas[cell.wired_to], cell.band) for cell in self.cells]
        return np.asarray(power[:, None] * gains)

    @cached_property
    def service(self) -> Service:
        """What each subscriber gets, and what each cell carries."""
        outdoors, people = self.levels_mw(self.to_places), self.subscribers
        level = outdoors.take(people.place, axis=1) * people.through_walls.take(self.band, axis=0)
        first = best_cells(outdoors, self.band)[people.came_from]
        return serve(level, after_handovers(level, first, self.band, self.hold_db), self.band, self.traffic)

    @cached_property
    def typical_mbps(self) -> float:
        """The geometric mean of the subscribers' throughput."""
        return float(np.exp(np.log(np.maximum(self.service.mbps, SLOWEST_MBPS)).mean()))

    def kpis(self) -> SubscriberKpis:
        """Return what the subscribers truly get."""
        service = self.service
        load = 100 * service.load[[cell.is_on for cell in self.cells] if any(c.is_on for c in self.cells) else ...]
        return SubscriberKpis(
            typical_mbps=self.typical_mbps,
            p5_mbps=float(np.partition(service.mbps, rank := len(service.mbps) // 20)[rank]),
            no_service_pct=100 * float(1 - service.is_served.mean()),
            mean_load_pct=float(load.mean()),
            highest_load_pct=float(load.max()),
        )
