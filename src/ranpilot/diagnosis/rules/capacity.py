"""Causes in the scheduler and beyond it: the radio may be fine, but the handset is not given its share."""

import numpy as np

from ranpilot.arrays import mean
from ranpilot.diagnosis.findings import UNEXPLAINED, Finding
from ranpilot.diagnosis.ranks import Rank
from ranpilot.diagnosis.rules import changes
from ranpilot.diagnosis.stretch import NotAssessableError, Stretch, need
from ranpilot.drivetest.tables import NO_CELL

REFERENCE_RBS = 273
USUAL_RBS_FRACTION, USUAL_GRANT_FRACTION = 0.85, 0.8
"""From these shares of the healthy level on, the scheduler is doing as it does elsewhere."""
MIN_DEAD_SAMPLES = 3
FEW_NEEDED = 0.5
"""A test that gets under this share of the carrier even where it is healthy is not asking for more."""
LOST_CELL_SHARE = 0.3


def _grant_fraction(stretch: Stretch) -> float:
    return stretch.typical(stretch.test.drive.grants) / (stretch.healthy.grants or np.nan)


def dead_connection(stretch: Stretch) -> Finding | None:
    """Find a long time in which almost nothing arrives, on a signal that would carry far more."""
    drive, settings, rows = stretch.test.drive, stretch.settings, stretch.rows
    rate = stretch.typical(drive.throughput_mbps)
    if rate >= settings.dead_mbps or stretch.duration_s + 1 < settings.dead_s or len(rows) < MIN_DEAD_SAMPLES:
        return None
    is_bad = need(stretch.rsrp_dbm, "RSRP") < settings.rsrp_target_dbm or stretch.sinr_db < settings.sinr_target_db
    if is_bad or stretch.typical(drive.cce_fail_rate) >= settings.cce_fail_rate:
        return None
    cells, ping_ms = len(set(drive.serving[rows].tolist()) - {NO_CELL}), stretch.typical(drive.ping_ms)
    why = f"Almost nothing arrives for {stretch.duration_s:.0f} s at {stretch.rsrp_dbm:.0f} dBm"
    why += f" across {cells} cells" * (cells > 1) + ", while pings are answered" * (not np.isnan(ping_ms))
    why += ". That is not the radio: check the SIM quota or the server, and that the download was still running."
    proposal = [changes.advice(stretch, NO_CELL, "test_server", "check the SIM quota or the server")]
    measured = {"rsrp_dbm": stretch.rsrp_dbm, "cells": cells, "ping_ms": ping_ms}
    return stretch.finding("dead_connection", Rank.NOTHING_FLOWS, NO_CELL, why, proposal, **measured)


def outage(stretch: Stretch) -> Finding | None:
    """Find a loss of the serving cell, or a stall of the data that the signal does not explain."""
    drive, settings, rows = stretch.test.drive, stretch.settings, stretch.rows
    seconds, lost = stretch.duration_s + 1, drive.is_out_of_service[rows].mean()
    proposal = [
        changes.collect("the signalling and the cell's alarms at this time, which show why the link was released")
    ]
    if lost >= LOST_CELL_SHARE:
        before = max(rows[drive.is_out_of_service[rows]][0] - 1, 0)
        cell, level = (
            stretch.test.previous_serving[before + 1] if before + 1 < len(drive) else NO_CELL,
            drive.rsrp_dbm[before],
        )
        why = f"The handset loses {stretch.name(cell)}, and has no cell for {lost:.0%} of {seconds:.0f} s."
        why += "" if np.isnan(level) else f" The last RSRP before that was {level:.0f} dBm."
        return stretch.finding("outage", Rank.CELL_LOST, cell, why, proposal, duration_s=seconds, last_rsrp_dbm=level)
    is_stalled = stretch.is_of_throughput and stretch.typical(drive.throughput_mbps) < settings.dead_mbps
    if not is_stalled or stretch.signal_suffered:
        return None
    why = f"The data stops for {seconds:.0f} s, which does not fit the pattern of a pause between downloads."
    return stretch.finding("outage", Rank.STALLED, stretch.cell, why, proposal, duration_s=seconds)


def pdcch(stretch: Stretch) -> Finding | None:
    """Find failures to allocate the control channel."""
    settings, grants = stretch.settings, _grant_fraction(stretch)
    failures, success = stretch.typical(stretch.test.drive.cce_fail_rate), stretch.counter("cce_success_pct")
    if np.isnan(failures):
        need(success, "a CCE failure rate, or the cell's CCE counters")
        if success >= settings.cce_success_pct or grants > USUAL_GRANT_FRACTION:
            return None
        why = f"Only {success:.0f}% of {stretch.name()}'s control channel allocations succeed in this hour."
        rank = Rank.CONTROL_FAILS_THIS_HOUR
    elif failures >= settings.cce_fail_rate:
        rank, why = Rank.CONTROL_FAILS, f"{failures:.0%} of control channel allocations fail on {stretch.name()}."
    else:
        return None
    proposal = changes.pdcch_symbol(stretch) or changes.offload(stretch)
    measured = {"cce_fail_rate": failures, "cce_success_pct": success, "grant_fraction": grants}
    return stretch.finding("pdcch", rank, stretch.cell, why, proposal, **measured)


def server(stretch: Stretch) -> Finding | None:
    """Find a lack of data to send, which shows as few grants on a sound radio link."""
    settings, sinr = stretch.settings, stretch.sinr_db
    grants = need(_grant_fraction(stretch), "scheduling grants, also from a healthy stretch")
    control_fails = stretch.typical(stretch.test.drive.cce_fail_rate) >= settings.cce_fail_rate
    if grants >= settings.low_grant_fraction or sinr < settings.good_sinr_db or control_fails:
        return None
    why = f"Grants fall to {grants:.0%} of the healthy level on a sound radio link: too little data arrives."
    advice = f"check the server and the transport to {stretch.name()}"
    proposal = [changes.advice(stretch, NO_CELL, "test_server", advice)]
    return stretch.finding("server", Rank.FEW_GRANTS, NO_CELL, why, proposal, grant_fraction=grants, sinr_db=sinr)


def congestion(stretch: Stretch) -> Finding | None:
    """Find a cell that gives the handset few resource blocks.

    If its counters are from another day, the cause stays open.
    """
    settings, rbs, load = stretch.settings, mean(stretch.test.drive.rbs[stretch.rows]), stretch.counter("dl_prb_pct")
    age_h = stretch.of_cell(stretch.evidence.traffic["age_h"])
    is_stale, is_loaded = age_h > settings.stale_traffic_h, load >= settings.high_load_pct
    if np.isnan(rbs):
        if load < settings.high_load_pct:
            return None
        has_few_grants = _grant_fraction(stretch) < USUAL_GRANT_FRACTION
        is_unexplained = stretch.sinr_db >= settings.good_sinr_db and not has_few_grants
        if not is_loaded and not (is_stale and is_unexplained):
            raise NotAssessableError("needs scheduled resource blocks, or the cell's load")
        rank = Rank.LOADED if is_unexplained else Rank.CIRCUMSTANTIAL
        why = f"The log has no resource blocks for {stretch.name()}"
    else:
        is_as_usual = rbs > USUAL_RBS_FRACTION * stretch.healthy.rbs and not is_loaded
        if is_as_usual or rbs >= settings.congestion_rbs * stretch.typical(stretch.healthy.carrier_rbs) / REFERENCE_RBS:
            return None
        rank, why = Rank.FEW_BLOCKS, f"{stretch.name()} schedules only {rbs:.0f} resource blocks on average"
        # A capped test asks for few resource blocks, so they show congestion only where the radio is sound.
        needs_few = stretch.healthy.is_capped or stretch.healthy.rbs < FEW_NEEDED * stretch.typical(
            stretch.healthy.carrier_rbs
        )
        is_outshone = stretch.typical(stretch.test.best_margin_db) > settings.handover_lead_db
        if needs_few and not is_loaded and (stretch.signal_suffered or is_outshone):
            return None
    measured = {"rbs": rbs, "healthy_rbs": stretch.healthy.rbs, "dl_prb_pct": load}
    if is_stale:
        why += f". That may be congestion, but the traffic counters are {age_h:.0f} h from the drive."
        proposal = [changes.advice(stretch, stretch.cell, "traffic_counters", "export them for the hour of the drive")]
        return stretch.finding(UNEXPLAINED, rank, stretch.cell, why, proposal, traffic_age_h=age_h, **measured)
    why += "." if np.isnan(load) else f", and its load is {load:.0f}%."
    measured["users"] = stretch.counter("users")
    why += "" if np.isnan(measured["users"]) else f" It has {measured['users']:.0f} connected users."
    rank = Rank.CONTRADICTED if load < settings.high_load_pct / 2 else rank
    return stretch.finding("congestion", rank, stretch.cell, why, changes.offload(stretch), **measured)
