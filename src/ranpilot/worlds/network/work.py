"""The work that has been done on a ticket. Every budget and physical limit is enforced here."""

from dataclasses import dataclass, replace

from ranpilot.city.changes import cell_number, present_value, with_relation, with_setting
from ranpilot.city.faults import WIRING_FAULTS, repaired
from ranpilot.city.network import CityNetwork
from ranpilot.drivetest.change_rows import SETTINGS
from ranpilot.errors import InputError, suggest
from ranpilot.radio.geometry import wrapped
from ranpilot.toolbox.arguments import NewValue
from ranpilot.twin.limits import PLANNED_TILT_DEG, PLANNED_TURN_DEG
from ranpilot.worlds.network.actions import Action, Apply, Close, Drive, Revert, Visit
from ranpilot.worlds.network.contract import TicketTerms
from ranpilot.worlds.network.ticket import Case, date_of, in_the_situation, site_name

POWER_RANGE_DB, MAX_A3_OFFSET_DB = 6.0, 15.0
"""A power may be at most this far under its maximum, so that no cell can be switched off."""


def allowed_range(start: CityNetwork, cell: int, parameter: str) -> tuple[float, float]:
    """Return the least and the greatest value of a setting. The value that the ticket began with is always allowed."""
    first, top = present_value(start, cell, parameter), start.cells[cell].max_power_dbm
    low, high = {
        "tilt_deg": (0.0, PLANNED_TILT_DEG),
        "azimuth_deg": (first - PLANNED_TURN_DEG, first + PLANNED_TURN_DEG),
        "power_dbm": (top - POWER_RANGE_DB, top),
        "a3_offset_db": (0.0, MAX_A3_OFFSET_DB),
    }[parameter]
    return min(low, first), max(high, first)


def needs_a_visit(before: CityNetwork, after: CityNetwork, cell: int) -> bool:
    """Return whether a cell's antenna has been turned or tilted on its bracket."""
    old, new = (network.antennas[network.cells[cell].antenna] for network in (before, after))
    return (old.azimuth_deg, old.mechanical_tilt_deg) != (new.azimuth_deg, new.mechanical_tilt_deg)


@dataclass(frozen=True, eq=False)
class Work:
    """A ticket after some actions. It is immutable, and `after` returns the next one."""

    case: Case
    terms: TicketTerms
    network: CityNetwork
    driven: tuple[CityNetwork, ...] = ()
    """The network at each of the agent's drives."""
    changes: int = 0
    visits: int = 0
    added_neighbors: frozenset[tuple[int, int]] = frozenset()
    broke_a_restriction: bool = False
    is_closed: bool = False
    result: str = ""
    """What the agent is told about its last action."""

    @classmethod
    def begin(cls, case: Case, terms: TicketTerms) -> "Work":
        """Return a ticket that nobody has touched."""
        return cls(case, terms, case.days[-1])

    @property
    def left(self) -> dict[str, int]:
        """What is left of each budget."""
        used = {"drives": len(self.driven), "changes": self.changes, "visits": self.visits}
        return {name: getattr(self.terms.budgets, name) - count for name, count in used.items()}

    def after(self, action: Action) -> "Work":
        """Return the work after an action. Raise ValueError if it is not allowed. No message holds a hidden value."""
        try:
            match action:
                case Close():
                    return replace(self, is_closed=True, result="Closed.") if action.keep_changes else self.undone()
                case Drive():
                    date = date_of(len(self.case.days) + len(self.driven))
                    done = replace(self, driven=(*self.driven, self.network), result=f"The drive of {date} is ready.")
                case Apply():
                    done = self._applied(action)
                case Revert():
                    done = self._reverted(action)
                case Visit():
                    done = self._visited(action)
        except InputError as error:
            raise ValueError(str(error)) from None
        for name, count in done.left.items():
            if count < 0:
                raise ValueError(f"that needs {self.left[name] - count} of the {name}, and {self.left[name]} are left")
        return done

    def undone(self) -> "Work":
        """Return the ticket closed, with the network as it was found. The visits are still paid for."""
        start, result = self.case.days[-1], "Closed, and all changes are undone."
        return replace(self, network=start, added_neighbors=frozenset(), is_closed=True, result=result)

    def _touching(self, cell: int, *, visits: int = 0, raises_power: bool = False) -> "Work":
        """Return the work with some visits counted, and with a note of any restriction that this breaks."""
        rules, site = self.case.ticket.meaning.restrictions, site_name(self.network, cell)
        breaks = site == rules.frozen_site or (raises_power and site == rules.power_capped_site)
        breaks |= visits > 0 and not rules.tower_visits
        return replace(self, visits=self.visits + visits, broke_a_restriction=self.broke_a_restriction or breaks)

    def _set(self, item: NewValue) -> "Work":
        start, cell = self.case.days[-1], cell_number(self.network, item.cell)
        (low, high), first = allowed_range(start, cell, item.parameter), present_value(start, cell, item.parameter)
        value = first + float(wrapped(item.value - first)) if item.parameter == "azimuth_deg" else item.value
        if not low - 1e-6 <= value <= high + 1e-6:
            low, high = (low % 360, high % 360) if item.parameter == "azimuth_deg" else (low, high)
            raise ValueError(f"the {item.parameter} of {item.cell} can be {low:g} to {high:g}, and not {item.value:g}")
        network = with_setting(self.network, cell, item.parameter, round(value, 1))
        raises_power = item.parameter == "power_dbm" and value > first
        done = self._touching(cell, visits=int(needs_a_visit(self.network, network, cell)), raises_power=raises_power)
        return replace(done, network=network, changes=self.changes + 1)

    def _applied(self, action: Apply) -> "Work":
        if not (action.changes or action.add_neighbors):
            raise ValueError("give at least one entry in `changes` or in `add_neighbors`")
        done = self
        for item in action.changes:
            done = done._set(item)
        for relation in action.add_neighbors:
            pair = cell_number(self.network, relation.cell), cell_number(self.network, relation.neighbor)
            done = replace(
                done._touching(pair[0]),
                network=with_relation(done.network, *pair),
                added_neighbors=done.added_neighbors | {pair},
                changes=done.changes + 1,
            )
        return replace(done, result="Applied.")

    def _reverted(self, action: Revert) -> "Work":
        cell, key = cell_number(self.network, action.cell), (action.cell, action.parameter)
        first, now = (present_value(item, cell, action.parameter) for item in (self.case.days[-1], self.network))
        logged = [item.before for item in self.case.ticket.meaning.log if (item.cell, item.parameter) == key]
        if now == first and not logged:
            raise ValueError(f"neither you nor the change log changed the {action.parameter} of {action.cell}")
        value = first if now != first else logged[-1]
        done = self._set(NewValue(cell=action.cell, parameter=action.parameter, value=value))
        result = f"The {action.parameter} of {action.cell} is back at {value:g}."
        return replace(done, changes=self.changes + (now == first), result=result)

    def _visited(self, action: Visit) -> "Work":
        network = self.network
        cells = {site_name(network, cell): cell for cell in range(len(network.cells))}
        if (cell := cells.get(action.site)) is None:
            raise ValueError(f"there is no site {action.site[:60]!r}; {suggest(action.site, cells)}")
        after = repaired(network, network.site_of(cell))
        found = [fault for fault in network.faults if fault.kind in WIRING_FAULTS and fault not in after.faults]
        report = " ".join(f"The crew repaired {' and '.join(fault.cells)}. {fault.detail}" for fault in found)
        return replace(self._touching(cell, visits=1), network=after, result=report or "The crew found nothing wrong.")

    def standing_changes(self) -> list[tuple[int, str]]:
        """Return the cell and a description of each change that has been made and not undone."""
        start, names = self.case.days[-1], [cell.name for cell in self.network.cells]
        return [
            (cell, f"{names[cell]} {parameter} {old:g} to {new:g}")
            for cell in range(len(names))
            for parameter in SETTINGS
            if (old := present_value(start, cell, parameter)) != (new := present_value(self.network, cell, parameter))
        ] + [(cell, f"{names[cell]} hands over to {names[other]}") for cell, other in sorted(self.added_neighbors)]

    @property
    def outcome(self) -> CityNetwork:
        """The network as it is now, in the ticket's situation."""
        return in_the_situation(self.network, self.case.ticket.meaning)

    def score(self) -> dict[str, float]:
        """Return what the ticket would score if it were closed now."""
        old, new, changes = self.case.untouched.kpis(), self.outcome.kpis(), len(self.standing_changes())
        gain, prices = 100 * (new.typical_mbps / old.typical_mbps - 1), self.terms.prices
        credited = min(gain, 0) if self.broke_a_restriction else gain
        metrics = {
            "net_gain_pct": credited - prices.change * changes - prices.visit * self.visits,
            "gain_pct": gain,
            "p5_gain_mbps": new.p5_mbps - old.p5_mbps,
            "changes": changes,
            "visits": self.visits,
            "drives": len(self.driven),
            "broken_restrictions": self.broke_a_restriction,
        }
        return {name: round(float(value), 4) + 0.0 for name, value in metrics.items()}
