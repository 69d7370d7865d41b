"""A campaign's result in words, tables and figures. A world with more to show subclasses `Presenter`."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from ranpilot.agent.attempts import HIGH_FALLBACK_RATE
from ranpilot.campaign.adapter import Arms, WorldAdapter
from ranpilot.campaign.analysis.intervals import Interval, in_range
from ranpilot.campaign.analysis.summary import ArmSummary, Summary
from ranpilot.campaign.objective import Measure
from ranpilot.report.campaign.inspector import Inspector
from ranpilot.report.page import COLUMN_IN, PALETTE, Table, new_figure

if TYPE_CHECKING:
    from matplotlib.figure import Figure

S = TypeVar("S", bound=Summary)
T = TypeVar("T")


def with_ends(interval: Interval | None, form: str = ".3f", *, ends: bool = True) -> str:
    """Return an estimate in this number format, with the ends of its interval in brackets."""
    if interval is None:
        return "-"
    form = form.replace(".", "z.")
    if not ends or interval.low is None:
        return f"{interval.mean:{form}}"
    return f"{interval.mean:{form}} [{interval.low:{form}}, {interval.high:{form}}]"


def beats_the_references(name: str, gap_closed: float | None, best_reference: float) -> list[str]:
    """Return a warning if an arm closes more of the gap than any reference does."""
    return [
        f"{name} closes {gap_closed or 0:.0%} of the gap, and so beats the references, which read perfectly. "
        "That may be chance, or it may know these seeds or wordings by heart. Score it again on fresh seeds and "
        "private wordings."
    ] * ((gap_closed or 0) > max(best_reference, 1))


class Presenter(Generic[S]):
    """Presents the summary of a campaign on any world."""

    def __init__(self, summary: S, *, is_for_print: bool = False) -> None:
        """With `is_for_print`, figures are one column wide."""
        self.summary, self.is_for_print = summary, is_for_print

    def label(self, measure: Measure) -> str:
        """Return a measure's column title."""
        return str(measure).replace("_", " ")

    def in_rank_order(self) -> list[Any]:
        """Return the ranked arms from the best, and then the others by how near they come to the constraint."""
        constraint = self.summary.objective.constraint

        def place(arm: ArmSummary) -> tuple[bool, bool, float]:
            return (
                arm.rank is None,
                arm.fallback_rate == 1,
                arm.rank or (constraint.excess(arm.constraint_value) if constraint else 0),
            )

        return sorted(self.summary.arms, key=place)

    def _measure_columns(self, arm: ArmSummary, intervals: bool) -> dict[str, str]:
        objective, columns = self.summary.objective, {}
        for measure, value, interval in (
            (objective, arm.objective_value, arm.objective_interval),
            (objective.constraint, arm.constraint_value, arm.constraint_interval),
        ):
            if measure:
                plain = f"{value:.{4 if measure.metric.endswith('_bler') else 3}f}"
                columns[self.label(measure)] = (
                    with_ends(in_range(interval, measure.metric))
                    if intervals and interval and measure.is_average
                    else plain
                )
        return columns

    def arm_columns(self, arm: Any, intervals: bool) -> dict[str, str]:
        """Return an arm's cells of the ranking, after its rank, name and fallback rate."""
        feasible = ("yes" if arm.feasible else "no") + ("?" if arm.feasibility_in_doubt else "")
        return self._measure_columns(arm, intervals) | (
            {"feasible": feasible} if self.summary.objective.constraint else {}
        )

    def ranking_table(self, *, intervals: bool = False) -> Table:
        rows = [
            {
                "rank": "ref." if arm.is_reference else str(arm.rank or "-"),
                "arm": arm.name,
                "fallback": f"{arm.fallback_rate:.0%}",
                **self.arm_columns(arm, intervals),
            }
            for arm in self.in_rank_order()
        ]
        return Table(list(rows[0]), [list(row.values()) for row in rows])

    def short_ranking_table(self) -> Table:
        """Return the ranking with only the columns that decide it, for a narrow page."""
        deciding = self._measure_columns(self.summary.arms[0], intervals=False)
        return self.ranking_table().only("rank", "arm", "fallback", *deciding, "feasible")

    def cost_table(self) -> Table:
        rows = [
            [
                arm.name,
                *map(str, (arm.model_calls, arm.tool_calls, arm.retries)),
                *("-" if count is None else str(count) for count in (arm.prompt_tokens, arm.completion_tokens)),
                f"{arm.mean_latency_s:.3f}",
                f"{arm.max_latency_s:.3f}",
                ", ".join(f"{name}: {count}" for name, count in arm.failure_classes.items()) or "none",
            ]
            for arm in self.summary.arms
            if arm.model_calls or arm.tool_calls or arm.fallbacks
        ]
        counts = ["model calls", "tool calls", "retries", "tokens in", "tokens out"]
        return Table(["arm", *counts, "mean latency, s", "max latency, s", "failures"], rows)

    def comparison_table(self) -> Table:
        objective = self.summary.objective
        rows = [
            [
                item.arm,
                item.against,
                *(with_ends(part, "+.3f") for part in (item.objective_difference, item.constraint_difference) if part),
                "yes" if item.distinguishable else "no",
            ]
            for item in self.summary.comparisons
        ]
        titles = [self.label(measure) for measure in (objective, objective.constraint) if measure]
        return Table(["arm", "minus", *titles, "significant"], rows)

    def further_tables(self) -> dict[str, Table]:
        """Return the world's own tables, by their titles."""
        return {}

    def alerts(self) -> list[str]:
        """Return a warning for each arm whose result is largely that of the fallback."""
        return [
            f"{arm.name} fell back in {arm.fallback_rate:.0%} of its decisions ({arm.fallbacks} of {arm.runs}), so its "
            f"result is {'' if arm.fallbacks == arm.runs else 'in part '}that of the fallback. "
            f"Main cause: {arm.main_failure}"
            for arm in self.summary.arms
            if arm.fallback_rate >= HIGH_FALLBACK_RATE
        ]

    def _contenders(self) -> dict[str, str]:
        """Return how to refer to each arm that is compared in the cautions."""
        return {arm.name: arm.name for arm in self.summary.arms if arm.rank}

    def cautions(self) -> list[str]:
        """Return what a reader must know before quoting the ranking."""
        summary, contenders = self.summary, self._contenders()
        notes = (
            []
            if any(arm.rank for arm in summary.arms)
            else ["No arm both gives valid actions and meets the constraint, so none is ranked."]
        )
        notes += [
            f"{arm.name} fell back in {arm.fallbacks} of {arm.runs} decisions, and those runs count in its result."
            for arm in summary.arms
            if 0 < arm.fallback_rate < HIGH_FALLBACK_RATE
        ]
        pairs = [
            f"{contenders[item.arm]} and {contenders[item.against]}"
            for item in summary.comparisons
            if not item.distinguishable and {item.arm, item.against} <= contenders.keys()
        ]
        if pairs:
            notes.append(f"These cannot be told apart on {summary.episodes} episodes: {'; '.join(pairs)}.")
        if uncertain := [arm.name for arm in summary.arms if arm.feasibility_in_doubt]:
            notes.append(
                f"Feasibility is in doubt (?), as the 95% interval includes the limit, for: {', '.join(uncertain)}."
            )
        return notes

    def key(self) -> list[str]:
        """Return the sentences that explain the ranking's columns."""
        ranked = (
            ["Only arms that meet the constraint and give valid actions are ranked."]
            if self.summary.objective.constraint
            else []
        )
        return [*ranked, "Brackets hold 95% confidence intervals over episodes."]

    def footnotes(self, adapter: WorldAdapter[Any]) -> list[str]:
        """Return the sentences that end the page."""
        return [f"The world is {adapter.contract.world}. The result holds under this contract only."]

    def figures(
        self, adapter: WorldAdapter[Any], arms: Arms, save: Callable[["Figure"], T]
    ) -> dict[str, tuple[str, T]]:
        """Return each figure's title and what `save` made of it, by a short name."""
        ranked, title = self.in_rank_order()[::-1], self.label(self.summary.objective)
        with new_figure(COLUMN_IN if self.is_for_print else 7, 1.2 + 0.3 * len(ranked)) as figure:
            axes = figure.subplots()
            for row, arm in enumerate(ranked):
                interval = in_range(arm.objective_interval, self.summary.objective.metric)
                axes.plot(
                    [interval.mean if end is None else end for end in (interval.low, interval.high)],
                    [row, row],
                    color=PALETTE[1],
                    linewidth=self.summary.objective.is_average,
                )
                axes.plot(arm.objective_value, row, "o", color=PALETTE[1], mfc=None if arm.feasible else "white")
            axes.set_yticks(range(len(ranked)), [arm.name for arm in ranked])
            better = "lower" if self.summary.objective.sign > 0 else "higher"
            axes.set(xlabel=f"{title} \n({better} is better; 95% intervals)", ylim=(-0.6, len(ranked) - 0.4))
            return {"objective": ("The objective by arm", save(figure))}

    def inspector(self, adapter: WorldAdapter[Any], arms: Arms) -> Inspector:
        return Inspector(adapter, arms)
