"""From signal quality to data rate."""

import math
from typing import Any

import numpy as np

TOP_SINR_DB = 22.0
"""The highest modulation and coding scheme is reached at about this SINR."""


def linear(level_db: Any) -> Any:
    """Return dB as a ratio, or dBm as milliwatts."""
    return np.exp(level_db * (math.log(10) / 10))


def decibels(ratio: Any) -> Any:
    """Return a ratio in dB, or milliwatts in dBm."""
    return np.log(ratio) * (10 / math.log(10))


def spectral_efficiency(sinr_db: Any, top_sinr_db: float = TOP_SINR_DB) -> Any:
    """Return Shannon's bound in bit/s/Hz, which stops rising where the link has no faster scheme."""
    return np.log2(1 + linear(np.minimum(sinr_db, top_sinr_db)))
