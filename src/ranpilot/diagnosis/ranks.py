"""The order of causes that are found together. The more directly the evidence shows a cause, the higher it ranks."""

from enum import Enum


class Rank(Enum):
    NOTHING_FLOWS = 0.97
    CELL_LOST = 0.965
    FAR_ABOVE_THE_BEAM = 0.962
    """The tilt alone explains why the level is weak."""
    DEEP_HOLE = 0.96
    """The level is under its target, and no neighbour is usable."""
    CONTROL_FAILS = 0.95
    LEG_LOST = 0.94
    LEFT_THE_CARRIER = 0.93
    FAR_BY_DEFINITION = 0.91
    REPORTS_IGNORED = 0.9
    WEAK_ABOVE_THE_BEAM = 0.89
    CONTROL_FAILS_THIS_HOUR = 0.885
    WEAK = 0.88
    OFFSET_HOLDS_IT = 0.87
    FEW_BLOCKS = 0.86
    FEW_GRANTS = 0.85
    REPORTS_IGNORED_UNNAMED = 0.84
    """The signalling shows it, but the log has no neighbour to name."""
    UPLINK_NOISE = 0.82
    BACK_AND_FORTH = 0.8
    LOADED = 0.79
    CLASH_WITH_THE_STRONGEST = 0.76
    ABOVE_THE_BEAM_BY_DEFINITION = 0.75
    HANDED_OVER_LATE = 0.74
    CLEARLY_OUTSHONE = 0.73
    CROWDED_AND_NOISY = 0.72
    FAST_BY_DEFINITION = 0.7
    ONE_RETURN = 0.66
    CROWDED = 0.64
    CLASH = 0.63
    FAR = 0.62
    ABOVE_THE_BEAM = 0.6
    WEAK_BESIDE_A_USABLE_CELL = 0.55
    STALLED = 0.53
    NOISY = 0.52
    """The quality is poor, but the log shows no interferer."""
    CONTRADICTED = 0.5
    """One source shows it and another speaks against it."""
    OUTSHONE = 0.45
    MANY_BLOCK_ERRORS = 0.43
    FEWER_LAYERS = 0.42
    CIRCUMSTANTIAL = 0.4
    RECOVERS_ELSEWHERE = 0.35
    CLOSE_BUT_CLEAN = 0.3
    POOR_QUALITY_ALONE = 0.2
    """The quality is poor, but no worse than where the drive is healthy."""
    NOTHING_FOUND = 0.1
