"""Bad spots: the problems that several drives, or several passes, found at one place on one network."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from ranpilot.diagnosis.diagnosed import Diagnosed
from ranpilot.diagnosis.findings import Diagnosis, Problem
from ranpilot.diagnosis.settings import DiagnosisSettings
from ranpilot.radio.geometry import SQUARES_A_COLUMN, distance_m, squares

REACH, LONG_REACH, LIKE_LENGTH = 2.0, 4.0, 4.0
"""A problem joins a spot if their middles are within `REACH` times `same_road_m`, or for long ones up to `LONG_REACH`
times, and neither is `LIKE_LENGTH` times as long as the other."""


@dataclass
class Spot:
    """Problems at one place. The first is the worst, and gives the spot its position and its length."""

    network: str
    length_m: int
    problems: list[tuple[Diagnosis, Problem]] = field(default_factory=list)

    @property
    def worst(self) -> Problem:
        return self.problems[0][1]

    @property
    def cause(self) -> str:
        """The most frequent cause."""
        return Counter(problem.primary_cause for _, problem in self.problems).most_common(1)[0][0]

    @property
    def other_causes(self) -> list[str]:
        return sorted({problem.primary_cause for _, problem in self.problems} - {self.cause})

    @property
    def drives(self) -> int:
        return len({diagnosis.drive for diagnosis, _ in self.problems})

    @property
    def lost_megabits(self) -> float:
        return round(sum(problem.lost_megabits for _, problem in self.problems), 1)

    @property
    def seconds(self) -> int:
        return round(sum(problem.end_s - problem.start_s + 1 for _, problem in self.problems))


def _length_m(item: Diagnosed, problem: Problem) -> int:
    """Return the distance across the ground that a problem covers."""
    places = item.places(item.rows(problem))
    return round(float(distance_m(*places.min(axis=0), *places.max(axis=0)))) if len(places) else 0


def bad_spots(drives: Sequence[Diagnosed], networks: Mapping[str, str], settings: DiagnosisSettings) -> list[Spot]:
    """Return the spots, ranked by the data lost and then by time.

    A problem is compared only with a spot's worst one.
    """
    spots: list[Spot] = []
    nearby, reach_m = defaultdict[tuple[str, float], list[Spot]](list), REACH * settings.same_road_m
    around = np.add.outer([-SQUARES_A_COLUMN, 0, SQUARES_A_COLUMN], [-1, 0, 1]).ravel()
    problems = [(item, problem) for item in drives for problem in item.diagnosis.problems]
    for item, problem in sorted(problems, key=lambda pair: (-pair[1].lost_megabits, -pair[1].samples)):
        own = Spot(networks[item.diagnosis.drive], _length_m(item, problem), [(item.diagnosis, problem)])
        if problem.longitude is None or problem.latitude is None:
            spots.append(own)
            continue
        square = float(squares(problem.longitude, problem.latitude, LONG_REACH * settings.same_road_m))
        for spot in nearby[own.network, square]:
            short, long = sorted(max(length, reach_m) for length in (spot.length_m, own.length_m))
            apart_m = distance_m(problem.longitude, problem.latitude, spot.worst.longitude, spot.worst.latitude)
            if apart_m <= np.clip(long / 2, reach_m, LONG_REACH * settings.same_road_m) and long <= LIKE_LENGTH * short:
                spot.problems += own.problems
                break
        else:
            spots.append(own)
            for other in (square + around).tolist():
                nearby[own.network, other].append(own)
    return sorted(spots, key=lambda spot: (-spot.lost_megabits, -spot.seconds))
