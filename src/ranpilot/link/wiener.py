"""A causal channel predictor that needs no training: Wiener filters on the channel's frequency modes."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from array_api_compat import array_namespace

from ranpilot.link.arrays import Array, gain, like
from ranpilot.link.csi import GAIN_FLOOR, ObservedCsi, RunStart
from ranpilot.link.engine import MAX_THREADS


@dataclass(frozen=True)
class _Predictor:
    to_modes: Array
    """The filter from a state's history to each mode's predicted coefficient, as complex64 [snapshot, tone,
    mode].
    """
    to_tones: Array
    """The map from modes to tones, as complex64 [mode, tone]."""
    error_variance: Array
    """The variance of the prediction's error, by tone."""


@lru_cache(maxsize=MAX_THREADS)
def _predictor(start: RunStart) -> _Predictor:
    """Return the predictor.

    The frequency covariance comes from the first window's observations, and the time correlation from Jakes' model.
    """
    from scipy.special import j0

    settings, xp = start.settings, array_namespace(start.first_window)
    samples = xp.reshape(start.first_window, (-1, settings.fft_size))
    variances, vectors = xp.linalg.eigh(xp.astype(samples.T @ xp.conj(samples), xp.complex128) / samples.shape[0])
    noise = xp.mean(variances).clip(min=GAIN_FLOOR) / (1 + 10 ** (settings.csi_estimation_snr_db / 10))
    signal, modes = (variances[-settings.wiener_modes :] - noise).clip(min=0), vectors[:, -settings.wiener_modes :]

    lags, turn = np.arange(settings.csi_history_length), 2 * np.pi * settings.doppler_per_symbol
    spectrum, basis = np.linalg.eigh(j0(turn * (lags[:, None] - lags)))
    ahead = basis.T @ j0(turn * (lags[-1] + settings.csi_age_symbols - lags))
    # In the eigenbasis of the time correlation, every mode's filter is a division.
    target = like(ahead, signal)[:, None]
    filters = target * signal / (like(spectrum.clip(min=0), signal)[:, None] * signal + noise)
    error = (signal * (1 - xp.sum(filters * target, axis=0))).clip(min=0)
    weights = like(basis, signal) @ xp.astype(filters, xp.float32)
    return _Predictor(
        to_modes=xp.astype(weights[:, None] * xp.conj(modes), xp.complex64),
        to_tones=xp.astype(modes.T, xp.complex64),
        error_variance=xp.astype(gain(modes) @ error, xp.float32),
    )


def predict(csi: ObservedCsi) -> tuple[Array, Array]:
    """Return the predicted gain [state, tone] at the time of transmission, and the variance [tone] of its error."""
    xp, predictor = array_namespace(csi.history), _predictor(csi.start)
    coefficients = xp.sum(xp.moveaxis(csi.history, 1, 0) @ predictor.to_modes, axis=0)
    return gain(coefficients @ predictor.to_tones), predictor.error_variance
