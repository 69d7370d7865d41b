"""The classes by which a route is coloured. They are fixed, so that two reports can be laid side by side."""

from dataclasses import dataclass

COLOURS = ("#a50f15", "#f46d43", "#f2c744", "#74add1", "#2c5aa0")
"""The colours from poor to good. They are distinct to colour-blind readers too."""


@dataclass(frozen=True)
class Legend:
    title: str
    unit: str
    edges: tuple[float, ...]

    @property
    def labels(self) -> list[str]:
        inner = (f"{low:g} to {high:g}" for low, high in zip(self.edges, self.edges[1:], strict=False))
        return [f"under {self.edges[0]:g}", *inner, f"{self.edges[-1]:g} or more"]


LEGENDS = {
    "throughput_mbps": Legend("Throughput", "Mbps", (5, 20, 100, 300)),
    "uplink_mbps": Legend("Uplink throughput", "Mbps", (1, 5, 20, 50)),
    "rsrp_dbm": Legend("RSRP", "dBm", (-110, -100, -90, -80)),
    "sinr_db": Legend("SINR", "dB", (-3, 5, 13, 20)),
    "rsrq_db": Legend("RSRQ", "dB", (-17, -14, -11, -8)),
}
CHARTED = {"cqi": "CQI", "mcs": "MCS", "rank": "MIMO rank", "bler_pct": "BLER, %"}
"""The measures that get a chart, but do not colour a map."""
