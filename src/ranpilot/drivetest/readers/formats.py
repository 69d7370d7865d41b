"""Headers that only one tool's conventions explain. To add such a tool, write a `LogFormat` and list it in `FORMATS`.

Most tools need no entry, because a header such as `LTE KPI PCell Serving RSRP[dBm]` is read by its words.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class LogFormat:
    """One tool's conventions. All formats apply to every file, since people rename, merge and trim their exports."""

    rewrites: Mapping[str, str] = field(default_factory=dict)
    """Patterns in a lower-case header, and the usual words for them."""
    signature: str | None = None
    """A time column's header that only this tool writes, without its punctuation."""
    default_units: Mapping[str, str] = field(default_factory=dict)
    """The units of columns whose header states none, in a file that has the signature."""


HUAWEI = LogFormat({r"^(intrafreqhoa3(?:offset|hyst))$": r"\1 (0.5 db)"})
RRC = LogFormat({r"^a3-offset$": "a3 offset (0.5 db)"})
"""TS 38.331's own name for the offset is in half decibels."""
ROMES = LogFormat(
    {
        r"cell environment_1\.": "serving",
        r"cell environment_(\d+)\.": r"neighbor \1",
        r"^(?:gps|position)[\w ]*_(latitude|longitude|speed)(?:, \w+)?": r"\1",
    }
)
AZENQOS = LogFormat({r"^nr_p_plus_scell_": "", r"^positioning_speed$": "speed (m/s)"})
G_NETTRACK = LogFormat(
    {
        r"^qual$": "rsrq",
        r"^psc$": "cell pci 1",
        r"^([du]l_?bitrate|test(?:down|up)link)$": r"\1 (kbps)",
        r"^ncell(\d+)$": r"neighbor \1 pci",
        r"^nrxlev(\d+)$": r"neighbor \1 rsrp",
        r"^nrx(rsr[pq])$": r"neighbor \1",
    }
)
OPENCELLID = LogFormat(signature="measuredat", default_units={"speed_kmh": "m/s"})
PHONE_LOGGERS = LogFormat(
    {r"^dbm$": "signal", r"^moving_?speed$": "speed (m/s)", r"^seq_?num$": "row time", r"^run_?num$": "device"}
)

FORMATS = (HUAWEI, RRC, ROMES, AZENQOS, G_NETTRACK, OPENCELLID, PHONE_LOGGERS)
UNIT_DIFFERS_BY_VENDOR = {"digitalTilt", "digitalAzimuth"}
"""Parameters as network managers spell them. Some vendors count them in tenths of a degree, and others in degrees."""
