"""A repeat drive against the earlier one, matched by place, so that speed and direction do not matter.

Two passes of one road always differ. A change is claimed only where it stands out from how these two differ elsewhere.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from ranpilot.arrays import Floats, Indices, median, quantile
from ranpilot.diagnosis.diagnosed import KPIS, Diagnosed
from ranpilot.diagnosis.findings import Problem, RepeatComparison, Revisit, known
from ranpilot.diagnosis.settings import DiagnosisSettings
from ranpilot.errors import InputError
from ranpilot.radio.geometry import offsets_m

THROUGHPUT, UPLINK = KPIS[0], "uplink_mbps"
COMPARED = (*KPIS, UPLINK)
LEAST_NOISE_DB = {THROUGHPUT: 0.7, UPLINK: 0.7, "rsrp_dbm": 2.4, "sinr_db": 2.4}
"""The least difference between two passes of one place.

Throughput is compared in decibels too, since it swings by factors.
"""
LEAST_MBPS = 0.05
DEVIATIONS = 3.5
"""A difference must be this many standard deviations.

A problem is a drive's worst stretch, so a repeat is often better by chance.
"""
MIN_SAMPLES, MIN_TESTS = 5, 3
SHARED_NOISE = 0.5
"""The part of the variance that a stretch's samples have in common, which more of them do not average away."""
SLACK_M = 5.0
BLOCKS, MIN_BLOCKS, RESAMPLES = 20, 5, 2000


class _Track:
    """A drive's samples that have a position."""

    def __init__(self, drive: Diagnosed, origin: tuple[float, float]) -> None:
        rows = np.flatnonzero(np.isfinite(drive.test.drive.longitude))
        if not rows.size or np.isnan(origin[0]):
            raise InputError(f"{drive.diagnosis.drive}: --before needs longitude and latitude in both drives")
        self.drive, self._origin = drive, origin
        self.kpis = {name: drive.measure(name)[rows] for name in COMPARED}
        self.in_db = self.kpis | {
            name: 10 * np.log10(np.maximum(self.kpis[name], LEAST_MBPS)) for name in (THROUGHPUT, UPLINK)
        }
        self.points = self._on_the_plane(drive.places(rows))
        self.tree, ranks = KDTree(self.points), np.zeros(len(drive.test.drive), dtype=int)
        for problem in drive.diagnosis.problems:
            ranks[drive.rows(problem)] = problem.rank
        self.problem_rank = ranks[rows]

    def _on_the_plane(self, places: Floats) -> Floats:
        return np.column_stack(offsets_m(*self._origin, *places.T))

    def points_of(self, problem: Problem) -> Floats:
        return self._on_the_plane(self.drive.places(self.drive.rows(problem)))

    def along(self, points: Floats, reference: "_Track", radius_m: float) -> Indices:
        """Return the samples that lie as near to these points of the reference drive as to any other part of it."""
        if not len(points):
            return np.arange(0)
        low, high = points.min(axis=0), points.max(axis=0)
        near = np.array(
            self.tree.query_ball_point((low + high) / 2, np.hypot(*high - low) / 2 + radius_m), dtype=np.intp
        )
        to_these, to_any = (tree.query(self.points[near])[0] for tree in (KDTree(points), reference.tree))
        return np.compress((to_these <= radius_m) & (to_these <= to_any + SLACK_M), near)

    def paired(self, other: "_Track", name: str, radius_m: float) -> tuple[Indices, Indices]:
        """Return the samples that have a measure, and for each the other drive's nearest one."""
        own, theirs = (np.flatnonzero(~np.isnan(track.kpis[name])) for track in (self, other))
        if not theirs.size:
            return own[:0], theirs
        distance, nearest = KDTree(other.points[theirs]).query(self.points[own], distance_upper_bound=radius_m)
        return own[np.isfinite(distance)], theirs[nearest[np.isfinite(distance)]]


@dataclass
class _Pair:
    old: _Track
    new: _Track
    settings: DiagnosisSettings

    def __post_init__(self) -> None:
        self.pairs = {name: self.new.paired(self.old, name, self.settings.same_road_m) for name in COMPARED}
        self.noise_db = {}
        for name, (new, old) in self.pairs.items():
            is_calm = (self.new.problem_rank[new] == 0) & (self.old.problem_rank[old] == 0)
            differences = self.new.in_db[name][new] - self.old.in_db[name][old]
            # Without the problems the spread is too small, as they are its tail. With them, a real change inflates it.
            calm, every = (
                (quantile(part, 0.84) - quantile(part, 0.16)) / 2 for part in (differences[is_calm], differences)
            )
            spread = np.minimum(every, 1.4 * calm)
            self.noise_db[name] = float(np.fmax(spread, LEAST_NOISE_DB[name]))

    def revisit(self, problem: Problem, poor: _Track, other: _Track) -> Revisit:
        """Return what became of a problem of either drive, by comparing it with the same road in the other."""
        radius_m, points, is_earlier = self.settings.same_road_m, poor.points_of(problem), poor is self.old
        rows = {poor: np.flatnonzero(poor.problem_rank == problem.rank), other: other.along(points, poor, radius_m)}
        # Where a route passes a place three times and fails once, the other drive's worst third stands against that.
        share = len(rows[poor]) / max(len(poor.along(points, poor, radius_m)), len(rows[poor]), 1)

        def typical(track: _Track, values: Floats) -> float:
            return quantile(values[rows[track]], 0.5 if track is poor else share / 2)

        def is_clearly_better(name: str) -> bool:
            count = min(int(np.isfinite(track.kpis[name][rows[track]]).sum()) for track in (poor, other))
            if count < (MIN_TESTS if poor.drive.diagnosis.traffic == "tests" else MIN_SAMPLES):
                return False
            noise = self.noise_db[name] * math.sqrt(SHARED_NOISE + (1 - SHARED_NOISE) / count)
            return typical(other, other.in_db[name]) - typical(poor, poor.in_db[name]) > DEVIATIONS * noise

        ranks = other.problem_rank[rows[other]]
        rank = int(np.bincount(ranks[ranks > 0]).argmax()) if ranks.any() else None
        is_a_problem = np.count_nonzero(ranks) > share * len(ranks) / 2
        is_driven = len(points) > 0 and (other.tree.query(points)[0] <= radius_m).mean() >= 0.5
        if problem.primary_cause == "weak_coverage" and is_clearly_better("rsrp_dbm"):
            is_better = True
            is_a_problem &= (
                bool(rank) and other.drive.diagnosis.problems[(rank or 0) - 1].primary_cause == "weak_coverage"
            )
        elif problem.kind == "throughput":
            is_better = is_clearly_better(THROUGHPUT)
            is_a_problem |= typical(other, other.kpis[THROUGHPUT]) < (problem.threshold_mbps or 0)
        elif problem.kind == "uplink":
            is_better = is_clearly_better(UPLINK)
            is_a_problem |= typical(other, other.kpis[UPLINK]) < (problem.threshold_mbps or 0)
        else:
            is_better = problem.primary_cause != "weak_coverage" and is_clearly_better("sinr_db")
        if is_a_problem or (rank and not is_better):
            status = "persists"
        elif is_better and is_driven:
            status, rank = "fixed" if is_earlier else "new", None
        else:
            status = "not driven" if is_earlier and not is_driven else "inconclusive"
        found: dict[str, object] = {"status": status, "cause": problem.primary_cause}
        found |= {"longitude": problem.longitude, "latitude": problem.latitude}
        for track, prefix in ((self.old, "earlier_"), (self.new, "")):
            values = {
                "mbps": track.kpis[UPLINK if problem.kind == "uplink" else THROUGHPUT],
                "rsrp_dbm": track.kpis["rsrp_dbm"],
            }
            found |= {prefix + name: known(typical(track, column)) for name, column in values.items()}
            found[f"{prefix}problem"] = problem.rank if track is poor else rank
        return Revisit.model_validate(found)

    def overall(self) -> dict[str, object]:
        """Return the change in mean throughput with its interval.

        Whole pieces of the route are resampled, since neighbouring samples rise and fall together.
        """
        new, old = self.pairs[THROUGHPUT]
        if len(new) < 2 * MIN_BLOCKS:
            return {}
        blocks = min(BLOCKS, len(new) // 2)
        block = np.arange(len(new)) * blocks // len(new)
        after, before = (
            np.bincount(block, track.kpis[THROUGHPUT][rows]) for track, rows in ((self.new, new), (self.old, old))
        )
        if not before.any():
            return {}
        picks = np.random.default_rng(0).integers(blocks, size=(RESAMPLES, blocks))
        ratios = after[picks].sum(axis=1) / np.maximum(before[picks].sum(axis=1), LEAST_MBPS)
        low, high = (round(100 * (float(ratio) - 1), 1) for ratio in np.quantile(ratios, [0.025, 0.975]))
        return {"gain_pct": round(100 * (after.sum() / before.sum() - 1), 1), "interval_pct": (low, high)}


def compare_drives(now: Diagnosed, earlier: Diagnosed, settings: DiagnosisSettings) -> RepeatComparison:
    origin, radius_m = (median(now.test.drive.longitude), median(now.test.drive.latitude)), settings.same_road_m
    new, old = _Track(now, origin), _Track(earlier, origin)
    was_shared, is_shared = (other.tree.query(own.points)[0] <= radius_m for own, other in ((old, new), (new, old)))
    if not is_shared.any():
        raise InputError(
            f"{now.diagnosis.drive} and {earlier.diagnosis.drive} share no road within {radius_m:g} m; "
            "--before needs the same route"
        )
    pair = _Pair(old, new, settings)
    stretches = [pair.revisit(problem, old, new) for problem in earlier.diagnosis.problems]
    matched = {item.problem for item in stretches}
    stretches += [pair.revisit(problem, new, old) for problem in now.diagnosis.problems if problem.rank not in matched]
    medians = {
        name: [known(median(old.kpis[name][was_shared])), known(median(new.kpis[name][is_shared]))] for name in KPIS
    }
    return RepeatComparison(
        earlier_drive=earlier.diagnosis.drive,
        shared_road_pct=round(100 * float(is_shared.mean()), 1),
        medians=medians,
        stretches=stretches,
    ).replace(**pair.overall())
