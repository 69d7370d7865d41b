"""Monte Carlo draws of every cell's level at every place, and how the levels move with the settings.

A measured level stays as it was, and a change adds only the difference in antenna gain and power. The direction of
each path, and every level that was not measured, is drawn at random within what the log allows.
"""

from collections.abc import Sequence
from dataclasses import astuple, dataclass, fields
from typing import Any

import numpy as np
from scipy.spatial import KDTree
from scipy.special import ndtr, ndtri

from ranpilot.arrays import Indices
from ranpilot.drivetest.tables import NO_CELL
from ranpilot.radio.antenna import Pattern
from ranpilot.radio.rate import linear
from ranpilot.twin.antennas import Aim, Antennas, Settings
from ranpilot.twin.links import Candidates, Links
from ranpilot.twin.paths import Paths, Radio, draw_chance
from ranpilot.twin.places import Places

SILENT_MW = np.float32(1e-20)
CANDIDATES, LINKS_AT_ONCE = 32, 1500
BLOCK_M = 60.0
"""A site reaches the places within one block by much the same path."""
NEARBY, DECORRELATION_M = 8, 150.0
"""A place that was not driven may share its surroundings with one of the nearest that were, within about this far."""
SHARED_SHADOWING = 0.5
"""The correlation of two sites' shadowing, as in TR 36.942."""


@dataclass(frozen=True)
class Levels:
    """Some draws of the network at today's settings."""

    places: Places
    antennas: Antennas
    today: Settings
    pattern: Pattern
    """Each field is an array, as [draw, 1]."""
    paths: Paths
    """The paths, as [draw, slot, place]."""
    level_mw: Any
    """The levels, as [draw, column, place]."""

    def __len__(self) -> int:
        return len(self.level_mw)

    def first(self, count: int) -> "Levels":
        """Return the first few draws."""
        pattern = Pattern(*(value[:count] for value in astuple(self.pattern)))
        return Levels(self.places, self.antennas, self.today, pattern, self.paths[:count], self.level_mw[:count])

    def of_links(self, column: Indices, place: Indices, aim: Aim) -> Any:
        """Return the levels of some links under other settings, as [..., draw, link]."""
        paths, today = self.paths[:, column % len(self.places.sites), place], Aim.of(self.today, aim.cell)
        ratio = paths.gain_mw(self.antennas, self.pattern, aim) / paths.gain_mw(self.antennas, self.pattern, today)
        if (has_no_path := column >= self.places.site_columns).any():
            ratio = np.where(has_no_path, linear(aim.power_dbm - today.power_dbm), ratio)
        return np.maximum(self.level_mw[:, column, place] * ratio, SILENT_MW)

    def under(self, settings: Settings, known: tuple[Settings, Any] | None = None) -> Any:
        """Return all levels under some settings. `known` holds similar settings and their levels, to save work."""
        start, level_mw = known or (self.today, self.level_mw)
        column, place = self.places.links(settings.radiate_differently(start).tolist())
        level_mw = level_mw.copy()
        level_mw[:, column, place] = self.of_links(column, place, Aim.of(settings, self.places.cells[column, place]))
        return level_mw


class LevelModel:
    """The likely paths of each link that was heard, from which whole networks are drawn."""

    def __init__(
        self, places: Places, links: Links, antennas: Antennas, states: Sequence[Settings], radio: Radio
    ) -> None:
        self._places, self._antennas, self._states = places, antennas, states
        self._heard, rng = links[links.heard_count > 0], np.random.default_rng(3)
        block = places.blocks(BLOCK_M) * len(antennas.sectors) + places.sites
        self._group = np.unique(block, return_inverse=True)[1].reshape(block.shape)
        own = self._own = np.unique(self._group[self._heard.slot, self._heard.place], return_inverse=True)[1]
        self._chance, weights = draw_chance(rng, (CANDIDATES, own.max(initial=0) + 1)), []
        for rows in np.array_split(np.arange(len(own)), 1 + len(own) // LINKS_AT_ONCE):
            some = Candidates(self._heard[rows], antennas, self._chance[:, :, own[rows]])
            gain = some.gain_dbm(radio, some.links.aim(states))
            weights.append(some.log_weights(radio, some.links.explain(gain, radio.sector_noise_db)))
        self._log_weights, self._is_direct = np.hstack(weights), some.is_direct[:, 0]
        points = np.column_stack([places.xy_m, 1e4 * np.unique(places.carrier, return_inverse=True)[1]])
        self._nearby = KDTree(points[: places.surveyed]).query(points[places.surveyed :], NEARBY)

    def _draw_heard(self, radio: Radio, rng: np.random.Generator, is_coherent: bool) -> tuple[Any, Any, Any]:
        """Return the random numbers, the kind and the loss of one likely path for each link that was heard."""
        heard, own = self._heard, self._own
        noise = (
            rng.gumbel(size=self._chance.shape[1:])[:, own] if is_coherent else rng.gumbel(size=(CANDIDATES, len(own)))
        )
        chosen = (self._log_weights + noise).argmax(axis=0)
        chance, is_direct = self._chance[:, chosen, own], self._is_direct[chosen]
        gain = Paths.of(radio, heard.line, is_direct, chance).gain_dbm(
            self._antennas, radio.pattern, heard.aim(self._states)
        )
        return chance, is_direct, heard.explain(gain, radio.sector_noise_db)[0][0]

    def _copy_nearby(self, rng: np.random.Generator, *arrays: Any) -> None:
        """Give some of the places that were not driven the links of a driven place nearby, in arrays of [...,
        slot, place].
        """
        places, (distance, nearest) = self._places, self._nearby
        every, pick = np.arange(len(nearest)), rng.integers(NEARBY, size=len(nearest))
        area = np.flatnonzero(rng.random(len(every)) < np.exp(-distance[every, pick] / DECORRELATION_M))
        source, target = nearest[area, pick[area]], area + places.surveyed
        slot, source_slot, row = np.nonzero(places.sites[:, None, target] == places.sites[None, :, source])
        for values in arrays:
            values[..., slot, target[row]] = values[..., source_slot, source[row]]

    def _draw(self, radio: Radio, rng: np.random.Generator, is_coherent: bool) -> tuple[Paths, Any]:
        places, line, heard = self._places, self._places.lines, (self._heard.slot, self._heard.place)
        shape, surveyed, today = places.sites.shape, slice(places.surveyed), self._states[0]
        cells = places.cells[: places.site_columns].reshape(-1, *shape)
        group = self._group if is_coherent else np.arange(places.sites.size).reshape(shape)
        chance = draw_chance(rng, (group.max() + 1,))[:, group]
        own, shared = rng.standard_normal(shape), rng.standard_normal(len(places))
        shadowing = SHARED_SHADOWING**0.5 * shared + (1 - SHARED_SHADOWING) ** 0.5 * own
        is_direct = rng.random(shape) < radio.chance_of_direct(line.distance_m)

        # A site that was not heard must lose enough to stay under the log's bound, so its link is seldom direct.
        paths = Paths.of(radio, line[:, surveyed], is_direct[:, surveyed], chance[..., surveyed])
        gain = paths.gain_dbm(self._antennas, radio.pattern, Aim.of(today, cells[..., surveyed])).max(axis=0)
        least_loss = gain - places.unheard_dbm[0]
        usual, spread = radio.path_loss_db(is_direct[:, surveyed], line.distance_m[:, surveyed])
        is_direct[:, surveyed] &= usual + spread * shadowing[:, surveyed] > least_loss
        chance[:, *heard], is_direct[heard], loss = self._draw_heard(radio, rng, is_coherent)
        usual, spread = radio.path_loss_db(is_direct[:, surveyed], line.distance_m[:, surveyed])
        shadowing[:, surveyed] = -ndtri(ndtr(-shadowing[:, surveyed]) * ndtr((usual - least_loss) / spread) + 1e-9)
        shadowing[heard] = (loss - usual[heard]) / spread[heard]
        self._copy_nearby(rng, chance, is_direct, shadowing)

        paths, (usual, spread) = (
            Paths.of(radio, line, is_direct, chance),
            radio.path_loss_db(is_direct, line.distance_m),
        )
        level = np.full(places.cells.shape, -200, np.float32)
        modelled = paths.gain_dbm(self._antennas, radio.pattern, Aim.of(today, cells)) - usual - spread * shadowing
        level[: places.site_columns] = modelled.reshape(-1, len(places))
        unheard = np.minimum(level[:, surveyed], places.unheard_dbm[0] - 0.5)
        level[:, surveyed] = np.where(np.isnan(places.measured_dbm[0]), unheard, places.measured_dbm[0])
        return paths, np.where(places.cells == NO_CELL, SILENT_MW, np.maximum(linear(level), SILENT_MW))

    def draw(self, radios: Sequence[Radio], rng: np.random.Generator, *, is_coherent: bool) -> Levels:
        """Return one draw for each of `radios`.

        In a coherent draw the places of a block share their paths, as real ones do, so the spread of such draws shows
        the uncertainty. Without that, a few draws give a steadier mean.
        """
        paths, levels = zip(*(self._draw(radio, rng, is_coherent) for radio in radios), strict=True)
        stacked = (np.array([getattr(part, item.name) for part in paths], np.float32) for item in fields(Paths))
        pattern = Pattern(*np.array([astuple(radio.pattern) for radio in radios], np.float32).T[..., None])
        return Levels(self._places, self._antennas, self._states[0], pattern, Paths(*stacked), np.array(levels))
