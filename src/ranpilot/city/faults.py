"""Faults. Each is a wrong setting or wrong wiring, and its symptoms follow from the physics alone."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from ranpilot.city.design import MOUNTING_ERROR_DEG
from ranpilot.city.network import CityNetwork, Fault
from ranpilot.city.traffic import best_cells
from ranpilot.errors import InputError, suggest

Planter = Callable[[CityNetwork, int, np.random.Generator], CityNetwork]
WIRING_FAULTS = ("crossed_feeders", "wrong_azimuth", "stuck_tilt")
"""The faults that the cell table does not show, and that only a site visit repairs."""
POOR_SETTINGS = ("excess_downtilt", "overshoot", "low_power", "late_handover")


def _noted(network: CityNetwork, kind: str, cells: Sequence[int], detail: str) -> CityNetwork:
    fault = Fault(kind, tuple(sorted(network.cells[cell].name for cell in cells)), detail)
    return replace(network, faults=(*network.faults, fault))


def excess_downtilt(network: CityNetwork, cell: int, rng: np.random.Generator) -> CityNetwork:
    """Tilt a cell's antenna far down, on its bracket too if its electrical range is too short."""
    antenna = network.antennas[number := network.cells[cell].antenna]
    tilt = max(antenna.tilt_deg + rng.integers(8, 12), 15.0)
    electrical = min(tilt - antenna.mechanical_tilt_deg, antenna.model.tilt_range_deg[1])
    network = network.with_antenna(number, electrical_tilt_deg=electrical, mechanical_tilt_deg=tilt - electrical)
    return _noted(network, "excess_downtilt", [cell], f"Its tilt is {tilt:g} degrees, and was {antenna.tilt_deg:g}.")


def overshoot(network: CityNetwork, cell: int, rng: np.random.Generator) -> CityNetwork:
    """Raise a cell's beam to the horizon."""
    antenna = network.antennas[number := network.cells[cell].antenna]
    tilt = antenna.model.tilt_range_deg[0]
    network = network.with_antenna(number, electrical_tilt_deg=tilt, mechanical_tilt_deg=0.0)
    return _noted(network, "overshoot", [cell], f"Its tilt is {tilt:g} degrees, and was {antenna.tilt_deg:g}.")


def low_power(network: CityNetwork, cell: int, rng: np.random.Generator) -> CityNetwork:
    """Turn a cell's power down."""
    cut = float(rng.integers(6, 11))
    network = network.with_cell(cell, power_dbm=network.cells[cell].power_dbm - cut)
    return _noted(network, "low_power", [cell], f"Its power is {cut:g} dB too low.")


def late_handover(network: CityNetwork, cell: int, rng: np.random.Generator) -> CityNetwork:
    """Give a cell an A3 offset that makes it hold on to its handsets."""
    offset = float(rng.integers(11, 15))
    return _noted(
        network.with_cell(cell, a3_offset_db=offset), "late_handover", [cell], f"Its A3 offset is {offset:g} dB."
    )


def missing_neighbor(network: CityNetwork, cell: int, rng: np.random.Generator) -> CityNetwork:
    """Remove the relation from a cell to the one to which it hands over most."""
    best = best_cells(network.levels_mw(network.to_places), network.band)
    on_route, people = best_cells(network.levels_mw(network.to_route), network.band), network.subscribers
    targets = np.append(best[people.place][best[people.came_from] == cell], on_route[1:][on_route[:-1] == cell])
    counts = np.bincount(targets, minlength=len(network.cells)) + 1
    other = int(np.argmax(counts * (network.band == network.band[cell]) * (np.arange(len(counts)) != cell)))
    network = network.with_cell(cell, missing_neighbors=network.cells[cell].missing_neighbors | {other})
    return _noted(network, "missing_neighbor", [cell], f"It has no relation to {network.cells[other].name}.")


def crossed_feeders(network: CityNetwork, cell: int, rng: np.random.Generator) -> CityNetwork:
    """Swap a cell's feeders with those of another sector of its site."""
    others = [n for n in network.cells_of(network.site_of(cell)) if n != cell and network.band[n] == network.band[cell]]
    if not others:
        raise InputError(f"the site of {network.cells[cell].name} has one sector, so its feeders cannot be crossed")
    other = int(rng.choice(others))
    first, second = network.cells[cell].wired_to, network.cells[other].wired_to
    network = network.with_cell(cell, wired_to=second).with_cell(other, wired_to=first)
    return _noted(network, "crossed_feeders", [cell, other], "Each radiates from the other's antenna.")


def wrong_azimuth(network: CityNetwork, cell: int, rng: np.random.Generator) -> CityNetwork:
    """Turn a cell's antenna away from its listed azimuth."""
    turn = float(rng.choice([-1, 1]) * 5 * rng.integers(10, 16))
    network = network.with_antenna(network.cells[cell].antenna, azimuth_error_deg=turn)
    return _noted(network, "wrong_azimuth", [cell], f"Its antenna is turned by {turn:+g} degrees.")


def stuck_tilt(network: CityNetwork, cell: int, rng: np.random.Generator) -> CityNetwork:
    """Jam a cell's tilt motor at the end of its range."""
    tilt = network.antennas[number := network.cells[cell].antenna].model.tilt_range_deg[1]
    network = network.with_antenna(number, stuck_tilt_deg=tilt)
    return _noted(network, "stuck_tilt", [cell], f"Its electrical tilt is stuck at {tilt:g} degrees.")


FAULTS: dict[str, Planter] = {
    planter.__name__: planter
    for planter in (
        *(excess_downtilt, overshoot, low_power, late_handover),
        *(missing_neighbor, crossed_feeders, wrong_azimuth, stuck_tilt),
    )
}


def with_faults(network: CityNetwork, poor_share: float, kinds: Sequence[str]) -> CityNetwork:
    """Return the network with a poor setting on a share of its sectors, and with one fault of each named kind.

    Each named fault goes to a site of its own, among those that serve most of the route, so that a drive can show it.
    """
    for_settings, for_faults = np.random.default_rng([network.seed, 1]).spawn(2)
    sectors, sites = len(network.antennas), len(network.city.header.sites)
    driven = np.bincount(best_cells(network.levels_mw(network.to_route), network.band * 0), minlength=sectors)
    for cell in for_settings.permutation(sectors)[: round(poor_share * sectors)].tolist():
        network = FAULTS[for_settings.choice(POOR_SETTINGS)](network, cell, for_settings)
    if len(kinds) > sites:
        raise InputError(f"{len(kinds)} faults need a site each, and this city has {sites}")
    site = np.array([network.site_of(cell) for cell in range(len(driven))])
    ranked = np.argsort(-np.bincount(site, driven), kind="stable")[: max(len(kinds), (sites + 1) // 2)]
    for kind, chosen in zip(kinds, for_faults.permutation(ranked).tolist(), strict=False):
        if kind not in FAULTS:
            raise InputError(f"unknown fault {kind!r}; {suggest(kind, FAULTS)}")
        chance = (driven + 1e-9) * (site == chosen) * (np.arange(len(driven)) < sectors)
        network = FAULTS[kind](network, int(for_faults.choice(len(chance), p=chance / chance.sum())), for_faults)
    return network


def repaired(network: CityNetwork, site: int) -> CityNetwork:
    """Return the network after a crew has made a site's wiring and antennas agree with the cell table."""
    names = {network.cells[cell].name for cell in network.cells_of(site)}
    for cell in network.cells_of(site):
        error = network.antennas[number := network.cells[cell].antenna].azimuth_error_deg
        network = network.with_cell(cell, wired_to=number).with_antenna(
            number, stuck_tilt_deg=None, azimuth_error_deg=error if abs(error) <= 5 * MOUNTING_ERROR_DEG else 0.0
        )
    left = (fault for fault in network.faults if not (fault.kind in WIRING_FAULTS and fault.cells[0] in names))
    return replace(network, faults=tuple(left))
