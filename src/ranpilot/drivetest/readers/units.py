"""Inferring a unit that a header does not state, where the values leave only one possible."""

from collections.abc import Callable

import numpy as np

from ranpilot.arrays import Floats
from ranpilot.drivetest.readers.columns import RATES
from ranpilot.drivetest.readers.formats import UNIT_DIFFERS_BY_VENDOR
from ranpilot.drivetest.readers.headers import Found

PEAK_MBPS = (2.0, 4000.0)
"""The range in which a log's highest throughput lies, unless the link was dead throughout."""
STEEPEST_TILT_DEG = 45
USUAL_WATTS = (5, 10, 15, 20, 25, 30, 40, 50, 60, 80, 100, 120, 160, 200, 240, 320)
HIGHEST_DBM = 60


class AmbiguousUnitError(Exception):
    """The values fit several units. The arguments are those units."""


def _of_a_rate(found: Found, values: Floats, peer_unit: str) -> str:
    if found.match.unit:
        return found.match.unit
    if peer_unit in RATES:  # An uplink that carries only acknowledgements would mislead.
        return peer_unit
    peak = np.quantile(values, 0.995)
    fitting = [unit for unit in ("mbps", "kbps", "bps") if PEAK_MBPS[0] <= peak * RATES[unit] <= PEAK_MBPS[1]]
    if len(fitting) > 1:
        raise AmbiguousUnitError(*fitting)
    return fitting[0] if fitting else "mbps"


def _of_a_tilt(found: Found, values: Floats, peer_unit: str) -> str:
    sizes = abs(values[values != 0])
    if found.match.unit not in ("", "deg") or not sizes.size:
        return found.match.unit
    is_too_steep = np.median(sizes) >= 20 and (sizes > STEEPEST_TILT_DEG).mean() > 0.2
    is_in_tens = np.median(sizes) >= 20 and not (sizes % 5).any() and (len(sizes) > 2 or peer_unit == "0.1 deg")
    if (is_too_steep and sizes.max() <= 10 * STEEPEST_TILT_DEG) or (is_in_tens and not found.match.unit):
        return "0.1 deg"
    could_be_tenths = peer_unit == "0.1 deg" or found.header in UNIT_DIFFERS_BY_VENDOR
    if could_be_tenths and not found.match.unit and sizes.min() >= 5 and not (sizes % 5).any():
        raise AmbiguousUnitError("deg", "0.1 deg")
    return found.match.unit


def _of_an_azimuth(found: Found, values: Floats, peer_unit: str) -> str:
    if found.match.unit in ("", "deg") and (values > 360).mean() > 0.3 and values.max() <= 3600:
        return "0.1 deg"
    if found.header in UNIT_DIFFERS_BY_VENDOR and values.any():
        raise AmbiguousUnitError("deg", "0.1 deg")
    return found.match.unit


def _of_a_power(found: Found, values: Floats, peer_unit: str) -> str:
    """Radios are rated in a few round numbers of watts, which differ by more than a network's powers do in dBm."""
    stated, could_be_watts = found.match.unit, np.isin(values, USUAL_WATTS).all() and values.max() >= 20
    if stated not in ("", "dbm"):
        return stated
    is_too_high = values.max() > HIGHEST_DBM
    is_too_spread = np.ptp(values) >= 20
    if could_be_watts and not stated and (is_too_spread or is_too_high) and values.min() <= 100:
        return "w"
    if could_be_watts and (is_too_high or is_too_spread or not stated):
        if peer_unit and not is_too_high:
            return peer_unit
        raise AmbiguousUnitError("w", "0.1 dbm" if values.min() > HIGHEST_DBM else "dbm")
    if np.median(values) > HIGHEST_DBM:
        if values.max() > 10 * HIGHEST_DBM or (values % 1).any():
            raise AmbiguousUnitError("w", "mw", "0.1 dbm")
        return "0.1 dbm"
    return "dbm"


def _of_a_handover_margin(found: Found, values: Floats, peer_unit: str) -> str:
    """RRC counts these in half decibels, up to 30. With no sign of either, `conventions.py` asks the drive."""
    return found.match.unit or ("db" if (values % 1).any() else "0.5 db" if abs(values).max() > 15 else "")


_TILTS = ("mechanical_tilt_deg", "digital_tilt_deg", "total_tilt_deg", "tilt_deg")
_INFERRED: dict[Callable[[Found, Floats, str], str], tuple[str, ...]] = {
    _of_a_rate: ("throughput_mbps", "test_mbps", "uplink_mbps", "uplink_test_mbps"),
    _of_a_tilt: (*_TILTS, "min_electrical_tilt_deg", "max_electrical_tilt_deg"),
    _of_an_azimuth: ("azimuth_deg", "digital_azimuth_deg"),
    _of_a_power: ("power_dbm", "max_power_dbm"),
    _of_a_handover_margin: ("a3_offset_db", "a3_hysteresis_db"),
}
PEERS = {
    "uplink_mbps": "throughput_mbps",
    "uplink_test_mbps": "test_mbps",
    "power_dbm": "max_power_dbm",
    "mechanical_tilt_deg": "digital_tilt_deg",
    "min_electrical_tilt_deg": "digital_tilt_deg",
    "max_electrical_tilt_deg": "digital_tilt_deg",
}
"""For some columns, another whose inferred unit is a hint. That one is read first."""


def infer_unit(found: Found, values: Floats, peer_unit: str) -> str:
    """Return the unit of a column's known values, or empty text for ranpilot's own. Raise AmbiguousUnitError."""
    is_settled = found.match.is_mapped and found.match.unit
    for infer, names in _INFERRED.items():
        if found.match.name in names and values.size and not is_settled:
            return infer(found, values, peer_unit)
    return found.match.unit
