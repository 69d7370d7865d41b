"""Causes in how far cells reach."""

import numpy as np

from ranpilot.arrays import are_known_to_differ
from ranpilot.diagnosis.findings import Finding
from ranpilot.diagnosis.ranks import Rank
from ranpilot.diagnosis.rules import changes
from ranpilot.diagnosis.stretch import Stretch, need
from ranpilot.radio.carriers import LTE, LTE_TIMING_ADVANCE_M

FACING_DEG, SECTOR_EDGE_DEG = 30, 60
CELL_WIDE_WEAK_RATIO = 0.05
MANY_WEAK_SERVERS = 3
LEVEL_DROP_DB = 10
"""A handset loses about this much when it leaves the main beam."""
DEEP_TILT_DEG, FAR_ABOVE_DEG, MAIN_LOBE_DB = 12, 6, 20
"""A road this far above the edge of so deep a beam is in the side lobes, and would gain up to this much from
the main one.
"""
MANY_NEARER_CELLS, FAR_PAST_THE_LIMIT = 6, 1.6


def _distance_m(stretch: Stretch) -> float:
    """Return the distance to the serving cell, from its position or else from LTE's timing advance."""
    distance = stretch.of_cell(stretch.evidence.distance_m)
    if np.isnan(distance) and stretch.technology == LTE:
        return LTE_TIMING_ADVANCE_M * stretch.typical(stretch.test.drive.timing_advance)
    return distance


def weak_coverage(stretch: Stretch) -> Finding | None:
    settings, cell, level = stretch.settings, stretch.cell, need(stretch.rsrp_dbm, "RSRP")
    if not stretch.is_weak:
        return None
    off_axis, lead = stretch.of_cell(stretch.evidence.azimuth_error_deg), stretch.typical(stretch.test.best_margin_db)
    why = f"The signal from {stretch.name()} is only {level:.0f} dBm"
    drive = stretch.test.drive
    weak_servers = len(np.unique(drive.serving[stretch.rows][drive.rsrp_dbm[stretch.rows] < settings.rsrp_target_dbm]))
    if weak_servers >= MANY_WEAK_SERVERS and level < settings.rsrp_target_dbm:
        rank, why = Rank.DEEP_HOLE, f"{why}, and handing over does not help: {weak_servers} cells serve as weakly."
    elif lead > settings.handover_lead_db and level + lead > settings.weak_rsrp_dbm:
        rank, why = Rank.WEAK_BESIDE_A_USABLE_CELL, f"{why}, though a neighbour is usable."
    else:
        rank = Rank.DEEP_HOLE if level < settings.rsrp_target_dbm and not settings.geometry_suffices else Rank.WEAK
        why += (
            ", and no usable neighbour was measured."
            if stretch.healthy.logs_neighbors
            else ". The log has no neighbours."
        )
    proposal = changes.for_the_planner(stretch, cell)
    measured = {"rsrp_dbm": level, "lead_db": lead, "azimuth_error_deg": off_axis, "distance_m": _distance_m(stretch)}
    return stretch.finding("weak_coverage", rank, cell, why, proposal, **measured)


def excess_downtilt(stretch: Stretch) -> Finding | None:
    """The road lies above the main beam, and the level is as low as that predicts.

    It is the root of a weak signal where the tilt alone explains the loss, or where the antenna faces the road and
    nothing suggests a wider hole.
    """
    settings, above = stretch.settings, need(stretch.above_beam_deg, "the cell's position, height and tilt")
    has_dropped = stretch.is_weak or stretch.rsrp_dbm < stretch.healthy.rsrp_dbm - LEVEL_DROP_DB
    if above <= settings.beam_edge_deg or not (has_dropped or settings.geometry_suffices):
        return None
    tilt, distance = stretch.of_cell(stretch.test.cells.tilt_deg), stretch.of_cell(stretch.evidence.distance_m)
    faces_away = abs(stretch.of_cell(stretch.evidence.azimuth_error_deg)) > FACING_DEG  # False with no azimuth
    is_wider_hole = stretch.counter("weak_coverage_ratio") > CELL_WIDE_WEAK_RATIO or (
        distance > settings.overshoot_m and not settings.geometry_suffices
    )
    is_beam_known = np.isfinite(stretch.of_cell(stretch.test.cells.vertical_beamwidth_deg))
    rank = Rank.ABOVE_THE_BEAM
    is_deep = tilt >= DEEP_TILT_DEG and above >= FAR_ABOVE_DEG and not settings.geometry_suffices
    if (
        is_deep
        and stretch.is_weak
        and distance <= settings.overshoot_m
        and stretch.rsrp_dbm + MAIN_LOBE_DB >= settings.rsrp_target_dbm
    ):
        rank = Rank.FAR_ABOVE_THE_BEAM
    elif stretch.is_weak and not faces_away and not is_wider_hole:
        rank = Rank.WEAK_ABOVE_THE_BEAM
    elif settings.geometry_suffices and is_beam_known and not faces_away:
        rank = Rank.ABOVE_THE_BEAM_BY_DEFINITION
    why = (
        f"{stretch.name()} is tilted {tilt:g} degrees, so the road, {distance:.0f} m away, "
        f"lies {above:.0f} degrees above its beam."
    )
    proposal = changes.for_the_planner(stretch, stretch.cell)
    measured = {"tilt_deg": tilt, "above_beam_deg": above, "distance_m": distance}
    return stretch.finding("excess_downtilt", rank, stretch.cell, why, proposal, **measured)


def overshoot(stretch: Stretch) -> Finding | None:
    """Find a far cell that serves badly, where a much nearer one on its carrier faces the road."""
    settings, cells, evidence = stretch.settings, stretch.test.cells, stretch.evidence
    limit, distance = settings.overshoot_m, need(stretch.of_cell(evidence.distance_m), "the cell's position")
    if distance <= limit:
        return None
    is_nearer = evidence.distance_m < distance / 2
    if settings.geometry_suffices:
        nearer = int(is_nearer.sum())
        is_sure = nearer >= MANY_NEARER_CELLS or (nearer and distance > FAR_PAST_THE_LIMIT * limit)
        rank = Rank.FAR_BY_DEFINITION if is_sure else Rank.FAR if nearer else Rank.CIRCUMSTANTIAL
    else:
        faces_away = abs(evidence.azimuth_error_deg) > SECTOR_EDGE_DEG  # False with no azimuth
        nearer = int((is_nearer & ~faces_away & ~are_known_to_differ(cells.arfcn, cells.arfcn[stretch.cell])).sum())
        if not nearer or not stretch.signal_suffered:
            return None
        rank = Rank.FAR
    why = f"{stretch.name()} serves from {distance:.0f} m away; {nearer} cells that could are less than half as far."
    proposal = changes.for_the_planner(stretch, stretch.cell)
    return stretch.finding("overshoot", rank, stretch.cell, why, proposal, distance_m=distance, nearer_cells=nearer)
