"""Where a drive has problems: of throughput where that is judged, and of the radio everywhere else."""

from dataclasses import dataclass

import numpy as np

from ranpilot.arrays import Flags, Floats, Indices, median
from ranpilot.diagnosis.demand import BETWEEN_FILES_S, Demand
from ranpilot.diagnosis.series import rolling_median, run_lengths, spans, step_s, stretches
from ranpilot.diagnosis.settings import DiagnosisSettings
from ranpilot.diagnosis.yardstick import OwnLevel, targets_mbps
from ranpilot.drivetest.tables import DriveTest
from ranpilot.drivetest.throughput import SHORT_DRIVE_SAMPLES, SILENT_MBPS
from ranpilot.radio.carriers import LEGACY, LTE, NR

RADIO_SPAN_S = 5
"""The span of the median that is held to a radio target, and the shortest radio problem."""
MIN_RADIO_SAMPLES = 3
LTE_AFTER_NR_FRACTION = 0.25


@dataclass(frozen=True)
class Threshold:
    """The throughput under which a sample is poor."""

    by_row_mbps: Floats
    typical_mbps: float
    basis: str
    target_mbps: Floats
    """For each row, the part of the threshold that does not depend on the drive's own level."""


def threshold_of(
    test: DriveTest, demand: Demand, level: OwnLevel, width_mhz: Floats, settings: DiagnosisSettings
) -> Threshold:
    """Return the threshold that the user gave, or else the higher of the target and a drop from the drive's level."""
    if given := settings.threshold_mbps:
        everywhere = np.full(len(test.drive), given)
        return Threshold(everywhere, given, "as given", everywhere)
    targets = targets_mbps(test.drive, width_mhz, settings)
    target = median(targets[demand.asked])
    basis = level.basis if level.drop_mbps > target else "the target for its technology and bandwidth"
    targets = np.maximum(targets, _after_losing_nr(test, demand, settings))
    return Threshold(np.maximum(targets, level.drop_mbps), max(target, level.drop_mbps), basis, targets)


def _after_losing_nr(test: DriveTest, demand: Demand, settings: DiagnosisSettings) -> Floats:
    """Return a threshold for each row after a fall to LTE: a share of what NR gave just before, until LTE
    reaches it.
    """
    drive, threshold = test.drive, np.zeros(len(test.drive))
    rows = np.flatnonzero(demand.asked & ~np.isnan(drive.technology))
    technology, rate = drive.technology[rows], drive.throughput_mbps[rows]
    if not (technology == NR).any() or not (technology == LTE).any():
        return threshold
    each_s = step_s(drive.time_s[rows])
    smooth, span = rolling_median(rate, settings.fading_s, each_s), max(1, _samples(settings.fading_s, each_s))
    for start, end in zip(*spans(technology == LTE), strict=True):
        if start >= span and (technology[start - span : start] == NR).all():
            level = LTE_AFTER_NR_FRACTION * median(rate[start - span : start])
            recovered = np.flatnonzero(smooth[start + span // 2 : end] >= level)
            threshold[rows[start : start + span // 2 + recovered[0] if recovered.size else end]] = level
    return threshold


def _samples(seconds: float, each_s: float) -> int:
    return round(seconds / each_s)


def _split_at_holes(test: DriveTest, rows: Indices, settings: DiagnosisSettings, each_s: float) -> list[Indices]:
    """Split a stretch so that a coverage hole in it is a problem of its own, whose cause the rest would
    otherwise hide.
    """
    shortest = max(MIN_RADIO_SAMPLES, _samples(settings.fading_s, each_s))
    is_weak = test.drive.rsrp_dbm[rows] < settings.rsrp_target_dbm
    if len(rows) < 2 * shortest or is_weak.sum() < shortest:
        return [rows]
    in_hole = run_lengths(is_weak | (run_lengths(~is_weak) < shortest)) >= shortest
    return np.split(rows, np.flatnonzero(np.diff(in_hole)) + 1)


def throughput_stretches(
    test: DriveTest, demand: Demand, level: OwnLevel, threshold: Threshold, settings: DiagnosisSettings
) -> list[Indices]:
    """Return the rows of each stretch of poor throughput."""
    drive = test.drive
    rate, each_s = np.where(demand.asked, drive.throughput_mbps, np.nan), step_s(drive.time_s[demand.asked])
    if demand.kind == "tests":
        shortest, merge_gap = 2, min(1, settings.merge_gap_samples)
    elif len(drive) < SHORT_DRIVE_SAMPLES:
        shortest, merge_gap = 1 if settings.threshold_mbps else 2, settings.merge_gap_samples
    else:
        shortest = max(4, _samples(3 if level.is_steady else settings.fading_s, each_s))
        rate = rate if level.is_steady else rolling_median(rate, settings.fading_s, each_s)
        merge_gap = settings.merge_gap_samples
    found = stretches(
        drive.time_s, demand.asked, rate < threshold.by_row_mbps, settings.min_poor_samples or shortest, merge_gap
    )
    if demand.kind == "full_buffer":  # Smoothing would hide a short outage.
        is_silent = drive.throughput_mbps < np.minimum(SILENT_MBPS, threshold.by_row_mbps)
        is_found = np.zeros(len(drive), dtype=bool)
        is_found[np.concatenate([np.arange(0), *found])] = True
        outages = stretches(
            drive.time_s, demand.asked, is_silent, settings.min_poor_samples or _samples(BETWEEN_FILES_S, each_s) + 1, 0
        )
        found += [rows for rows in outages if not is_found[rows].any()]
    return [part for rows in found for part in _split_at_holes(test, rows, settings, each_s)]


def _in_ping_pong(test: DriveTest, settings: DiagnosisSettings) -> Flags:
    """Return the rows from the first to the last of three or more handovers that each go straight back."""
    rows, flags = test.within_one_technology(test.handover_rows), np.zeros(len(test.drive) + 1, dtype=np.intp)
    is_return = test.drive.serving[rows[1:]] == test.previous_serving[rows[:-1]]
    is_in_a_chain = run_lengths(is_return & (np.diff(test.drive.time_s[rows]) <= settings.ping_pong_s)) >= 2
    np.add.at(flags, rows[:-1][is_in_a_chain], 1)
    np.add.at(flags, rows[1:][is_in_a_chain] + 1, -1)
    return np.cumsum(flags)[:-1] > 0


def radio_stretches(
    test: DriveTest, is_served_well: Flags, taken: list[Indices], settings: DiagnosisSettings
) -> list[Indices]:
    """Return the rows of each radio problem.

    Kinds are looked for one after another, so that each stretch has only one.
    """
    drive, each_s = test.drive, step_s(test.drive.time_s)
    free = ~is_served_well & (drive.technology != LEGACY)
    for rows in taken:
        free[rows[0] : rows[-1] + 1] = False
    if free.sum() < MIN_RADIO_SAMPLES:
        return []

    def smooth(values: Floats) -> Floats:
        return rolling_median(np.where(free, values, np.nan), RADIO_SPAN_S, each_s)

    sinr = smooth(drive.sinr_db)
    is_noisy = np.where(np.isnan(sinr), smooth(drive.rsrq_db) < settings.rsrq_target_db, sinr < settings.sinr_target_db)
    is_clean = sinr >= settings.good_sinr_db  # False where there is no SINR
    is_outshone = (smooth(test.best_margin_db) > settings.close_db) & ~is_clean
    is_weak, found = smooth(drive.rsrp_dbm) < settings.rsrp_target_dbm, []
    shortest = max(MIN_RADIO_SAMPLES, _samples(RADIO_SPAN_S, each_s))
    for is_poor, samples in (
        (drive.is_out_of_service, shortest),
        (is_weak, shortest),
        (is_noisy, shortest),
        (_in_ping_pong(test, settings), MIN_RADIO_SAMPLES),
        (is_outshone, shortest),
    ):
        for rows in stretches(
            drive.time_s, drive.technology != LEGACY, is_poor & free, samples, settings.merge_gap_samples
        ):
            found.append(rows)
            free[rows[0] : rows[-1] + 1] = False
    return found
