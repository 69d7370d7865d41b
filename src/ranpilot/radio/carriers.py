"""What differs between LTE and NR. Technologies are numbers, so that they fit arrays in which NaN means unknown."""

from typing import Any

import numpy as np

LEGACY, LTE, NR = 3.0, 4.0, 5.0
"""`LEGACY` is 2G or 3G, whose level is no RSRP and whose code is no PCI."""
NAMES = {LEGACY: "2G/3G", LTE: "LTE", NR: "NR"}
LTE_PCIS, NR_PCIS = 504, 1008
"""The number of PCIs (TS 36.211, 6.11 and TS 38.211, 7.4.2.1)."""
SECTORS_PER_ENB = 256
"""An ECI is the eNB id times this, plus the sector (TS 36.413, 9.2.1.38)."""
SECTOR_BITS = (8, 12, 14, 13, 11, 10, 9, 7, 6, 5, 4)
"""The bits of an NCI's 36 that follow the gNB id, which has 22 to 32 (TS 38.413, 9.3.1.6). The usual ones are first."""
LARGEST_ECI = 2**28 - 1
LTE_TIMING_ADVANCE_M = 78.12
FIRST_NR_ARFCN = 100_000
"""Every LTE band's EARFCNs lie under this, and every NR band's ARFCNs above it."""

LTE_RBS = {1.4: 6, 3: 15, 5: 25, 10: 50, 15: 75, 20: 100}
"""The number of resource blocks, by bandwidth in MHz (TS 36.101, table 5.6-1)."""
_NR_RBS_15_KHZ = {5: 25, 10: 52, 15: 79, 20: 106, 25: 133, 30: 160, 40: 216, 50: 270}
_NR_RBS_30_KHZ = {
    5: 11,
    10: 24,
    15: 38,
    20: 51,
    25: 65,
    30: 78,
    40: 106,
    50: 133,
    60: 162,
    70: 189,
    80: 217,
    90: 245,
    100: 273,
}
"""TS 38.101-1, table 5.3.2-1."""
_NR_RBS_120_KHZ = {50: 32, 100: 66, 200: 132, 400: 264}
"""TS 38.101-2, table 5.3.2-1."""
_FIRST_MID_BAND_ARFCN, _FIRST_MILLIMETRE_ARFCN = 460_000, 2_016_667
"""2.3 GHz, from which carriers usually have 30 kHz subcarriers, and 24.25 GHz (TS 38.104, 5.4.2.1)."""


def nr_frequency_mhz(arfcn: Any) -> Any:
    """Return the frequency of an NR-ARFCN (TS 38.104, table 5.4.2.1-1)."""
    return np.interp(arfcn, [0, 600_000, 2_016_667, 3_279_165], [0, 3000, 24_250.08, 99_999.96])


def lies_within(arfcn: Any, carrier: Any, bandwidth_mhz: Any) -> Any:
    """Return whether an NR-ARFCN, such as an SSB's, lies within a carrier. An unknown width is the band's usual one."""
    usual_mhz = np.where(carrier < _FIRST_MID_BAND_ARFCN, 20, 100)
    half_mhz = np.where(np.isnan(bandwidth_mhz), usual_mhz, bandwidth_mhz) / 2
    is_nr = (carrier >= FIRST_NR_ARFCN) & (arfcn >= FIRST_NR_ARFCN)
    return is_nr & (abs(nr_frequency_mhz(arfcn) - nr_frequency_mhz(carrier)) <= half_mhz)


def technology_of_carrier(arfcn: Any) -> Any:
    """Return the technology of each channel number, or NaN where that is unknown."""
    return np.where(np.isnan(arfcn), np.nan, np.where(arfcn >= FIRST_NR_ARFCN, NR, LTE))


def resource_blocks(technology: float, bandwidth_mhz: float, arfcn: float = np.nan) -> float:
    """Return a carrier's number of resource blocks.

    NR's subcarrier spacing is taken to be the usual one of its band.
    """
    table = _rb_table(technology, arfcn)
    return float(np.interp(bandwidth_mhz, list(table), list(table.values())))


def carrier_sizes(technology: float, arfcn: float = np.nan) -> dict[int, float]:
    """Return the bandwidth in MHz of each number of resource blocks that a carrier can have, with the
    smallest first.
    """
    tables = [_rb_table(technology, arfcn)]
    if np.isnan(arfcn) and technology != LTE:
        tables = [*[LTE_RBS] * (technology != NR), _NR_RBS_15_KHZ, _NR_RBS_30_KHZ]
    return dict(sorted({rbs: float(width) for table in tables for width, rbs in table.items()}.items()))


def _rb_table(technology: float, arfcn: float) -> dict[Any, int]:
    table: dict[Any, int] = _NR_RBS_30_KHZ
    if technology == LTE:
        table = LTE_RBS
    elif arfcn < _FIRST_MID_BAND_ARFCN:
        table = _NR_RBS_15_KHZ
    elif arfcn >= _FIRST_MILLIMETRE_ARFCN:
        table = _NR_RBS_120_KHZ
    return table
