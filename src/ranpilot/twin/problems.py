"""Whether changes bring the listed problems and the route's KPIs up to their targets."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from ranpilot.arrays import Floats, Indices, median
from ranpilot.drivetest.tables import NO_CELL
from ranpilot.radio.rate import decibels
from ranpilot.twin.antennas import Aim
from ranpilot.twin.equipment import Equipment
from ranpilot.twin.levels import Levels
from ranpilot.twin.limits import Limits
from ranpilot.twin.moves import ANTENNA_SETTINGS, applied
from ranpilot.twin.records import PredictedKpi, ProblemOutlook
from ranpilot.twin.service import OnTheRoute

NOTICEABLE, NOTICEABLE_DB = 0.1, 1.0
RATE_A_DB = 0.25
"""A decibel of SINR cannot raise the logarithm of a rate by more than this. Any further gain comes from load."""


@dataclass(frozen=True)
class ListedProblem:
    """A problem of a diagnosis, with what was measured there. A value that is not judged is None."""

    name: str
    places: Floats
    """The longitudes and latitudes of some of its samples, as [sample, 2]."""
    mbps: float | None
    target_mbps: float | None
    rsrp_dbm: float | None
    sinr_db: float | None


class ProblemEffect(NamedTuple):
    """What changes do at a problem's samples."""

    factor: float
    rsrp_db: float
    sinr_db: float

    @classmethod
    def of(cls, before: OnTheRoute, after: OnTheRoute, samples: Indices) -> "ProblemEffect":
        """Return the effect, as the median over the draws."""
        old, new = (
            [values[: len(after.rate), samples].mean(axis=1) for values in (item.rate, item.rsrp_dbm, item.sinr_db)]
            for item in (before, after)
        )
        return cls(*(median(item) for item in ((new[0] + 1e-6) / (old[0] + 1e-6), new[1] - old[1], new[2] - old[2])))

    def size(self, problem: ListedProblem) -> float:
        """Return the effect on what the problem is judged by, where 1 is just noticeable."""
        if problem.target_mbps:
            return (self.factor - 1) / NOTICEABLE
        return max(self.rsrp_db, self.sinr_db) / NOTICEABLE_DB

    def reason(self) -> str:
        """Return how a change with this effect helps."""
        if np.log(self.factor) > max(RATE_A_DB * self.sinr_db, NOTICEABLE):
            return "It moves load off the cell that serves here, or hands this road to a less busy cell."
        if self.rsrp_db >= max(NOTICEABLE_DB, self.sinr_db / 2):
            return f"It raises the serving signal here by about {self.rsrp_db:.0f} dB."
        return f"It reduces the interference here, which raises the SINR by about {self.sinr_db:.1f} dB."


def outlook(
    problem: ListedProblem, effect: ProblemEffect, limits: Limits, reach_db: Callable[[], float]
) -> ProblemOutlook:
    """Return a problem's outlook. It is fixed only if it meets every target.

    `reach_db` gives the most that any allowed change could add to its signal.
    """
    measures = [
        ("throughput", "Mbps", problem.mbps, (problem.mbps or 0) * effect.factor, problem.target_mbps),
        ("RSRP", "dBm", problem.rsrp_dbm, (problem.rsrp_dbm or 0) + effect.rsrp_db, limits.rsrp_target_dbm),
        ("SINR", "dB", problem.sinr_db, (problem.sinr_db or 0) + effect.sinr_db, limits.sinr_target_db),
    ]
    judged = [
        (name, unit, old, new, target)
        for name, unit, old, new, target in measures
        if old is not None and target is not None and min(old, new) < target
    ]
    is_met, size = bool(judged) and all(new >= target for *_, new, target in judged), effect.size(problem)
    status: Literal["fixed", "improved", "unchanged", "worse"]
    status = "fixed" if is_met and size >= 1 else "improved" if size >= 1 else "worse" if size <= -1 else "unchanged"
    level, target = np.inf if problem.rsrp_dbm is None else problem.rsrp_dbm, limits.rsrp_target_dbm
    needs_a_site = level + effect.rsrp_db < target and level + reach_db() < target
    why = " ".join(
        f"{name[0].upper()}{name[1:]} would go from {old:.0f} to {new:.0f} {unit}, against a target of {target:.0f}."
        for name, unit, old, new, target in judged
    )
    if status != "fixed":
        why += " It needs a new site." if needs_a_site else " It needs further changes, or a new site."
    return ProblemOutlook(problem=problem.name, status=status, needs_a_site=bool(needs_a_site), why=why.strip())


def predicted_kpis(before: OnTheRoute, after: OnTheRoute, target_mbps: Floats, limits: Limits) -> list[PredictedKpi]:
    """Return the shares of the route that meet each target, before and after."""
    is_judged = np.isfinite(target_mbps)
    tests = {
        f"RSRP of at least {limits.rsrp_target_dbm:g} dBm": lambda item: item.rsrp_dbm >= limits.rsrp_target_dbm,
        f"SINR of at least {limits.sinr_target_db:g} dB": lambda item: item.sinr_db >= limits.sinr_target_db,
    }
    if is_judged.any():
        tests["Throughput at its target"] = lambda item: (item.rate >= target_mbps)[:, is_judged]
    return [
        PredictedKpi(
            kpi=name, before_pct=round(100 * test(before).mean(), 1), after_pct=round(100 * test(after).mean(), 1)
        )
        for name, test in tests.items()
    ]


class Reach:
    """How far the allowed changes to any one cell could raise the best signal at each sample."""

    def __init__(self, levels: Levels, equipment: Equipment) -> None:
        self._levels, self._equipment, self._tried = levels, equipment, {NO_CELL}
        self._today_db = decibels(levels.level_mw[..., : levels.places.driven]).mean(axis=0)
        self._best_db = self._today_db.max(axis=0)

    def _try(self, cell: int) -> None:
        levels, (column, place) = self._levels, self._levels.places.links([cell])
        column, place = column[place < levels.places.driven], place[place < levels.places.driven]
        level_db = today_db = self._today_db[column, place]
        for name in ANTENNA_SETTINGS:
            aims = (Aim.of(applied(levels.today, [move]), cell) for move in self._equipment.choices(cell, name))
            tried = (decibels(levels.of_links(column, place, aim)).mean(axis=0) for aim in aims)
            level_db = level_db + np.max([today_db, *tried], axis=0) - today_db
        self._best_db[place] = np.maximum(self._best_db[place], level_db)

    def gain_db(self, samples: Indices) -> float:
        """Return the median gain that is within reach at some samples."""
        today_db = self._today_db[:, samples]
        strongest = set(self._levels.places.cells[np.argsort(-today_db, axis=0)[:3], samples].ravel().tolist())
        for cell in strongest - self._tried:
            self._try(cell)
        self._tried |= strongest
        return float(np.median(self._best_db[samples] - today_db.max(axis=0)))
