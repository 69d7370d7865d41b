"""Reducing the hundreds of paths between a site and a point to a few bundles."""

import numpy as np
from numpy.typing import NDArray

from ranpilot.arrays import Floats
from ranpilot.city.file import pack_bundles

BUNDLE_WIDTH_DEG, BUNDLE_HEIGHT_DEG = 10.0, 1.5
"""An antenna's gain hardly changes within a bundle of this size."""
DYNAMIC_RANGE = 1e-3


def bundle_paths(gain: Floats, azimuth_deg: Floats, depression_deg: Floats, count: int) -> NDArray[np.uint8]:
    """Return the strongest bundles at each point, packed as [3, point, bundle]. The arguments are [point, path].

    The bundles are scaled to carry the power of all paths, so that the level of an isotropic antenna is exact.
    """
    found = np.zeros((3, len(gain), count))
    for point, is_path in enumerate(gain > 0):
        if not is_path.any():
            continue
        power, azimuth, depression = (values[point, is_path] for values in (gain, azimuth_deg % 360, depression_deg))
        _, bundle = np.unique(azimuth // BUNDLE_WIDTH_DEG * 1000 + depression // BUNDLE_HEIGHT_DEG, return_inverse=True)
        total = np.bincount(bundle, power)
        kept = np.argsort(-total, kind="stable")[:count]
        kept = kept[total[kept] >= DYNAMIC_RANGE * total.max()]
        directions = (np.bincount(bundle, power * angle)[kept] / total[kept] for angle in (azimuth, depression))
        found[:, point, : len(kept)] = total[kept] * total.sum() / total[kept].sum(), *directions
    return pack_bundles(*found)
