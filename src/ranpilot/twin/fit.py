"""Fitting the antenna pattern and the propagation to a route. What the log cannot show stays near its prior."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from ranpilot.arrays import Floats
from ranpilot.twin.antennas import Antennas, Settings
from ranpilot.twin.links import Candidates, Links, log_chance_under, log_sum
from ranpilot.twin.paths import REFERENCE_M, Paths, Radio, draw_chance

PRIOR = Radio(66, 8.5, 25, 19, 10, -19, 1, 2, 0, 22, 3, 0, 38, 11, -1, -2)
PRIOR_SPREAD = Radio(0.16, 0.1, 0.15, 0.2, 0.7, 6, 0.8, 0.4, 8, 4, 0.4, 10, 8, 0.3, 2, 1.5)
"""The two path losses start from the log's own levels. A spread under 1 is that of the quantity's logarithm."""
_IS_FACTOR = np.array(PRIOR_SPREAD) < 1
SHAPING = 8
"""The number of leading quantities that decide the sectors' gains. The others are the laws of path loss."""
FITTED_LINKS, CANDIDATES = 450, 24
SAMPLES_ALIKE = 8
"""This many samples in a row share their surroundings, and count as one."""
MAX_ROUNDS, NUDGE = 7, 0.1
MAX_STEPS = np.array(Radio(4, 2, 2, 0.8, 3.5, 1.7, 1, *[3.5] * 9))
"""How far the fit may move each quantity. Side lobes, echoes and hills can mimic any misfit, so they move least."""
LEAST_UNCERTAINTY = np.array([0.35, 2.0, *[0.45] * 14])
"""The model is never exact, so each quantity keeps this share of its prior spread.

One drive shows the vertical width badly, and reflections make it look wider than it is. So the fit holds it close to
its prior, and the draws vary it more.
"""


@dataclass(frozen=True)
class Fit:
    """The fitted quantities, with their uncertainty. They are counted in prior spreads from the prior."""

    prior: Floats
    steps: Floats
    covariance: Floats

    def at(self, steps: Floats) -> Radio:
        """Return the quantities that lie some steps from the prior."""
        moves = steps * PRIOR_SPREAD
        return Radio(*np.where(_IS_FACTOR, self.prior * np.exp(moves), self.prior + moves).tolist())

    @property
    def radio(self) -> Radio:
        """The most probable quantities."""
        return self.at(self.steps)

    def draw(self, rng: np.random.Generator, count: int) -> list[Radio]:
        """Return plausible quantities, in pairs that err in opposite directions."""
        spread = np.sqrt(np.diag(self.covariance) + LEAST_UNCERTAINTY**2) * (np.arange(len(self.steps)) < SHAPING)
        errors = spread * rng.standard_normal((count, len(self.steps))).clip(-2, 2)
        return [self.at(self.steps + errors[number // 2] * (-1) ** number) for number in range(count)]


def _some(weight: Any, count: int) -> tuple[Any, Floats]:
    """Return evenly spaced rows, more of them where the weight is greater, and how many rows each stands for."""
    total = np.cumsum(weight)
    if len(weight) <= count:
        return np.arange(len(weight)), np.ones(len(weight))
    rows = np.searchsorted(total, (np.arange(count) + 0.5) * total[-1] / count)
    return rows, total[-1] / count / weight[rows]


class _Likelihood:
    """The log-likelihood of each of a sample of links. Those that were not heard count too."""

    def __init__(self, links: Links, antennas: Antennas, states: Sequence[Settings]) -> None:
        rng, heard, silent = np.random.default_rng(2), links[links.heard_count > 0], links[links.heard_count == 0]
        changed = np.concatenate([[], *(states[0].radiate_differently(other) for other in states[1:])])
        rows, weight = _some(1 + 2.0 * np.isin(heard.cells, changed).any(axis=0), FITTED_LINKS)
        self.heard = Candidates(heard[rows], antennas, draw_chance(rng, (CANDIDATES, len(rows))))
        rows, silent_weight = _some(np.ones(len(silent)), FITTED_LINKS)
        self._silent, self._aim = silent[rows], self.heard.links.aim(states)
        self.weight = np.append(weight, silent_weight) / SAMPLES_ALIKE
        self._kinds = np.array([[True], [False]])
        paths = Paths.of(PRIOR, self._silent.line, self._kinds, draw_chance(rng, (2, len(rows))))
        gain = paths.gain_dbm(antennas, PRIOR.pattern, self._silent.aim(states))
        self._least_loss_db = (gain - self._silent.unheard_dbm[:, :, None]).max(axis=(0, 1))
        self.explained = lru_cache(maxsize=4)(self._explained)

    def _explained(self, shaping: tuple[float, ...]) -> tuple[Any, Any]:
        radio = Radio(*shaping, *PRIOR[SHAPING:])
        return self.heard.links.explain(self.heard.gain_dbm(radio, self._aim), radio.sector_noise_db)

    def __call__(self, radio: Radio) -> Floats:
        distance = self._silent.line.distance_m
        (usual, spread), direct = radio.path_loss_db(self._kinds, distance), radio.chance_of_direct(distance)
        under = np.exp(log_chance_under((usual - self._least_loss_db) / spread))
        heard = log_sum(self.heard.log_weights(radio, self.explained(radio[:SHAPING])))
        return np.append(heard, np.log(direct * under[0] + (1 - direct) * under[1] + 1e-4)).astype(float)


def _prior(likelihood: _Likelihood) -> Floats:
    """Return the prior, with direct links as strong as the route's strongest, and scattered ones weaker than most."""
    loss = np.median(likelihood.explained(PRIOR[:SHAPING])[0], axis=0)
    decades = np.log10(likelihood.heard.links.line.distance_m / REFERENCE_M)
    direct = np.quantile(loss - PRIOR.direct_loss_a_decade_db * decades, 0.08)
    scattered = max(np.quantile(loss - PRIOR.scattered_loss_a_decade_db * decades, 0.8), direct + 15)
    return np.array(PRIOR._replace(direct_loss_db=direct, scattered_loss_db=scattered), dtype=float)


def fit_radio(links: Links, antennas: Antennas, states: Sequence[Settings], start: Fit | None = None) -> Fit:
    """Return the most probable quantities, by Newton's method with the links' own scores for the curvature (BHHH)."""
    likelihood, unit = _Likelihood(links, antennas, states), np.eye(len(PRIOR))
    fit, weight = start or Fit(_prior(likelihood), np.zeros(len(PRIOR)), unit), likelihood.weight
    steps, curvature = fit.steps, unit
    now = likelihood(fit.at(steps))
    for _ in range(MAX_ROUNDS):
        scores = np.array([likelihood(fit.at(steps + NUDGE * row)) - now for row in unit[::-1]])[::-1] / NUDGE
        curvature = (scores * weight) @ scores.T + unit
        # A forward difference overstates the slope's fall by half a nudge.
        slope = scores @ weight + NUDGE / 2 * (np.diag(curvature) - 1) - steps
        move, gain = np.linalg.solve(curvature, slope), 0.0
        for length in (1.3, 0.5, 0.15):
            tried = (steps + length * move.clip(-1.5, 1.5)).clip(-MAX_STEPS, MAX_STEPS)
            new = likelihood(fit.at(tried))
            if (gain := (new - now) @ weight - (tried @ tried - steps @ steps) / 2) > 0:
                steps, now = tried, new
                break
        if gain < 0.7:
            break
    return Fit(fit.prior, steps, np.linalg.inv(curvature).astype(float))
