"""What the handset asked of the link. Throughput says something about the network only where it asked for all of it."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from ranpilot.arrays import Flags, Floats, median, quantile
from ranpilot.diagnosis.series import run_lengths, spans, step_s
from ranpilot.diagnosis.settings import DiagnosisSettings
from ranpilot.drivetest.tables import Drive
from ranpilot.drivetest.throughput import SILENT_MBPS

TrafficKind = Literal["full_buffer", "bursty", "tests", "none"]
RESTING_FRACTION, MOST_RESTING_MBPS = 0.05, 1.0
"""On a fast link, a transfer that is starting or ending also counts as resting."""
SUSTAINED_S = 8
"""A download lasts at least this long, and a video player's fetch seldom does."""
MIN_BURSTS, MIN_RESTING_SHARE = 3, 0.15
SLOW_PLAYER_ACTIVE, SLOW_PLAYER_SUSTAINED = 0.4, 0.85
LOCAL_SPAN_S, LOCAL_BURSTS = 60, 4
BETWEEN_FILES_S = 5
"""A script takes at most this long to start its next file, unless it waits on purpose."""
SETTING_UP_S = 15
SCRIPT_TOLERANCE, SCRIPTED_SHARE = 0.15, 2 / 3
TESTS_APART_S = 8


@dataclass(frozen=True)
class Demand:
    """The traffic of a drive."""

    kind: TrafficKind
    asked: Flags
    """Whether each row's throughput is judged."""
    note: str | None = None
    set_aside_pct: float = 0.0
    """The share of the samples with a throughput that are not judged only because they look like pauses."""


def _windowed_sum(values: Floats, samples: int) -> Floats:
    total, places = np.append(0, np.cumsum(values)), np.arange(len(values))
    return np.asarray(
        total[np.minimum(places + samples // 2 + 1, len(values))] - total[np.maximum(places - samples // 2, 0)]
    )


def _is_bursty(is_active: Flags, each_s: float) -> bool:
    is_sustained = run_lengths(is_active) * each_s >= SUSTAINED_S
    has_rests = len(spans(is_active)[0]) >= MIN_BURSTS and 1 - is_active.mean() >= MIN_RESTING_SHARE
    # A player on a slow link fetches for as long as a download does, but still rests for most of the time.
    most_sustained = SLOW_PLAYER_SUSTAINED if is_active.mean() < SLOW_PLAYER_ACTIVE else 0.5
    return bool(has_rests and is_sustained.sum() < most_sustained * is_active.sum())


def _among_bursts(is_active: Flags, each_s: float) -> Flags:
    """Return the rows of any part that has only short fetches, in a log that is mostly a download."""
    samples = max(1, round(LOCAL_SPAN_S / each_s))
    is_sustained = run_lengths(is_active) * each_s >= SUSTAINED_S
    starts = np.diff(is_active, prepend=False) & is_active & ~is_sustained
    has_bursts = _windowed_sum(starts.astype(float), samples) >= LOCAL_BURSTS
    return has_bursts & ~is_sustained & (_windowed_sum(is_active.astype(float), samples) < samples / 2)


def _is_regular(values: Floats) -> bool:
    return bool((abs(values - np.median(values)) <= SCRIPT_TOLERANCE * np.median(values)).mean() >= SCRIPTED_SHARE)


def _scripted_waits(rate: Floats, is_wait: Flags, each_s: float) -> Flags:
    """Return the long rests that a script made.

    Its downloads are of one size or one duration, while outages are random.
    """
    starts, ends = spans(is_wait)
    if len(starts) < MIN_BURSTS:
        return is_wait & False
    volumes, durations = (
        total[starts[1:]] - total[ends[:-1]] for total in (np.cumsum(rate), np.arange(len(rate) + 0.0))
    )
    is_script = _is_regular(volumes) or (_is_regular(durations) and _is_regular((ends - starts) * each_s + 5))
    return is_wait & is_script & (run_lengths(is_wait) * each_s <= 1.5 * median((ends - starts) * each_s) + 2)


def _before_or_after(rate: Floats, is_resting: Flags, each_s: float) -> Flags:
    """Return the rows before the first download, and those of a short rest with which the log begins or ends."""
    is_flowing, is_short = rate >= SILENT_MBPS, run_lengths(is_resting) * each_s < SETTING_UP_S
    is_at_an_end = np.logical_and.accumulate(is_resting) | np.logical_and.accumulate(is_resting[::-1])[::-1]
    return np.asarray((is_at_an_end & is_short | (np.cumsum(is_flowing) == 0)) & is_flowing.any())


def _touching(runs: Flags, marks: Flags) -> Flags:
    """Return the runs of true values in which any row is marked."""
    number = np.cumsum(np.diff(runs, prepend=False) & runs)
    return runs & np.isin(number, number[runs & marks])


def find_demand(drive: Drive, settings: DiagnosisSettings) -> Demand:
    """Return what kind of traffic a drive had, and which rows' throughput can be judged."""
    rate = drive.throughput_mbps
    known, nowhere = ~np.isnan(rate), np.zeros(len(drive), dtype=bool)
    if not known.any():
        why = "The handset was idle throughout" if drive.is_idle.any() else "Throughput was not logged"
        return Demand("none", nowhere, f"{why}, so coverage, quality and mobility are judged alone.")
    if drive.is_test.any() or (known.sum() > 1 and step_s(drive.time_s[known]) >= TESTS_APART_S):
        return Demand("tests", known, f"The throughput is that of {known.sum()} separate tests.")
    if not rate[known].any():
        return Demand("none", nowhere, "Nothing was downloaded, so coverage, quality and mobility are judged alone.")

    rows = np.flatnonzero(known | drive.is_idle)
    rate, each_s = np.nan_to_num(rate[rows]), step_s(drive.time_s[rows])
    is_resting = rate < min(max(RESTING_FRACTION * quantile(rate, 0.9), SILENT_MBPS), MOST_RESTING_MBPS)
    is_outage = _touching(is_resting, drive.is_out_of_service[rows])
    if _is_bursty(~is_resting | is_outage, each_s):
        note = "The traffic comes in bursts, as a video's does, and is not full-buffer, so throughput is not judged."
        return Demand("bursty", nowhere, f"{note} To judge it, drive with a continuous download.")
    is_usable = ~((drive.rsrp_dbm < settings.rsrp_target_dbm) | (drive.sinr_db < settings.sinr_target_db))[rows]
    is_short = run_lengths(is_resting) * each_s <= BETWEEN_FILES_S
    is_pause = is_resting & is_short & (len(spans(is_resting)[0]) >= MIN_BURSTS)
    is_pause |= is_usable & _scripted_waits(rate, is_resting & ~is_short & ~is_outage, each_s)
    is_pause |= _among_bursts(~is_resting, each_s)
    is_pause |= is_usable & _before_or_after(rate, is_resting, each_s)
    asked = known.copy()
    asked[rows[is_pause & ~is_outage]] = False
    if not (count := int((known & ~asked).sum())):
        return Demand("full_buffer", asked)
    note = f"{count} samples look like pauses before or between downloads, and were not judged."
    return Demand("full_buffer", asked, note, round(100 * count / known.sum(), 1))
