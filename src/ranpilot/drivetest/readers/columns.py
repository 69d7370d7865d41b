"""The columns that ranpilot knows, with their ranges and units. `vocabulary.py` says how headers name them."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from ranpilot.arrays import Floats

TableKind = Literal["drive", "cells", "signaling", "traffic", "mr"]
MAX_NEIGHBORS = 18
RATES = {"mbps": 1.0, "kbps": 1e-3, "bps": 1e-6, "gbps": 1e3, "mbyte/s": 8.0, "kbyte/s": 8e-3, "byte/s": 8e-6}
_SPEED = {"km/h": 1.0, "m/s": 3.6, "mph": 1.609344, "knots": 1.852}
_DECIBELS = {"db": 1.0, "0.5 db": 0.5, "0.1 db": 0.1}
_DEGREES = {"deg": 1.0, "0.1 deg": 0.1}
_POWER = {"dbm": 1.0, "db": 1.0, "0.1 dbm": 0.1, "w": 1000.0, "mw": 1.0}
_WATTS = ("w", "mw")
_BANDWIDTH = {"mhz": 1.0, "m": 1.0, "khz": 1e-3, "hz": 1e-6}
_FRACTION = {"%": 0.01}
_UNIT_SPELLINGS = {
    "mbps": "mbits mbit mbs mbitsec mbitss",
    "kbps": "kbits kbit kbs kbitsec kbitss",
    "bps": "bits bitsec bitss",
    "gbps": "gbits",
    "mbyte/s": "mbytess",
    "kbyte/s": "kbytess",
    "byte/s": "bytess bytespersecond",
    "km/h": "kph kmph",
    "m/s": "mps ms msec",
    "knots": "kn kt",
    "0.5 db": "",
    "0.1 db": "",
    "0.1 deg": "01degree 01degrees 01 01度",
    "0.1 dbm": "",
    "deg": "degree degrees 度",
    "w": "watt watts 瓦",
    "m": "meter meters metre metres 米",
    "ft": "feet",
    "%": "pct percent",
    "b": "byte",
    **dict.fromkeys(("db", "dbm", "mw", "mhz", "khz", "hz", "mph", "kb", "mb", "gb", "tb", "s"), ""),
}
UNITS = {
    spelling: unit
    for unit, others in _UNIT_SPELLINGS.items()
    for spelling in ["".join(filter(str.isalnum, unit)) or unit, *others.split()]
}
"""Each unit by its spellings in lower case with no punctuation. `ms` and `m/s` are then the same."""


@dataclass(frozen=True)
class Column:
    """What the values of one column can be."""

    low: float = -math.inf
    high: float = math.inf
    """Values outside this range are a logger's fillers, and are read as missing."""
    units: Mapping[str, float] = field(default_factory=dict)
    """The units that a header or a value may state, each with its factor. The first is ranpilot's own."""
    kind: Literal["number", "integer", "text"] = "number"
    suffixes: Mapping[str, float] = field(default_factory=dict)
    """Other text that may follow a value, with its factor."""
    is_extra: bool = False
    """Whether it matters so little that the user is only told, and not asked, if it cannot be read."""

    def convert(self, values: Floats, unit: str) -> Floats:
        """Return values of a stated unit in ranpilot's own."""
        factor = self.units.get(unit) or self.suffixes.get(unit, 1.0)
        if unit in _WATTS and unit in self.units:
            return np.round(10 * np.log10(np.where(values > 0, values * factor, np.nan)), 1)
        return values if factor == 1 else values * factor


_TEXT = Column(kind="text")
_RSRP = Column(-156, -30)
"""A handset reports RSRP up to -31 dBm (TS 38.133, 10.1.6)."""
_RATE = Column(0, 20_000, RATES)
_TILT = Column(-45, 60, _DEGREES)
_ELECTRICAL_TILT = Column(-45, 45, _DEGREES)
_TIME = {"time": _TEXT, "date": _TEXT}
_PLACE = {
    "longitude": Column(-180, 180, suffixes={"deg": 1, "e": 1, "w": -1}),
    "latitude": Column(-180, 180, suffixes={"deg": 1, "n": 1, "s": -1}),
}
IDENTITY = {"site_id": _TEXT, "site_hex": _TEXT, "cell_id": _TEXT, "eci": _TEXT, "nci": _TEXT}
SIGHTING = {
    "pci": Column(0, 1007, kind="integer"),
    "arfcn": Column(0, 3_279_165, kind="integer"),
    "rsrp_dbm": _RSRP,
    "technology": _TEXT,
}
"""What a log says of the serving cell and of each neighbour."""
ROLES = ("is_serving", "is_neighbor", "cell_role")
"""The columns that say which rows are of the serving cell, in a log with a row for each cell."""
COLUMNS: dict[TableKind, dict[str, Column]] = {
    "drive": {
        **_TIME,
        **_PLACE,
        **SIGHTING,
        **IDENTITY,
        **dict.fromkeys(ROLES, _TEXT),
        "sinr_db": Column(-40, 60),
        "rsrq_db": Column(-43, 20, is_extra=True),
        "throughput_mbps": _RATE,
        "test_mbps": _RATE,
        "uplink_mbps": Column(0, 20_000, RATES, is_extra=True),
        "uplink_test_mbps": Column(0, 20_000, RATES, is_extra=True),
        "payload_mb": Column(0, 1e6, {"mb": 1.0, "kb": 1e-3, "b": 1e-6, "byte/s": 1e-6}, is_extra=True),
        "ping_ms": Column(0.01, 1e6, is_extra=True),
        "speed_kmh": Column(0, 1000, _SPEED, is_extra=True),
        "bandwidth_mhz": Column(1, 2000, _BANDWIDTH, is_extra=True),
        "timing_advance": Column(0, 1282, kind="integer", is_extra=True),
        "rbs": Column(0, 1100, is_extra=True),
        "grants": Column(0, 2**31 - 2, kind="integer", is_extra=True),
        "cce_fail_rate": Column(0, 100, suffixes=_FRACTION, is_extra=True),
        "bler_pct": Column(0, 100, is_extra=True),
        "mcs": Column(0, 31, is_extra=True),
        "cqi": Column(0, 15, is_extra=True),
        "rank": Column(1, 8, is_extra=True),
        "state": _TEXT,
        "device": _TEXT,
        "operator": _TEXT,
    },
    "cells": {
        **_PLACE,
        **IDENTITY,
        "name": _TEXT,
        "site_name": _TEXT,
        "technology": _TEXT,
        "pci": SIGHTING["pci"],
        "arfcn": SIGHTING["arfcn"],
        "azimuth_deg": Column(-360, 360, _DEGREES),
        "digital_azimuth_deg": Column(-180, 180, _DEGREES),
        "mechanical_tilt_deg": _TILT,
        "digital_tilt_deg": _ELECTRICAL_TILT,
        "total_tilt_deg": _TILT,
        "tilt_deg": _TILT,
        "min_electrical_tilt_deg": _ELECTRICAL_TILT,
        "max_electrical_tilt_deg": _ELECTRICAL_TILT,
        "beam_scenario": _TEXT,
        "horizontal_beamwidth_deg": Column(5, 360, _DEGREES, is_extra=True),
        "vertical_beamwidth_deg": Column(1, 90, _DEGREES, is_extra=True),
        "height_m": Column(0, 1000, {"m": 1.0, "ft": 0.3048}),
        "bandwidth_mhz": Column(1, 2000, _BANDWIDTH),
        "power_dbm": Column(-60, 90, _POWER),
        "max_power_dbm": Column(-60, 90, _POWER),
        "a2_threshold_dbm": _RSRP,
        "a5_threshold_dbm": _RSRP,
        "a3_offset_db": Column(-15, 15, _DECIBELS),
        "a3_hysteresis_db": Column(0, 15, _DECIBELS),
        "pdcch_symbols": Column(0, 14, kind="integer"),
        "neighbors": _TEXT,
        "locked": _TEXT,
        "antenna_id": _TEXT,
        "antenna_pattern": _TEXT,
    },
    "signaling": {**_TIME, "event": _TEXT},
    "traffic": {
        **_TIME,
        **IDENTITY,
        "name": _TEXT,
        "dl_prb_pct": Column(0, 100),
        "ul_interference_dbm": Column(-156, -20),
        "weak_coverage_ratio": Column(0, 100, suffixes=_FRACTION),
        "far_ratio": Column(0, 100, suffixes=_FRACTION),
        "cce_success_pct": Column(0, 100),
        "users": Column(0, 1e6),
        "user_throughput_mbps": Column(0, 1e5, {"mbps": 1.0, "kbps": 1e-3, "gbps": 1e3}, is_extra=True),
        "dl_volume_gb": Column(0, math.inf, {"gb": 1.0, "mb": 1e-3, "kb": 1e-6, "tb": 1e3, "b": 1e-9}, is_extra=True),
    },
    "mr": {name: SIGHTING[name] for name in ("pci", "arfcn", "rsrp_dbm")},
}
