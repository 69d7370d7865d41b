"""An engineer's own list of changes, in the form of changes.csv."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from ranpilot.drivetest.readers.documents import Page
from ranpilot.drivetest.readers.layout import Head, NoHeaderError
from ranpilot.drivetest.readers.numbers import ValueFault, parse_numbers
from ranpilot.drivetest.tables import NO_CELL, cell_key
from ranpilot.errors import InputError, suggest
from ranpilot.radio.geometry import wrapped
from ranpilot.twin.limits import Limits, Move, allowed, missing_for
from ranpilot.twin.route import SETTINGS, Route

MAX_CHANGES = 500
OUTSIDE_THE_TWIN = (
    *("pci", "neighbor_relation", "pdcch_symbols", "a2_threshold_dbm", "a5_threshold_dbm", "load_balancing"),
    *("capacity", "collect", "site_check", "test_server", "test_speed_kmh", "traffic_counters", "coverage"),
)


@dataclass(frozen=True)
class Wish:
    where: str
    cell: str
    parameter: str
    proposed: str
    step: str


def read_wishes(pages: Iterable[Page], source: str) -> list[Wish]:
    """From a CSV file, or from the first sheet of a workbook that has the columns."""
    for page in pages:
        try:
            rows = Head(page, {}).records("cell", "parameter")
        except NoHeaderError:
            continue
        wishes = [
            Wish(
                f"{page.source} line {line}",
                re.sub(r"^'(?=[=+@-])", "", row.get("cell", "")),  # the quote that keeps a name from being a formula
                row["parameter"].casefold().replace(" ", "_"),
                row.get("proposed", ""),
                row.get("step", ""),
            )
            for line, row in ((line, {"parameter": ""} | row) for line, row in rows)
            if (row["parameter"] or row.get("proposed")) and row["parameter"].casefold() != "parameter"
        ]
        if len(wishes) > MAX_CHANGES:
            raise InputError(f"{page.source}: more than {MAX_CHANGES} changes; split the list")
        return wishes
    raise InputError(f"{source}: no header row with cell, parameter and proposed, as changes.csv has; check the file")


def _cell(wish: Wish, route: Route) -> int:
    """Of cells that share a name, the one that the drives heard most."""
    cells, key = route.cells, cell_key(wish.cell)
    named = [i for i in np.flatnonzero(route.is_listed).tolist() if key in (cell_key(cells.name[i]), cells.key[i])]
    if not named:
        hint = suggest(
            wish.cell, [name for name, is_listed in zip(cells.name, route.is_listed, strict=True) if is_listed]
        )
        raise InputError(f"{wish.where}: no cell {wish.cell!r} in the cell table near these drives; {hint}")
    counts = np.bincount(route.heard[route.heard != NO_CELL], minlength=len(cells))
    return int(named[counts[named].argmax()])


def _move(wish: Wish, route: Route, limits: Limits) -> Move:
    cell, name = _cell(wish, route), wish.parameter
    if missing := missing_for(route.cells, cell, name):
        raise InputError(f"{wish.where}: the cell table has no {' or '.join(missing)} for {wish.cell}; add it there")
    try:
        proposed, step = parse_numbers([wish.proposed, wish.step if not wish.proposed else ""], None, False).numbers
    except ValueFault as error:
        raise InputError(f"{wish.where}: {error}") from None
    if np.isnan(proposed) and np.isnan(step) and (wish.proposed or wish.step):
        raise InputError(f"{wish.where}: {(wish.proposed or wish.step)[:40]!r} is not a number; correct it")
    present = getattr(route.cells, name)[cell]
    value = present + step if np.isnan(proposed) else proposed
    if np.isnan(value):
        raise InputError(f"{wish.where}: no proposed value or step for {name}; fill one in")
    value = present + wrapped(value - present) if name == "azimuth_deg" else value
    low, high = allowed(route.cells, cell, name, limits)
    if not min(low, present) <= value <= max(high, present):
        limit = {
            "azimuth_deg": f"a turn of {limits.max_turn_deg:g} degrees from {present:g} (max_turn_deg)",
            "power_dbm": f"{low:g} to {high:g} (the cell table's max_power_dbm)",
        }.get(name, f"{low:g} to {high:g} (min_{name} and max_{name})")
        raise InputError(
            f"{wish.where}: {name} {wish.proposed or wish.step} for {wish.cell} is past its limit of {limit}"
        )
    return Move(cell, name, float(value))


def resolve(wishes: list[Wish], route: Route, limits: Limits) -> tuple[list[Move], list[str]]:
    """The changes that the twin can predict, and a description of each that it cannot."""
    moves: dict[tuple[int, str], Move] = {}
    outside = []
    for wish in wishes:
        if wish.parameter in OUTSIDE_THE_TWIN:
            outside.append(f"{wish.cell} {wish.parameter} {wish.proposed}".strip())
            continue
        if wish.parameter not in SETTINGS:
            raise InputError(f"{wish.where}: unknown parameter {wish.parameter!r}; {suggest(wish.parameter, SETTINGS)}")
        move = _move(wish, route, limits)
        if moves.setdefault((move.cell, move.parameter), move) != move:
            raise InputError(f"{wish.where}: {wish.cell} has another {wish.parameter} above; keep one")
    return list(moves.values()), outside
