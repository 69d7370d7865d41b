"""From signal quality to data rate."""

import math
from typing import Any

import numpy as np

TOP_SINR_DB = 22.0
"""About where the highest modulation and coding scheme is reached."""


def spectral_efficiency(sinr_db: Any, top_sinr_db: float = TOP_SINR_DB) -> Any:
    """Shannon's bound in bit/s/Hz, which stops rising where the link has no faster scheme."""
    return np.log2(1 + np.exp(np.minimum(sinr_db, top_sinr_db) * (math.log(10) / 10)))
