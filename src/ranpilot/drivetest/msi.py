"""Antenna patterns in the MSI (Planet) format, in which vendors publish one file for each electrical tilt."""

import re
from dataclasses import dataclass

import numpy as np

from ranpilot.arrays import Floats
from ranpilot.errors import InputError
from ranpilot.storage.tabular import decode_text

MAX_MSI_BYTES = 1 << 20
MSI_SUFFIXES = (".msi", ".pln")
DIPOLE_GAIN_DBI = 2.15
_NUMBER = r"[-+]?\d+(?:[.,]\d*)?"
_SEPARATED = rf"(?m)^[ \t]*({_NUMBER})[ \t;]+({_NUMBER})[ \t;]*\r?$"


@dataclass(frozen=True, eq=False)
class MsiPattern:
    """An antenna's two cuts at one electrical tilt, as losses in dB at each whole degree from 0 to 359."""

    gain_dbi: float
    horizontal_db: Floats
    """The loss by the angle clockwise from the boresight."""
    vertical_db: Floats
    """The loss by the angle below the horizon. 180 degrees is the horizon behind the antenna."""

    @property
    def tilt_deg(self) -> float:
        """The depression of the main beam, which is the file's electrical tilt."""
        angles = np.arange(-30, 31)
        loss = self.vertical_db[angles]
        return float(np.median(angles[loss <= loss.min() + 0.05]))


def _cut(text: str, name: str, source: str) -> Floats:
    section = re.search(rf"(?ms)^[ \t]*{name}[ \t]+\d+[^\n]*\n(.*?)(?=^[ \t]*[A-Z]|\Z)", text)
    rows = re.findall(_SEPARATED, section[1]) if section else []
    if len(rows) < 36:
        raise InputError(f"{source}: no {name} section with a loss at each angle; give an MSI (Planet) file")
    angle, loss = np.char.replace(np.array(rows), ",", ".").astype(float).T
    return np.asarray(np.interp(np.arange(360), angle, abs(loss), period=360))


def parse_msi(content: bytes, source: str) -> MsiPattern:
    """Return the pattern in an MSI file. A gain with no unit is in dBd, as the format defines."""
    text = decode_text(content).upper()
    horizontal, vertical = _cut(text, "HORIZONTAL", source), _cut(text, "VERTICAL", source)
    if not (gain := re.search(rf"(?m)^[ \t]*GAIN[ \t]+({_NUMBER})[ \t]*(DBI)?", text)):
        raise InputError(f"{source}: no GAIN line; give an MSI (Planet) file")
    return MsiPattern(float(gain[1].replace(",", ".")) + (0 if gain[2] else DIPOLE_GAIN_DBI), horizontal, vertical)
