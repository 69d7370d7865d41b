"""The things that can be wrong with a tuned network, by the kind of ticket."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from ranpilot.city.changes import present_value
from ranpilot.city.drive import drive
from ranpilot.city.export import USERS_A_SUBSCRIBER
from ranpilot.city.faults import WIRING_FAULTS
from ranpilot.city.network import CityNetwork
from ranpilot.city.traffic import best_cells
from ranpilot.radio.geometry import moved
from ranpilot.toolbox.arguments import NewValue
from ranpilot.toolbox.handovers import CLEAR_LEAD_DB
from ranpilot.twin.records import Crowd
from ranpilot.worlds.network.actions import Action, Apply, Relation, Revert, Visit
from ranpilot.worlds.network.contract import TicketTerms
from ranpilot.worlds.network.meaning import LoggedChange, Meaning
from ranpilot.worlds.network.oracle import best_actions
from ranpilot.worlds.network.ticket import DAYS, Case, HiddenFault, Kind, date_of, site_name, with_values
from ranpilot.worlds.network.tuned import TunedNetwork
from ranpilot.worlds.network.work import Work

ORACLE_GAINS_PCT: dict[Kind, tuple[float, float]] = {
    "harmful_change": (6, 25),
    "wrong_table": (7, 25),
    "site_off": (5, 14),
    "crowd": (4, 10),
    "handover": (2, 25),
    "healthy": (0, 0),
}
"""A ticket is kept if the oracle's net gain lies in this range: it is clear, and it does not outweigh all others."""
POWER_SHARE, CROWDS_TRIED = 0.6, 12
"""A crowd is kept if changes of power alone give this share of the oracle's gain. The effect of moving an antenna
depends on the paths to a few crowded places, which no tool can know.
"""
SEEN_SAMPLES, SEEN_MISSED_HANDOVERS = 30, 6
"""A fault that needs a drive is put where a drive has this many samples of the cell, and of its missed handovers."""


@dataclass(frozen=True)
class Trouble:
    """One thing that could be wrong with a network."""

    truth: str
    cells: list[int] = field(default_factory=list)
    repair: Action | None = None
    fault: HiddenFault | None = None
    change: LoggedChange | None = None
    site_off: str | None = None
    crowd: Crowd | None = None
    most_gain_pct: float = np.inf


def _shows_in_a_drive(network: CityNetwork, cell: int) -> bool:
    """Return whether a drive stays on a cell for some time while one other cell is much stronger."""
    passed = drive(network, DAYS)
    level = passed.measured_dbm[:, passed.serving == cell]
    leaders = level.argmax(axis=0)[level.max(axis=0) > level[cell] + CLEAR_LEAD_DB]
    return bool(np.bincount(leaders, minlength=1).max() >= SEEN_MISSED_HANDOVERS)


class Troubles:
    """Yields the troubles of one kind that a network could have, in random order. A fault begins on `date`."""

    def __init__(self, tuned: TunedNetwork, kind: Kind, terms: TicketTerms, rng: np.random.Generator) -> None:
        self._tuned, self._network, self._kind, self._terms, self._rng = tuned, tuned.network, kind, terms, rng
        self.date = date_of(int(rng.integers(2, DAYS - 1)))

    def is_clear(self, net_gain_pct: float) -> bool:
        """Return whether a ticket of this kind may have this net gain."""
        least, most = ORACLE_GAINS_PCT[self._kind]
        return least <= net_gain_pct <= most

    def _is_worth_repairing(self, faulty: CityNetwork, price: float) -> bool:
        return self.is_clear(100 * (self._network.typical_mbps / faulty.typical_mbps - 1) - price)

    def _harmful_value(self, cell: int) -> NewValue:
        own, rng = self._network.cells[cell], self._rng
        if rng.random() < 0.4:
            return NewValue(cell=own.name, parameter="power_dbm", value=float(own.power_dbm - rng.integers(6, 11)))
        antenna, step = self._network.antennas[own.antenna], rng.choice([-1, 1]) * rng.integers(5, 9)
        electrical = np.clip(antenna.electrical_tilt_deg + step, *antenna.model.tilt_range_deg)
        return NewValue(cell=own.name, parameter="tilt_deg", value=float(antenna.mechanical_tilt_deg + electrical))

    def _harmful_changes(self) -> Iterator[Trouble]:
        for cell in self._rng.permutation(len(self._tuned.cells)).tolist():
            new = self._harmful_value(cell)
            if self._is_worth_repairing(with_values(self._network, [new]), self._terms.prices.change):
                name, parameter, old = new.cell, new.parameter, present_value(self._network, cell, new.parameter)
                change = LoggedChange(date=self.date, cell=name, parameter=parameter, before=old, after=new.value)
                truth = f"The logged change of the {parameter} of {name}, from {old:g} to {new.value:g}, was harmful."
                yield Trouble(truth, [cell], Revert(cell=name, parameter=parameter), change=change)

    def _hidden_faults(self, names: tuple[str, ...], price: float) -> Iterator[Trouble]:
        network, cells = self._network, self._tuned.cells
        seen = np.bincount(best_cells(network.levels_mw(network.to_route), network.band), minlength=len(cells))
        for name in self._rng.permutation(names).tolist():
            for cell in self._rng.permutation(np.flatnonzero(seen >= SEEN_SAMPLES)).tolist():
                faulty = (fault := HiddenFault(name=name, cell=cells[cell], date=self.date)).planted_in(network)
                if self._is_worth_repairing(faulty, price) and (
                    name in WIRING_FAULTS or _shows_in_a_drive(faulty, cell)
                ):
                    planted = faulty.faults[-1]
                    truth = f"{name.replace('_', ' ').capitalize()} on {' and '.join(planted.cells)}. {planted.detail}"
                    yield Trouble(truth, list(map(cells.index, planted.cells)), self._repair(faulty, cell), fault)

    def _repair(self, faulty: CityNetwork, cell: int) -> Action:
        names, offset_db = self._tuned.cells, self._network.cells[cell].a3_offset_db
        if faulty.faults[-1].kind in WIRING_FAULTS:
            return Visit(site=site_name(faulty, cell))
        if missing := faulty.cells[cell].missing_neighbors:
            return Apply(add_neighbors=[Relation(cell=names[cell], neighbor=names[other]) for other in missing])
        return Apply(changes=[NewValue(cell=names[cell], parameter="a3_offset_db", value=offset_db)])

    def _outages(self) -> Iterator[Trouble]:
        """Yield an outage for each of the busier half of the sites."""
        network, sites = self._network, self._tuned.sites
        site = np.array([network.site_of(cell) for cell in range(len(network.cells))])
        users = np.bincount(site[network.service.serving], minlength=len(sites))
        for number in self._rng.permutation(np.argsort(-users, kind="stable")[: len(sites) // 2]).tolist():
            yield Trouble(f"Site {sites[number]} will be off.", network.cells_of(number), site_off=sites[number])

    def _crowds(self) -> Iterator[Trouble]:
        city, rng, tuned = self._network.city, self._rng, self._tuned
        for _ in range(CROWDS_TRIED):
            longitude, latitude = moved(*city.header.origin, *city.route_m[rng.integers(len(city.route_m)), :2])
            users = round(USERS_A_SUBSCRIBER * len(self._network.subscribers) * rng.uniform(0.3, 0.6), -1)
            radius = float(10 * rng.integers(10, 17))
            crowd = Crowd(longitude=round(longitude, 4), latitude=round(latitude, 4), radius_m=radius, users=users)
            case = Case(tuned.ticket(0, "crowd", Meaning(crowd=crowd)), tuned.design)
            if self.is_clear(by_power := best_actions(Work.begin(case, self._terms), None, ["power_dbm"])[1]):
                yield Trouble(
                    f"A crowd of {users:g} users will come.", crowd=crowd, most_gain_pct=by_power / POWER_SHARE
                )

    def __iter__(self) -> Iterator[Trouble]:
        match self._kind:
            case "harmful_change":
                yield from self._harmful_changes()
            case "wrong_table":
                yield from self._hidden_faults(WIRING_FAULTS, self._terms.prices.visit)
            case "handover":
                yield from self._hidden_faults(("late_handover", "missing_neighbor"), self._terms.prices.change)
            case "site_off":
                yield from self._outages()
            case "crowd":
                yield from self._crowds()
            case "healthy":
                yield Trouble("Nothing is wrong with the radio network.")
