"""Where the drive contradicts the cell table.

For each site, hypotheses about its wiring are compared with the table by their likelihood. Reflections are part of
every hypothesis: a weak signal may have left in any direction, and each site has its own amount of scattering. So a
finding rests on the strong, direct links.
"""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ranpilot.arrays import Floats, Indices
from ranpilot.drivetest.tables import NO_CELL, Cells
from ranpilot.radio.geometry import bearing_deg, moved, wrapped
from ranpilot.radio.rate import decibels, linear
from ranpilot.threads import in_threads
from ranpilot.twin.antennas import Aim, Antennas, Geometry
from ranpilot.twin.links import Candidates, Links, log_sum
from ranpilot.twin.paths import Radio, draw_chance
from ranpilot.twin.places import Places
from ranpilot.twin.records import AuditFinding

MIN_LINKS, TESTED_LINKS, CANDIDATES = 30, 110, 40
PATCH_DEG = 10
"""Samples that lie within this bearing from a site, and within twice the distance, count as one."""
WIDER, STREETS_DEG = 4.0, np.arange(0, 180, 15)
"""A site's scattering may be this many times wider than the route's, or follow a street in one of these directions."""
WALL_LOSS_DB = 7.0
"""In such a street, a wall may also mirror every path, with this loss."""
TURNS_DEG = np.array([turn for turn in range(-180, 180, 20) if turn], np.float32)
LEAST_TURN_DEG = 35
SHIFTS_M = (250, 600, 1500)
EVIDENCE = {"crossed_feeders": 7.0, "wrong_azimuth": 6.0, "misplaced_site": 16.0}
"""The minimum log-likelihood ratio for reporting a fault."""
CLEAR_EVIDENCE, MIN_SITES = -3.0, 3
CLUTTER_WEIGHT = {"crossed_feeders": 0.12, "wrong_azimuth": 0.7, "misplaced_site": 0.3}
"""Where sound sites give more than `CLEAR_EVIDENCE`, each further unit raises a minimum by this share.

A wall readily makes one sector look turned, but seldom makes two look swapped.
"""
LOW_ANTENNA_M, LOW_ANTENNA_EVIDENCE = 15.0, 11.0
"""An antenna under this height may stand below the roofs, where a wall can mirror a whole sector. A finding on its
site needs this much more evidence.
"""
RARE_TURN_DEG = 100
"""An antenna is seldom turned further than this, so such a finding needs more evidence."""


@dataclass
class Audit:
    """The findings, and the azimuths that the drive shows."""

    azimuth_deg: Floats
    findings: list[AuditFinding] = field(default_factory=list)
    suspect: set[int] = field(default_factory=set)
    """The cells of every site that has a finding."""
    undecided: list[int] = field(default_factory=list)
    """One cell of each site at which crossed feeders were neither found nor ruled out."""


@dataclass(frozen=True)
class _Hypothesis:
    kind: str
    evidence: float
    azimuth_deg: Floats
    shift_m: tuple[float, float] = (0, 0)


def _some_of_each_patch(links: Links) -> tuple[Indices, Floats]:
    """Return a sample of the links, and weights by which each patch counts once at most."""
    patch = links.line.bearing_deg // PATCH_DEG * 100 + np.log2(links.line.distance_m) // 1
    _, which, counts = np.unique(patch, return_inverse=True, return_counts=True)
    order = np.argsort(which, kind="stable")
    total = np.cumsum(1 / np.maximum(counts[which[order]], 3))
    picks = np.searchsorted(total, (np.arange(TESTED_LINKS) + 0.5) * total[-1] / TESTED_LINKS)
    rows, times = np.unique(order[picks], return_counts=True)
    return rows, times * total[-1] / TESTED_LINKS


class _Site:
    def __init__(self, links: Links, places: Places, antennas: Antennas, radio: Radio) -> None:
        rows, self._weight = _some_of_each_patch(links)
        links, self._antennas = links[rows], antennas
        self._candidates = Candidates(links, antennas, draw_chance(np.random.default_rng(4), (CANDIDATES, len(rows))))
        self._at, self._aim = (
            (places.longitude[links.place], places.latitude[links.place]),
            links.aim([antennas.listed]),
        )
        self.cells: Indices = links.cells[:, 0]
        self.listed_deg: Floats = antennas.listed.azimuth_deg[self.cells]
        own = self.cells[self.cells != NO_CELL]
        self.lacks_settings = bool(np.isnan(antennas.cells.tilt_deg[own] + antennas.cells.power_dbm[own]).any())
        self.is_low = bool((antennas.cells.height_m[own] < LOW_ANTENNA_M).any())
        self._radio, self._gain = radio, self._candidates.gain_dbm(radio, self._aim)
        self._table = float(self._score(self._gain))

    def _score(self, gain_dbm: Any, line: Geometry | None = None) -> Any:
        explained = self._candidates.links.explain(gain_dbm, self._radio.sector_noise_db)
        return log_sum(self._candidates.log_weights(self._radio, explained, line)) @ self._weight

    def _in_any_surroundings(self, azimuth_deg: Floats) -> float:
        """Return the best score of some azimuths with the route's scattering, a wider one, or a street canyon."""
        aim, line = (
            replace(self._aim, azimuth_deg=azimuth_deg.astype(np.float32)[None, :, None, None]),
            self._candidates.links.line,
        )
        wide = self._radio._replace(bearing_spread_deg=WIDER * self._radio.bearing_spread_deg)
        scores = [self._score(self._candidates.gain_dbm(radio, aim)) for radio in (self._radio, wide)]
        number = np.arange(CANDIDATES)[:, None]
        to_the_nearer_end = (STREETS_DEG[:, None, None] - line.bearing_deg + 90) % 180 - 90
        turn = np.where(self._candidates.is_direct | (number % 4 == 0), 0, to_the_nearer_end + 180 * (number % 4 == 1))
        along = replace(line, bearing_deg=(line.bearing_deg + turn).astype(np.float32)[:, None, None])
        in_a_street = self._candidates.gain_dbm(self._radio, aim, along)
        mirrored = replace(
            line, bearing_deg=(2 * STREETS_DEG[:, None, None] - line.bearing_deg).astype(np.float32)[:, None, None]
        )
        off_a_wall = self._candidates.gain_dbm(self._radio, aim, mirrored) - WALL_LOSS_DB
        beside_a_wall = decibels(linear(in_a_street) + linear(off_a_wall))
        return float(max(*scores, self._score(in_a_street).max(), self._score(beside_a_wall).max()))

    def _scores(self, azimuth_deg: Floats) -> Any:
        """Return the scores of some sets of azimuths, which are [hypothesis, sector]."""
        hypothesis, sector = np.nonzero(np.nan_to_num(azimuth_deg - self.listed_deg))
        links, gain = self._candidates.links, np.repeat(self._gain[None], len(azimuth_deg), axis=0)
        aim = Aim.of(self._antennas.listed, links.cells[sector, None])
        aim = replace(aim, azimuth_deg=azimuth_deg.astype(np.float32)[hypothesis, sector, None, None])
        gain[hypothesis, 0, sector] = self._candidates.gain_dbm(self._radio, aim)
        return self._score(gain)

    def _best(self, kind: str, azimuth_deg: Floats) -> _Hypothesis:
        """Return the best of some sets of azimuths.

        It has to beat the table, and any antenna that is slightly off.
        """
        scores = self._scores(azimuth_deg)
        is_slight = np.nanmax(abs(wrapped(azimuth_deg - self.listed_deg)), axis=1) < LEAST_TURN_DEG
        best, slight = (int(np.where(rows, scores, -np.inf).argmax()) for rows in (~is_slight, is_slight))
        rivals = [self.listed_deg, *([azimuth_deg[slight]] if is_slight.any() else [])]
        evidence = float(scores[best] - scores[is_slight].max(initial=self._table)) * (not is_slight.all())
        if evidence > EVIDENCE[kind] / 2:
            evidence = self._in_any_surroundings(azimuth_deg[best]) - max(map(self._in_any_surroundings, rivals))
        return _Hypothesis(kind, evidence, azimuth_deg[best])

    def _best_place(self) -> _Hypothesis:
        def scores(shift_m: Floats) -> Any:
            east, north = shift_m.T[..., None, None]
            line = self._antennas.geometry(self._candidates.links.site, *moved(*self._at, -east, -north))
            gain = self._candidates.gain_dbm(self._radio, self._aim, line[:, None, None])
            return self._score(gain, line)

        turns = np.radians(np.arange(0, 360, 60))
        compass = np.column_stack([np.sin(turns), np.cos(turns)])
        shifts = np.vstack([compass * distance for distance in SHIFTS_M])
        found = scores(shifts)
        for share in (0.45, 0.2, 0.1) if found.max() > self._table - EVIDENCE["misplaced_site"] else ():
            best = shifts[found.argmax()]
            shifts = np.vstack([best, best + compass * share * np.hypot(*best)])
            found = scores(shifts)
        table = self._in_any_surroundings(self.listed_deg) if found.max() > self._table else self._table
        return _Hypothesis("misplaced_site", float(found.max()) - table, self.listed_deg, tuple(shifts[found.argmax()]))

    def hypotheses(self) -> Iterator[_Hypothesis]:
        aimed, count = np.flatnonzero(~np.isnan(self.listed_deg)).tolist(), len(self.cells)
        orders = [[first, second] for first, second in itertools.combinations(aimed, 2)]
        orders += [aimed, aimed[::-1]] if len(aimed) == 3 else []
        crossed = np.tile(self.listed_deg, (len(orders), 1))
        for row, order in zip(crossed, orders, strict=True):
            row[order] = self.listed_deg[np.roll(order, 1)]
        yield self._best("crossed_feeders", crossed)
        yield self._best(
            "wrong_azimuth", self.listed_deg + (np.eye(count)[aimed, None] * TURNS_DEG[:, None]).reshape(-1, count)
        )
        yield self._best_place()


def _clutter(tested: Sequence[list[_Hypothesis]]) -> float:
    """Return how much reflections blur a network's sectors.

    Most sites are sound, so the median evidence for a turned antenna shows what reflections alone can give.
    """
    turned = [item.evidence for hypotheses in tested for item in hypotheses if item.kind == "wrong_azimuth"]
    return max(float(np.median(turned)) - CLEAR_EVIDENCE, 0) if len(turned) >= MIN_SITES else 1.0


def _verdict(site: _Site, hypotheses: list[_Hypothesis], clutter: float) -> _Hypothesis | None:
    """Return the hypothesis that the evidence supports over the table, if there is one."""

    def surplus(item: _Hypothesis) -> float:
        is_far = item.kind == "wrong_azimuth" and np.nanmax(abs(item.azimuth_deg - site.listed_deg)) > RARE_TURN_DEG
        factor = 1 + CLUTTER_WEIGHT[item.kind] * clutter + 0.5 * is_far + site.lacks_settings
        return item.evidence - EVIDENCE[item.kind] * factor - LOW_ANTENNA_EVIDENCE * site.is_low

    best = max(hypotheses, key=surplus)
    return best if surplus(best) >= 0 else None


def _finding(table: Cells, site: _Site, found: _Hypothesis) -> AuditFinding:
    differs = abs(wrapped(found.azimuth_deg - site.listed_deg)) > 0
    aims = "; ".join(
        f"{table.name[cell]} points towards about {seen % 360:.0f} degrees, not {listed:.0f}"
        for cell, seen, listed in zip(
            site.cells[differs], found.azimuth_deg[differs], site.listed_deg[differs], strict=True
        )
    )
    shift = f"about {np.hypot(*found.shift_m):.0f} m away, on a bearing of {bearing_deg(*found.shift_m):.0f} degrees"
    why, remedy = {
        "crossed_feeders": (f"These sectors radiate in each other's place: {aims}.", "check and swap the feeders"),
        "wrong_azimuth": (f"The antenna seems turned: {aims}.", "check the antenna's azimuth, or correct the table"),
        "misplaced_site": (f"Its sectors fit a site {shift}.", "check the site's coordinates in the table"),
    }[found.kind]
    cells = site.cells[differs] if differs.any() else site.cells[site.cells != NO_CELL]
    place = {"longitude": table.longitude[cells[0]], "latitude": table.latitude[cells[0]]}
    names = sorted(table.name[cell] for cell in cells)
    return AuditFinding.model_validate({"finding": found.kind, "cells": names, "why": why, "remedy": remedy, **place})


def audit(links: Links, places: Places, antennas: Antennas, radio: Radio) -> Audit:
    """Return what today's drives show of each site that they heard often enough."""
    found, today = (
        Audit(antennas.listed.azimuth_deg.copy()),
        replace(links, level_dbm=links.level_dbm[:1], unheard_dbm=links.unheard_dbm[:1]),
    )
    heard = today[today.heard_count > 0]
    order = np.argsort(heard.site, kind="stable")
    sites = [
        _Site(heard[rows], places, antennas, radio)
        for rows in np.split(order, np.flatnonzero(np.diff(heard.site[order])) + 1)
        if len(rows) >= MIN_LINKS and np.isfinite(antennas.listed.azimuth_deg[heard.cells[:, rows[0]]]).sum() >= 2
    ]
    tested = in_threads(lambda site: list(site.hypotheses()), sites)
    clutter = _clutter(tested)
    for site, hypotheses in zip(sites, tested, strict=True):
        if hypothesis := _verdict(site, hypotheses, clutter):
            found.azimuth_deg[site.cells] = hypothesis.azimuth_deg
            found.suspect.update(site.cells[site.cells != NO_CELL].tolist())
            found.findings.append(_finding(antennas.cells, site, hypothesis))
        elif any(item.kind == "crossed_feeders" and item.evidence > CLEAR_EVIDENCE for item in hypotheses):
            found.undecided.append(int(site.cells[0]))
    return found
