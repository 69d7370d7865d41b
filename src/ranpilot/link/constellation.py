"""The mutual information of Gray-coded QAM behind a bit-wise demapper, and the power allocation that maximises it."""

import math
from functools import cache

import numpy as np
from array_api_compat import array_namespace
from numpy.typing import NDArray

from ranpilot.link.arrays import Array, like, raise_to, tone_sum

LOG_SNR = np.linspace(-10, 12, 2201)
"""The grid of the tables, in natural logarithms."""
STEP = float(LOG_SNR[1] - LOG_SNR[0])
TRUSTS = 16
"""The number of classes for the share of a tone's expected gain that is forecast, and is not forecast error."""
BISECTIONS = 8


@cache
def information(bits_per_symbol: int) -> NDArray[np.float64]:
    """Return the mutual information in bits at each SNR of `LOG_SNR`.

    Square QAM is two independent PAMs, and Gauss-Hermite nodes stand for the noise.
    """
    from scipy.interpolate import PchipInterpolator

    count = 2 ** (bits_per_symbol // 2)
    points, labels = 2.0 * np.arange(count) - count + 1, np.arange(count) ^ (np.arange(count) >> 1)
    points *= (0.5 / (points**2).mean()) ** 0.5
    noise, weights = np.polynomial.hermite.hermgauss(32)
    coarse = LOG_SNR[::5]
    apart = np.exp(coarse / 2)[:, None, None, None] * (points[:, None] - points)[:, None] + noise[:, None]
    likelihood, loss = np.exp(-(apart**2)), np.zeros(len(coarse))  # [snr, sent, noise, candidate]
    for bit in range(bits_per_symbol // 2):
        agrees = (labels[:, None] ^ labels) >> bit & 1 == 0
        loss += np.log2(likelihood.sum(axis=3) / (likelihood * agrees[:, None]).sum(axis=3)).mean(axis=1) @ weights
    return np.asarray(PchipInterpolator(coarse, bits_per_symbol - 2 * loss / math.sqrt(math.pi))(LOG_SNR))


def _look_up(table: Array, place: Array) -> Array:
    xp = array_namespace(place)
    return table[xp.astype(place, xp.int64)]


def mean_information(snr: Array, bits_per_symbol: int) -> Array:
    """Return the mean mutual information, in bits, over the last axis of some linear SNRs."""
    place = (array_namespace(snr).log(snr + 1e-12) - float(LOG_SNR[0])) / STEP + 0.5
    return tone_sum(_look_up(like(information(bits_per_symbol), snr), place.clip(0, len(LOG_SNR) - 1))) / snr.shape[-1]


@cache
def _best_snr(bits_per_symbol: int) -> NDArray[np.float64]:
    """Return the mean SNR that maximises the expected information minus the price of the power, as [class of
    `TRUSTS`, log of gain over price].
    """
    from scipy.stats import ncx2

    snr, worth = np.append(0, np.exp(LOG_SNR[::2])), np.exp(LOG_SNR[::4] - LOG_SNR[0] - 1)
    rows = []
    for trust in (np.arange(TRUSTS) + 0.5) / TRUSTS:
        fades = ncx2.ppf((np.arange(24) + 0.5) / 24, 2, 2 * trust / (1 - trust))
        shifted = LOG_SNR[::2, None] + np.log(fades / fades.mean())
        expected = np.append(0, np.interp(shifted, LOG_SNR, information(bits_per_symbol)).mean(axis=1))
        rows.append(np.interp(LOG_SNR, LOG_SNR[::4], snr[(expected - snr / worth[:, None]).argmax(axis=1)]))
    return np.array(rows)


def mercury_fill(
    forecast: Array, error_variance: Array, noise_variance: float, budgets: Array, bits_per_symbol: int
) -> Array:
    """Return the power, as [budget, state, tone], that gives each tone's information the same slope (Lozano, Tulino and
    Verdu).

    The information is averaged over the forecast's error, so a tone that may turn out better than forecast keeps some
    power.
    """
    xp, table = array_namespace(forecast), like(_best_snr(bits_per_symbol).ravel(), forecast)
    expected = raise_to(forecast + error_variance, 1e-12)
    cost, best = noise_variance / expected, xp.max(expected, axis=-1, keepdims=True)
    row = xp.floor((TRUSTS * forecast / expected).clip(max=TRUSTS - 1)) * len(LOG_SNR)
    below_the_best, totals = xp.log(expected / best) / STEP, forecast.shape[-1] * budgets[:, None]

    def power_at(level: Array) -> Array:
        return _look_up(table, (below_the_best + level[..., None]).clip(0, len(LOG_SNR) - 1) + row) * cost

    # The least level that spends the whole budget. What it spends over that is then scaled away.
    step, level = (len(LOG_SNR) - 1) / 4, xp.zeros_like(totals * cost[:, 0]) + (len(LOG_SNR) - 1) / 2
    for _ in range(BISECTIONS):
        level = xp.where(tone_sum(power_at(level - step)) >= totals, level - step, level)
        step /= 2
    power = power_at(level)
    return power * (totals / tone_sum(power))[..., None]
