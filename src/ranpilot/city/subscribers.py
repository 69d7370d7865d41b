"""The people in a city: where they are, whether they are indoors, and where they came from."""

from dataclasses import dataclass, fields

import numpy as np

from ranpilot.arrays import Floats, Indices
from ranpilot.city.equipment import BANDS
from ranpilot.city.file import City

COUNT = 1000
MOVED_SHARE, WALK_M = 0.5, (40.0, 140.0)
"""This share of the subscribers have walked so far since their connection began, and so depend on handovers."""


@dataclass(frozen=True, eq=False)
class Subscribers:
    """The subscribers, each of whom stands for the same number of real users."""

    place: Indices
    """The index of each one's place in the city."""
    came_from: Indices
    """The place at which each one's connection began."""
    through_walls: np.ndarray
    """The share of the street's signal that reaches each one, as [band, subscriber]. It is 1 outdoors."""

    def __len__(self) -> int:
        return len(self.place)

    def __add__(self, other: "Subscribers") -> "Subscribers":
        return Subscribers(*(np.hstack([getattr(self, f.name), getattr(other, f.name)]) for f in fields(self)))


def wall_loss_db(frequency_ghz: float) -> float:
    """Return the loss of an outer wall of glass and concrete, by the low-loss model of TR 38.901, table 7.4.3-2."""
    glass, concrete = 2 + 0.2 * frequency_ghz, 5 + 4 * frequency_ghz
    return float(5 - 10 * np.log10(0.3 * 10 ** (-glass / 10) + 0.7 * 10 ** (-concrete / 10)))


def _at(city: City, density: Floats, count: int, indoor_share: float, rng: np.random.Generator) -> Subscribers:
    place = rng.choice(len(density), count, p=density / density.sum())
    xy, tried = city.places_m[:, :2], rng.integers(len(density), size=(count, 200))
    distance = np.linalg.norm(xy[tried] - xy[place, None], axis=2)
    start = tried[np.arange(count), abs(distance - rng.uniform(*WALK_M, (count, 1))).argmin(axis=1)]
    depth_db = 0.5 * np.minimum(*rng.uniform(0, 25, (2, count))) + rng.normal(0, 4.4, count)
    loss_db = np.maximum(np.array([[wall_loss_db(band.frequency_ghz)] for band in BANDS]) + depth_db, 3)
    through_walls = np.where(rng.random(count) < indoor_share, 10 ** (-loss_db / 10), 1).astype(np.float32)
    return Subscribers(place, np.where(rng.random(count) < MOVED_SHARE, start, place), through_walls)


def draw_subscribers(city: City, rng: np.random.Generator) -> Subscribers:
    """Return subscribers all over the city, with a third of them in a few hot spots, and most of them indoors."""
    xy = city.places_m[:, :2]
    spots = xy[rng.integers(len(xy), size=rng.integers(3, 7))]
    near = np.exp(-(np.linalg.norm(xy[:, None] - spots, axis=2) ** 2) / (2 * rng.uniform(50, 120, len(spots)) ** 2))
    density = 2 / len(xy) + (near / near.sum(axis=0)) @ rng.dirichlet(np.full(len(spots), 3))
    return _at(city, density, COUNT, rng.uniform(0.6, 0.8), rng)


def draw_crowd(city: City, centre_m: Floats, radius_m: float, count: int, rng: np.random.Generator) -> Subscribers:
    """Return the visitors of an open-air event."""
    distance = np.linalg.norm(city.places_m[:, :2] - centre_m, axis=1)
    return _at(city, (distance <= max(radius_m, distance.min())).astype(float), count, 0, rng)
