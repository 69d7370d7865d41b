"""The twin: every cell's level at every place, and how it moves with the settings.

A level that was measured stays as it was, and a change adds only the difference in antenna gain and power. What was
not measured is drawn at random within what the log allows. Each draw is a `World`, and their spread is the doubt.
"""

from dataclasses import astuple, dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import ndtr, ndtri

from ranpilot.arrays import Floats, Indices, median
from ranpilot.drivetest.tables import NO_CELL
from ranpilot.radio.antenna import IN_A_TOWN, Pattern
from ranpilot.radio.rate import linear
from ranpilot.twin import fit
from ranpilot.twin.antennas import Angles, Antennas, Settings
from ranpilot.twin.departures import Departures
from ranpilot.twin.handover import Handovers
from ranpilot.twin.masts import SECTOR_NOISE_DB, MastSightings
from ranpilot.twin.places import Places, lay_out
from ranpilot.twin.route import Route

SILENT_DBM = -200.0
DECORRELATION_M = 400.0
SHARED = 0.5
"""The correlation of two masts' shadowing, as in TR 36.942."""
HANDOVER_LOSS = 0.1
"""Of a second's data."""
MAX_SINR_CORRECTION_DB = 10.0


@dataclass(frozen=True)
class World:
    pattern: Pattern
    angles: Angles
    settings: Settings
    level_dbm: Floats
    """[place, column], at those settings."""


@dataclass(frozen=True)
class Service:
    """[place]."""

    cell: Indices
    rsrp_dbm: Floats
    sinr_db: Floats
    rate: Floats
    """In Mbps where `Twin.is_in_mbps`, and otherwise in bit/s/Hz."""


def _under(mean_dbm: Floats, spread_db: float, bound_dbm: Floats, chance: Floats) -> Floats:
    """That quantile of a normal level which is known to lie under a bound."""
    return np.asarray(
        np.fmin(mean_dbm + spread_db * ndtri(chance * ndtr((bound_dbm - mean_dbm) / spread_db) + 1e-12), bound_dbm)
    )


class Twin:
    def __init__(
        self, route: Route, antennas: Antennas, seen: MastSightings, today: Settings, pattern: Pattern | None
    ) -> None:
        """`today` has the azimuths that the drive shows. Without a fitted `pattern`, the prior one serves."""
        self.route, self.antennas, self.today = route, antennas, today
        self.places: Places = lay_out(route, antennas)
        self.is_pattern_fitted, self.pattern = pattern is not None, pattern or IN_A_TOWN
        places, driven = self.places, slice(len(route))
        gain = antennas.gain_db(self.pattern, today, places.cells[driven], places.angles[driven])
        is_known = antennas.is_placed[places.cells[driven]] & (np.arange(gain.shape[1]) < self._near_columns)
        self.path = fit.fit_path(route, places.cells[driven], places.angles[driven], gain, is_known)
        self._departures = Departures(places, seen, antennas, today, self.pattern, self.path)
        self._handovers = Handovers(places.cells[driven], route.starts_a_run)

        own_mw, all_mw = linear(route.heard_dbm[:, 0]), linear(self.world(0).level_dbm[driven]).sum(axis=1)
        self.interference = fit.fit_interference(route.sinr_db, own_mw, all_mw)
        link = fit.Link(*self.interference or ())
        modelled = link.sinr_db(own_mw, all_mw)
        correction = np.nan_to_num(route.sinr_db - modelled).clip(-MAX_SINR_CORRECTION_DB, MAX_SINR_CORRECTION_DB)
        self.sinr_correction_db = np.pad(correction, (0, len(places) - len(route)))
        self.rate_curve = fit.fit_rate(modelled + correction, route.mbps)
        self.link = fit.Link(link.load, link.noise_dbm, *self.rate_curve or ())
        scale = route.mbps / self.link.efficiency(modelled + correction)
        self.is_in_mbps = bool(median(scale) > 0)
        usual = median(scale) if self.is_in_mbps else 1.0
        scale = np.nan_to_num(scale.clip(0, 3 * usual), nan=usual) if self.is_in_mbps else np.ones(len(route))
        self.rate_scale = np.pad(scale, (0, len(places) - len(route)), constant_values=usual)

    @cached_property
    def _near_columns(self) -> int:
        return int(self.places.masts.shape[1] * self.antennas.sectors.shape[1])

    def world(self, seed: int, *, doubts_the_pattern: bool = False) -> World:
        rng, places, pattern = np.random.default_rng(seed), self.places, self.pattern
        if doubts_the_pattern:
            steps = rng.normal(0, 0.6 if self.is_pattern_fitted else 1.0, len(fit.PATTERN_SPREAD)).clip(-1.5, 1.5)
            pattern = Pattern(*np.array(astuple(pattern)) + steps * fit.PATTERN_SPREAD)
        near, shape = slice(self._near_columns), (*places.masts.shape, -1)

        angles = self._departures.draw(rng)
        cells = places.cells[:, near]
        gain = self.antennas.gain_db(pattern, self.today, cells, angles[:, near])
        gain = np.where(cells == NO_CELL, SILENT_DBM, gain).reshape(shape)
        measured = places.measured_dbm[:, near].reshape(shape)
        # A mast's path is known from its strongest sector. With none heard, it must leave all of them unheard.
        strongest = np.fmax(measured, SILENT_DBM).argmax(axis=2)[..., None]
        path = np.take_along_axis(measured - gain, strongest, axis=2)[..., 0]
        by_law = -self.path.law.loss_db(angles.distance_m[:, near].reshape(shape)[..., 0])
        drawn = _under(by_law, self.path.shadowing_db, places.unheard_dbm - gain.max(axis=2), rng.random(path.shape))
        path = np.where(np.isnan(path), drawn, path)
        path[places.driven :] = by_law[places.driven :] + self._street_shadowing(path - by_law, rng)
        expected = gain + path[..., None]
        unheard = np.minimum(expected, places.unheard_dbm[..., None] - SECTOR_NOISE_DB / 4)
        level = places.measured_dbm.copy()
        level[:, near] = np.where(np.isnan(measured), unheard, measured).reshape(cells.shape)
        return World(pattern, angles, self.today, np.fmax(level, SILENT_DBM))

    def _street_shadowing(self, shadowing_db: Floats, rng: np.random.Generator) -> Floats:
        """Like that of a nearby point of the route, and more random the farther that is."""
        places, streets = self.places, slice(self.places.driven, None)
        every = np.arange(len(places) - places.driven)
        pick = rng.integers(places.nearby.shape[1], size=len(every))
        point, distance = places.nearby[every, pick], places.nearby_m[every, pick]
        is_same = places.masts[streets, :, None] == places.masts[point, None, :]
        kept = np.exp(-distance / DECORRELATION_M)[:, None] * is_same.any(axis=2)
        shared = self.path.shadowing_db * rng.normal(0, 1, (len(every), 1))
        fresh = SHARED**0.5 * shared + (1 - SHARED) ** 0.5 * shadowing_db[streets]
        return np.asarray(kept * (is_same * shadowing_db[point, None, :]).sum(axis=2) + np.sqrt(1 - kept**2) * fresh)

    def changed(self, world: World, settings: Settings) -> World:
        level, today = world.level_dbm.copy(), world.settings
        moves = (
            np.nan_to_num(getattr(settings, name) - getattr(today, name))
            for name in ("tilt_deg", "azimuth_deg", "power_dbm")
        )
        for cell in np.flatnonzero(np.any(list(moves), axis=0)).tolist():
            links = self.places.links(cell)
            new, old = (
                self.antennas.gain_db(world.pattern, item, cell, world.angles[links]) for item in (settings, today)
            )
            level[links] += new - old
        return replace(world, settings=settings, level_dbm=level)

    def service(self, world: World) -> Service:
        """On the route a handset hands over as the A3 offsets make it. On the streets the best cell serves."""
        level, places, driven = world.level_dbm, self.places, slice(self.places.driven)
        hold_db = world.settings.a3_offset_db + self.antennas.filled("a3_hysteresis_db")
        column, every = level.argmax(axis=1), np.arange(len(places))
        column[driven], handovers = self._handovers.follow(level[driven], hold_db)
        rsrp = level[every, column]
        sinr = self.link.sinr_db(linear(rsrp), linear(level).sum(axis=1)) + self.sinr_correction_db
        rate = self.rate_scale * self.link.efficiency(sinr)
        rate[handovers] *= 1 - HANDOVER_LOSS
        return Service(places.cells[every, column], rsrp, sinr, rate)
