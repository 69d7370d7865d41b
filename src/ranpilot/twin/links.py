"""What the drives heard of each site at each place, and how well a path explains it.

A site's sectors share their path, so the differences between them show its direction. So do the differences between
drives under different settings.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np

from ranpilot.arrays import Indices
from ranpilot.drivetest.tables import NO_CELL
from ranpilot.twin.antennas import Aim, Antennas, Geometry, Settings
from ranpilot.twin.paths import Paths, Radio
from ranpilot.twin.places import Places

DIRECT_SHARE = 0.25
"""The share of the candidate paths that are direct."""
TAIL = 5.0
"""Errors follow Student's t with this many degrees of freedom, so that a few odd samples decide nothing."""
NO_BOUND_DBM = 1000.0
"""This stands in for an infinite bound, which could not be multiplied by zero."""


def log_density(deviation: Any) -> Any:
    """Return the logarithm of the density of an error, in standard deviations, up to a constant."""
    return np.log(1 + deviation * deviation * np.float32(1 / TAIL)) * np.float32(-(TAIL + 1) / 2)


def log_chance_under(margin: Any) -> Any:
    """Return the logarithm of the probability that a level stays under a bound this many deviations above its mean."""
    return -np.log(1 + np.exp((np.float32(-1.6) * margin).clip(-20, 40)))


def log_sum(values: Any) -> Any:
    """Return the logarithm of the sum of some values' exponentials, over the axis before the last."""
    top = values.max(axis=-2)
    return top + np.log(np.exp(values - top[..., None, :]).sum(axis=-2))


@dataclass(frozen=True)
class Links:
    """Pairs of a site and a surveyed place. The last axis of each array is the link."""

    slot: Indices
    place: Indices
    site: Indices
    cells: Indices
    """The site's cells, as [sector, link]."""
    level_dbm: Any
    """The levels as [state, sector, link], with NaN where a cell was not heard."""
    unheard_dbm: Any
    """The bound on those, in the same shape."""
    line: Geometry

    @classmethod
    def of(cls, places: Places) -> "Links":
        """Return every link of the surveyed places."""
        slot, place = np.nonzero(places.sites[:, : places.surveyed] >= 0)
        column = np.arange(places.sectors)[:, None] * len(places.sites) + slot
        cells = places.cells[column, place]
        bound = np.where(cells == NO_CELL, np.float32(np.inf), places.unheard_dbm[:, None, place])
        level = places.measured_dbm[:, column, place]
        return cls(slot, place, places.sites[slot, place], cells, level, bound, places.lines[slot, place])

    def __len__(self) -> int:
        return len(self.place)

    def __getitem__(self, rows: Any) -> "Links":
        arrays: list[Any] = [np.ascontiguousarray(getattr(self, item.name)[..., rows]) for item in fields(self)[:-1]]
        return Links(*arrays, self.line[rows])  # type: ignore[call-arg]

    @cached_property
    def heard_count(self) -> Any:
        """The number of levels that were measured on each link."""
        return np.isfinite(self.level_dbm).sum(axis=(0, 1)).astype(np.float32)

    def aim(self, states: Sequence[Settings]) -> Aim:
        """Return the sectors' settings in each state, as [state, sector, 1, link]."""
        each = [Aim.of(settings, self.cells[:, None]) for settings in states]
        return Aim(each[0].cell, *(np.array([getattr(aim, item.name) for aim in each]) for item in fields(Aim)[1:]))

    def explain(self, gain_dbm: Any, noise_db: float) -> tuple[Any, Any]:
        """Return the path loss that each candidate implies, and the log-likelihood of the sectors' differences.

        The gains are [..., state, sector, candidate, link], and the results [..., candidate, link].
        """
        is_heard, axes = np.isfinite(self.level_dbm)[:, :, None], (-4, -3)
        bound_dbm, heard = np.minimum(self.unheard_dbm[:, :, None], NO_BOUND_DBM), is_heard.astype(np.float32)
        implied = gain_dbm - np.where(is_heard, self.level_dbm[:, :, None], bound_dbm)
        loss = (heard * implied).sum(axis=axes) / self.heard_count
        deviation = (loss[..., None, None, :, :] - implied) * np.float32(1 / noise_db)
        fit = heard * log_density(deviation) + (1 - heard) * log_chance_under(deviation)
        return loss, fit.sum(axis=axes) - (self.heard_count - 1) * np.float32(np.log(noise_db))


class Candidates:
    """Some random paths for each of some links that were heard, as [candidate, link]."""

    def __init__(self, links: Links, antennas: Antennas, chance: Any) -> None:
        self.links, self.chance, self._antennas, count = links, chance, antennas, chance.shape[1]
        self.is_direct = (np.arange(count) < DIRECT_SHARE * count)[:, None]

    def gain_dbm(self, radio: Radio, aim: Aim, line: Geometry | None = None) -> Any:
        """Return each sector's gain over each candidate path."""
        paths = Paths.of(radio, line or self.links.line, self.is_direct, self.chance)
        return paths.gain_dbm(self._antennas, radio.pattern, aim)

    def log_weights(self, radio: Radio, explained: tuple[Any, Any], line: Geometry | None = None) -> Any:
        """Return each candidate's log-probability together with the measurements, given a result of `Links.explain`."""
        (loss, fit), distance = explained, (line or self.links.line).distance_m
        usual, spread = radio.path_loss_db(self.is_direct, distance)
        direct = radio.chance_of_direct(distance).clip(1e-4, 1 - 1e-4)
        prior = np.where(self.is_direct, np.log(direct / DIRECT_SHARE), np.log((1 - direct) / (1 - DIRECT_SHARE)))
        return fit + prior + log_density((loss - usual) / spread) - np.log(spread)
