"""From signal quality to data rate."""

import math
from typing import Any

import numpy as np

TOP_SINR_DB = 22.0
"""About where the highest modulation and coding scheme is reached."""


def linear(decibels: Any) -> Any:
    """A ratio from dB, or milliwatts from dBm."""
    return np.exp(decibels * (math.log(10) / 10))


def spectral_efficiency(sinr_db: Any, top_sinr_db: float = TOP_SINR_DB) -> Any:
    """Shannon's bound in bit/s/Hz, which stops rising where the link has no faster scheme."""
    return np.log2(1 + linear(np.minimum(sinr_db, top_sinr_db)))
