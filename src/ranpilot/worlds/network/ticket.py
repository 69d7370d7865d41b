"""A ticket with its hidden truth, and the networks that follow from it."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Literal, get_args

import numpy as np
from pydantic import Field

from ranpilot.campaign.world import ToolAction
from ranpilot.city.changes import cell_number, with_setting
from ranpilot.city.design import design_network
from ranpilot.city.export import USERS_A_SUBSCRIBER, start_of
from ranpilot.city.faults import FAULTS
from ranpilot.city.file import shipped_city
from ranpilot.city.network import CityNetwork
from ranpilot.city.subscribers import draw_crowd
from ranpilot.radio.geometry import offsets_m
from ranpilot.records import Record
from ranpilot.toolbox.arguments import NewValue
from ranpilot.worlds.network.meaning import Meaning, Message

Kind = Literal["harmful_change", "wrong_table", "site_off", "crowd", "handover", "healthy"]
KIND_NAMES: tuple[Kind, ...] = get_args(Kind)
DAYS = 7
"""A ticket comes with the counters of this many days."""


def date_of(day: int) -> str:
    """Return the date of a day, counted from the first one that has counters."""
    return start_of(day).date().isoformat()


class HiddenFault(Record):
    """One of the city's faults, which no log mentions."""

    name: str
    cell: str
    date: str

    def planted_in(self, network: CityNetwork) -> CityNetwork:
        """Return a network with this fault."""
        cell = cell_number(network, self.cell)
        return FAULTS[self.name](network, cell, np.random.default_rng([network.seed, 4, cell]))


class Ticket(Record):
    """One ticket. An agent is shown its `messages`, and nothing else of it."""

    seed: int
    kind: Kind
    city: str
    network_seed: int
    tuning: list[NewValue]
    """The changes that had been made to the network's design before the change log begins."""
    fault: HiddenFault | None = None
    meaning: Meaning
    messages: list[Message] = Field(default_factory=list)
    truth: str = ""
    truth_cells: list[str] = Field(default_factory=list)
    """What is really wrong, as a sentence, and the cells that it concerns."""
    oracle_actions: list[ToolAction] = Field(default_factory=list)
    oracle_gain_pct: float = 0.0


def with_values(network: CityNetwork, values: Sequence[NewValue]) -> CityNetwork:
    """Return a network with some settings changed."""
    for item in values:
        network = with_setting(network, cell_number(network, item.cell), item.parameter, item.value)
    return network


def site_name(network: CityNetwork, cell: int) -> str:
    """Return the name of a cell's site."""
    return network.city.header.sites[network.site_of(cell)].name


def in_the_situation(network: CityNetwork, meaning: Meaning) -> CityNetwork:
    """Return a network as it will be when a ticket's site is off or its crowd has come."""
    for cell in range(len(network.cells)):
        if site_name(network, cell) == meaning.site_off:
            network = network.with_cell(cell, is_on=False)
    if crowd := meaning.crowd:
        centre = np.array(offsets_m(*network.city.header.origin, crowd.longitude, crowd.latitude))
        count, rng = round(crowd.users / USERS_A_SUBSCRIBER), np.random.default_rng([network.seed, 5])
        visitors = draw_crowd(network.city, centre, crowd.radius_m, count, rng)
        network = replace(network, subscribers=network.subscribers + visitors)
    return network


class Case:
    """A ticket with the true network of each of its days."""

    def __init__(self, ticket: Ticket, design: CityNetwork | None = None) -> None:
        self.ticket, self._design = ticket, design

    @cached_property
    def days(self) -> tuple[CityNetwork, ...]:
        """The network on each day that has counters. The last is the one that the agent finds."""
        ticket, days = self.ticket, []
        design = self._design or design_network(shipped_city(ticket.city), ticket.network_seed)
        network = with_values(design, ticket.tuning)
        for date in map(date_of, range(DAYS)):
            made = [item for item in ticket.meaning.log if item.date == date]
            network = with_values(network, [NewValue(cell=c.cell, parameter=c.parameter, value=c.after) for c in made])
            if ticket.fault and ticket.fault.date == date:
                network = ticket.fault.planted_in(network)
            days.append(network)
        return tuple(days)

    @cached_property
    def untouched(self) -> CityNetwork:
        """The network against which a gain is counted: the one that the agent finds, in the ticket's situation."""
        return in_the_situation(self.days[-1], self.ticket.meaning)
