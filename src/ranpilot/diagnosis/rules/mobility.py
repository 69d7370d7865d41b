"""Causes in how the handset moves and is handed over."""

import math

import numpy as np

from ranpilot.arrays import are_known_to_differ, greatest, mean, median
from ranpilot.diagnosis.findings import Change, Finding
from ranpilot.diagnosis.ranks import Rank
from ranpilot.diagnosis.rules import changes
from ranpilot.diagnosis.stretch import NotAssessableError, Stretch, commonest, need
from ranpilot.drivetest.tables import NO_CELL
from ranpilot.radio.carriers import LTE, NR

HIGH_A3_OFFSET_DB = 4
USUAL_THRESHOLD_DBM = -105
NEARBY_ROWS = 5
LEG_LOST_WITHIN_S = 15


def _need_serving_cell(stretch: Stretch) -> None:
    if stretch.cell == NO_CELL:
        raise NotAssessableError("needs the serving cell")


def nr_leg_lost(stretch: Stretch) -> Finding | None:
    """Find a handset that is on LTE alone, and had a faster NR leg just before."""
    drive = stretch.test.drive
    if need(stretch.technology, "the technology of each sample") != LTE:
        return None
    onset = stretch.rows[drive.technology[stretch.rows] == LTE][0]
    before = np.arange(np.searchsorted(drive.time_s, drive.time_s[stretch.rows[0]] - LEG_LOST_WITHIN_S), onset)
    on_nr = before[drive.technology[before] == NR]
    rate, level = greatest(drive.throughput_mbps[on_nr]), median(drive.rsrp_dbm[on_nr[-NEARBY_ROWS:]])
    if np.isnan(rate) or rate <= 2 * stretch.typical(drive.throughput_mbps):
        return None
    why = f"The NR leg, which gave up to {rate:.0f} Mbps, is lost; {stretch.name()} goes on serving alone."
    proposal = [changes.collect("the SCG release or failure cause, and the anchor's B1 threshold")]
    return stretch.finding(
        "nr_leg_lost", Rank.LEG_LOST, stretch.cell, why, proposal, nr_mbps=rate, last_nr_rsrp_dbm=level
    )


def ping_pong(stretch: Stretch) -> Finding | None:
    _need_serving_cell(stretch)
    test, rows = stretch.test, stretch.test.within_one_technology(stretch.mobility.handover_rows)
    times, serving, left = test.drive.time_s[rows], test.drive.serving[rows], test.previous_serving[rows]
    window = stretch.settings.ping_pong_s
    returned = (serving[1:] == left[:-1]) & (np.diff(times) <= window)
    is_hurried = (times[2:] - times[:-2] <= window / 2).any()
    # Handovers must fill the stretch to explain it: one return in a long one does not.
    is_filled = len(rows) * window / 2 >= stretch.duration_s or (
        returned.sum() >= 2 and (returned.sum() + 1) * window >= stretch.duration_s
    )
    if not (returned.any() or is_hurried) or not is_filled:
        return None
    involved = np.append(serving[1:][returned], left[1:][returned]) if returned.any() else serving
    first = commonest(involved)
    pair = [first, commonest(involved[involved != first])]
    swing = np.fmax(greatest(test.best_margin_db[stretch.rows]), 3)
    names = " and ".join(map(stretch.name, pair))
    why = f"{len(rows)} handovers in {times[-1] - times[0]:.0f} s, mostly between {names}."
    rank = Rank.BACK_AND_FORTH if len(rows) >= 3 else Rank.ONE_RETURN
    proposal = changes.for_the_planner(stretch, first)
    return stretch.finding(
        "ping_pong", rank, first, why, proposal, handovers=len(rows), returns=returned.sum(), swing_db=swing
    )


def _hands_to(stretch: Stretch, neighbor: int) -> bool:
    return neighbor in stretch.test.drive.serving[stretch.mobility.handover_rows]


def missing_neighbor(stretch: Stretch) -> Finding | None:
    cells, events = stretch.test.cells, stretch.mobility.events
    try:
        neighbor, lead = stretch.leader
    except NotAssessableError:
        if not (events["a3"] >= 2 and events["handover"] == 0):
            raise
        why = f"{stretch.name()} answers none of {events['a3']:.0f} A3 reports with a handover."
        proposal = changes.relation(stretch, "add the cell that those reports name")
        return stretch.finding(
            "missing_neighbor", Rank.REPORTS_IGNORED_UNNAMED, stretch.cell, why, proposal, a3_events=events["a3"]
        )
    if neighbor == NO_CELL:
        return None
    relations = cells.neighbor_pcis[stretch.cell]
    is_listed = None if relations is None else cells.pci[neighbor] in relations
    is_ignored = events["a3"] - events["handover"] >= 2 or (events["reestablishment"] > 0 and not events["handover"])
    was_handed_over = events["handover"] > 0 and _hands_to(stretch, neighbor)
    if is_listed is None and math.isnan(events["a3"]):
        raise NotAssessableError("needs the neighbour lists or the signalling")
    if was_handed_over or not (is_listed is False or is_ignored):
        return None
    reason = "it is not in the neighbour list" if is_listed is False else "the handset's reports bring no handover"
    why = f"{stretch.name(neighbor)} is {lead:.0f} dB stronger than {stretch.name()}, but {reason}."
    present = None if is_listed is None else "listed but not working" if is_listed else "absent"
    proposed = f"{'rebuild' if is_listed else 'add'} {stretch.name(neighbor)}"
    proposal = changes.relation(stretch, proposed, present)
    measured = {f"{kind}_events": events[kind] for kind in ("a3", "handover", "reestablishment")}
    return stretch.finding(
        "missing_neighbor", Rank.REPORTS_IGNORED, stretch.cell, why, proposal, lead_db=lead, **measured
    )


def late_handover(stretch: Stretch) -> Finding | None:
    neighbor, lead = stretch.leader
    if neighbor == NO_CELL:
        return None
    offset = stretch.of_cell(stretch.test.cells.a3_offset_db)
    if not _hands_to(stretch, neighbor) and need(offset, "the A3 offset") < HIGH_A3_OFFSET_DB:
        return None
    why = f"{stretch.name()} holds on to the handset while {stretch.name(neighbor)} is {lead:.0f} dB stronger"
    why += f"; its A3 offset is {offset:g} dB." if not np.isnan(offset) else "."
    rank = Rank.OFFSET_HOLDS_IT if offset >= HIGH_A3_OFFSET_DB else Rank.HANDED_OVER_LATE
    proposal = changes.for_the_planner(stretch, stretch.cell)
    return stretch.finding("late_handover", rank, stretch.cell, why, proposal, lead_db=lead, a3_offset_db=offset)


def better_neighbor(stretch: Stretch) -> Finding | None:
    """Find a neighbour that is clearly stronger, or one nearly as strong on which throughput then recovers."""
    drive, (neighbor, lead) = stretch.test.drive, stretch.leader
    rank = Rank.CLEARLY_OUTSHONE if lead > stretch.settings.close_db - 1 else Rank.OUTSHONE
    after = np.arange(stretch.own_rows[-1] + 1, min(stretch.rows[-1] + 1 + NEARBY_ROWS, len(drive)))
    if neighbor == NO_CELL:
        neighbor, rank = commonest(drive.serving[after][drive.serving[after] != stretch.cell]), Rank.RECOVERS_ELSEWHERE
        lead = stretch.of_cell(stretch.evidence.radio.margin_db, neighbor)
    here, there = (
        mean(drive.throughput_mbps[stretch.own_rows]),
        greatest(drive.throughput_mbps[after[drive.serving[after] == neighbor]]),
    )
    if rank is Rank.RECOVERS_ELSEWHERE and not (lead >= -stretch.settings.close_db and there > here):
        return None
    why = f"{stretch.name(neighbor)} is {lead:+.0f} dB against {stretch.name()}"
    why += (
        f", and gives {there:.0f} Mbps against {here:.0f} once it serves."
        if there > here
        else " and should serve here."
    )
    proposal = changes.for_the_planner(stretch, stretch.cell)
    return stretch.finding("better_neighbor", rank, stretch.cell, why, proposal, lead_db=lead, neighbor_mbps=there)


def early_interfreq_handover(stretch: Stretch) -> Finding | None:
    """Find a handover away from a carrier that was still usable, with which throughput drops."""
    test, onset = stretch.test, stretch.rows[0]
    every = test.handover_rows
    rows = test.within_one_technology(
        every[np.searchsorted(every, onset - 2) : np.searchsorted(every, onset + 2, "right")]
    )
    carrier = stretch.typical(test.carrier)
    left = test.of_cells(test.cells.arfcn, test.previous_serving[rows])
    if math.isnan(carrier):
        need(stretch.mobility.events["a5"], "the serving carrier or the signalling")
        rows = rows if stretch.mobility.events["a5"] else rows[:0]
    else:
        rows = rows[are_known_to_differ(left, test.carrier[rows]) & (left != carrier)]
    if not rows.size:
        return None
    cell, level = test.previous_serving[rows[0]], median(test.drive.rsrp_dbm[max(rows[0] - 3, 0) : rows[0]])
    if level < stretch.settings.weak_rsrp_dbm - 3:
        return None
    why = f"{stretch.name(cell)} hands the handset to another carrier while its own signal is still {level:.0f} dBm."
    proposal = changes.interfrequency_thresholds(stretch, cell, round(np.fmin(USUAL_THRESHOLD_DBM, level - 6))) or [
        changes.advice(
            stretch, cell, "load_balancing", "review it: the coverage thresholds do not explain this handover"
        )
    ]
    measured = {"rsrp_dbm": level, "a2_threshold_dbm": stretch.of_cell(test.cells.a2_threshold_dbm, cell)}
    return stretch.finding("early_interfreq_handover", Rank.LEFT_THE_CARRIER, cell, why, proposal, **measured)


def high_speed(stretch: Stretch) -> Finding | None:
    """Find poor quality at a speed that the drive does not reach where it is healthy."""
    limit, speed = stretch.settings.high_speed_kmh, need(stretch.typical(stretch.test.drive.speed_kmh), "the speed")
    by_definition = stretch.settings.geometry_suffices
    if speed <= limit or speed <= stretch.healthy.top_speed_kmh or not (by_definition or stretch.is_noisy):
        return None
    why = f"The vehicle does {speed:.0f} km/h, at which channel feedback goes stale. Drive it slower to confirm."
    proposal = [Change(cell=None, parameter="test_speed_kmh", present=speed, proposed=limit, step=limit - speed)]
    return stretch.finding(
        "high_speed",
        Rank.FAST_BY_DEFINITION if by_definition else Rank.CIRCUMSTANTIAL,
        NO_CELL,
        why,
        proposal,
        speed_kmh=speed,
    )
