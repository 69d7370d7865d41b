"""The city's antennas: a panel that is computed from its dipoles, or a vendor's MSI files."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Protocol

import numpy as np

from ranpilot.arrays import Floats
from ranpilot.drivetest.msi import MAX_MSI_BYTES, MSI_SUFFIXES, MsiPattern, parse_msi
from ranpilot.errors import InputError
from ranpilot.storage.location import Location, is_hidden

STEPS_A_DEGREE, MAX_TILTS = 4, 40
ANGLES_DEG = np.arange(360 * STEPS_A_DEGREE) / STEPS_A_DEGREE
DEEPEST_LOSS_DB = 38.0
"""The mast and the roof scatter some power in every direction."""


@dataclass(frozen=True, eq=False)
class Cuts:
    """An antenna's peak gain, and its losses at each of `ANGLES_DEG`, which count as in an MSI file."""

    gain_dbi: float
    horizontal_db: Floats
    vertical_db: Floats

    def gain_dbi_at(self, azimuth_deg: np.ndarray, depression_deg: np.ndarray) -> np.ndarray:
        """Return the gain in directions of the antenna's own frame, with azimuths from -180 to 180 degrees.

        The vertical cut's front half holds at the boresight and its back half behind, with a blend in between.
        """
        across, down = (np.rint(angle * STEPS_A_DEGREE).astype(np.intp) for angle in (azimuth_deg, depression_deg))
        behind, half_turn = abs(azimuth_deg) / 180, len(ANGLES_DEG) // 2
        front, back = self.vertical_db[down], self.vertical_db[half_turn - down] - self.horizontal_db[half_turn]
        loss = self.horizontal_db[across] + (1 - behind) * (front - self.horizontal_db[0]) + behind * back
        return np.asarray(self.gain_dbi - loss.clip(0, DEEPEST_LOSS_DB))


class AntennaModel(Hashable, Protocol):
    """A type of antenna."""

    @property
    def tilt_range_deg(self) -> tuple[float, float]:
        """The least and the greatest electrical tilt."""

    def cuts(self, electrical_tilt_deg: float, is_low_band: bool) -> Cuts:
        """Return its pattern at an electrical tilt."""


@dataclass(frozen=True)
class Panel:
    """A column of dipoles before a reflector. Its side lobes come from the dipoles' weights and their errors."""

    dipoles: int
    width_deg: float
    """The horizontal width between the half-power points."""
    front_to_back_db: float
    seed: int
    tilt_range_deg: tuple[float, float] = (0.0, 14.0)

    def cuts(self, electrical_tilt_deg: float, is_low_band: bool) -> Cuts:
        """Return its pattern at an electrical tilt. The same length holds fewer dipoles of the low band."""
        return _panel_cuts(
            self, electrical_tilt_deg, max(2, round(0.7 * self.dipoles)) if is_low_band else self.dipoles
        )


@lru_cache(maxsize=256)
def _panel_cuts(panel: Panel, tilt_deg: float, dipoles: int) -> Cuts:
    rng, angle, spacing = np.random.default_rng(panel.seed), np.radians(ANGLES_DEG), 0.78
    position = np.arange(dipoles) - (dipoles - 1) / 2
    # The taper lowers the side lobes, and the cubic phase moves them downwards, where they fill the nulls.
    edge = position / (dipoles / 2)
    weights = (1 - 0.45 * edge**2) * np.exp(1j * (0.35 * edge**3 + 0.4 * edge**2 + rng.normal(0, 0.08, dipoles)))

    def column(steer: float) -> Floats:
        phases = 2j * np.pi * spacing * np.outer(steer - np.sin(angle), position)
        return np.asarray(abs(np.exp(phases) @ weights) ** 2 * (0.02 + np.cos(angle) ** 2))

    front = abs(ANGLES_DEG - 180) >= 90
    squint = np.sin(angle[(column(0) * front).argmax()])
    vertical = column(np.sin(np.radians(tilt_deg)) - squint)
    back = 10 ** (-panel.front_to_back_db / 10)
    exponent = np.log(0.5) / np.log(np.cos(np.radians(panel.width_deg / 4)))
    lobe = abs(np.cos(angle / 2)) ** exponent
    # Edge diffraction gives a real panel shoulders beside its main lobe, and a rippled back lobe.
    horizontal = (
        0.95 * lobe + 0.05 * lobe**0.16 + back * np.sin(angle / 2) ** 2 * (1 + 0.5 * np.cos(7 * angle + np.pi)) / 1.5
    )
    vertical = vertical / vertical.max()
    solid_angle = horizontal.mean() * 2 * np.pi * (vertical * np.cos(angle))[front].mean() * np.pi
    losses = (-10 * np.log10(cut + 1e-6) for cut in (horizontal, vertical * np.where(front, 1, back)))
    return Cuts(float(10 * np.log10(0.8 * 4 * np.pi / solid_angle)), *losses)


@dataclass(frozen=True, eq=False)
class MeasuredAntenna:
    """A vendor's antenna, from one MSI file for each of some electrical tilts."""

    patterns: Mapping[str, MsiPattern]
    files: Mapping[str, bytes]
    """Both are by the file's name."""

    @property
    def tilt_range_deg(self) -> tuple[float, float]:
        """The least and the greatest electrical tilt that has a file."""
        tilts = [pattern.tilt_deg for pattern in self.patterns.values()]
        return min(tilts), max(tilts)

    def nearest(self, electrical_tilt_deg: float) -> str:
        """Return the name of the file whose tilt is nearest."""
        return min(self.patterns, key=lambda name: abs(self.patterns[name].tilt_deg - electrical_tilt_deg))

    def cuts(self, electrical_tilt_deg: float, is_low_band: bool) -> Cuts:
        """Return the nearest file's pattern, moved by the remaining tilt. Both bands get the same pattern."""
        pattern, whole = self.patterns[self.nearest(electrical_tilt_deg)], np.arange(360)
        shift = (electrical_tilt_deg - pattern.tilt_deg) * np.cos(np.radians(ANGLES_DEG))
        return Cuts(
            pattern.gain_dbi,
            np.interp(ANGLES_DEG, whole, pattern.horizontal_db - pattern.horizontal_db.min(), period=360),
            np.interp(ANGLES_DEG - shift, whole, pattern.vertical_db, period=360),
        )


def read_measured_antenna(location: Location) -> MeasuredAntenna:
    """Return the antenna in an MSI file, or in a folder that has one such file for each electrical tilt."""
    names = [name for name in location.files() if name.casefold().endswith(MSI_SUFFIXES) and not is_hidden(name)]
    if location.kind() == "directory" and not 0 < len(names) <= MAX_TILTS:
        raise InputError(f"{location}: it holds {len(names)} MSI files; give those of one antenna, one for each tilt")
    found = [location / name for name in names] or [location]
    files = {item.name: item.read_input(MAX_MSI_BYTES) for item in found}
    return MeasuredAntenna({item.name: parse_msi(files[item.name], str(item)) for item in found}, files)
