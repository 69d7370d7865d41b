"""A diagnosis as tables for the terminal and the Prefect UI, and the sentences that the page shares with them."""

from collections.abc import Sequence

from ranpilot.diagnosis.change_list import ListedChange
from ranpilot.diagnosis.diagnosed import KPIS
from ranpilot.diagnosis.findings import Diagnosis, Problem, RepeatComparison
from ranpilot.report.page import Table
from ranpilot.twin.records import Plan, PredictedChange

MEASURES = {
    "throughput_mbps": "{} Mbps",
    "rsrp_dbm": "RSRP {} dBm",
    "rsrq_db": "RSRQ {} dB",
    "sinr_db": "SINR {} dB",
    "uplink_mbps": "uplink {} Mbps",
    "cqi": "CQI {}",
    "mcs": "MCS {}",
    "rank": "rank {}",
    "bler_pct": "BLER {}%",
}


def number(value: float | None) -> str:
    return "-" if value is None else f"{value:.0f}" if abs(value) >= 100 else f"{value:.3g}"


def proposal(problem: Problem) -> str:
    return "; ".join(change.describe() for change in problem.changes)


def overview(diagnosis: Diagnosis) -> str:
    medians = ", ".join(MEASURES[name].format(number(value)) for name, value in diagnosis.medians.items())
    events = (
        "" if diagnosis.drops is None else f" Drops: {diagnosis.drops}. Failed accesses: {diagnosis.failed_accesses}."
    )
    return f"Medians: {medians}. {len(diagnosis.serving_cells)} serving cells, {diagnosis.handovers} handovers.{events}"


def problem_table(diagnosis: Diagnosis) -> Table:
    rows = [
        [str(p.rank), f"{p.start} to {p.end}", number(p.throughput_mbps), p.primary_cause, proposal(p)]
        for p in diagnosis.problems
    ]
    return Table(["rank", "time", "Mbps", "cause", "change"], rows)


def threshold_line(diagnosis: Diagnosis) -> str:
    """Return what a drive's throughput was judged against, or empty text if it was not judged."""
    if not diagnosis.threshold_mbps:
        return ""
    line = f"Poor means under {number(diagnosis.threshold_mbps)} Mbps, {diagnosis.threshold_basis}."
    own = [
        problem.threshold_mbps
        for problem in diagnosis.problems
        if problem.kind == "throughput" and problem.threshold_mbps
    ]
    if others := sorted({value for value in own if abs(value / diagnosis.threshold_mbps - 1) > 0.01}):
        span = " to ".join(dict.fromkeys(map(number, (others[0], others[-1]))))
        line += f" That varies with the carrier and the test, and some problems were judged against {span} Mbps."
    return line


def drive_table(diagnoses: Sequence[Diagnosis]) -> Table:
    rows = [
        [item.drive, *(number(item.medians.get(name)) for name in KPIS), item.error or item.summary]
        for item in diagnoses
    ]
    return Table(["drive", "median Mbps", "RSRP", "SINR", "result"], rows)


def some(names: Sequence[str]) -> str:
    return ", ".join(names[:3]) + (f" and {len(names) - 3} more" if len(names) > 3 else "")


def change_table(changes: Sequence[ListedChange]) -> Table:
    rows = [
        [item.change.describe(), *_worth(item.predicted), some(item.problems)]
        for item in changes
        if item.change.parameter != "site_check"
    ]
    return Table(["change", "subscribers", "route", "cost", "helps"], rows)


def cost(change: PredictedChange) -> str:
    """Return what a change costs, and what else it moves."""
    return (
        change.cost
        + f" ({change.tilt_part} tilt)" * (change.tilt_part == "mechanical")
        + f"; also moves {', '.join(change.moves_with)}" * bool(change.moves_with)
    )


def _worth(change: PredictedChange | None) -> list[str]:
    return (
        [f"{change.subscribers_gain_pct:+.1f}%", f"{change.gain_pct:+.1f}%", cost(change)] if change else ["", "", ""]
    )


def signed(value: float | None, unit: str) -> str:
    return "-" if value is None else f"{value:+.1f}{unit}"


def review_table(plan: Plan) -> Table:
    rows = [
        [
            f"{item.cell}: {item.parameter} {item.present:g} to {item.proposed:g}",
            item.verdict,
            *(
                signed(value, "%")
                for value in (item.subscribers_gain_pct, item.predicted_gain_pct, item.measured_gain_pct)
            ),
        ]
        for item in plan.review
    ]
    return Table(["change that was made", "verdict", "subscribers", "predicted nearby", "measured nearby"], rows)


def load_line(plan: Plan) -> str:
    """Return the greatest changes in load as a sentence, or empty text if there are none."""
    moved = [
        f"{item.cell} {item.before_pct:.0f}% to {item.after_pct:.0f}%"
        for item in plan.loads
        if abs(item.after_pct - item.before_pct) >= 3
    ]
    return f"Load: {some(moved)}." if moved else ""


def audit_lines(plan: Plan) -> list[str]:
    return [f"{item.finding}: {', '.join(item.cells)}. {item.why} To do: {item.remedy}." for item in plan.audit]


def winners_and_losers(plan: Plan) -> str:
    cells = [f"{item.cell} ({item.gain_pct:+.0f}%)" for item in plan.by_cell]
    winners = sum(item.gain_pct > 0 for item in plan.by_cell)
    return (
        f"{plan.gaining_pct:.0f}% of the route gains over a tenth, and {plan.losing_pct:.0f}% loses as much. "
        f"By today's serving cell, gains: {some(cells[:winners]) or 'none'}; "
        f"losses: {some(cells[winners:][::-1]) or 'none'}."
    )


def comparison_table(comparison: RepeatComparison) -> Table:
    rows = [
        [
            item.status,
            item.cause,
            number(item.earlier_problem),
            number(item.problem),
            number(item.earlier_mbps),
            number(item.mbps),
        ]
        for item in comparison.stretches
    ]
    return Table(["status", "cause", "earlier problem", "problem now", "earlier Mbps", "Mbps now"], rows)


def comparison_line(comparison: RepeatComparison) -> str:
    medians = ", ".join(
        MEASURES[name].format(f"{number(old)} to {number(new)}")
        for name, (old, new) in comparison.medians.items()
        if old is not None or new is not None
    )
    line = (
        f"{comparison.shared_road_pct:.0f}% of this drive repeats {comparison.earlier_drive}. Medians there: {medians}."
    )
    if comparison.interval_pct:
        low, high = comparison.interval_pct
        line += f" Mean throughput changed by {comparison.gain_pct:+.1f}% (95% interval {low:+.1f}% to {high:+.1f}%)"
        line += ", which may be chance." if low <= 0 <= high else "."
    return line
