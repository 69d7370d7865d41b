"""One drive's diagnosis: its problems, each with its ranked causes, and what could not be judged."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ranpilot.arrays import Indices, mean, median, share
from ranpilot.diagnosis.demand import Demand, find_demand
from ranpilot.diagnosis.detection import radio_stretches
from ranpilot.diagnosis.diagnosed import Diagnosed
from ranpilot.diagnosis.direction import Direction
from ranpilot.diagnosis.findings import NO_PROBLEM, UNEXPLAINED, Diagnosis, Finding, Problem, known
from ranpilot.diagnosis.ranks import Rank
from ranpilot.diagnosis.rules import RULES, changes
from ranpilot.diagnosis.settings import DiagnosisSettings
from ranpilot.diagnosis.stretch import LINK_MEASURES, NotAssessableError, Stretch
from ranpilot.diagnosis.uplink import split_directions
from ranpilot.diagnosis.yardstick import OwnLevel, own_level
from ranpilot.drivetest.readers.times import clock
from ranpilot.drivetest.tables import NO_CELL, DriveTest
from ranpilot.errors import InputError
from ranpilot.radio.carriers import LEGACY, NAMES

SIGNALING_SLACK_S = 60
MEASURES = ("throughput_mbps", "uplink_mbps", "rsrp_dbm", "rsrq_db", "sinr_db")
NOTABLE_SHARE = 0.05


def _causes(stretch: Stretch) -> tuple[list[Finding], dict[str, str]]:
    findings, unassessed = [], {}
    for rule in RULES:
        if rule.needs_throughput and not stretch.is_of_throughput:
            continue
        try:
            if finding := rule.find(stretch):
                findings.append(finding)
                if finding.cause != rule.cause:
                    unassessed[rule.cause] = "needs traffic counters from the time of the drive"
        except NotAssessableError as error:
            unassessed[rule.cause] = str(error)
    if not findings:
        wanted = "; ".join(dict.fromkeys(reason.removeprefix("needs ") for reason in unassessed.values()))
        why = "No cause that could be assessed explains it."
        proposal = [changes.collect(wanted or "a trace of the serving cell")]
        findings.append(stretch.finding(UNEXPLAINED, Rank.NOTHING_FOUND, NO_CELL, why, proposal))
    first, *others = sorted(findings, key=lambda finding: -finding.score)
    sentence, measured = stretch.link_evidence()
    return [first.replace(why=first.why + sentence, measurements=first.measurements | measured), *others], unassessed


def _problem(stretch: Stretch, rank: int, lost_megabits: float, threshold_mbps: float | None) -> Problem:
    drive, rows = stretch.test.drive, stretch.rows
    causes, unassessed = _causes(stretch)
    start, end = drive.time_s[rows[0]], drive.time_s[rows[-1]]
    located = rows[np.isfinite(drive.longitude[rows])]
    middle = located[len(located) // 2] if located.size else rows[0]
    return Problem(
        rank=rank,
        kind=stretch.kind,
        start=clock(start),
        end=clock(end),
        start_s=round(start - drive.time_s[0], 3),
        end_s=round(end - drive.time_s[0], 3),
        samples=len(rows),
        longitude=known(drive.longitude[middle], 6),
        latitude=known(drive.latitude[middle], 6),
        serving_cell=None if stretch.cell == NO_CELL else stretch.name(),
        technology=NAMES.get(stretch.technology),
        throughput_mbps=known(mean(drive.throughput_mbps[rows]), 2) if stretch.is_of_throughput else None,
        threshold_mbps=threshold_mbps,
        rsrp_dbm=known(stretch.rsrp_dbm),
        sinr_db=known(stretch.sinr_db),
        lost_megabits=round(lost_megabits, 1),
        primary_cause=causes[0].cause,
        causes=causes,
        not_assessable=unassessed,
    )


def _may_be_fading(stretch: Stretch, problem: Problem) -> bool:
    """Return whether a drop is brief, meets the target, and is confirmed by no other measure."""
    is_brief = stretch.is_of_throughput and stretch.duration_s < 2 * stretch.settings.fading_s
    return is_brief and not stretch.misses_the_target and problem.causes[0].score == Rank.NOTHING_FOUND.value


def _misses_the_drive(test: DriveTest) -> bool:
    """Return whether the signalling has no known event during the drive, as when it is on another clock."""
    start, end = test.drive.time_s[0] - SIGNALING_SLACK_S, test.drive.time_s[-1] + SIGNALING_SLACK_S
    log = test.signaling
    return log is not None and not any(log.count(kind, start, end) for kind in log.times_s)


def _notes(test: DriveTest, downlink: Direction, uplink: Direction | None) -> list[str]:
    drive, demand, notes = test.drive, downlink.demand, []
    if not test.listed_cells:
        notes.append(
            "There is no cell table, so this is what the log alone shows: distance, tilt and settings are unknown."
        )
    elif (unlisted := (drive.serving >= test.listed_cells).mean()) > NOTABLE_SHARE:
        notes.append(f"The serving cell is not in the cell table for {unlisted:.0%} of the samples.")
    if uplink and uplink.demand.asked.any():
        notes.append(f"The uplink was tested in {uplink.demand.asked.sum()} samples, and is judged there.")
    notes += filter(None, [demand.note] if demand.kind != "none" or not uplink else [])
    if downlink.cap_mbps:
        notes.append(
            f"The test is capped at about {downlink.cap_mbps:g} Mbps, probably by its server or its SIM. It shows "
            "where the network falls below that, but not what the network could give."
        )
    if (drive.serving == NO_CELL).all():
        notes.append("The log names no serving cell, so handovers are unknown and no cell can be blamed.")
    if np.isnan(drive.longitude).all():
        notes.append("The log has no positions, so problems are placed by their time alone.")
    if legacy := int((drive.technology == LEGACY).sum()):
        notes.append(f"{legacy} samples are on 2G or 3G, and were not judged.")
    if demand.kind == "full_buffer" and (
        idle := int((np.isnan(drive.throughput_mbps) & (drive.technology != LEGACY)).sum())
    ):
        notes.append(f"{idle} samples are idle or have no throughput, and were judged by their radio alone.")
    notes += test.reading_notes
    if test.traffic and (test.traffic.cell == NO_CELL).all():
        notes.append("No row of the traffic table names a cell of the drive or its cell table, so it was not used.")
    if _misses_the_drive(test):
        notes.append(
            "The signalling has no A2, A3, A5, handover or re-establishment during the drive, so it was not used. "
            "If you expected some, check the event names and both logs' time zones."
        )
    return notes


def _require_something_to_judge(name: str, test: DriveTest) -> None:
    if (test.drive.technology == LEGACY).all():
        raise InputError(f"{name}: every sample is on 3G or 2G, which ranpilot does not judge; record on LTE or NR")
    if all(np.isnan(getattr(test.drive, measure)).all() for measure in MEASURES):
        raise InputError(f"{name}: no sample on LTE or NR has an RSRP, RSRQ, SINR or throughput; check the export")


def level_of(test: DriveTest, settings: DiagnosisSettings) -> OwnLevel | None:
    """Return a drive's usual throughput, or None if its throughput is not judged."""
    test, _ = split_directions(test)
    demand = find_demand(test.drive, settings)
    return own_level(test, demand, settings) if demand.asked.any() else None


def _summary(problems: Sequence[Problem], demand: Demand, questions: Sequence[str]) -> str:
    """Return a drive's verdict, which also says what was not judged on a guess."""
    count, is_partial = len(problems), demand.set_aside_pct >= NOTABLE_SHARE * 100
    parts = [f"{count} problem{'s' * (count > 1)}; the worst is {problems[0].primary_cause}" if count else NO_PROBLEM]
    if is_partial and not count:
        parts = ["the samples that were judged have no problem"]
    if demand.set_aside_pct >= 1:
        parts.append(f"{demand.set_aside_pct:.0f}% of the time was set aside as pauses between downloads")
    if demand.kind == "bursty":
        parts.append("throughput was not judged, because the traffic comes in bursts")
    if questions:
        parts.append(f"{len(questions)} question{'s' * (len(questions) > 1)} about the files")
    return "; ".join(parts)


def _ranked_problems(directions: Sequence[Direction]) -> list[Problem]:
    """Return the problems of throughput by the data lost, and then those of the radio by their length."""
    downlink, is_taken = directions[0], np.zeros(len(directions[0].test.drive), dtype=bool)
    slow: list[tuple[float, Direction, Indices]] = []
    for direction in directions:
        own = [rows for rows in direction.slow if is_taken[rows].mean() < 0.5]
        slow += [(direction.lost_megabits(rows), direction, rows) for rows in own]
        is_taken[np.concatenate([np.arange(0), *own])] = True
    is_served_well = np.any([item.demand.asked & ~item.is_under_target for item in directions], axis=0)
    poor = radio_stretches(downlink.test, is_served_well, [rows for *_, rows in slow], downlink.settings)
    healthy = {direction.kind: direction.healthy(poor) for direction in directions}
    problems: list[Problem] = []
    for lost, direction, rows in sorted(slow, key=lambda item: -item[0]):
        misses_the_target = direction.is_under_target[rows].mean() > 0.5
        stretch = Stretch(
            direction.test, rows, healthy[direction.kind], direction.settings, direction.kind, misses_the_target
        )
        problem = _problem(stretch, len(problems) + 1, lost, direction.threshold_at(rows))
        if not (direction.swings and _may_be_fading(stretch, problem)):
            problems.append(problem)
    for rows in sorted(poor, key=lambda rows: -len(rows)):
        misses_the_target = downlink.is_under_target[rows].mean() > 0.5
        stretch = Stretch(downlink.test, rows, healthy["throughput"], downlink.settings, "radio", misses_the_target)
        problems.append(_problem(stretch, len(problems) + 1, 0.0, None))
    return problems


def diagnose(name: str, test: DriveTest, settings: DiagnosisSettings, inherited: OwnLevel | None = None) -> Diagnosed:
    """Return a drive's diagnosis.

    `inherited` is an earlier drive's level, which is used in place of this drive's own.
    """
    _require_something_to_judge(name, test)
    logged, test = test, replace(test, signaling=None) if _misses_the_drive(test) else test
    downloads, uploads = split_directions(test)
    downlink = Direction(downloads, settings, "throughput", inherited)
    uplink = Direction(uploads, settings, "uplink") if uploads else None
    problems = _ranked_problems([downlink, uplink] if uplink else [downlink])
    drive, demand, threshold, judged = test.drive, downlink.demand, downlink.threshold, downlink.judged_mbps
    medians = {measure: known(median(getattr(drive, measure)), 2) for measure in (*MEASURES, *LINK_MEASURES)}
    shares = {label: round(100 * float((drive.technology == code).mean()), 1) for code, label in NAMES.items()}
    log, span = test.signaling, drive.time_s[[0, -1]]
    diagnosis = Diagnosis(
        drive=name,
        operator=test.operator or None,
        primary_cause=problems[0].primary_cause if problems else None,
        summary=_summary(problems, demand, test.questions),
        threshold_mbps=float(f"{threshold.typical_mbps:.6g}") if threshold else None,
        threshold_basis=threshold.basis if threshold else "",
        poor_pct=round(100 * share(judged < threshold.by_row_mbps, judged), 1) if threshold else None,
        traffic=demand.kind,
        set_aside_pct=demand.set_aside_pct,
        cap_mbps=downlink.cap_mbps,
        samples=len(drive),
        technology_pct={label: share for label, share in shares.items() if share},
        medians={measure: value for measure, value in medians.items() if value is not None},
        serving_cells=sorted(test.cells.name[cell] for cell in np.unique(drive.serving) if cell != NO_CELL),
        handovers=len(test.handover_rows),
        drops=log.count("drop", *span) if log else None,
        failed_accesses=log.count("access_failure", *span) if log else None,
        ignored_columns=test.ignored_columns,
        notes=_notes(logged, downlink, uplink),
        questions=test.questions,
        problems=problems,
    )
    unknown = np.full(len(drive), np.nan)
    rates = (uplink.judged_mbps, uplink.target_mbps) if uplink else (unknown, unknown)
    return Diagnosed(diagnosis, test, judged, downlink.target_mbps, *rates)
