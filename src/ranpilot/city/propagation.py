"""The gain from an antenna to each point: every traced bundle of paths, weighted by the antenna's pattern."""

from functools import lru_cache

import numpy as np

from ranpilot.city.antenna import AntennaModel
from ranpilot.city.equipment import BANDS, LOW_BAND, Antenna
from ranpilot.city.file import City, unpack_bundles

OTHER_LOSSES_DB = 7.0
"""The loss in the feeders, the handset's antenna and its user's body."""
NEPERS_A_DB = np.log(10) / 10


class Propagation:
    """The paths from all sites to some of a city's points. Gains are cached, so a change costs one antenna's work."""

    def __init__(self, city: City, points: slice) -> None:
        self._traced_ghz, self._sites = city.header.settings.frequency_ghz, []
        self._points = len(city.bundles[0, 0, points])
        for packed in city.bundles[:, :, points].swapaxes(0, 1):
            gain, azimuth, depression = unpack_bundles(packed)
            point, _ = is_path = np.nonzero(gain)
            across, down = np.radians(azimuth[is_path]), np.radians(depression[is_path])
            direction = np.array([np.sin(across) * np.cos(down), np.cos(across) * np.cos(down), -np.sin(down)])
            self._sites.append((point, gain[is_path], direction.astype(np.float32)))
        self._cached = lru_cache(maxsize=2048)(self._gain)

    def gain(self, antenna: Antenna, band: int) -> np.ndarray:
        """Return the linear gain from an antenna's connector to a handset outdoors, at each point."""
        tilt = antenna.electrical_tilt_deg if antenna.stuck_tilt_deg is None else antenna.stuck_tilt_deg
        azimuth = antenna.azimuth_deg + antenna.azimuth_error_deg
        return self._cached(antenna.site, antenna.model, band, azimuth, antenna.mechanical_tilt_deg, tilt)

    def _gain(
        self,
        site: int,
        model: AntennaModel,
        band: int,
        azimuth_deg: float,
        mechanical_deg: float,
        electrical_deg: float,
    ) -> np.ndarray:
        point, path_gain, direction = self._sites[site]
        turn, lean = np.radians([azimuth_deg, mechanical_deg])
        # Mechanical tilt rotates the whole panel, so it fades towards the sides and raises the back lobe.
        axes = [
            [np.sin(turn) * np.cos(lean), np.cos(turn) * np.cos(lean), -np.sin(lean)],
            [np.cos(turn), -np.sin(turn), 0],
            [np.sin(turn) * np.sin(lean), np.cos(turn) * np.sin(lean), np.cos(lean)],
        ]
        ahead, right, up = np.array(axes, dtype=np.float32) @ direction
        cuts = model.cuts(electrical_deg, BANDS[band] is LOW_BAND)
        gain_db = cuts.gain_dbi_at(np.degrees(np.arctan2(right, ahead)), np.degrees(np.arcsin((-up).clip(-1, 1))))
        # The paths were traced at one frequency. On another, only the free-space loss is taken to differ.
        aperture = (self._traced_ghz / BANDS[band].frequency_ghz) ** 2
        total = np.bincount(point, path_gain * np.exp(NEPERS_A_DB * (gain_db - OTHER_LOSSES_DB)), self._points)
        return np.asarray(aperture * total + 1e-25, dtype=np.float32)
