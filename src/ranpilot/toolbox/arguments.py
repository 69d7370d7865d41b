"""The arguments of each tool. A model is shown each docstring, so they are written for it."""

from typing import Annotated

from pydantic import Field

from ranpilot.drivetest.change_rows import Setting
from ranpilot.records import Record
from ranpilot.twin.records import Crowd

MAX_CHANGES, MAX_NAMES = 12, 50
Name = Annotated[str, Field(max_length=200)]
Names = Annotated[list[Name], Field(max_length=MAX_NAMES)]
Page = Annotated[int, Field(ge=1)]


class CellsQuery(Record):
    """List the cells with their settings, as the cell table gives them."""

    near: Name = ""
    """A cell or a site. The nearest cells then come first."""
    page: Page = 1


class CountersQuery(Record):
    """Read the traffic counters. With no argument, there is a row for each period, for the whole network."""

    time: Name = ""
    """A period. There is then a row for each cell, with its change since the period `before`."""
    before: Name = ""
    """By default this is the day before."""
    cell: Name = ""
    """A cell or a site. There is then a row for each of its periods."""
    page: Page = 1


class ProblemsQuery(Record):
    """Read what the drive test found: wiring faults, handovers that did not happen, and poor stretches of road."""

    cell: Name = ""
    """List only the stretches of this cell or site."""
    page: Page = 1


class NewValue(Record):
    cell: Name
    parameter: Setting
    value: float
    """The new value. A tilt is the total one."""


class Situation(Record):
    without: Names = Field(default_factory=list)
    """Sites or cells that will be off."""
    crowd: Crowd | None = None


class WhatifQuery(Situation):
    """Predict how changes would affect subscribers' typical throughput. This changes nothing."""

    changes: list[NewValue] = Field(default_factory=list, max_length=MAX_CHANGES)


class PlanQuery(Situation):
    """Propose changes that raise subscribers' typical throughput. This changes nothing."""

    locked: Names = Field(default_factory=list)
    """Sites or cells that must not change."""
    power_capped: Names = Field(default_factory=list)
    """Sites or cells whose power must not rise."""
    parameters: list[Setting] = Field(default_factory=list, max_length=4)
    """The settings that may change. By default all may."""
    tower_visits: bool = True
    """Whether changes that need a tower visit are allowed."""
    max_changes: int = Field(default=6, ge=1, le=MAX_CHANGES)


QUERIES: dict[str, type[Record]] = {
    "cells": CellsQuery,
    "counters": CountersQuery,
    "problems": ProblemsQuery,
    "whatif": WhatifQuery,
    "plan": PlanQuery,
}
"""Each tool's arguments, by the name of the tool, which is also that of its method in `Toolbox`."""
