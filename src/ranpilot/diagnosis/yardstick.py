"""What throughput is compared with: a target for each technology and bandwidth, and the drive's own level."""

from dataclasses import dataclass

import numpy as np

from ranpilot.arrays import Floats, first_known, median, quantile
from ranpilot.diagnosis.demand import Demand
from ranpilot.diagnosis.series import run_lengths
from ranpilot.diagnosis.settings import DiagnosisSettings
from ranpilot.drivetest.tables import Drive, DriveTest
from ranpilot.drivetest.throughput import SHORT_DRIVE_SAMPLES, best_level_mbps, healthy_level_mbps

LTE_REFERENCE_MHZ, NR_REFERENCE_MHZ = 20, 100
TRANSFER_START_S = 0.5
"""What a transfer loses to its handshake and slow start, so that a small one never reaches the link's rate."""
STEADY_SPREAD = 0.3
"""The standard deviation of a steady drive's healthy samples, in natural logarithms."""
STEADY_FLICKER = 0.05
"""The share of a steady drive's samples that may be in dips too short to be problems."""
SWINGS = 2.0
"""On any other drive, a drop is this many of its standard deviations under its median."""
LONGEST_FLICKER_SAMPLES = 3


@dataclass(frozen=True)
class OwnLevel:
    """The throughput that a drive usually has."""

    healthy_mbps: float
    drop_mbps: float
    """Under this, throughput has dropped from the drive's own level."""
    is_steady: bool
    """Whether single samples can be judged. Otherwise fading has to be smoothed away first."""
    basis: str


def own_level(test: DriveTest, demand: Demand, settings: DiagnosisSettings) -> OwnLevel:
    """Return a drive's usual throughput, and how far it must fall to count as a drop."""
    rate = test.drive.throughput_mbps[demand.asked]
    level, fraction = healthy_level_mbps(rate), settings.poor_fraction
    near_best = np.log(rate[(rate >= best_level_mbps(rate) / 4) & (rate > 0)])
    spread = (quantile(near_best, 0.84) - quantile(near_best, 0.16)) / 2
    dips = run_lengths(rate < fraction * level)
    flicker = ((dips > 0) & (dips <= LONGEST_FLICKER_SAMPLES)).mean()
    # A short drive cannot show how much it swings, but a few separate tests are known to.
    is_short = len(rate) < SHORT_DRIVE_SAMPLES and demand.kind != "tests"
    if is_short or (spread <= STEADY_SPREAD and flicker <= STEADY_FLICKER):
        return OwnLevel(
            level, fraction * level, True, f"{fraction:.0%} of this drive's healthy level of {level:.4g} Mbps"
        )
    level = median(rate)
    fraction = min(fraction, (level / quantile(rate, 0.84)) ** SWINGS) if level > 0 else 0.0
    return OwnLevel(level, fraction * level, False, f"{fraction:.0%} of this drive's median of {level:.4g} Mbps")


def targets_mbps(drive: Drive, width: Floats, settings: DiagnosisSettings) -> Floats:
    """Return each row's target, given its bandwidth in MHz.

    NR's target applies where NR was measured or the carrier is too wide for LTE, and LTE's everywhere else.
    """
    nr = settings.nr_target_mbps * np.nan_to_num(width, nan=settings.assumed_nr_bandwidth_mhz) / NR_REFERENCE_MHZ
    lte = settings.lte_target_mbps * np.nan_to_num(width, nan=LTE_REFERENCE_MHZ) / LTE_REFERENCE_MHZ
    target = np.where(drive.is_on_nr_carrier | (width > LTE_REFERENCE_MHZ), nr, lte)
    megabits = 8 * drive.payload_mb
    with np.errstate(invalid="ignore"):
        return first_known(megabits * target / (megabits + target * TRANSFER_START_S), target)
