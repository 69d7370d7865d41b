"""A campaign's result in words and tables."""

import itertools

from ranpilot.agent.attempts import HIGH_FALLBACK_RATE
from ranpilot.campaign.analysis.intervals import Interval
from ranpilot.campaign.analysis.summary import ALWAYS_FAILING, ArmSummary, Summary
from ranpilot.campaign.contract import Measure, Objective
from ranpilot.report.page import Table

MAX_DISAGREEMENTS = 5
LABELS = {
    "power_budget": "power",
    "predicted_bler": "pred. BLER",
    "estimated_bler": "est. BLER",
    "expected_goodput_bps_hz": "goodput",
    "p5_goodput_bps_hz": "5% goodput",
    "mean_capacity_bps_hz": "capacity",
}


def label(measure: Measure) -> str:
    return (
        LABELS[measure.metric] if measure.aggregation == "mean" else f"{measure.aggregation} {LABELS[measure.metric]}"
    )


def _in_rank_order(summary: Summary) -> list[ArmSummary]:
    excess = summary.objective.constraint.excess
    return sorted(summary.arms, key=lambda arm: (arm.rank is None, arm.rank or excess(arm.constraint_value)))


def with_ends(interval: Interval | None, form: str = ".3f", *, ends: bool = True) -> str:
    if interval is None:
        return "-"
    return f"{interval.mean:{form}}" + (
        f" [{interval.low:{form}}, {interval.high:{form}}]" if ends and interval.low is not None else ""
    )


def _figures(arm: ArmSummary, objective: Objective, intervals: bool) -> dict[str, str]:
    """The objective and the constraint first, then the other usual figures that it has."""
    figures = {}
    for measure, value, interval in (
        (objective, arm.objective_value, arm.objective_interval),
        (objective.constraint, arm.constraint_value, arm.constraint_interval),
    ):
        digits = 4 if measure.metric.endswith("_bler") else 3
        figures[label(measure)] = (
            with_ends(interval) if intervals and measure.aggregation == "mean" else f"{value:.{digits}f}"
        )
    usual = {"power": f"{arm.mean_power_budget:.3f}", "pred. BLER": f"{arm.mean_predicted_bler:.4f}"}
    if arm.mean_estimated_bler is not None:
        usual |= {
            "est. BLER": f"{arm.mean_estimated_bler:.4f}",
            "measured BLER": with_ends(arm.measured_bler_interval, ends=intervals),
        }
    usual["goodput"] = f"{arm.mean_goodput_bps_hz:.3f}"
    return figures | {name: text for name, text in usual.items() if name not in figures}


def ranking_table(summary: Summary, *, intervals: bool = False) -> Table:
    has_gap = any(arm.gap_closed is not None for arm in summary.arms)
    rows = [
        {
            "rank": "ref." if arm.is_reference else str(arm.rank or "-"),
            "arm": arm.name,
            "fallback": f"{arm.fallback_rate:.0%}",
            **_figures(arm, summary.objective, intervals),
            "feasible": ("yes" if arm.feasible else "no") + ("?" if arm.feasibility_in_doubt else ""),
            "regret": "-" if arm.regret is None else f"{arm.regret:.1%}",
            "matched regret": with_ends(arm.matched_regret_interval, ".1%", ends=intervals),
            **({"gap closed": with_ends(arm.gap_closed_interval, ".0%", ends=intervals)} if has_gap else {}),
        }
        for arm in _in_rank_order(summary)
    ]
    return Table(list(rows[0]), [list(row.values()) for row in rows])


def short_ranking_columns(summary: Summary) -> list[str]:
    """Return the columns of `ranking_table` that decide the ranking."""
    return ["rank", "arm", "fallback", label(summary.objective), label(summary.objective.constraint), "feasible"]


def cost_table(summary: Summary) -> Table:
    rows = [
        [
            arm.name,
            str(arm.model_calls),
            str(arm.tool_calls),
            str(arm.retries),
            *("-" if count is None else str(count) for count in (arm.prompt_tokens, arm.completion_tokens)),
            f"{arm.mean_latency_s:.3f}",
            f"{arm.max_latency_s:.3f}",
            ", ".join(f"{name}: {count}" for name, count in arm.failure_classes.items()) or "none",
        ]
        for arm in summary.arms
        if arm.model_calls or arm.fallbacks
    ]
    header = ["arm", "model calls", "tool calls", "retries", "tokens in", "tokens out", "mean s", "max s", "failures"]
    return Table(header, rows)


def comparison_table(summary: Summary) -> Table:
    rows = [
        [
            item.arm,
            item.against,
            with_ends(item.objective_difference, "+.3f"),
            with_ends(item.constraint_difference, "+.3f"),
            "yes" if item.distinguishable else "no",
        ]
        for item in summary.comparisons
    ]
    return Table(["arm", "minus", label(summary.objective), label(summary.objective.constraint), "told apart"], rows)


def fallback_alerts(summary: Summary) -> list[str]:
    """What goes above a ranking in which an arm's result is largely the fallback's."""
    return [
        f"{arm.name} fell back in {arm.fallback_rate:.0%} of its decisions ({arm.fallbacks} of {arm.runs}), so its "
        f"result is {'' if arm.fallbacks == arm.runs else 'in part '}that of the fallback, "
        f"{summary.always_failing.action}. Main cause: {arm.main_failure}"
        for arm in summary.arms
        if arm.fallback_rate >= HIGH_FALLBACK_RATE
    ]


def _disagreements(ranked: list[ArmSummary], objective: Objective) -> list[str]:
    constraint = label(objective.constraint)
    return [
        f"{first.name} ranks above {second.name}, but has more matched regret ({first.matched_regret:.1%} against "
        f"{second.matched_regret:.1%}). It sits nearer the limit, at a {constraint} of "
        f"{first.constraint_value:.3f} against {second.constraint_value:.3f}: the ranking and plain regret reward "
        "that, and matched regret does not."
        for first, second in itertools.combinations(ranked, 2)
        if first.matched_regret is not None and second.matched_regret is not None
        if first.rank != second.rank and first.matched_regret > second.matched_regret + 1e-3
    ][:MAX_DISAGREEMENTS]


def cautions(summary: Summary) -> list[str]:
    """What a reader must know before quoting the ranking."""
    ranked = [arm for arm in _in_rank_order(summary) if arm.rank]
    failing, objective = summary.always_failing, summary.objective
    notes = _disagreements(ranked, objective)
    if not ranked:
        notes.append("No arm meets the constraint, so none is ranked.")
    if failing.feasible and (not ranked or objective.sign * (failing.objective_value - ranked[0].objective_value) <= 0):
        verb = (
            "tie for the best" if ranked and failing.objective_value == ranked[0].objective_value else "have the best"
        )
        notes.append(
            f"A model that always fails would {verb} {objective}: the fallback, {failing.action}, is feasible. "
            "This ranking does not show that any supervisor has skill."
        )
    notes += [
        f"{arm.name} fell back in {arm.fallbacks} of {arm.runs} decisions, and those runs count in its result."
        for arm in summary.arms
        if 0 < arm.fallback_rate < HIGH_FALLBACK_RATE
    ]
    far = [
        a.name
        for a in summary.arms
        if a.matched_regret is not None and not objective.constraint.is_near(a.constraint_value)
    ]
    if far:
        notes.append(
            f"A low matched regret shows no skill this far from the limit, where few choices remain: {', '.join(far)}."
        )
    contenders = {arm.name for arm in ranked} | ({ALWAYS_FAILING} if failing.feasible else set())
    pairs = [
        f"{item.arm} and {'a model that always fails' if item.against == ALWAYS_FAILING else item.against}"
        for item in summary.comparisons
        if not item.distinguishable and {item.arm, item.against} <= contenders
    ]
    if pairs:
        notes.append(f"These cannot be told apart on {summary.episodes} episodes: {'; '.join(pairs)}.")
    if doubtful := [arm.name for arm in summary.arms if arm.feasibility_in_doubt]:
        notes.append(
            f"Feasibility is in doubt (?), as the 95% interval includes the limit, for: {', '.join(doubtful)}."
        )
    return notes
