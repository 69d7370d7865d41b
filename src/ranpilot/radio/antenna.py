"""A sector antenna's gain, as the parabolic lobes of 3GPP TR 38.901, table 7.3-1."""

from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Pattern:
    """An antenna's pattern.

    Widths are between the half-power points. A floor is the greatest loss, since multipath fills the nulls.
    """

    horizontal_width_deg: float
    vertical_width_deg: float
    horizontal_floor_db: float
    above_floor_db: float
    below_floor_db: float
    """Antennas fill the nulls under the beam on purpose, so this is often the smaller one."""
    total_floor_db: float

    def loss_db(self, off_azimuth_deg: Any, below_beam_deg: Any) -> Any:
        """Return the loss at a place that lies this far to the side of the beam's centre and this far under it."""
        # NumPy's `clip` is more than twice as fast as its `minimum` against one number.
        horizontal = np.clip(off_azimuth_deg**2 * (12 / self.horizontal_width_deg**2), 0, self.horizontal_floor_db)
        width = self.vertical_width_deg
        above, below = (width * (floor / 12) ** 0.5 for floor in (self.above_floor_db, self.below_floor_db))
        vertical = np.clip(below_beam_deg, -above, below) ** 2 * (12 / width**2)
        return np.clip(horizontal + vertical, 0, self.total_floor_db)


IN_A_TOWN = Pattern(68.0, 11.0, 17.0, 13.0, 13.0, 26.0)
"""A usual sector antenna as a drive sees it. Multipath makes it softer than its data sheet."""
