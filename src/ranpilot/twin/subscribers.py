"""Where the subscribers are and what they ask for, drawn so that today's network gives the cells' counters."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from ranpilot.arrays import Floats, Indices, median, sums_by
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
class Subscribers:
    """One subscriber at each place, who stands for some number of real ones. The first axis of each field is the draw."""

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

    def first(self, count: int) -> "Subscribers":
        """Return the first few draws."""
        return Subscribers(*(getattr(self, item.name)[:count] for item in fields(self)))


def usual_load(counters: dict[str, Floats]) -> Floats:
    """Return each cell's load from its counter, or else a usual one, with one more entry for `NO_CELL`."""
    load = np.append(counters["dl_prb_pct"], np.nan).clip(0, 100) / 100
    return np.nan_to_num(load, nan=np.nan_to_num(median(load), nan=USUAL_LOAD))


def _density(places: Places, best_mw: Any, spread: float, rng: np.random.Generator) -> Any:
    """Return a guess at each place's share of the subscribers, with random hot spots."""
    squares, spots = places.blocks(STREET_M)[: places.surveyed], places.blocks(HOT_SPOT_M)
    along, area = 1 / np.bincount(squares)[squares], len(places) - places.surveyed - places.extra
    even = np.concatenate([ON_THE_ROUTE * along / along.sum(), np.full(area, (1 - ON_THE_ROUTE) / area), [0] * places.extra])
    # Some of the area is fields, water or another cluster's, so weak places that the route lacks count for less.
    on_route = np.quantile(best_mw[:, : places.driven], WEAK_SHARES)
    grade = np.searchsorted(on_route, best_mw[:, places.surveyed : places.surveyed + area])
    found = np.bincount(grade.ravel(), minlength=len(on_route) + 1) / grade.size
    factor = np.minimum(np.diff([0, *WEAK_SHARES, 1]) / np.maximum(found, 1e-3), 1)[grade] ** LIKE_THE_ROUTE
    density = even * rng.lognormal(0, spread, (len(best_mw), spots.max() + 1))[:, spots]
    density[:, places.surveyed : places.surveyed + area] *= factor / factor.mean()
    return density


def _guessed_demand(models: LoadModels, area: Any, usual: Any, rates: Rates, rng: np.random.Generator) -> Any:
    """Return demands for cells that have no counters: in step with their areas, and higher where the drive was slowed."""
    typical = np.array([[median(row[row > 0])] for row in area])
    guess = usual * np.where(area > 0, (area / typical).clip(0.15, 4) ** 0.7, 1)
    tried = guess * np.exp(UNKNOWN_DEMAND_SPREAD * rng.standard_normal((12, *guess.shape)))
    error = np.log(models.share(tried) / rates.cell_share)
    if rates.cell_trust.any():
        error -= np.average(error.mean(axis=0), 1, rates.cell_trust)[:, None]
    chosen = (rng.gumbel(size=tried.shape) - rates.cell_trust**2 * (error / 0.2) ** 2 / 2).argmax(axis=0)
    return np.take_along_axis(tried, chosen[None], 0)[0]


def draw_subscribers(
    levels: Levels, rates: Rates, counters: dict[str, Floats], serving: Indices, rng: np.random.Generator, *, is_coherent: bool
) -> Subscribers:
    """Return subscribers for each draw of the levels. `serving` is the route's serving column, as [draw, sample]."""
    places, curve, shape = levels.places, rates.curve, (len(levels), len(levels.places))
    is_indoors = (rng.random(shape) < INDOOR_SHARE) & (np.arange(len(places)) < len(places) - places.extra)
    wall_db = is_indoors * rng.normal(rng.uniform(*WALL_LOSS_DB, (len(levels), 1)), WALL_SPREAD_DB, shape).clip(3)
    noise_mw, is_moving = np.float32(linear(curve.noise_dbm + wall_db)), rng.random(serving.shape) < MOVING_SHARE
    column, load = levels.level_mw.argmax(axis=1), usual_load(counters)
    np.copyto(column[:, : places.driven], serving, where=is_moving)
    cell, own_mw = places.cell_at(column), np.take_along_axis(levels.level_mw, column[:, None], 1)[:, 0]

    def efficiency(by_cell: Any) -> Any:
        others = places.interference_mw(levels.level_mw, by_cell, cell, own_mw)
        return curve.efficiency(curve.sinr(own_mw, others + noise_mw))

    def total(values: Any) -> Any:
        return sums_by(cell, values, len(load))

    density, usual = _density(places, own_mw, HOT_SPOT_SPREAD * is_coherent, rng), efficiency(np.tile(curve.interference_factor * load, (len(levels), 1)))
    area, counted = total(density), np.append(counters["dl_prb_pct"], np.nan) / 100
    users = np.append(counters["users"], np.nan)
    kinds, kind = np.unique(LoadModels.family().elasticity[:, 0], return_inverse=True)
    holding = [total(density * LoadModels(0, value, 0, 0).holding(usual)).sum(axis=0) for value in kinds]
    models = likely_models(counted, users, ((np.array(holding) + 1e-9) / (area.sum(axis=0) + 1e-9))[kind], rates, len(levels))
    holding_by_cell = (total(density * models.holding(usual)) + 1e-9) / (area + 1e-9)

    # A cell's demand comes from its load. If that is unknown or saturated, it comes from its users, or is guessed.
    is_counted, mean_load = np.isfinite(counted), float(np.median(load))
    if not is_counted.any():
        mean_load = (mean_load * curve.interference_factor * rng.lognormal(0, 0.3, (len(levels), 1))).clip(0.2, 0.85)
    guessed = _guessed_demand(models, area * holding_by_cell, models.offered(mean_load), rates, rng)
    offered = np.where(is_counted, models.offered(load), guessed)
    volume = np.append(counters["dl_volume_gb"], np.nan)
    for counter in (volume, users):
        by_counter = np.where(counter >= 0, np.maximum(counter, 1e-3), np.nan) * holding_by_cell
        by_counter *= np.array([[median(row)] for row in offered / by_counter])
        offered = np.where(counted >= SATURATED_LOAD, np.fmax(offered, by_counter), offered)
        offered = np.where(is_counted | np.isnan(by_counter), offered, by_counter)
    today = models.load(offered)
    factor = curve.interference_factor * (area @ load)[:, None] / (area * today).sum(axis=1, keepdims=True)

    people = offered / holding_by_cell
    per_user = np.array([[median(row[is_used])] for row, is_used in zip(people / np.where(users > 0, users, np.nan), area > 0, strict=True)])
    per_user = np.where(np.isnan(per_user), (people * area).sum(axis=1, keepdims=True) / area.sum(axis=1, keepdims=True) / USUAL_USERS, per_user)
    users = np.where(users >= 0, np.maximum(users, 0.01), people / per_user)
    wanted = users / np.maximum(area, 1e-12)
    typical = np.array([[median(row)] for row in np.take_along_axis(wanted, cell, 1)])
    at_places = density * np.take_along_axis(np.minimum(wanted, MAX_DENSITY * typical), cell, 1)
    used = total(at_places * models.holding(efficiency(factor * today)))
    inside = offered * total(at_places) / users
    demand = at_places * np.take_along_axis(inside / np.maximum(used, 1e-12), cell, 1)
    if places.extra:
        at_places[:, -places.extra :], demand[:, -places.extra :] = places.extra_users, places.extra_users * per_user

    error = np.log(rates.cell_share / models.share(offered))
    level = np.average(error, 1, rates.cell_trust if rates.cell_trust.any() else area.mean(axis=0))[:, None]
    correction = np.exp(level + rates.cell_trust * (error - level))
    floats = (np.asarray(item, np.float32) for item in (at_places, demand, noise_mw, wall_db))
    by_cell = (np.asarray(item, np.float32) for item in (offered, np.maximum(offered - inside, 0), correction, factor))
    return Subscribers(models, *floats, is_moving, *by_cell)  # type: ignore[call-arg]
