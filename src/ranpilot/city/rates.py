"""From a handset's signal and interference to the rate that it would get with the whole cell to itself."""

import math

import numpy as np

from ranpilot.city.equipment import BANDS, Band

NOISE_FIGURE_DB, BEST_SINR_DB = 9.0, 29.0
"""The handset's noise figure, and the SINR to which the radios' own distortion limits a link."""
OVERHEAD, ATTENUATION, TOP_EFFICIENCY = 0.14, 0.7, 7.4
"""Control overhead as in TS 38.306, the attenuated Shannon bound of TR 36.942, and the limit of 256-QAM in bit/s/Hz."""
LOWEST_RSRP_DBM, LOWEST_SINR_DB = -122.0, -10.0
"""Under either of these, a handset has no service."""
NOISE_MW = np.array([10 ** ((-174 + NOISE_FIGURE_DB) / 10) * band.subcarrier_khz * 1e3 for band in BANDS], np.float32)
"""The noise in one resource element, by band."""
_STEPS_A_DB = 50


def _rate_table(band: Band) -> np.ndarray:
    """Return the rate at each step of SINR, with the best number of layers. Layers disturb each other a little."""
    sinr = 10 ** (np.arange(LOWEST_SINR_DB, BEST_SINR_DB + 1, 1 / _STEPS_A_DB) / 10)
    layers = np.arange(1, band.layers + 1)[:, None]
    efficiency = layers * np.minimum(ATTENUATION * np.log2(1 + sinr / layers**1.7), TOP_EFFICIENCY)
    megahertz = band.resource_blocks * 12 * band.subcarrier_khz / 1000
    return np.asarray(efficiency.max(axis=0) * megahertz * band.downlink_share * (1 - OVERHEAD))


RATES_MBPS = np.array([_rate_table(band) for band in BANDS], dtype=np.float32)
"""The rates as [band, step of SINR]."""


def sinr_db(own_mw: np.ndarray, interference_mw: np.ndarray, band: np.ndarray) -> np.ndarray:
    """Return the SINR of each link."""
    inverse = (interference_mw + NOISE_MW.take(band)) / own_mw + 10 ** (-BEST_SINR_DB / 10)
    return np.asarray(np.log(inverse) * (-10 / math.log(10)))


def rate_index(link_sinr_db: np.ndarray, band: np.ndarray) -> np.ndarray:
    """Return each link's flat index in `RATES_MBPS`. Under the lowest SINR, it is that of the lowest."""
    steps = np.maximum((link_sinr_db - LOWEST_SINR_DB) * _STEPS_A_DB, 0)
    return np.asarray(band * RATES_MBPS.shape[1] + np.minimum(steps, RATES_MBPS.shape[1] - 1).astype(np.intp))


def link_mbps(link_sinr_db: np.ndarray, band: np.ndarray) -> np.ndarray:
    """Return the rate of each link."""
    return np.asarray(RATES_MBPS.take(rate_index(link_sinr_db, band)))
