"""Where the subscribers are and what they ask for, drawn so that today's network gives the cells' counters."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from ranpilot.arrays import Floats, Indices, median, row_of_greatest, sums_by
from ranpilot.radio.rate import linear
from ranpilot.twin.levels import Levels
from ranpilot.twin.load import SATURATED_LOAD, UNKNOWN_DEMAND_SPREAD, USUAL_LOAD, LoadModels, likely_models
from ranpilot.twin.places import Places
from ranpilot.twin.rates import Rates

INDOOR_SHARE, WALL_LOSS_DB, WALL_SPREAD_DB = 0.7, (10.0, 18.0), 4.0
"""Each draw takes its mean loss from this range."""
MOVING_SHARE = 0.5
"""This share of the subscribers on the route depend on handovers as the drive does. The others use the best cell."""
ON_THE_ROUTE, STREET_M = 0.4, 40.0
"""This share of the subscribers are along the route, evenly over its squares of this size."""
WEAK_SHARES, LIKE_THE_ROUTE = (0.02, 0.06, 0.15, 0.3), 2.0
"""The route's weakest shares, and the power to which the area's surplus of such weak places is weighted down."""
HOT_SPOT_M, HOT_SPOT_SPREAD = 150.0, 0.5
USUAL_USERS = 10.0
MAX_DENSITY = 6.0
"""A cell's area holds at most this many times the usual density. Its other users are outside the twin's places."""


@dataclass(frozen=True)
class DrawnSubscribers:
    """One subscriber at each place, who stands for some number of real ones.

    The first axis of each field is the draw.
    """

    models: LoadModels
    users: Any
    demand: Any
    noise_mw: Any
    """The receiver's noise, referred to the street outside."""
    wall_db: Any
    is_moving: Any
    """These five are [draw, place]."""
    offered: Any
    """Today's demand on each cell."""
    background: Any
    """The part of that which comes from outside the twin's places."""
    share_correction: Any
    """These three are [draw, cell]. The last is the factor by which the drive found a cell faster than its model."""
    interference_factor: Any

    def first(self, count: int) -> "DrawnSubscribers":
        """Return the first few draws."""
        return DrawnSubscribers(*(getattr(self, item.name)[:count] for item in fields(self)))


def usual_load(counters: dict[str, Floats]) -> Floats:
    """Return each cell's load from its counter, or else a usual one, with one more entry for `NO_CELL`."""
    load = np.append(counters["dl_prb_pct"], np.nan).clip(0, 100) / 100
    return np.asarray(np.nan_to_num(load, nan=np.nan_to_num(median(load), nan=USUAL_LOAD)))


def _density(places: Places, best_mw: Any, spread: float, rng: np.random.Generator) -> Any:
    """Return a guess at each place's share of the subscribers, with random hot spots."""
    squares, spots = places.blocks(STREET_M)[: places.surveyed], places.blocks(HOT_SPOT_M)
    along, area = 1 / np.bincount(squares)[squares], len(places) - places.surveyed - places.extra
    even = np.concatenate(
        [ON_THE_ROUTE * along / along.sum(), np.full(area, (1 - ON_THE_ROUTE) / area), [0] * places.extra]
    )
    # Some of the area is fields, water or another cluster's, so weak places that the route lacks count for less.
    on_route = np.quantile(best_mw[:, : places.driven], WEAK_SHARES)
    grade = np.searchsorted(on_route, best_mw[:, places.surveyed : places.surveyed + area])
    found = np.bincount(grade.ravel(), minlength=len(on_route) + 1) / grade.size
    factor = np.minimum(np.diff([0, *WEAK_SHARES, 1]) / np.maximum(found, 1e-3), 1)[grade] ** LIKE_THE_ROUTE
    density = even * rng.lognormal(0, spread, (len(best_mw), spots.max() + 1))[:, spots]
    density[:, places.surveyed : places.surveyed + area] *= factor / factor.mean()
    return density


def _guessed_demand(models: LoadModels, area: Any, usual: Any, rates: Rates, rng: np.random.Generator) -> Any:
    """Return demands for cells that have no counters: in step with their areas, and higher where the drive
    was slowed.
    """
    typical = _medians(np.where(area > 0, area, np.nan))
    guess = usual * np.where(area > 0, (area / typical).clip(0.15, 4) ** 0.7, 1)
    tried = guess * np.exp(UNKNOWN_DEMAND_SPREAD * rng.standard_normal((12, *guess.shape)))
    error = np.log(models.share(tried) / rates.cell_share)
    if rates.cell_trust.any():
        error -= np.average(error.mean(axis=0), 1, rates.cell_trust)[:, None]
    chosen = (rng.gumbel(size=tried.shape) - rates.cell_trust**2 * (error / 0.2) ** 2 / 2).argmax(axis=0)
    return np.take_along_axis(tried, chosen[None], 0)[0]


def _medians(values: Any) -> Any:
    """Return the median of the known values of each draw, as [draw, 1]."""
    return np.array([[median(row)] for row in values])


@dataclass(frozen=True)
class _Today:
    """Who serves the subscriber at each place today, and how well. The first axis of each array is the draw."""

    levels: Levels
    rates: Rates
    cell: Indices
    own_mw: Any
    noise_mw: Any

    def efficiency(self, strength: Any) -> Any:
        strength = np.broadcast_to(strength, (len(self.cell), len(self.rates.cell_share)))
        others = self.levels.places.interference_mw(self.levels.level_mw, strength, self.cell, self.own_mw)
        return self.rates.curve.efficiency(self.rates.curve.sinr(self.own_mw, others + self.noise_mw))

    def by_cell(self, values: Any) -> Any:
        return sums_by(self.cell, values, len(self.rates.cell_share))

    def by_place(self, values: Any) -> Any:
        return np.take_along_axis(values, self.cell, 1)


def _models(today: _Today, density: Any, efficiency: Any, counters: dict[str, Floats]) -> LoadModels:
    """Return a model of load for each draw."""
    kinds, kind = np.unique(LoadModels.family().elasticity[:, 0], return_inverse=True)
    used = [today.by_cell(density * LoadModels(0, value, 0, 0).holding(efficiency)).sum(axis=0) for value in kinds]
    holding = (np.array(used) + 1e-9) / (today.by_cell(density).sum(axis=0) + 1e-9)
    return likely_models(counters["dl_prb_pct"] / 100, counters["users"], holding[kind], today.rates, len(density))


def _offered(
    models: LoadModels, area: Any, holding: Any, counters: dict[str, Floats], rates: Rates, rng: np.random.Generator
) -> Any:
    """Return each cell's demand.

    It comes from its load, or if that is unknown or saturated, from its users or a guess.
    """
    load = counters["dl_prb_pct"].clip(0, 100) / 100
    usual: Any = median(load)
    if np.isnan(usual):  # The interference that the drive met shows how busy the network was.
        usual = (USUAL_LOAD * rates.curve.interference_factor * rng.lognormal(0, 0.3, (len(area), 1))).clip(0.2, 0.85)
    guessed = _guessed_demand(models, area * holding, models.offered(usual), rates, rng)
    offered = np.where(np.isnan(load), guessed, models.offered(load))
    for name in ("dl_volume_gb", "users"):
        by_counter = np.maximum(counters[name], 1e-3) * holding
        by_counter *= _medians(offered / by_counter)
        offered = np.where(load >= SATURATED_LOAD, np.fmax(offered, by_counter), offered)
        offered = np.where(np.isfinite(load) | np.isnan(by_counter), offered, by_counter)
    return offered


def _users(people: Any, area: Any, counted: Floats) -> tuple[Any, Any]:
    """Return each cell's users, and the demand of one. `people` is each cell's demand if all its links were usual."""
    each = _medians(np.where((area > 0) & (counted > 0), people / np.maximum(counted, 0.01), np.nan))
    each = np.where(np.isnan(each), np.average(people, 1, area)[:, None] / USUAL_USERS, each)
    return np.where(np.isnan(counted), people / each, np.maximum(counted, 0.01)), each


def _share_correction(share: Any, area: Any, rates: Rates) -> Any:
    """Return the factors that move the models' shares towards those that the drive measured."""
    error = np.log(rates.cell_share / share)
    level = np.average(error, 1, rates.cell_trust if rates.cell_trust.any() else area.mean(axis=0))[:, None]
    return np.exp(level + rates.cell_trust * (error - level))


def draw_subscribers(
    levels: Levels,
    rates: Rates,
    counters: dict[str, Floats],
    serving: Indices,
    rng: np.random.Generator,
    *,
    is_coherent: bool,
) -> DrawnSubscribers:
    """Return subscribers for each draw of the levels. `serving` is the route's serving column, as [draw, sample]."""
    places, curve, shape = levels.places, rates.curve, (len(levels), len(levels.places))
    is_indoors = (rng.random(shape) < INDOOR_SHARE) & (np.arange(len(places)) < len(places) - places.extra)
    wall_db = is_indoors * rng.normal(rng.uniform(*WALL_LOSS_DB, (len(levels), 1)), WALL_SPREAD_DB, shape).clip(3)
    column, is_moving = row_of_greatest(levels.level_mw), rng.random(serving.shape) < MOVING_SHARE
    np.copyto(column[:, : places.driven], serving, where=is_moving)
    own_mw = np.take_along_axis(levels.level_mw, column[:, None], 1)[:, 0]
    today = _Today(levels, rates, places.cell_at(column), own_mw, linear(curve.noise_dbm + wall_db).astype(np.float32))
    fitted_load, counters = usual_load(counters), {name: np.append(values, np.nan) for name, values in counters.items()}

    density = _density(places, own_mw, HOT_SPOT_SPREAD * is_coherent, rng)
    area, efficiency = today.by_cell(density), today.efficiency(curve.interference_factor * fitted_load)
    models = _models(today, density, efficiency, counters)
    holding = (today.by_cell(density * models.holding(efficiency)) + 1e-9) / (area + 1e-9)
    offered = _offered(models, area, holding, counters, rates, rng)
    # Whatever loads a draw has, its mean interference stays as the drive measured it.
    factor = curve.interference_factor * (area @ fitted_load) / (area * models.load(offered)).sum(axis=1)

    users, demand_of_one = _users(offered / holding, area, counters["users"])
    wanted = today.by_place(users / np.maximum(area, 1e-12))
    at_places = density * np.minimum(wanted, MAX_DENSITY * _medians(wanted))
    used = today.by_cell(at_places * models.holding(today.efficiency(factor[:, None] * models.load(offered))))
    inside = offered * today.by_cell(at_places) / users
    demand = at_places * today.by_place(inside / np.maximum(used, 1e-12))
    if places.extra:
        at_places[:, -places.extra :], demand[:, -places.extra :] = (
            places.extra_users,
            places.extra_users * demand_of_one,
        )
    arrays = {
        "users": at_places,
        "demand": demand,
        "noise_mw": today.noise_mw,
        "wall_db": wall_db,
        "offered": offered,
        "background": np.maximum(offered - inside, 0),
        "share_correction": _share_correction(models.share(offered), area, rates),
        "interference_factor": factor[:, None],
    }
    return DrawnSubscribers(
        models, is_moving=is_moving, **{name: item.astype(np.float32) for name, item in arrays.items()}
    )
