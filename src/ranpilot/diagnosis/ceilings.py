"""What limits throughput whatever the radio does: the carrier's width, and a cap in the test."""

import numpy as np
import pandas as pd

from ranpilot.arrays import Flags, Floats, first_known, greatest, median, quantile
from ranpilot.drivetest.tables import DriveTest
from ranpilot.radio.carriers import LTE, LTE_RBS, NR, carrier_sizes, resource_blocks

FULL_ALLOCATION = 0.94
"""A handset that is alone in a cell gets at least this share of its resource blocks."""
MIN_ROWS_A_CARRIER = 5
MIN_CAPPED_SAMPLES, PLATEAU_WIDTH, PLATEAU_SHARE = 30, 0.07, 0.35
SINR_SPREAD_DB = 6.0
"""Over this range of SINR, the rate of an uncapped link changes by far more than the plateau's width."""
SPARE_RBS_SHARE = 0.55


def full_allocations(test: DriveTest) -> tuple[Floats, Floats]:
    """Return each row's number of resource blocks and bandwidth in MHz, where steady full allocations show them.

    That is so where a carrier, or with no ARFCN a cell, nearly always gives a standard carrier's worth and never more.
    """
    drive, sizes, widths = test.drive, *np.full((2, len(test.drive)), np.nan)
    if np.isnan(drive.rbs).all():
        return sizes, widths
    groups = np.where(np.isnan(test.carrier), -2.0 - drive.serving, test.carrier)
    for rows in pd.Series(groups).groupby(groups).indices.values():
        rbs = drive.rbs[rows][drive.rbs[rows] > 0]
        if len(rbs) >= MIN_ROWS_A_CARRIER:
            standard, top = carrier_sizes(median(drive.technology[rows]), test.carrier[rows[0]]), quantile(rbs, 0.99)
            size = next((size for size in standard if size >= top), 0)
            if size and median(rbs) >= FULL_ALLOCATION * size:
                sizes[rows], widths[rows] = size, standard[size]
    return sizes, widths


def stated_bandwidth_mhz(test: DriveTest) -> Floats:
    """Return each row's bandwidth, where the log or the cell table gives it."""
    return first_known(test.drive.bandwidth_mhz, test.of_cells(test.cells.bandwidth_mhz, test.drive.serving))


def find_cap_mbps(test: DriveTest, asked: Flags, carrier_rbs: float) -> float | None:
    """Return the rate at which a test is capped by its server, its SIM or its tool, or None if it is not.

    A capped test stays at one rate, although the SINR varies or the cell has resource blocks to spare.
    """
    rate = test.drive.throughput_mbps[asked]
    if len(rate) < MIN_CAPPED_SAMPLES or (plateau := quantile(rate, 0.8)) <= 0:
        return None
    is_flat = abs(rate - plateau) <= PLATEAU_WIDTH * plateau
    if is_flat.mean() < PLATEAU_SHARE or quantile(rate, 0.97) > (1 + 2 * PLATEAU_WIDTH) * plateau:
        return None
    sinr, rbs = test.drive.sinr_db[asked][is_flat], test.drive.rbs[asked][is_flat]
    ignores_sinr = quantile(sinr, 0.9) - quantile(sinr, 0.1) >= SINR_SPREAD_DB and quantile(sinr, 0.1) < 15
    return (
        float(f"{median(rate[is_flat]):.3g}") if ignores_sinr or median(rbs) < SPARE_RBS_SHARE * carrier_rbs else None
    )


def carrier_rbs(test: DriveTest, inferred_rbs: Floats, assumed_nr_mhz: float) -> Floats:
    """Return the size of each row's carrier: by its bandwidth, by full allocations, or else by the most that
    was given.
    """
    drive, width, found = test.drive, stated_bandwidth_mhz(test), np.full(len(test.drive), np.nan)
    if np.isnan(most := greatest(drive.rbs)):
        return found
    fits_lte = [rbs for rbs in LTE_RBS.values() if rbs >= most]
    rows = pd.DataFrame({"technology": drive.technology, "width": width, "arfcn": test.carrier})
    for own in rows.fillna(-1).groupby(list(rows)).indices.values():
        technology, mhz, arfcn = rows.iloc[own[0]]
        is_lte = technology == LTE or (np.isnan(technology) and mhz <= max(LTE_RBS))
        if not np.isnan(mhz):
            found[own] = resource_blocks(LTE if is_lte else NR, mhz, arfcn)
        elif technology != NR and (fits_lte or is_lte):
            found[own] = min(fits_lte, default=max(LTE_RBS.values()))
        else:
            found[own] = max(most, resource_blocks(NR, assumed_nr_mhz))
    return np.where(np.isnan(width), first_known(inferred_rbs, found), found)
