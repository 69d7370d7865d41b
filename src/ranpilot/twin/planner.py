"""Asking a twin for a plan, or about an engineer's own list, today or with a site off or a crowd present."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from ranpilot.arrays import median
from ranpilot.twin.equipment import Equipment
from ranpilot.twin.limits import Limits
from ranpilot.twin.model import Twin
from ranpilot.twin.moves import Move, applied
from ranpilot.twin.objective import MAX_LOST_SERVICE, PlanObjective
from ranpilot.twin.predict import BeforeAndAfter, Predictor, percent
from ranpilot.twin.problems import ListedProblem
from ranpilot.twin.records import Plan
from ranpilot.twin.review import review
from ranpilot.twin.search import Search, price
from ranpilot.twin.service import Ensemble, PredictedService

Prediction = tuple[Plan, BeforeAndAfter | None]
OFF_DB = 120.0
HEALTHY_CHANGES, HEALTHY_PRICE = 2, 4.0
"""A network with no problem gets at most this many changes, and each must gain this many times more."""
CAUTION, CAUTION_WITHOUT_COUNTERS = 0.15, 0.7
"""This many standard deviations over the draws are taken off a change's gain."""
MAX_RISK_TO_SERVICE = 0.003
"""The share of subscribers that a whole plan may cost their service, at one standard deviation above the mean."""
MAX_MOBILE_CELLS, ODD_OFFSET_DB = 8, 3.0


def _is_worth_making(plan: Plan) -> bool:
    """Return whether a plan helps, or is at least expected to gain twice what its worst case would lose."""
    gain, (low, _) = plan.subscribers_gain_pct or 0, plan.subscribers_interval_pct or (0, 0)
    return plan.verdict == "helps" or (plan.verdict == "unclear" and gain > 0 and low > -gain / 2)


class Planner:
    """Plans and predicts changes. Its twin must have been made with the crowds that the limits name."""

    def __init__(self, twin: Twin, limits: Limits, problems: Sequence[ListedProblem]) -> None:
        self._limits, self._problems, self.equipment = limits, problems, Equipment(twin.route, limits)
        self._off = {cell for name in limits.without for cell in self.equipment.named(name).tolist()}
        self.twin = twin
        self._start = applied(self.twin.today, [Move(cell, "power_dbm", -OFF_DB) for cell in self._off])
        self._caution = CAUTION_WITHOUT_COUNTERS if not self.twin.has_counters else CAUTION
        self._has_a_situation = bool(self._off or limits.crowds)

    @cached_property
    def _predictor(self) -> Predictor:
        return Predictor(self.twin, self._start, self.equipment, [] if self._has_a_situation else self._problems)

    def _objective(self, ensemble: Ensemble, start: PredictedService) -> PlanObjective:
        targets = np.nan_to_num(self.twin.route.samples.target_mbps, nan=0).clip(1e-6)
        return PlanObjective(ensemble, start, self._limits, targets.astype(np.float32))

    def _situation(self) -> dict[str, object]:
        """Return the plan's fields about the outage or the crowd."""
        if not self._has_a_situation:
            return {}
        ensemble, usual = self._predictor.ensemble, slice(len(self.twin.places) - self.twin.places.extra)
        users, start = ensemble.subscribers, self._predictor.start
        demand = users.demand * (np.arange(users.demand.shape[1]) < usual.stop)
        today = replace(ensemble, subscribers=replace(users, demand=demand)).serve(self.twin.today)
        gain = percent(np.average((start.log_rate - today.log_rate)[:, usual], 1, users.users[:, usual]))
        lost = 100 * np.average((today.has_service - start.has_service)[:, usual], 1, users.users[:, usual]).mean()
        parts = [f"{name} off" for name in self._limits.without]
        parts += [f"a crowd of {crowd.users:g} connected users" for crowd in self._limits.crowds]
        text = f"With {' and '.join(parts)} and no other change, "
        text += f"the usual subscribers' typical throughput would change by {gain:+.1f}%"
        text += f", and {lost:.1f}% of them would lose service." if lost >= 0.1 else "."
        return {
            "situation": f"{text} Gains count from that situation. Undo the changes when it ends.",
            "situation_gain_pct": gain,
        }

    def _explained(self, plan: Plan) -> Plan:
        return plan.replace(
            audit=self.twin.audit.findings, fitted=self.twin.fitted(), assumed=self.twin.assumed(), **self._situation()
        )

    def predict(self, moves: Sequence[Move]) -> Prediction:
        """Return the prediction for a list of moves."""
        plan, picture = self._predictor.together(moves)
        return self._explained(plan), picture

    def _mobile(self, free: Sequence[int], named: Collection[str]) -> list[int]:
        """Return the cells whose A3 offsets are tried: those that hand over badly, and those far from their peers."""
        cells = self.twin.route.cells
        is_odd = abs(cells.a3_offset_db - median(cells.a3_offset_db)) >= ODD_OFFSET_DB
        by_name = {cells.name[cell]: cell for cell in free}
        wanted = [*(by_name[name] for name in named if name in by_name), *(cell for cell in free if is_odd[cell])]
        return list(dict.fromkeys(wanted))[:MAX_MOBILE_CELLS]

    def _confirmed(
        self, moves: list[Move], objective: PlanObjective, unit: float, certain: Collection[Move]
    ) -> tuple[list[Move], tuple[PredictedService, list[PredictedService]]]:
        """Return the moves that hold up on fresh draws, each judged by its own effect, and their services."""
        predictor, twin = self._predictor, self.twin
        while True:
            after, without = predictor.with_and_without(moves)
            draws, margins, losses = len((without or [after])[0].cell), [], []
            some = replace(objective, ensemble=objective.ensemble.first(draws))
            value = some(after.first(draws))
            for move, other in zip(moves, without, strict=True):
                gains, gain = predictor.gains(other, after), (value - some(other)).mean()
                lost = gains.no_service.mean()
                likely = gains.subscribers.mean() - self._caution * gains.subscribers.std()
                is_harmful = lost > MAX_LOST_SERVICE * twin.cell_share or likely < -0.5 * unit * price(move)
                margins.append(1.0 if move in certain else -1.0 if is_harmful else gain)
                losses.append(0.0 if move in certain else lost)
            in_all = predictor.gains(predictor.start, after).no_service
            if min(margins, default=1) < 0:
                worst = moves[np.argmin(margins)]
            elif in_all.mean() + in_all.std() > MAX_RISK_TO_SERVICE and max(losses, default=0) > 0:
                worst = moves[np.argmax(losses)]
            else:
                return moves, (after, without)
            moves = [move for move in moves if move != worst]

    def _safe_after_the_repair(self, moves: list[Move], objective: PlanObjective) -> list[Move]:
        """Return the moves that also help once the audit's findings have been put right."""
        repaired, ensemble = replace(self._start, azimuth_deg=self.twin.antennas.listed.azimuth_deg), objective.ensemble
        after = ensemble.serve(applied(repaired, moves))
        value, without = objective(after).mean(), ensemble.serve_without_each(repaired, moves, after)
        return [move for move, other in zip(moves, without, strict=True) if value > objective(other).mean()]

    def plan(self, handing_over_badly: Collection[str]) -> Prediction:
        """Return the plan. Only cells that the drives heard may change, and none on a site that the audit suspects."""
        self.twin.draw_both()
        twin, predictor, count = self.twin, self._predictor, self._limits.max_changes
        barred = twin.audit.suspect | self._off
        free = [cell for cell in twin.heard if twin.antennas.is_placed[cell] and cell not in barred]
        judge = self._objective(predictor.ensemble, predictor.start)
        past = review(twin, self.equipment, predictor, judge)
        reverts, unit = list(filter(self.equipment.is_allowed, past.reverts))[:count], twin.cell_share
        if not self._problems and not self._has_a_situation:
            count, unit = min(count, len(reverts) + HEALTHY_CHANGES), unit * HEALTHY_PRICE
        objective = self._objective(twin.for_search, twin.for_search.serve(self._start))
        search = Search(objective, self.equipment, unit, self._caution)
        moves, mobile = reverts, self._mobile(free, handing_over_badly)
        for _ in range(2):  # The second search replaces the moves that did not hold up.
            chosen = search.run(free, mobile, moves, count) if count else []
            moves = self._safe_after_the_repair(chosen, objective) if twin.audit.suspect and chosen else chosen
            moves, services = self._confirmed(moves, judge, unit, reverts)
            if moves == chosen or len(chosen) < count:
                break
            search.rejected |= {(move.cell, move.parameter) for move in chosen if move not in moves}
        plan, picture = predictor.together(moves, services)
        if not _is_worth_making(plan) and moves != reverts:
            moves, (plan, picture) = reverts, predictor.together(reverts)
        plan = plan.replace(review=past.changes, review_summary=past.summary)
        if moves:
            ranked = sorted(plan.changes, key=lambda change: -(change.subscribers_gain_pct or 0))
            return self._explained(plan.replace(changes=ranked)), picture
        summary = "No change to a tilt, azimuth, power or A3 offset is predicted to be worth its cost."
        if free and self.equipment.is_locked[free].all():
            summary = "Every cell that the drives heard is locked, so no change is planned."
        return self._explained(
            plan.replace(verdict="nothing to do", summary=summary, gaining_pct=None, losing_pct=None)
        ), None
