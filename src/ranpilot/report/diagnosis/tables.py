"""A diagnosis as tables for the terminal and the Prefect UI, and the sentences that the page shares with them."""

from collections.abc import Sequence

from ranpilot.diagnosis.change_list import ListedChange
from ranpilot.diagnosis.findings import Comparison, Diagnosis, Problem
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
    return f"Medians: {medians}. {len(diagnosis.serving_cells)} serving cells, {diagnosis.handovers} handovers."


def problem_table(diagnosis: Diagnosis) -> Table:
    rows = [
        [str(p.rank), f"{p.start} to {p.end}", number(p.throughput_mbps), p.primary_cause, proposal(p)]
        for p in diagnosis.problems
    ]
    return Table(["rank", "time", "Mbps", "cause", "change"], rows)


def drive_table(diagnoses: Sequence[Diagnosis]) -> Table:
    rows = [[item.drive, number(item.threshold_mbps), item.error or item.summary] for item in diagnoses]
    return Table(["drive", "threshold Mbps", "result"], rows)


def some(names: Sequence[str]) -> str:
    return ", ".join(names[:3]) + (f" and {len(names) - 3} more" if len(names) > 3 else "")


def change_table(changes: Sequence[ListedChange]) -> Table:
    rows = [
        [item.change.describe(), *_worth(item.predicted), some(item.problems)]
        for item in changes
        if item.change.parameter != "site_check"
    ]
    return Table(["change", "route", "streets", "cost", "mends"], rows)


def _worth(change: PredictedChange | None) -> list[str]:
    return [f"{change.gain_pct:+.1f}%", f"{change.streets_gain_pct:+.1f}%", change.cost] if change else ["", "", ""]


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


def comparison_table(comparison: Comparison) -> Table:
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


def comparison_line(comparison: Comparison) -> str:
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
