"""From levels to SINR and from SINR to a rate, fitted to the drives' own SINR and throughput."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.optimize import least_squares

from ranpilot.arrays import Flags, Floats, Indices, median, quantile
from ranpilot.radio.rate import TOP_SINR_DB, decibels, linear
from ranpilot.twin.route import RouteSamples

USUAL_NOISE_DBM, BEST_SINR_DB = -122.0, 33.0
MIN_FITTED_ROWS, MAX_FITTED_ROWS = 40, 600
MAX_CORRECTION_DB = 10.0
AT_THE_CAP = 0.9
"""A sample that reaches this share of its test's cap says only that the link was at least that fast."""
SAMPLES_FOR_HALF_TRUST = 12


@dataclass(frozen=True)
class RateCurve:
    """The link's quantities, which hold for the whole route."""

    interference_factor: float = 1.0
    """A neighbour interferes with its level times its load times this."""
    noise_dbm: float = USUAL_NOISE_DBM
    shannon_gap_db: float = 2.0
    top_sinr_db: float = TOP_SINR_DB + 3

    def sinr(self, own_mw: Any, disturbance_mw: Any) -> Any:
        """Return the SINR as a ratio, given the sum of interference and noise."""
        return own_mw / (disturbance_mw + own_mw * 10 ** (-BEST_SINR_DB / 10))

    def efficiency(self, sinr: Any) -> Any:
        """Return the rate in bit/s/Hz at an SINR that is given as a ratio."""
        return np.log2(1 + np.minimum(sinr, 10 ** (self.top_sinr_db / 10)) * 10 ** (-self.shannon_gap_db / 10))


@dataclass(frozen=True)
class Rates:
    """The curve, and what it leaves unexplained in each cell and each sample."""

    curve: RateCurve
    has_sinr: bool
    follows_sinr: bool
    is_in_mbps: bool
    """Without full-buffer throughput in the log, rates are in bit/s/Hz."""
    sinr_correction: Any
    scale: Any
    """A sample's rate is its `scale` times its cell's `cell_share` times the efficiency."""
    cell_share: Floats
    """The rate that each cell gave the drive at equal SINR, against the carrier's mean. It shows the cell's load."""
    cell_trust: Floats
    """From 0 for a cell that the drive did not use to 1 for one that it used long."""


def _some(is_known: Flags) -> Indices:
    rows = np.flatnonzero(is_known)
    return rows[:: 1 + len(rows) // MAX_FITTED_ROWS]


def _group_mean(group: Indices, values: Floats, count: int = 0) -> Floats:
    return np.bincount(group, values, count) / np.maximum(np.bincount(group, minlength=count), 1)


def _fit_interference(sinr_db: Floats, own_mw: Floats, loaded_mw: Floats) -> RateCurve:
    def residuals(values: Floats) -> Floats:
        modelled = decibels(RateCurve().sinr(own_mw, linear(values[0]) * loaded_mw + linear(values[1])))
        return np.append(modelled - sinr_db, values[1] - USUAL_NOISE_DBM)

    found = least_squares(residuals, [0, USUAL_NOISE_DBM], bounds=([-10, -130], [8, -108]), loss="soft_l1", ftol=1e-3)
    return RateCurve(float(linear(found.x[0])), float(found.x[1]))


def _fit_efficiency(curve: RateCurve, sinr: Floats, mbps: Floats, cell: Indices) -> RateCurve:
    """Return the curve with its gap and top fitted. Each cell has its own level, as each has its own load."""

    def at(values: Floats) -> RateCurve:
        return replace(curve, shannon_gap_db=float(values[0]), top_sinr_db=float(values[1]))

    def residuals(values: Floats) -> Floats:
        error = np.log(at(values).efficiency(sinr) / mbps)
        return np.asarray(error - _group_mean(cell, error)[cell])

    start = [curve.shannon_gap_db, curve.top_sinr_db]
    return at(least_squares(residuals, start, bounds=([-3, 17], [8, 32]), loss="soft_l1", f_scale=0.2, ftol=1e-3).x)


def fit_rates(samples: RouteSamples, loaded_mw: Floats, carrier: Indices, cells: int) -> Rates:
    """Return the rates, given at each sample the sum of the other cells' levels times their loads."""
    own_mw, cell, rows = linear(samples.heard_dbm[:, 0]), samples.heard[:, 0], _some(np.isfinite(samples.sinr_db))
    has_sinr = len(rows) >= MIN_FITTED_ROWS
    curve = _fit_interference(samples.sinr_db[rows], own_mw[rows], loaded_mw[rows]) if has_sinr else RateCurve()
    modelled = curve.sinr(own_mw, curve.interference_factor * loaded_mw + linear(curve.noise_dbm))
    correction = linear(np.nan_to_num(samples.sinr_db - decibels(modelled)).clip(-MAX_CORRECTION_DB, MAX_CORRECTION_DB))
    sinr, is_capped = modelled * correction, samples.mbps >= AT_THE_CAP * samples.cap_mbps
    is_free = (samples.mbps > 0) & ~is_capped
    rows = _some(is_free)
    logs = np.log([sinr[rows], samples.mbps[rows]])
    follows = len(rows) >= MIN_FITTED_ROWS and logs.std(axis=1).all() and np.corrcoef(logs)[0, 1] > 0.3
    curve = _fit_efficiency(curve, sinr[rows], samples.mbps[rows], cell[rows]) if follows else curve

    scale, share, trust = samples.mbps / curve.efficiency(sinr), np.zeros(cells), np.zeros(cells)
    is_in_mbps = bool(median(scale) > 0)
    if follows:
        level = np.log(scale[is_free])
        level -= _group_mean(carrier[is_free], level)[carrier[is_free]]
        share, count = _group_mean(cell[is_free], level, cells), np.bincount(cell[is_free], minlength=cells)
        trust = count / (count + SAMPLES_FOR_HALF_TRUST)
    scale = scale / np.exp(share[cell])
    usual = (median(scale[is_free]) if follows else quantile(scale, 0.5 + 0.4 * is_capped.mean())) if is_in_mbps else 1
    scale = np.nan_to_num(np.where(is_capped, np.fmax(scale, usual), scale.clip(0, 3 * usual)), nan=usual)
    scale = scale if is_in_mbps else np.ones(len(samples))
    return Rates(
        curve, has_sinr, bool(follows), is_in_mbps, np.float32(correction), np.float32(scale), np.exp(share), trust
    )
