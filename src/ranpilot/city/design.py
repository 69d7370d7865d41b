"""Drawing a sound network on a city, as a planner would design it before any drive test."""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from ranpilot.city.antenna import AntennaModel, Panel
from ranpilot.city.equipment import Antenna, Cell
from ranpilot.city.file import City
from ranpilot.city.network import CityNetwork
from ranpilot.city.propagation import Propagation
from ranpilot.city.subscribers import draw_subscribers
from ranpilot.city.traffic import TrafficModel

ROOF_POWER_DBM, STREET_POWER_DBM, HEADROOM_DB = 18.0, 15.0, 3.0
A3_OFFSET_DB = 2.0
MOUNTING_ERROR_DEG = 3.0
"""The standard deviation of a rigger's compass."""
LOW_BAND_SUFFIX = "_L"


@lru_cache(maxsize=16)
def _propagation(city: City) -> tuple[Propagation, Propagation]:
    return Propagation(city, slice(len(city.route_m), None)), Propagation(city, slice(len(city.route_m)))


def _draw_antennas(city: City, model: AntennaModel | None, rng: np.random.Generator) -> list[Antenna]:
    """Return the antennas, each tilted so that its beam meets the ground a little short of the next site."""
    panel = Panel(int(rng.choice([6, 7, 9, 11])), rng.uniform(60, 74), rng.uniform(24, 30), int(rng.integers(1000)))
    short, sites, antennas = replace(panel, dipoles=4), city.header.sites, []
    xy = np.array([[site.x_m, site.y_m] for site in sites])
    for number, site in enumerate(sites):
        spacing_m = np.sort(np.append(np.linalg.norm(xy - xy[number], axis=1), 800))[1:4].mean()
        own = model or (short if site.is_below_roofs else panel)
        drawn = 5 * rng.integers(24) + np.array([0, 120, 240]) + 5 * rng.integers(-2, 3, 3)
        for sector, azimuth in enumerate(site.azimuths_deg or (drawn % 360).tolist()):
            tilt = np.clip(round(np.degrees(np.arctan2(site.height_m, 0.7 * spacing_m)) + rng.normal(0, 1)), 2, 11)
            mechanical = float(min(rng.choice([0, 0, 2, 3]), tilt - 2))
            electrical = float(np.clip(tilt - mechanical, *own.tilt_range_deg))
            error = round(rng.normal(0, MOUNTING_ERROR_DEG), 1)
            name = f"{site.name}_{sector + 1}"
            antennas.append(Antenna(name, number, own, float(azimuth), float(tilt - electrical), electrical, error))
    return antennas


def _draw_cells(city: City, antennas: list[Antenna], bands: int, rng: np.random.Generator) -> list[Cell]:
    first_pci, cells = 12 * rng.permutation(np.arange(max(84, len(city.header.sites))) % 84), []
    for band in range(bands):
        for number, antenna in enumerate(antennas):
            power = STREET_POWER_DBM if city.header.sites[antenna.site].is_below_roofs else ROOF_POWER_DBM
            pci = int(first_pci[antenna.site]) + sum(other.site == antenna.site for other in antennas[:number])
            name = antenna.name + LOW_BAND_SUFFIX * band
            cells.append(Cell(name, pci, band, number, number, power, power + HEADROOM_DB, A3_OFFSET_DB))
    return cells


def with_load(network: CityNetwork, wanted: float) -> CityNetwork:
    """Return the network with the demand at which the average subscriber's cell has this load, from 0 to 1."""
    low, high = 1e-5, 10.0
    for _ in range(14):
        middle = (low * high) ** 0.5
        network = replace(network, traffic=replace(network.traffic, demand=middle))
        low, high = (middle, high) if network.service.load[network.service.serving].mean() < wanted else (low, middle)
    return network


def design_network(city: City, seed: int, bands: int = 1, antenna: AntennaModel | None = None) -> CityNetwork:
    """Return a network with no fault. The seed decides its antennas, its subscribers and their model of traffic."""
    for_antennas, for_cells, for_people, for_traffic = np.random.default_rng([seed, 0]).spawn(4)
    antennas = _draw_antennas(city, antenna, for_antennas)
    cells, people = _draw_cells(city, antennas, bands, for_cells), draw_subscribers(city, for_people)
    traffic = TrafficModel(1.0, for_traffic.uniform(0.2, 1), int(for_traffic.integers(1, 7)))
    network = CityNetwork(city, seed, tuple(antennas), tuple(cells), people, traffic, *_propagation(city))
    return with_load(network, for_traffic.uniform(0.4, 0.7))
