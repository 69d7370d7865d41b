"""Checking a cell table against a drive, where the table alone leaves something open."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ranpilot.arrays import Floats, Indices, first_known, greatest, median, quantile
from ranpilot.drivetest.readers.cell_table import CellTable
from ranpilot.drivetest.readers.samples import Samples
from ranpilot.drivetest.tables import DriveTest
from ranpilot.radio.carriers import LEGACY, LTE, NR, resource_blocks

PEAK_BPS_HZ = {LTE: 15.0, NR: 25.0}
"""The most that one carrier gives a handset, with four layers."""
MIN_HANDOVERS = 10
SAME_SITE_DIGITS = 3


@dataclass(frozen=True)
class CarrierChoice:
    """The carrier of a log that has no ARFCN, where the table has the same PCIs on several."""

    arfcn: float = np.nan
    rivals: tuple[float, ...] = ()
    """The carriers that fit the log as well. If there are any, `arfcn` is only a guess."""

    def message(self) -> str:
        """Return the choice as a note, or as a question if it is a guess."""
        start = "The log has no ARFCN, and the cell table has its PCIs on several carriers."
        if not self.rivals:
            return f"{start} Only {self.arfcn:.0f} fits the log's technology, PCIs and throughput, so it is used."
        named = ", ".join(f"{arfcn:.0f}" for arfcn in (self.arfcn, *self.rivals))
        fix = "No cell is changed until the log has an ARFCN, or the table has only that carrier."
        return f"{start} Which of {named} was driven? {fix}"


def choose_carrier(samples: Samples, table: CellTable, around: Indices) -> CarrierChoice:
    """Return the carrier that a log without ARFCNs was on, if its PCIs alone cannot tell."""
    if not np.isnan(samples["arfcn"]).all() or len(carriers := set(table["arfcn"][around].tolist())) < 2:
        return CarrierChoice()
    pci = samples["pci"][np.isnan(samples["cell_id"]) | (not table.has_ids)]
    rows = around[np.isin(table["pci"][around], pci) & ~np.isnan(table["arfcn"][around])]
    places = np.column_stack([table[name][rows].round(SAME_SITE_DIGITS) for name in ("pci", "longitude", "latitude")])
    if len(np.unique(places, axis=0)) == len(rows):
        return CarrierChoice()
    technologies = set(first_known(samples["leg"], samples["technology"]).tolist()) & {LTE, NR}
    peak_mbps, most_rbs = quantile(samples["throughput_mbps"], 0.99), greatest(samples["rbs"])
    fits: dict[float, tuple[int, float, float]] = {}
    for arfcn in sorted(carrier for carrier in carriers if carrier in table["arfcn"][rows]):
        own = rows[table["arfcn"][rows] == arfcn]
        technology = median(table["technology"][own])
        width = float(np.nan_to_num(greatest(table["bandwidth_mhz"][own]), nan=20 if technology == LTE else 100))
        is_too_narrow = peak_mbps > width * PEAK_BPS_HZ[technology] or most_rbs > resource_blocks(
            technology, width, arfcn
        )
        if technology in technologies or not technologies - {LEGACY}:
            fits[arfcn] = (not is_too_narrow, round(float(np.isin(pci, table["pci"][own]).mean()), 1), width)
    if not fits:
        return CarrierChoice()
    best = max(fits, key=fits.__getitem__)
    # With two technologies in the log, each row's own decides between carriers of different ones.
    rivals = [arfcn for arfcn, fit in fits.items() if fit[:2] == fits[best][:2] and arfcn != best]
    return CarrierChoice(
        best, tuple(arfcn for arfcn in rivals if len(technologies) < 2 or (arfcn > 1e5) == (best > 1e5))
    )


def _leads_at_handovers(test: DriveTest, rows: Indices) -> Floats:
    """Return how far the new cell was above the old one at each handover, just before it or just after."""
    drive, old, new = test.drive, test.previous_serving[rows], test.drive.serving[rows]

    def margin(at: Indices, cell: Indices) -> Floats:
        margins = np.where(drive.neighbors[at] == cell[:, None], drive.margin_db[at], np.nan)
        return np.asarray(np.fmax.reduce(margins, axis=1, initial=np.nan))

    return np.asarray(np.fmax(margin(rows - 1, new), -margin(rows, old)))


def settle_a3_unit(test: DriveTest, undecided: Mapping[str, str]) -> None:
    """Find from a drive's handovers whether A3 settings are in decibels or half decibels, or else leave them out.

    `undecided` gives the header of each such column.
    """
    cells, rows = test.cells, test.within_one_technology(test.handover_rows)
    leads, old = _leads_at_handovers(test, rows), test.previous_serving[rows]

    def excess(factor: float) -> Floats:
        parts = [
            getattr(cells, name)[old] * (factor if name in undecided else 1)
            for name in ("a3_offset_db", "a3_hysteresis_db")
        ]
        return np.asarray(leads - parts[0] - np.nan_to_num(parts[1]))

    factor = np.nan
    if np.isfinite(excess(1)).sum() >= MIN_HANDOVERS and "a3_offset_db" in undecided:
        if quantile(excess(1), 0.1) >= -0.3:
            factor = 1.0
        elif median(excess(1)) < -0.3 and quantile(excess(0.5), 0.1) >= -0.7:
            factor = 0.5
    for name in undecided:
        setattr(cells, name, getattr(cells, name) * factor)
    headers = " and ".join(map(repr, undecided.values()))
    if np.isnan(factor):
        lines = " or ".join(
            f"`{header}: {name}{unit}`" for name, header in list(undecided.items())[:1] for unit in ("", " (0.5 db)")
        )
        test.questions.append(
            f"The cell table gives no unit for {headers}, which may be in decibels or in half decibels, and the drive "
            f"does not show which. It is not used until --columns has a line such as {lines}."
        )
    else:
        unit = "decibels" if factor == 1 else "half decibels"
        test.reading_notes.append(f"The drive's handovers show that {headers} in the cell table is in {unit}.")
