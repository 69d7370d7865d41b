"""Where a drive tested its uplink, and the same drive with the uplink in the place of the downlink."""

from dataclasses import replace

import numpy as np

from ranpilot.arrays import quantile
from ranpilot.diagnosis.series import rolling_median, run_lengths, step_s
from ranpilot.drivetest.tables import DriveTest

LEAST_UPLOAD_MBPS = 0.5
"""An uplink that never reaches this carries only acknowledgements and keep-alives."""
ACKNOWLEDGEMENT_SHARE = 0.12
"""A download's acknowledgements stay under this share of its rate."""
PHASE_S = 5


def split_directions(test: DriveTest) -> tuple[DriveTest, DriveTest | None]:
    """Return the drive without the downlink of its uploads, and if it has any, a drive whose throughput is the uplink.

    During an upload the downlink carries only acknowledgements, and would otherwise be judged as slow.
    """
    drive = test.drive
    down, up = drive.throughput_mbps, drive.uplink_mbps
    if not quantile(up, 0.98) >= LEAST_UPLOAD_MBPS:
        return test, None
    is_downloading = is_uploading = np.ones(len(drive), dtype=bool)
    if not (drive.is_test.any() or np.isnan(down).all()):
        each_s = step_s(drive.time_s)
        sent, received = (rolling_median(rate, PHASE_S, each_s) for rate in (up, down))
        rows = np.flatnonzero((sent >= LEAST_UPLOAD_MBPS) | (received >= LEAST_UPLOAD_MBPS))
        if not rows.size:
            return test, None
        ratio = sent[rows] / np.fmax(received[rows], 1e-3)
        is_upload = run_lengths(ratio > 1 / ACKNOWLEDGEMENT_SHARE) * each_s >= PHASE_S
        # While little flows either way, the test is taken to be doing what it did last.
        is_downloading = ~is_upload[(np.searchsorted(rows, np.arange(len(drive)), "right") - 1).clip(min=0)]
        is_uploading = ~is_downloading | (quantile(ratio[~is_upload], 0.25) > ACKNOWLEDGEMENT_SHARE)
    downlink = replace(test, drive=replace(drive, throughput_mbps=np.where(is_downloading, down, np.nan)))
    if not is_uploading.any():
        return test, None
    unknown = dict.fromkeys(("rbs", "grants", "bler_pct", "mcs", "cqi", "rank"), np.full(len(drive), np.nan))
    return downlink, replace(test, drive=replace(drive, throughput_mbps=np.where(is_uploading, up, np.nan), **unknown))
