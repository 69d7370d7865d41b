"""Logs that give each measurement a row of its own, joined into one sample a second."""

import numpy as np
import pandas as pd

from ranpilot.arrays import Flags, Floats, median
from ranpilot.drivetest.readers.samples import Samples

HOLD_S = 2.0
"""A measure stands for this long, or for one and a half of its usual intervals, until it is reported again."""
SPARSE_SHARE = 0.6
QUICK_STEP_S = 0.5
_KEY_MEASURES = ("rsrp_dbm", "sinr_db", "throughput_mbps", "longitude", "pci")
_UNTIL_CHANGED = ("pci", "arfcn", "bandwidth_mhz", "technology", "cell_id", "is_idle")
_NEVER_HELD = (
    "throughput_mbps",
    "test_mbps",
    "uplink_mbps",
    "uplink_test_mbps",
    "payload_mb",
    "ping_ms",
    "is_out_of_service",
)


def _has(samples: Samples, name: str) -> Flags:
    keys = [key for key in (name, f"lte:{name}", f"nr:{name}") if key in samples.columns]
    return np.asarray(np.any([~np.isnan(samples[key]) for key in keys or [name]], axis=0))


def is_one_measurement_a_row(samples: Samples) -> bool:
    """Return whether two key measures seldom share a row, or rows come quickly and most lack the level."""
    present = [rows for rows in (_has(samples, name) for name in _KEY_MEASURES) if rows.any()]
    if all(rows.mean() > SPARSE_SHARE for rows in present):
        return False
    if median(np.diff(samples["time_s"])) < QUICK_STEP_S and present[0].mean() < SPARSE_SHARE:
        return True
    pairs = ((first, second) for index, first in enumerate(present) for second in present[:index])
    return any(2 * (first & second).sum() < min(first.sum(), second.sum()) for first, second in pairs)


def _held(values: Floats, seconds: Floats, was_reported: Flags) -> Floats:
    """Return values in which each second without a report takes the last one before it, for as long as that
    is valid.
    """
    if not was_reported.any():
        return values
    last = np.maximum.accumulate(np.where(was_reported, np.arange(len(values)), 0))
    hold_s = np.fmax(HOLD_S, 1.5 * median(np.diff(seconds[was_reported])))
    return np.where(seconds - seconds[last] <= hold_s, values[last], np.nan)


def _without_stale_ids(frame: pd.DataFrame, pci: str) -> "pd.Series[float]":
    """Return the cell ids without those left over from another PCI.

    Tools log an id when they decode it, which may be late or never.
    """
    visits = frame[pci].ne(frame[pci].shift()).cumsum()
    pairs = frame[[pci, "cell_id"]].assign(visit=visits).dropna()
    of_visit = (
        pairs.value_counts(["visit", "cell_id"]).reset_index().drop_duplicates("visit").set_index("visit").cell_id
    )
    first_pci = pairs.assign(cell_id=pairs.visit.map(of_visit)).groupby("cell_id")[pci].first()
    ids = visits.map(of_visit)
    return ids.where(ids.map(first_pci) == frame[pci])


def join_in_time(samples: Samples) -> Samples:
    """Return one sample for each second.

    Rates are averaged, the last report of any other measure counts, and a report's neighbours stay together.
    """
    frame = pd.DataFrame(samples.columns, copy=False)
    second = np.floor(frame.pop("time_s"))
    by_second = frame.groupby(second)
    joined = by_second.last()
    seconds = joined.index.to_numpy()
    for leg in ("", "lte:", "nr:"):
        if keys := [key for key in samples.columns if key.startswith(f"{leg}neighbor_")]:
            has_any = frame[keys].notna().any(axis=1)
            reports = frame.loc[has_any, keys].set_index(second[has_any])
            reports = reports[~reports.index.duplicated(keep="last")].reindex(joined.index)
            was_reported = reports.notna().any(axis=1).to_numpy()
            for key in keys:
                joined[key] = _held(reports[key].to_numpy(), seconds, was_reported)
    for key in list(joined.columns):
        name = key.rpartition(":")[2]
        if name in _NEVER_HELD:
            joined[key] = by_second[key].mean()
        elif name in _UNTIL_CHANGED:
            joined[key] = joined[key].ffill()
        elif not name.startswith("neighbor_"):
            joined[key] = _held(joined[key].to_numpy(), seconds, joined[key].notna().to_numpy())
    for leg, pcis in {"": ("lte:pci", "pci", "nr:pci"), "lte:": ("lte:pci", "pci"), "nr:": ("nr:pci",)}.items():
        if (ids := f"{leg}cell_id") in joined and (pci := next(filter(joined.__contains__, pcis), None)):
            joined[ids] = _without_stale_ids(joined[[pci]].assign(cell_id=joined[ids]), pci)
    return Samples(
        {str(key): joined[key].to_numpy(dtype=float, copy=True) for key in joined} | {"time_s": seconds}, samples.ids
    )
