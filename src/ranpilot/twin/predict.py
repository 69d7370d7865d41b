"""What a list of changes would do: its gains with their intervals, and who gains and who loses."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from ranpilot.arrays import Floats, Indices, sums_by
from ranpilot.twin.antennas import Settings
from ranpilot.twin.equipment import Equipment
from ranpilot.twin.model import Twin
from ranpilot.twin.moves import Move, applied
from ranpilot.twin.problems import NOTICEABLE, ListedProblem, ProblemEffect, Reach, outlook, predicted_kpis
from ranpilot.twin.records import CellEffect, CellLoad, Plan, PredictedChange, Verdict
from ranpilot.twin.service import OnTheRoute, PredictedService

DRAWS_FOR_ONE_CHANGE, MANY_CHANGES = 8, 40
"""In a list of more changes than this, each one's own part is worked out on a quarter of those draws."""
EACH_CHANGES_ERROR, LEAST_ERROR = 0.15, 0.2
"""The errors of each change that no draw varies: a share of its effect, and a share of an average cell's throughput."""
LEAST_ERROR_OF_SUBSCRIBERS, LEAST_ERROR_WITHOUT_COUNTERS = 0.25, 0.45
"""The least error of a change's gain for subscribers. It is larger, since no drive shows where they are."""
UNDERSTATED, OVERSTATED = 0.42, 0.08
"""The errors of the whole effect, as shares of it. Averaging over unknown paths tends to understate an effect.

The draws cover most of the error of a very large effect, so these level off at about 30%.
"""
NINETY_PCT = 1.7
HARMFUL_LOSS_OF_SERVICE_PCT = 0.5


@dataclass(frozen=True)
class BeforeAndAfter:
    """The route's mean measurements without and with the changes, for a map. Each array is by sample."""

    longitude: Floats
    latitude: Floats
    before: OnTheRoute
    after: OnTheRoute
    cell_names: Sequence[str]
    is_in_mbps: bool


@dataclass(frozen=True)
class Gains:
    """The differences between two services, by draw. The first three are logarithms of ratios."""

    subscribers: Floats
    route: Floats
    streets: Floats
    no_service: Floats


def percent(log_ratio: Any) -> float:
    """Return the mean of some logarithms of ratios as a gain in percent."""
    return round(100 * float(np.expm1(np.mean(log_ratio))), 1) + 0.0


def _mean(route: OnTheRoute) -> OnTheRoute:
    return OnTheRoute(route.cell[0], *(values.mean(axis=0) for values in (route.rsrp_dbm, route.sinr_db, route.rate)))


class Predictor:
    """Predictions against the settings `start`, which are today's unless a site is to be off."""

    def __init__(self, twin: Twin, start: Settings, equipment: Equipment, problems: Sequence[ListedProblem]) -> None:
        self._twin, self._limits, self.ensemble = twin, equipment.limits, twin.for_evaluation
        self._equipment = equipment
        self.start, self._problems = self.ensemble.serve(start), [item for item in problems if len(item.places)]

    @cached_property
    def _reach(self) -> Reach:
        return Reach(self.ensemble.levels.first(DRAWS_FOR_ONE_CHANGE), self._equipment)

    def _gain_within_reach_db(self, samples: Indices) -> float:
        return self._reach.gain_db(samples)

    @cached_property
    def _samples(self) -> list[Indices]:
        """Each problem's samples. They are found by place, since a long log's own may have been thinned away."""
        samples = self._twin.route.samples
        tree = KDTree(np.column_stack([samples.longitude, samples.latitude]))
        return [tree.query(item.places)[1] for item in self._problems]

    def gains(self, before: PredictedService, after: PredictedService) -> Gains:
        """Return the gains in the draws that both services have."""
        some, area = slice(min(len(before.cell), len(after.cell))), slice(self._twin.places.surveyed, None)
        weight = self.ensemble.weight[some].astype(float)
        route = [np.log(item.route.rate[some].mean(axis=1, dtype=float) + 1e-9) for item in (before, after)]
        streets = [np.log((weight * np.exp(item.log_rate[some]))[:, area].sum(axis=1)) for item in (before, after)]
        return Gains(
            (weight * (after.log_rate[some] - before.log_rate[some])).sum(axis=1),
            route[1] - route[0],
            streets[1] - streets[0],
            (self.ensemble.service_weight[some] * (before.has_service[some] - after.has_service[some])).sum(axis=1),
        )

    def with_and_without(self, moves: Sequence[Move]) -> tuple[PredictedService, list[PredictedService]]:
        """Return the service after all the moves, and on fewer draws the service without each one."""
        after = self.ensemble.serve(applied(self.start.settings, moves), self.start)
        if len(moves) == 1:
            return after, [self.start]
        few = self.ensemble.first(DRAWS_FOR_ONE_CHANGE // (4 if len(moves) > MANY_CHANGES else 1))
        return after, few.serve_without_each(self.start.settings, moves, after)

    def _interval(
        self, whole: Floats, parts: Sequence[Floats], least_error: float, most: float = np.inf
    ) -> tuple[float, float]:
        # The parts overlap where changes work together, so they count for no more than the whole.
        sizes = np.array([np.abs(part).mean() for part in parts])
        sizes *= min(1, (np.abs(whole).mean() + self._twin.cell_share) / max(sizes.sum(), 1e-9))
        own = np.hypot(EACH_CHANGES_ERROR * sizes, least_error * self._twin.cell_share)
        mean, errors = whole.mean(), (OVERSTATED, UNDERSTATED)[:: 1 if whole.mean() >= 0 else -1]
        down, up = (
            NINETY_PCT * np.linalg.norm([whole.std(ddof=1), error * np.tanh(3 * mean) / 3, *own]) for error in errors
        )
        return percent(mean - down), percent(min(mean + up, most))

    def _harm(self, move: Move, before: PredictedService, after: PredictedService, gains: Gains) -> str:
        some, names = slice(min(len(before.cell), len(after.cell))), self._twin.route.cells.name
        loses = after.log_rate[some] - before.log_rate[some] < np.log(1 - NOTICEABLE)
        route = 100 * (after.route.rate[some] < (1 - NOTICEABLE) * before.route.rate[some]).mean()
        share = 100 * (self.ensemble.weight[some] * loses).sum(axis=1).mean()
        harms = [f"{share:.0f}% of subscribers and {route:.0f}% of the route lose over a tenth"]
        if (lost := 100 * gains.no_service.mean()) >= 0.1:
            harms.append(f"{lost:.1f}% of subscribers lose service")
        old, new = (100 * item.load[some, :-1].mean(axis=0) for item in (before, after))
        if (new - old)[busier := int((new - old).argmax())] >= 5:
            harms.append(f"the load of {names[busier]} rises from {old[busier]:.0f}% to {new[busier]:.0f}%")
        if unseen := [names[cell] for cell in move.cells if cell not in self._twin.heard]:
            harms.append(f"the drives did not hear {' or '.join(unseen)}, so the effect there is uncertain")
        if locked := [names[cell] for cell in move.cells if self._twin.route.cells.locked[cell] == 1]:
            harms.append(f"the cell table locks {' and '.join(locked)}")
        return "; ".join(harms)

    def _change(
        self,
        move: Move,
        without: PredictedService,
        after: PredictedService,
        gains: Gains,
        reasons: dict[str, str],
        fixed: Collection[str],
    ) -> PredictedChange:
        cells = self._twin.route.cells
        present = float(getattr(cells, move.parameter)[move.cell])
        return PredictedChange(
            cell=cells.name[move.cell],
            parameter=move.parameter,
            present=present,
            proposed=round((present + move.step) % 360 if move.parameter == "azimuth_deg" else present + move.step, 1),
            subscribers_gain_pct=percent(gains.subscribers),
            gain_pct=percent(gains.route),
            streets_gain_pct=percent(gains.streets),
            cost="tower visit" if move.needs_a_visit else "remote",
            tilt_part=move.tilt_part,
            moves_with=[cells.name[cell] for cell in move.cells[1:]],
            mends=[name for name in reasons if name in fixed],
            reasons=reasons,
            harm=self._harm(move, without, after, gains),
        )

    def loads(self, after: PredictedService) -> list[CellLoad]:
        """Return the load of each cell that has subscribers, with the greatest changes first."""
        twin, count = self._twin, len(self._twin.route.cells)
        old, new = (sums_by(item.cell, self.ensemble.weight, count + 1).mean(axis=0) for item in (self.start, after))
        before, now = (100 * item.load.mean(axis=0) for item in (self.start, after))
        loads = [
            CellLoad(
                cell=twin.route.cells.name[cell],
                before_pct=round(float(before[cell])),
                after_pct=round(float(now[cell])),
                users_change_pct=round(float(100 * (new[cell] / old[cell] - 1)))
                if old[cell] > 0.2 * new[cell]
                else None,
                is_from_counters=bool(np.isfinite(twin.route.today.counters["dl_prb_pct"][cell])),
            )
            for cell in np.flatnonzero(np.maximum(old, new)[:count] > 0.01 * twin.cell_share).tolist()
        ]
        return sorted(loads, key=lambda item: -abs(item.after_pct - item.before_pct))

    def _by_cell(self, before: Floats, after: Floats) -> list[CellEffect]:
        route = self._twin.route
        count, old, new = (np.bincount(route.samples.heard[:, 0], weights) for weights in (None, before, after))
        effects = (
            CellEffect(
                cell=route.cells.name[cell],
                samples_pct=round(100 * count[cell] / len(route.samples), 1),
                gain_pct=round(100 * (new[cell] / old[cell] - 1), 1),
            )
            for cell in np.flatnonzero(old).tolist()
        )
        return sorted((item for item in effects if abs(item.gain_pct) >= 1), key=lambda item: -item.gain_pct)

    def together(
        self, moves: Sequence[Move], services: tuple[PredictedService, list[PredictedService]] | None = None
    ) -> tuple[Plan, BeforeAndAfter]:
        """Return the prediction for some moves. `services` is the result of `with_and_without`, if that is at hand."""
        twin, samples, (after, without) = self._twin, self._twin.route.samples, services or self.with_and_without(moves)
        outlooks, helped = [], [dict[str, str]() for _ in moves]
        for problem, rows in zip(self._problems, self._samples, strict=True):
            outlooks.append(
                outlook(
                    problem,
                    ProblemEffect.of(self.start.route, after.route, rows),
                    self._limits,
                    partial(self._gain_within_reach_db, rows),
                )
            )
            if outlooks[-1].status in ("fixed", "improved"):
                effects = [ProblemEffect.of(item.route, after.route.first(len(item.cell)), rows) for item in without]
                sizes = np.array([effect.size(problem) for effect in effects])
                for number in np.flatnonzero(sizes >= min(max(sizes.max() / 3, 1), sizes.max())):
                    helped[number][problem.name] = effects[number].reason()
        fixed = {item.problem for item in outlooks if item.status == "fixed"}
        gains, parts = self.gains(self.start, after), [self.gains(item, after) for item in without]
        old, new = _mean(self.start.route), _mean(after.route)
        most = np.log(samples.cap_mbps.mean() / max(old.rate.mean(), 1e-9))
        least_error = LEAST_ERROR_OF_SUBSCRIBERS if twin.has_counters else LEAST_ERROR_WITHOUT_COUNTERS
        plan = Plan(
            verdict="unclear",
            summary="",
            subscribers_gain_pct=percent(gains.subscribers),
            subscribers_interval_pct=self._interval(
                gains.subscribers, [part.subscribers for part in parts], least_error
            ),
            predicted_gain_pct=percent(gains.route),
            interval_pct=self._interval(gains.route, [part.route for part in parts], LEAST_ERROR, most),
            streets_gain_pct=percent(gains.streets),
            no_service_change_pct=round(100 * float(gains.no_service.mean()), 1) + 0.0,
            gaining_pct=round(100 * (new.rate > (1 + NOTICEABLE) * old.rate).mean(), 1),
            losing_pct=round(100 * (new.rate < (1 - NOTICEABLE) * old.rate).mean(), 1),
            changes=[
                self._change(move, item, after, part, found, fixed)
                for move, item, part, found in zip(moves, without, parts, helped, strict=True)
            ],
            problems=outlooks,
            kpis=predicted_kpis(self.start.route, after.route, samples.target_mbps, self._limits),
            loads=self.loads(after),
            by_cell=self._by_cell(old.rate, new.rate),
        )
        picture = BeforeAndAfter(
            samples.longitude, samples.latitude, old, new, [*twin.route.cells.name, ""], twin.rates.is_in_mbps
        )
        return _with_its_verdict(plan, float(samples.cap_mbps.min())), picture


def _with_its_verdict(plan: Plan, cap_mbps: float) -> Plan:
    assert plan.subscribers_interval_pct and plan.interval_pct
    (low, high), (route_low, route_high) = plan.subscribers_interval_pct, plan.interval_pct
    gain, lost = plan.subscribers_gain_pct or 0, plan.no_service_change_pct or 0
    verdict: Verdict = "helps" if low > 0 or (route_low > 0 and gain >= 0) else "unclear"
    if high < 0 or (route_high < 0 and gain <= 0) or lost >= HARMFUL_LOSS_OF_SERVICE_PCT:
        verdict = "harms"
    opening = {"helps": "This helps", "harms": "This is harmful", "unclear": "The effect is unclear"}[verdict]
    summary = (
        f"{opening}: subscribers' typical throughput is predicted to change by {gain:+.1f}% ({low:+.1f}% to "
        f"{high:+.1f}%), and the mean along the drives by {plan.predicted_gain_pct:+.1f}% ({route_low:+.1f}% to "
        f"{route_high:+.1f}%)."
    )
    if lost >= HARMFUL_LOSS_OF_SERVICE_PCT:
        summary += f" {lost:.1f}% of subscribers would lose service."
    if np.isfinite(cap_mbps):
        summary += f" The test is capped at {cap_mbps:.0f} Mbps, so it cannot show a gain above that rate."
    return plan.replace(verdict=verdict, summary=summary)
