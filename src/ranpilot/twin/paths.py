"""The twin's model of propagation: the paths by which a site's signal may reach a place.

A link is either direct or scattered. A direct link leaves along the straight line and loses little. A scattered link
loses much more, and leaves flatter and often to one side. Either has one weaker echo from another direction.
"""

from dataclasses import dataclass, fields
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit

from ranpilot.radio.antenna import Pattern
from ranpilot.radio.rate import decibels, linear
from ranpilot.twin.antennas import Aim, Antennas, Geometry

COMPASS_ERROR_DEG = 3.0
ECHO_SPREAD_DB, ECHO_WIDENING = 6.0, 4.0
"""An echo's bearing spreads this many times further than a scattered link's."""
DETOUR_SHARE, DETOUR_HEIGHTS = 0.5, 2.5
"""A scattered path aims as if its place were further away, by up to this share and this many antenna heights."""
REFERENCE_M = 300.0


class Radio(NamedTuple):
    """The quantities that are fitted to a route. Path losses include the antennas' peak gain and the vehicle."""

    horizontal_width_deg: float
    vertical_width_deg: float
    front_to_back_db: float
    side_lobe_db: float
    bearing_spread_deg: float
    """Half of the scattered links leave within this angle of the straight line."""
    echo_db: float
    terrain_deg: float
    """The standard deviation that hills and wrong heights add to the angle of departure."""
    sector_noise_db: float
    direct_loss_db: float
    direct_loss_a_decade_db: float
    direct_shadowing_db: float
    scattered_loss_db: float
    scattered_loss_a_decade_db: float
    scattered_shadowing_db: float
    direct_log_odds: float
    direct_log_odds_a_decade: float
    """The losses and the odds of a direct link are at `REFERENCE_M`, and change by so much for ten times the
    distance.
    """

    @property
    def pattern(self) -> Pattern:
        """The pattern of every antenna that has no measured one."""
        widths, lobes = (self.horizontal_width_deg, self.vertical_width_deg), self.side_lobe_db
        return Pattern(*widths, self.front_to_back_db, lobes, lobes, self.front_to_back_db + lobes / 2)

    def chance_of_direct(self, distance_m: Any) -> Any:
        """Return the probability that a link of this length is direct."""
        return expit(self.direct_log_odds + self.direct_log_odds_a_decade * np.log10(distance_m / REFERENCE_M))

    def path_loss_db(self, is_direct: Any, distance_m: Any) -> tuple[Any, Any]:
        """Return the mean and the standard deviation of a link's loss."""
        laws = np.array([self[11:14], self[8:11]], np.float32).T[:, np.asarray(is_direct, np.intp)]
        return laws[0] + laws[1] * np.log10(distance_m / REFERENCE_M), laws[2]


@dataclass(frozen=True)
class Paths:
    """The directions in which links' main paths and their echoes leave a site."""

    bearing_deg: Any
    depression_deg: Any
    echo_bearing_deg: Any
    echo_depression_deg: Any
    echo_db: Any

    def __getitem__(self, index: Any) -> "Paths":
        return Paths(*(getattr(self, item.name)[index] for item in fields(self)))

    @classmethod
    def of(cls, radio: Radio, line: Geometry, is_direct: Any, chance: Any) -> "Paths":
        """Return the paths that some random numbers stand for. `chance` is a result of `draw_chance`."""
        side, echo_side, detour, echo_detour, echo, compass, terrain = chance
        spread, slope = radio.bearing_spread_deg, radio.terrain_deg * terrain

        def depression(stretch: Any) -> Any:
            reach = line.distance_m + stretch * (DETOUR_SHARE * line.distance_m + DETOUR_HEIGHTS * line.height_m)
            return np.arctan(line.height_m / reach) * (180 / np.pi) + slope

        return cls(
            line.bearing_deg + np.where(is_direct, COMPASS_ERROR_DEG * compass, spread * side),
            depression(detour * ~is_direct),
            line.bearing_deg + ECHO_WIDENING * spread * echo_side,
            depression(echo_detour + np.float32(0.2)),
            radio.echo_db + ECHO_SPREAD_DB * echo,
        )

    def gain_mw(self, antennas: Antennas, pattern: Pattern, aim: Aim) -> Any:
        """Return the level that the paths would give if they had no loss."""
        main = antennas.loss_db(pattern, aim, self.bearing_deg, self.depression_deg)
        echo = antennas.loss_db(pattern, aim, self.echo_bearing_deg, self.echo_depression_deg)
        return linear(aim.power_dbm - main) + linear(aim.power_dbm + self.echo_db - echo)

    def gain_dbm(self, antennas: Antennas, pattern: Pattern, aim: Aim) -> Any:
        """Return `gain_mw` in dBm."""
        return decibels(self.gain_mw(antennas, pattern, aim))


def draw_chance(rng: np.random.Generator, shape: tuple[int, ...]) -> Any:
    """Return the random numbers behind some paths, as [7, *shape]. Bearings have a Cauchy distribution's long tails."""
    uniform = rng.random((4, *shape), dtype=np.float32)
    uniform[:2] = np.tan(np.float32(0.99 * np.pi) * (uniform[:2] - 0.5))
    return np.concatenate([uniform, rng.standard_normal((3, *shape), dtype=np.float32)])
