"""Logs with a row for each cell of each scan, folded into one sample for each scan."""

from typing import Any

import numpy as np
import pandas as pd

from ranpilot.arrays import Flags, Floats, Indices, first_known
from ranpilot.drivetest.readers.columns import MAX_NEIGHBORS, SIGHTING
from ranpilot.drivetest.readers.roles import NEIGHBOR, SECONDARY, SERVING
from ranpilot.drivetest.readers.samples import Samples, serving_leg
from ranpilot.radio.carriers import NR, technology_of_carrier

SAME_SCAN_S = 2.0
MOSTLY = 0.7
_RATES = ("throughput_mbps", "uplink_mbps")


def _rows_a_time(time_s: Floats, chosen: Flags) -> float:
    return float(chosen.sum() / max(len(np.unique(time_s[chosen])), 1))


def _has_several_cells_a_time(samples: Samples) -> bool:
    """Return whether most time stamps have rows of different cells. One handset's messages repeat one serving cell."""
    time_s, cells = samples["time_s"], first_known(samples["pci"], samples["cell_id"])
    is_measured = ~np.isnan(cells + samples["rsrp_dbm"])
    time_s, cells = time_s[is_measured], cells[is_measured]
    is_another = (np.diff(time_s) == 0) & (np.diff(cells) != 0)
    return len(time_s) > 3 and len(np.unique(time_s[1:][is_another])) > MOSTLY * len(np.unique(time_s))


def _nearest(time_s: Floats, serving: Indices, rows: Indices) -> Indices:
    """Return for each row the place in `serving` of its scan, or -1 if no serving row is near in time."""
    after = np.searchsorted(time_s[serving], time_s[rows]).clip(max=len(serving) - 1)
    before = (after - 1).clip(min=0)
    gaps = abs(time_s[serving[before]] - time_s[rows]), abs(time_s[serving[after]] - time_s[rows])
    return np.where(np.minimum(*gaps) <= SAME_SCAN_S, np.where(gaps[0] <= gaps[1], before, after), -1)


def _checked_roles(samples: Samples, notes: list[str]) -> Floats | None:
    """Return each row's role, having checked the log's flag against its rows. Return None for an ordinary log."""
    time_s, roles = samples["time_s"], samples["role"]
    is_serving, is_neighbor = roles == SERVING, roles == NEIGHBOR
    if not is_serving.any() or is_serving.all():
        return np.full(len(samples), SERVING) if _has_several_cells_a_time(samples) else None
    if _rows_a_time(time_s, is_serving) > 1.5 and _rows_a_time(time_s, is_neighbor) < 1.1 and is_neighbor.any():
        notes.append(
            "The flag for the serving cell marks several cells in each scan, so it was read the other way round."
        )
        return np.where(is_serving, NEIGHBOR, np.where(is_neighbor, SERVING, roles))
    others, serving = np.flatnonzero(~is_serving), np.flatnonzero(is_serving)
    scans = _nearest(time_s, serving, others)
    is_the_server = samples["pci"][others] == samples["pci"][serving[scans]]
    # A column of 0 and 1 may be something else, such as a count of neighbours. Its rows then repeat the serving cell.
    return None if (is_the_server & (roles[others] == NEIGHBOR)).mean() > 0.5 or (scans < 0).mean() > MOSTLY else roles


def _one_server_a_scan(samples: Samples, roles: Floats) -> Indices:
    """Return the serving rows. Of several at one time, NR comes first, then a cell with an id, then the strongest."""
    rows = np.flatnonzero(roles == SERVING)
    technology = first_known(samples["leg"], technology_of_carrier(samples["arfcn"]), samples["technology"])
    is_flagged_nr = (technology == NR) & (roles != SERVING).any()
    keys = (-np.nan_to_num(samples["rsrp_dbm"], nan=-999), np.isnan(samples["cell_id"]), ~is_flagged_nr)
    order = rows[np.lexsort((*(key[rows] for key in keys), samples["time_s"][rows]))]
    best = order[np.searchsorted(samples["time_s"][order], samples["time_s"][rows])]
    cells = first_known(samples["pci"], samples["cell_id"], np.full(len(samples), -1.0))
    # A logger that writes twice in a second repeats the same server, and both samples are kept.
    is_kept = (cells[rows] == cells[best]) & (np.nan_to_num(samples["arfcn"][rows] - samples["arfcn"][best]) == 0)
    return np.compress(is_kept, rows)


def fold_scans(samples: Samples, notes: list[str]) -> Samples | None:
    """Return one sample for each scan, with the other cells as its neighbours. Return None for an ordinary log."""
    if "role" not in samples.columns and (np.diff(samples["time_s"]) > 0).all():
        return None
    cells = serving_leg(samples)
    if (roles := _checked_roles(cells, notes)) is None:
        return None
    time_s, serving = cells["time_s"], _one_server_a_scan(cells, roles)
    folded = {key: values[serving] for key, values in cells.columns.items() if key != "role"}
    is_flagged, others = (roles != SERVING).any(), np.setdiff1d(np.arange(len(cells)), serving)
    scans = _nearest(time_s, serving, others)
    others, scans = others[scans >= 0], scans[scans >= 0]
    is_neighbor = roles[others] == NEIGHBOR if is_flagged else np.ones(len(others), dtype=bool)
    for key in set(_RATES) & folded.keys():
        # A secondary carrier's rate is added, unless the tool repeats the total on every row.
        rates = np.where(~is_neighbor & (cells[key][others] != folded[key][scans]), cells[key][others], np.nan)
        more: Any = pd.Series(rates).groupby(scans).sum(min_count=1).reindex(range(len(serving))).to_numpy()
        folded[key] = first_known(folded[key] + more, folded[key], more)
    heard, scans = others[is_neighbor], scans[is_neighbor]
    order = np.lexsort((-np.nan_to_num(cells["rsrp_dbm"][heard], nan=-999), scans))
    heard, scans = heard[order], scans[order]
    places = np.arange(len(scans)) - np.searchsorted(scans, scans)
    for place in range(min(int(places.max(initial=-1)) + 1, MAX_NEIGHBORS)):
        for name in SIGHTING:
            folded[key := f"neighbor_{place + 1}_{name}"] = np.full(len(serving), np.nan)
            folded[key][scans[places == place]] = cells[name][heard[places == place]]
    basis = "" if is_flagged else " No row is marked as serving, so that is the cell with an id, or else the strongest."
    secondary = f" {count} rows of secondary carriers were not used." if (count := (roles == SECONDARY).sum()) else ""
    notes.append(
        f"Its {len(cells)} rows hold one cell each, and were folded into {len(serving)} samples.{basis}{secondary}"
    )
    return Samples(folded, cells.ids)
