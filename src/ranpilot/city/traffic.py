"""Which cell serves each subscriber, and the loads and rates that follow when the cells interfere with each other."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ranpilot.arrays import Flags, Floats, Indices, row_of_greatest
from ranpilot.city.equipment import LEAVE_HIGH_BAND_DBM
from ranpilot.city.rates import LOWEST_RSRP_DBM, LOWEST_SINR_DB, RATES_MBPS, link_mbps, rate_index, sinr_db

IDLE_LOAD = 0.04
"""The share of the resources that a cell with no users still transmits on."""
REFERENCE_MBPS, PATIENCE_MBPS = 150.0, 20.0
"""Demand is stated at the first rate. Users of links slower than the second give up rather than wait longer."""
LINK_FAILS_DB = 16.0
"""A handset that is not handed over loses its link, and reconnects, when another cell is this much stronger."""
ROUNDS = 8


@dataclass(frozen=True)
class TrafficModel:
    """How subscribers load a cell. Each cell is a processor-sharing queue that admits a limited number of flows."""

    demand: float
    """The load that one subscriber offers at the reference rate."""
    elasticity: float
    """1 if subscribers fetch a fixed volume, so that a slow link holds the cell longer. 0 if they stay a fixed time."""
    flows: int
    """The greatest number of flows at once. With more, a busy cell slows its users more sharply."""

    @cached_property
    def offered_by_rate(self) -> Floats:
        """The load that one subscriber offers at each of `RATES_MBPS`."""
        holding = (REFERENCE_MBPS / np.maximum(RATES_MBPS, PATIENCE_MBPS)) ** self.elasticity
        return np.asarray(self.demand * holding, float)

    @cached_property
    def _counts(self) -> Floats:
        return np.arange(self.flows + 1.0)[:, None]

    def _odds(self, offered: np.ndarray) -> Floats:
        """Return how much likelier each number of flows is than none, as [flows, cell]."""
        return np.asarray(np.maximum(offered, 1e-6) ** self._counts)

    def load(self, offered: np.ndarray) -> Floats:
        """Return the share of its resources on which each cell transmits."""
        return np.asarray(1 - (1 - IDLE_LOAD) / self._odds(offered).sum(axis=0))

    def share(self, offered: np.ndarray) -> Floats:
        """Return the share of its link's rate that a subscriber of each cell gets, counting refused flows as zero."""
        odds = self._odds(offered)
        chance = odds / odds.sum(axis=0)
        return np.asarray((1 - chance[-1]) * (1 - chance[0]) / (self._counts * chance).sum(axis=0))


@dataclass(frozen=True, eq=False)
class Service:
    """What each subscriber gets, and what each cell carries."""

    serving: Indices
    is_served: Flags
    mbps: np.ndarray
    """These three are by subscriber."""
    load: Floats
    share: Floats
    """These two are by cell. The share is the part of a link's rate that its user gets."""


def best_cells(level_mw: np.ndarray, band: Indices) -> Indices:
    """Return the cell that a handset would choose at each point, given the levels as [cell, point]."""
    if not band.any():
        return row_of_greatest(level_mw)
    high, low = (level_mw * (band[:, None] == number) for number in (0, 1))
    stays_high = high.max(axis=0) >= np.minimum(10 ** (LEAVE_HIGH_BAND_DBM / 10), low.max(axis=0))
    return np.asarray(np.where(stays_high, row_of_greatest(high), row_of_greatest(low)))


def after_handovers(level_mw: np.ndarray, first: Indices, band: Indices, hold_db: Floats) -> Indices:
    """Return each subscriber's serving cell, given the cell on which its connection began.

    `hold_db` is the lead that the second cell needs to take a handset from the first, as [cell, cell].
    """
    best, every = best_cells(level_mw, band), np.arange(len(first))
    own = level_mw[first, every]
    lead_db = 10 * np.log10(level_mw[best, every] / own)
    stays = (lead_db <= np.minimum(hold_db[first, best], LINK_FAILS_DB)) & (band[first] == band[best])
    return np.where(stays & (own >= 10 ** (LOWEST_RSRP_DBM / 10)), first, best)


def serve(level_mw: np.ndarray, serving: Indices, band: Indices, model: TrafficModel) -> Service:
    """Return the service when loads and rates have settled: a cell interferes in proportion to its load."""
    every, own_band = np.arange(len(serving)), band[serving]
    own = level_mw[serving, every]
    others = level_mw * (band[:, None] == own_band) if band.any() else level_mw.copy()
    others[serving, every] = 0
    is_heard, load = own >= 10 ** (LOWEST_RSRP_DBM / 10), np.full(len(band), 0.5)
    loading = np.where(is_heard, serving, len(band))  # A subscriber who hears no cell loads none.
    for _ in range(ROUNDS):
        quality = sinr_db(own, load.astype(np.float32) @ others, own_band)
        offered = np.bincount(loading, model.offered_by_rate.take(rate_index(quality, own_band)), len(band) + 1)[:-1]
        load = model.load(offered)
    is_served, share = is_heard & (quality >= LOWEST_SINR_DB), model.share(offered)
    return Service(serving, is_served, link_mbps(quality, own_band) * share[serving] * is_served, load, share)
