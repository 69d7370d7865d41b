"""What subscribers and the drive get under some settings, once loads and interference have settled."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import expit

from ranpilot.arrays import row_of_greatest, sums_by
from ranpilot.radio.rate import decibels
from ranpilot.threads import in_threads
from ranpilot.twin.antennas import Settings
from ranpilot.twin.handover import Handovers
from ranpilot.twin.levels import Levels
from ranpilot.twin.moves import Move, applied
from ranpilot.twin.rates import Rates
from ranpilot.twin.subscribers import DrawnSubscribers

ROUNDS = 3
HANDOVER_LOSS = 0.1
"""A handover costs this share of a second's data."""
SERVICE_DBM, SERVICE_SPREAD_DB = -122.0, 2.0
"""A handset loses service at about this level."""
LEAST_EFFICIENCY = 0.1
"""The typical rate is a geometric mean. A subscriber with no service counts with this rate, in bit/s/Hz."""
LINK_FAILS_DB = 18.0
"""A handset that is not handed over reconnects when another cell is this much stronger."""


def chance_of_service(own_mw: Any, wall_db: Any) -> Any:
    """Return the probability that a subscriber has service, given the serving cell's level on the street."""
    return expit((decibels(own_mw) - wall_db - SERVICE_DBM) * (1 / SERVICE_SPREAD_DB))


@dataclass(frozen=True)
class OnTheRoute:
    """What the drive would measure, as [draw, sample]."""

    cell: Any
    rsrp_dbm: Any
    sinr_db: Any
    rate: Any
    """The throughput in Mbps if `Rates.is_in_mbps`, and otherwise in bit/s/Hz."""

    def first(self, count: int) -> "OnTheRoute":
        """Return the first few draws."""
        return OnTheRoute(*(values[:count] for values in vars(self).values()))


@dataclass(frozen=True)
class PredictedService:
    """The network under some settings. The first axis of each array is the draw."""

    settings: Settings
    level_mw: Any
    offered: Any
    load: Any
    share: Any
    """These three are by cell."""
    cell: Any
    has_service: Any
    log_rate: Any
    """These three are by place, for the subscriber there."""
    route: OnTheRoute

    def first(self, count: int) -> "PredictedService":
        """Return the first few draws."""
        arrays = {name: values[:count] for name, values in vars(self).items() if isinstance(values, np.ndarray)}
        return replace(self, route=self.route.first(count), **arrays)  # type: ignore[arg-type]


@dataclass(frozen=True)
class Ensemble:
    """Monte Carlo draws of the whole network."""

    levels: Levels
    subscribers: DrawnSubscribers
    rates: Rates
    handovers: Handovers
    cap_mbps: Any

    def __len__(self) -> int:
        return len(self.levels)

    def first(self, count: int) -> "Ensemble":
        """Return the first few draws."""
        return Ensemble(
            self.levels.first(count), self.subscribers.first(count), self.rates, self.handovers, self.cap_mbps
        )

    @cached_property
    def weight(self) -> Any:
        """Each place's share of the subscribers, as [draw, place]."""
        return self.subscribers.users / self.subscribers.users.sum(axis=1, keepdims=True)

    @cached_property
    def service_weight(self) -> Any:
        """Each place's weight in a loss of service. Half is by area, so that a quiet area is not given up."""
        places = self.levels.places
        is_area = (np.arange(len(places)) >= places.surveyed) & (np.arange(len(places)) < len(places) - places.extra)
        return (self.weight + (is_area / is_area.sum()).astype(np.float32)) / 2

    def log_rate(self, efficiency: Any, has_service: Any) -> Any:
        """Return the logarithm of a subscriber's rate with a cell to itself."""
        return np.log(efficiency * has_service + LEAST_EFFICIENCY)

    def share(self, offered: Any) -> Any:
        """Return the part of its link's rate that a user of each cell gets."""
        return self.subscribers.share_correction * self.subscribers.models.share(offered)

    def serve_without_each(
        self, start: Settings, moves: Sequence[Move], near: PredictedService
    ) -> list[PredictedService]:
        """Return, for each move, the service after all the others. `near` is the service after all of them."""
        return in_threads(lambda move: self.serve(applied(start, [m for m in moves if m != move]), near), moves)

    def serve(
        self, settings: Settings, near: PredictedService | None = None, *, best_cell: bool = False
    ) -> PredictedService:
        """Return the service under some settings. `near` is that under similar ones, and saves work.

        With `best_cell` the strongest cell serves everywhere, which is quicker than following the handovers.
        """
        places, users, curve = self.levels.places, self.subscribers, self.rates.curve
        level = self.levels.under(settings, (near.settings, near.level_mw[: len(self)]) if near else None)
        column, driven = row_of_greatest(level), slice(places.driven)
        serving, hands_over = (
            (column[:, driven].copy(), False) if best_cell else follow(self.handovers, self.levels, settings, level)
        )
        np.copyto(column[:, driven], serving, where=users.is_moving)
        cell, own = places.cell_at(column), np.take_along_axis(level, column[:, None], 1)[:, 0]
        offered, has_service = users.offered, chance_of_service(own, users.wall_db)
        for _ in range(ROUNDS):
            strength = users.interference_factor * users.models.load(offered)
            others = places.interference_mw(level, strength, cell, own)
            efficiency = curve.efficiency(curve.sinr(own, others + users.noise_mw))
            offered = users.background + sums_by(
                cell, users.demand * users.models.holding(efficiency), offered.shape[1]
            )
        share = self.share(offered)
        log_rate = self.log_rate(efficiency, has_service) + np.log(np.take_along_axis(share, cell, 1))

        on_route, own = places.cell_at(serving), np.take_along_axis(level[..., driven], serving[:, None], 1)[:, 0]
        others = places.interference_mw(level[..., driven], strength, on_route, own)
        sinr = curve.sinr(own, others + 10 ** (curve.noise_dbm / 10)) * self.rates.sinr_correction
        rate = self.rates.scale * curve.efficiency(sinr) * np.take_along_axis(share, on_route, 1)
        rate = np.minimum(rate * (1 - HANDOVER_LOSS * hands_over), self.cap_mbps)
        route = OnTheRoute(on_route, decibels(own), decibels(sinr), rate)
        return PredictedService(
            settings, level, offered, users.models.load(offered), share, cell, has_service, log_rate, route
        )


def follow(handovers: Handovers, levels: Levels, settings: Settings, level_mw: Any) -> tuple[Any, Any]:
    """Return the route's serving column and whether a handover has just happened, each as [draw, sample]."""
    hold_db = np.minimum(settings.a3_offset_db + levels.antennas.filled("a3_hysteresis_db"), LINK_FAILS_DB)
    level_db = decibels(level_mw[..., : levels.places.driven])
    found = [handovers.follow(draw, hold_db) for draw in level_db]
    return np.array([serving for serving, _ in found]), np.array([is_new for _, is_new in found])
