"""After a repeat drive: each change that was made, its prediction against its outcome, and whether to keep it."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from ranpilot.arrays import Flags, Floats
from ranpilot.drivetest.change_rows import ROUNDING, SETTINGS
from ranpilot.radio.geometry import wrapped
from ranpilot.radio.rate import decibels
from ranpilot.twin.equipment import Equipment
from ranpilot.twin.model import Twin
from ranpilot.twin.moves import Move, applied
from ranpilot.twin.objective import MAX_LOST_SERVICE, PlanObjective
from ranpilot.twin.places import SAME_PLACE_M
from ranpilot.twin.predict import Predictor, percent
from ranpilot.twin.records import ReviewedChange
from ranpilot.twin.route import RouteSamples
from ranpilot.twin.search import price

MIN_SAMPLES, MATTERS_WITHIN_DB = 10, 6.0
WORTH_REVERTING = 0.35
"""A change is reverted if that gains this share of what a new change must gain, or if it takes away service."""


@dataclass(frozen=True)
class ChangeReview:
    changes: list[ReviewedChange]
    summary: str | None
    reverts: list[Move]


def _moves_back(twin: Twin, equipment: Equipment) -> list[Move]:
    """Return the moves that would restore the earlier settings, with one for each antenna."""
    now, then, moves = twin.route.cells, twin.route.earlier[0].cells, list[Move]()
    for name in SETTINGS:
        steps, covered = getattr(then, name) - getattr(now, name), set[int]()
        steps = wrapped(steps) if name == "azimuth_deg" else steps
        for cell in sorted(np.flatnonzero(abs(steps) > ROUNDING).tolist(), key=lambda cell: cell not in twin.heard):
            if cell not in covered:
                is_mechanical = (
                    abs(then.mechanical_tilt_deg[cell] - now.mechanical_tilt_deg[cell] - steps[cell]) < ROUNDING
                )
                moves.append(
                    equipment.move(
                        cell, name, getattr(now, name)[cell] + steps[cell], "mechanical" * bool(is_mechanical)
                    )
                )
                covered.update(moves[-1].cells)
    return moves


def _level(samples: RouteSamples, cell: int) -> Floats:
    return np.asarray(np.fmax.reduce(np.where(samples.heard == cell, samples.heard_dbm, np.nan), axis=1))


class _SharedRoad:
    """The earlier samples that today's drives repeat, with what the earlier twin predicts for them."""

    def __init__(self, twin: Twin, earlier: Twin) -> None:
        self._then, self._now, self._places = earlier.route.samples, twin.route.samples, earlier.places
        now, then = (twin.route.on_a_plane(item.longitude, item.latitude) for item in (self._now, self._then))
        distance, nearest = KDTree(now).query(then)
        self.is_shared, self._nearest = distance <= 2 * SAME_PLACE_M, nearest
        settings = earlier.today.copy()
        for name, values in vars(settings).items():
            values += np.nan_to_num(getattr(twin.antennas.listed, name) - getattr(earlier.antennas.listed, name))
        self._before = earlier.for_search.serve(earlier.today)
        self._after = earlier.for_search.serve(settings, self._before)

    def throughput(self, is_inside: Flags) -> tuple[float | None, float | None]:
        """Return the predicted and the measured gain in some of the samples."""
        old, new = self._then.mbps, self._now.mbps[self._nearest]
        rows = is_inside & self.is_shared & np.isfinite(old + new)
        if rows.sum() < MIN_SAMPLES or not old[rows].any() or not new[rows].any():
            return None, None
        predicted = np.log(self._after.route.rate[:, rows].sum() / self._before.route.rate[:, rows].sum())
        return percent(predicted), percent(np.log(new[rows].sum() / old[rows].sum()))

    def of_cell(self, cell: int) -> dict[str, float | None]:
        """Return the fields of a `ReviewedChange` that set prediction against outcome."""
        old, new = _level(self._then, cell), _level(self._now, cell)[self._nearest]
        lead = np.fmax(old - self._then.heard_dbm[:, 0], new - self._now.heard_dbm[self._nearest, 0])
        found = dict(
            zip(("predicted_gain_pct", "measured_gain_pct"), self.throughput(lead >= -MATTERS_WITHIN_DB), strict=True)
        )
        column, place = self._places.links([cell])
        is_heard = np.isin(place, np.flatnonzero(self.is_shared & np.isfinite(old + new)))
        if is_heard.sum() < MIN_SAMPLES:
            return found | {"predicted_level_db": None, "measured_level_db": None}
        links = slice(None), column[is_heard], place[is_heard]
        predicted = decibels(self._after.level_mw[links] / self._before.level_mw[links]).mean()
        return found | {
            "predicted_level_db": round(float(predicted), 1),
            "measured_level_db": round(float((new - old)[place[is_heard]].mean()), 1),
        }


def review(twin: Twin, equipment: Equipment, predictor: Predictor, objective: PlanObjective) -> ChangeReview:
    """Return the verdicts on the changes since the earlier drives. `objective` is on the predictor's draws."""
    if not twin.earlier or not (moves := _moves_back(twin, equipment)):
        return ChangeReview([], None, [])
    road, cells, changes, reverts = _SharedRoad(twin, twin.earlier), twin.route.cells, [], list[Move]()
    ensemble, now = objective.ensemble, objective.start

    def gain_of_reverting(move: Move) -> float:
        return float((objective(ensemble.serve(applied(now.settings, [move]), now)) - objective(now)).mean())

    # The worst change goes first, since another may only look bad beside it.
    for move in sorted(moves, key=gain_of_reverting, reverse=True):
        back = ensemble.serve(applied(now.settings, [move]), now)
        gains, today = predictor.gains(back, now), float(getattr(cells, move.parameter)[move.cell])
        is_bad = (objective(back) - objective(now)).mean() > WORTH_REVERTING * twin.cell_share * price(move)
        is_bad |= gains.no_service.mean() > MAX_LOST_SERVICE * twin.cell_share
        why = f"With both drives as evidence, it changes subscribers' throughput by {percent(gains.subscribers):+.1f}% "
        why += f"and the route's by {percent(gains.route):+.1f}%."
        if (lost := 100 * gains.no_service.mean()) >= 0.1:
            why += f" It takes service from {lost:.1f}% of subscribers."
        fields = {"cell": cells.name[move.cell], "parameter": move.parameter, "proposed": today, "why": why}
        fields |= {
            "present": getattr(twin.earlier.route.cells, move.parameter)[move.cell],
            "verdict": "revert" if is_bad else "keep",
        }
        changes.append(
            ReviewedChange.model_validate(
                fields | road.of_cell(move.cell) | {"subscribers_gain_pct": percent(gains.subscribers)}
            )
        )
        if is_bad:
            reverts, now = [*reverts, move], back
    summary = f"Of the changes since the earlier drives, keep {len(moves) - len(reverts)} and revert {len(reverts)}."
    predicted, measured = road.throughput(road.is_shared)
    if measured is not None:
        summary += (
            f" On the roads that both covered, mean throughput was predicted to change by {predicted:+.1f}%, and "
            f"changed by {measured:+.1f}%. Load differs between days, which is part of that outcome."
        )
    return ChangeReview(changes, summary, reverts)
