"""The words in which the page and the workbook show the names of columns, causes and findings."""

from ranpilot.diagnosis.rules import TITLES
from ranpilot.report.diagnosis.sectors import SHOWN

_COLUMNS = {
    "kpi": "KPI",
    "value_pct": "Achieved, %",
    "target_pct": "Target, %",
    "basis": "Number counted",
    "counted": "What is counted",
    "met": "Target met",
    "lost_megabits": "Data lost, Mbit",
    "seconds": "Duration, s",
    "length_m": "Length, m",
    "primary_cause": "Main cause",
    "threshold_mbps": "Threshold, Mbps",
    "poor_pct": "Samples under the threshold, %",
    "missed_pct": "Squares that miss a target, %",
    "throughput_mbps": "Throughput, Mbps",
    "uplink_mbps": "Uplink throughput, Mbps",
    "rsrp_dbm": "RSRP, dBm",
    "sinr_db": "SINR, dB",
    "median_throughput_mbps": "Median throughput, Mbps",
    "median_rsrp_dbm": "Median RSRP, dBm",
    "median_sinr_db": "Median SINR, dB",
    "why": "Evidence",
    "change": "To do",
    "remedy": "To do",
    "outlook": "With the plan",
    "not_assessable": "Causes not assessed",
    "subscribers_gain_pct": "Subscribers' gain, %",
    "gain_pct": "Gain along the drives, %",
    "streets_gain_pct": "Gain away from the drives, %",
    "moves_with": "Other cells that move",
    "earlier_mbps": "Throughput before, Mbps",
    "mbps": "Throughput now, Mbps",
    "earlier_rsrp_dbm": "RSRP before, dBm",
    "before_pct": "Load before, %",
    "after_pct": "Load after, %",
    "users_change_pct": "Change in users, %",
    "is_from_counters": "Load is from counters",
    "predicted_gain_pct": "Predicted gain nearby, %",
    "measured_gain_pct": "Measured gain nearby, %",
    "predicted_level_db": "Predicted change in RSRP, dB",
    "measured_level_db": "Measured change in RSRP, dB",
}
_VALUES = {
    "crossed_feeders": "Crossed feeders",
    "wrong_azimuth": "Turned antenna",
    "misplaced_site": "Misplaced site",
    "unlisted_cell": "Heard but not listed",
    "neighbor_relation": "Neighbour relation",
    "full_buffer": "continuous download",
    "bursty": "bursts",
    "tests": "download tests",
    "none": "no traffic",
}
WORDS = TITLES | SHOWN | _COLUMNS | _VALUES


def in_words(name: str) -> str:
    """Return the words for a name."""
    return WORDS.get(name) or name.replace("_", " ").capitalize()


def counted(count: int, noun: str) -> str:
    """Return a count with its noun, such as `2 drives`."""
    return f"{count:,} {noun}{'s' * (count != 1)}"
