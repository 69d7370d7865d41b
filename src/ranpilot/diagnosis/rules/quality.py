"""Causes in how cells disturb each other."""

import numpy as np

from ranpilot.arrays import Flags, mean, median
from ranpilot.diagnosis.findings import Finding
from ranpilot.diagnosis.ranks import Rank
from ranpilot.diagnosis.rules import changes
from ranpilot.diagnosis.stretch import Heard, Stretch, commonest, need
from ranpilot.drivetest.tables import NO_CELL
from ranpilot.radio.carriers import LTE

MOSTLY = 0.7
FEWER_LAYERS, SINR_FOR_LAYERS_DB = 0.6, 12


def _close_rival(stretch: Stretch, heard: Heard, allowed: Flags, within_db: float) -> tuple[int, float] | None:
    """Return the allowed neighbour whose level is mostly close to the serving cell's, and its median lead."""
    cells, leads = heard.strongest(allowed)
    is_close = leads >= -within_db
    if is_close.mean() < MOSTLY:
        return None
    rivals = cells[is_close & (cells != stretch.cell)]
    return commonest(rivals if rivals.size else heard.serving[is_close]), median(leads[is_close])


def _is_clean(stretch: Stretch) -> bool:
    """Return whether the SINR is measured and has not suffered. A close neighbour is usual at any cell's edge."""
    return stretch.sinr_db >= stretch.settings.good_sinr_db and not stretch.settings.geometry_suffices


def overlap(stretch: Stretch) -> Finding | None:
    test, heard = stretch.test, stretch.all_heard
    own, theirs = (test.of_cells(test.cells.site, cells) for cells in (heard.serving, heard.neighbors))
    if not (rival := _close_rival(stretch, heard, theirs != own[:, None], stretch.settings.overlap_db)):
        return None
    (cell, lead), sinr = rival, stretch.sinr_db
    why = f"{stretch.name(cell)}, on the same carrier, is {lead:+.0f} dB against the serving cell most of the time."
    rank = Rank.CROWDED_AND_NOISY if sinr < stretch.settings.good_sinr_db else Rank.CROWDED
    rank = Rank.CLOSE_BUT_CLEAN if _is_clean(stretch) else rank
    return stretch.finding(
        "overlap", rank, cell, why, changes.for_the_planner(stretch, cell), lead_db=lead, sinr_db=sinr
    )


def _clash(stretch: Stretch, modulus: int) -> Finding | None:
    test, heard = stretch.test, stretch.all_heard
    own, theirs = (test.of_cells(test.cells.pci, cells) for cells in (heard.serving, heard.neighbors))
    need(mean(own), "the serving PCI")
    if not (
        rival := _close_rival(stretch, heard, theirs % modulus == own[:, None] % modulus, stretch.settings.close_db)
    ):
        return None
    cell, lead = rival
    why = (
        f"{stretch.name(cell)} is {lead:+.0f} dB against the serving cell, "
        f"and their PCIs are both {test.cells.pci[cell] % modulus:.0f} modulo {modulus}."
    )
    is_strongest = median(heard.strongest()[1]) - lead < 1
    # A neighbour that should have been handed to disturbs whatever its PCI.
    is_rival = lead <= stretch.settings.handover_lead_db or stretch.settings.geometry_suffices
    rank = Rank.CLASH_WITH_THE_STRONGEST if is_strongest and is_rival else Rank.CLASH
    rank = Rank.CIRCUMSTANTIAL if _is_clean(stretch) else rank
    return stretch.finding(f"pci_mod{modulus}", rank, cell, why, changes.new_pci(stretch, cell, modulus), lead_db=lead)


def pci_mod3(stretch: Stretch) -> Finding | None:
    """LTE cells with PCIs equal modulo 3 send reference signals on the same subcarriers (TS 36.211, 6.10.1)."""
    return _clash(stretch, 3) if stretch.technology == LTE else None


def pci_mod30(stretch: Stretch) -> Finding | None:
    """NR cells whose PCIs are equal modulo 30 share a sequence group for their reference signals (TS 38.211, 6.4.1)."""
    return None if stretch.technology == LTE else _clash(stretch, 30)


def interference(stretch: Stretch) -> Finding | None:
    """Find poor quality at a level that is strong enough. The other rules name the interferer if the log shows one."""
    sinr, rsrq = stretch.sinr_db, stretch.typical(stretch.test.drive.rsrq_db)
    healthy, cqi = stretch.healthy, stretch.typical(stretch.test.drive.cqi)
    measures = (
        ("SINR", sinr, healthy.sinr_db, " dB"),
        ("RSRQ", rsrq, healthy.rsrq_db, " dB"),
        ("CQI", cqi, healthy.cqi, ""),
    )
    name, quality, usual, unit = next((item for item in measures if not np.isnan(item[1])), measures[0])
    need(quality, "SINR or RSRQ")
    if stretch.is_weak or not (stretch.is_noisy or stretch.quality_is_low_all_along):
        return None
    why = f"{name} is only {quality:.0f}{unit}" + ("" if np.isnan(usual) else f", against {usual:.0f}{unit} elsewhere")
    why += "." if np.isnan(stretch.rsrp_dbm) else f", at an RSRP of {stretch.rsrp_dbm:.0f} dBm."
    wanted = "a scanner's or the handset's neighbour measurements, to find the interferer"
    proposal = [] if stretch.healthy.logs_neighbors else [changes.collect(wanted)]
    measured = {"sinr_db": sinr, "rsrq_db": rsrq, "rsrp_dbm": stretch.rsrp_dbm}
    rank = Rank.NOISY if stretch.is_noisy and not stretch.settings.geometry_suffices else Rank.POOR_QUALITY_ALONE
    return stretch.finding("interference", rank, NO_CELL, why, proposal, **measured)


def uplink_interference(stretch: Stretch) -> Finding | None:
    """Find a slow uplink in a cell whose receiver reports a raised noise floor."""
    if stretch.kind != "uplink":
        return None
    level = need(stretch.counter("ul_interference_dbm"), "the cell's counter of uplink interference")
    if level <= stretch.settings.ul_interference_dbm:
        return None
    why = f"{stretch.name()} reports uplink interference of {level:.0f} dBm on each resource block."
    proposal = [
        changes.advice(stretch, stretch.cell, "site_check", "look for an external interferer or intermodulation")
    ]
    return stretch.finding(
        "uplink_interference", Rank.UPLINK_NOISE, stretch.cell, why, proposal, ul_interference_dbm=level
    )


def high_bler(stretch: Stretch) -> Finding | None:
    """Find many block errors, which show that link adaptation does not follow the channel."""
    bler, limit = stretch.typical(stretch.test.drive.bler_pct), stretch.settings.high_bler_pct
    if not bler >= limit or (bler < 1.5 * stretch.healthy.bler_pct and not stretch.misses_the_target):
        return None
    why = f"{bler:.0f}% of the blocks fail, where link adaptation aims at about 10%."
    proposal = [changes.collect("a spectrum scan for bursts of interference, and the cell's link adaptation settings")]
    return stretch.finding("high_bler", Rank.MANY_BLOCK_ERRORS, stretch.cell, why, proposal)


def low_rank(stretch: Stretch) -> Finding | None:
    """Find a fall in the number of MIMO layers although the SINR would carry more."""
    rank, usual = stretch.typical(stretch.test.drive.rank), stretch.healthy.rank
    if not (rank <= FEWER_LAYERS * usual and stretch.sinr_db >= SINR_FOR_LAYERS_DB):
        return None
    why = f"{stretch.name()} sends fewer MIMO layers here, at a good SINR of {stretch.sinr_db:.0f} dB."
    proposal = [changes.collect("the RSRP of each antenna port, which shows a faulty feeder or radio branch")]
    return stretch.finding("low_rank", Rank.FEWER_LAYERS, stretch.cell, why, proposal)
