"""A suite's leaderboard in words, tables, a figure and files."""

from collections.abc import Callable
from typing import TYPE_CHECKING, TypeVar

import pandas as pd

from ranpilot.agent.attempts import HIGH_FALLBACK_RATE
from ranpilot.campaign.analysis.intervals import Interval
from ranpilot.campaign.analysis.leaderboard import Leaderboard, Standing, order
from ranpilot.campaign.objective import Measure
from ranpilot.report.campaign.presenter import beats_the_references, with_ends
from ranpilot.report.link.labels import LABELS, label
from ranpilot.report.page import COLUMN_IN, PALETTE, Table, data_uri, new_figure, render
from ranpilot.storage.digests import readable_json
from ranpilot.storage.location import Location
from ranpilot.storage.outputs import write_outputs
from ranpilot.storage.tabular import frame_csv

if TYPE_CHECKING:
    from matplotlib.figure import Figure

T = TypeVar("T")
SENSITIVE_TO_ORDER = 0.25
"""A model is flagged if reversing the options changes this share of its actions more than a plain repeat does."""
LONGEST_LABEL = 24
BLIND, ORDER, REPEAT = (
    "cost, minus the cost with the observation hidden",
    "actions changed by the order",
    "changed by a plain repeat",
)
TERMS = {
    "rank": "Models that meet the constraint, and gave any valid action, are ranked by the objective.",
    "comparator": "A program that sees what the models see. It is shown for scale.",
    "reference": "A program that is told what the text means, or what is really the case.",
    "feasible": "Whether the constraint is met over all runs.",
    "gap closed": "0% is as good as LightGBM on the numbers alone, and 100% as good as LightGBM with perfect reading.",
    "reading": "The share of the runs whose shift in path gain was stated correctly.",
    "share of oracle": "The sum of the tickets' net gains, over that of a search that knows the truth.",
    "harm rate": "The share of the tickets that ended more than 1% worse for subscribers.",
    "fallback": "The share of the decisions that failed, and so were replaced by the contract's fallback.",
    "cost of a decision": "On the link, how much worse an action is than the best in hindsight. "
    "On tickets, how much less its ticket gains than the oracle.",
    BLIND: "Below zero, the model gains from its observation. Only decisions answered in both runs count.",
    ORDER: "The share of the actions that change when the options are listed in reverse.",
    REPEAT: "The share of the actions that change when nothing does.",
}


def _share(value: float | None) -> str:
    return "-" if value is None else f"{value:z.0%}"


def _title(measure: Measure) -> str:
    return label(measure) if measure.metric in LABELS else str(measure).replace("_", " ")


def in_order(board: Leaderboard) -> list[Standing]:
    """Return the models, with the comparators among them where their results fall."""
    objective = board.objective
    return (
        sorted(board.standings + board.comparators, key=lambda item: order(objective, item))
        if objective
        else board.standings
    )


def _measured(measure: Measure, value: float | None, interval: Interval | None, intervals: bool) -> str:
    return with_ends(interval) if intervals and interval and measure.is_average else f"{value:z.3f}"


def standings_table(board: Leaderboard, *, intervals: bool = True) -> Table:
    """Return the ranking. A column that is empty for everyone is left out."""
    rows, objective = [], board.objective
    for item in in_order(board):
        row = {"rank": str(item.rank or "-") if item.role == "model" else item.role, "model": item.name}
        if objective:
            row[_title(objective)] = _measured(objective, item.objective_value, item.objective_interval, intervals)
        if objective and (constraint := objective.constraint):
            row[_title(constraint)] = _measured(constraint, item.constraint_value, item.constraint_interval, intervals)
            row["feasible"] = "yes" if item.feasible else "no"
        reading = with_ends(item.reading_accuracy, ".0%", ends=intervals)
        row |= {"share of oracle": _share(item.share_of_oracle), "harm rate": _share(item.harm_rate)}
        rows.append(
            row | {"gap closed": _share(item.gap_closed), "reading": reading, "fallback": _share(item.fallback_rate)}
        )
    return Table.of(rows, keep=("rank",))


def controls_table(board: Leaderboard) -> Table:
    """Return each model's controls and costs."""
    return Table.of(
        [
            {
                "model": item.name,
                "cost of a decision": with_ends(item.cost),
                BLIND: with_ends(item.against_blind, "+.3f"),
                ORDER: _share(item.changed_by_order),
                REPEAT: _share(item.changed_by_repeat),
                "tokens": "-" if item.tokens is None else str(item.tokens),
                "mean latency, s": f"{item.mean_latency_s:.2f}",
            }
            for item in board.standings
        ]
    )


def pairs_table(board: Leaderboard) -> Table:
    """Return the differences between the models."""
    rows = [
        [item.name, item.against, with_ends(item.difference, "+.3f"), "no" if item.difference.covers(0) else "yes"]
        for item in board.pairs
    ]
    what = _title(board.objective) if board.objective else "cost"
    return Table(["model", "minus", f"difference in {what}, {board.pair_confidence:.2%} interval", "significant"], rows)


def headline(board: Leaderboard) -> str:
    """Return the sentences that name the winner and say whether its lead is significant."""
    ranked, objective = [item for item in board.standings if item.rank], board.objective
    if not objective or not ranked:
        return "There is no winner: no model both gave valid actions and met the constraint."
    first = ranked[0]
    result = f"{str(objective).replace('_', ' ')} of {first.objective_value:z.3f}"
    if len(ranked) == 1:
        text = f"{first.name} is the only ranked model, with a {result}, so there is no lead to test for significance."
    elif ranked[1].rank == 1:
        text = f"{first.name} and {ranked[1].name} tie for first, with a {result}, so neither has a significant lead."
    else:
        (pair,) = [item for item in board.pairs if (item.name, item.against) == (first.name, ranked[1].name)]
        verdict = "is not significant" if pair.difference.covers(0) else "is significant"
        text = f"{first.name} wins, with a {result}. "
        text += f"Its lead over {ranked[1].name} ({ranked[1].objective_value:z.3f}) {verdict}."
    better = [
        item.name
        for item in board.comparators
        if item.role == "comparator" and order(objective, item) < order(objective, first)
    ]
    return text + f" These comparators do better than every model: {', '.join(better)}." * bool(better)


def findings(board: Leaderboard) -> list[str]:
    """Return what a reader must know before quoting the leaderboard."""
    notes, best_reference = (
        [],
        max((item.gap_closed or 0 for item in board.comparators if item.role == "reference"), default=0),
    )
    for item in board.standings:
        if item.fallback_rate >= HIGH_FALLBACK_RATE:
            notes.append(
                f"{item.name} fell back in {item.fallback_rate:.0%} of its decisions, which shapes its result."
            )
        notes += beats_the_references(item.name, item.gap_closed, best_reference)
        if item.beats_blind is False:
            notes.append(
                f"{item.name} is not significantly better than with its observation hidden, so this shows no skill."
            )
        if (item.changed_by_order or 0) - (item.changed_by_repeat or 0) >= SENSITIVE_TO_ORDER:
            notes.append(
                f"{item.name} changes {item.changed_by_order:.0%} of its actions when the options are listed in "
                f"reverse, against {_share(item.changed_by_repeat)} in a plain repeat."
            )
    return notes + [f"{name} is unfinished, so its model is not ranked: {why}" for name, why in board.failed.items()]


def terms(*tables: Table) -> dict[str, str]:
    """Return the meaning of each term that some tables use."""
    used = {text for table in tables for text in (*table.header, *(row[0] for row in table.rows))}
    return {term: meaning for term, meaning in TERMS.items() if term in used}


def standings_plot(board: Leaderboard, save: Callable[["Figure"], T], width_in: float = COLUMN_IN) -> T:
    """Plot each model's objective with its interval, beside the comparators."""
    shown, objective = in_order(board)[::-1], board.objective
    assert objective is not None
    with new_figure(width_in, 1.0 + 0.22 * len(shown)) as figure:
        axes = figure.subplots()
        for row, item in enumerate(shown):
            colour, interval = PALETTE[1] if item.role == "model" else "#777777", item.objective_interval
            if interval and interval.low is not None and interval.high is not None and objective.is_average:
                axes.plot([interval.low, interval.high], [row, row], color=colour, linewidth=1)
            is_sound = item.feasible and item.fallback_rate < 1
            axes.plot(
                item.objective_value,
                row,
                "o" if item.role == "model" else "s",
                color=colour,
                mfc=None if is_sound else "white",
                ms=4.5,
            )
        longest = int(LONGEST_LABEL * width_in / COLUMN_IN)
        names = [
            item.name
            if len(item.name) <= longest
            else f"{item.name[: longest // 2]}\u2026{item.name[1 - longest // 2 :]}"
            for item in shown
        ]
        axes.set_yticks(range(len(shown)), names)
        axes.set(
            xlabel=f"{_title(objective)} ({'lower' if objective.sign > 0 else 'higher'} is better)",
            ylim=(-0.6, len(shown) - 0.4),
        )
        figure.supxlabel("Lines: 95% intervals. Grey: comparators.\nHollow: infeasible, or never answered.", size=7)
        return save(figure)


def standings_frame(board: Leaderboard) -> pd.DataFrame:
    """Return a row for each model."""
    rows = [
        item.plain() | {"campaigns": " ".join(item.campaigns), "worst_decision": "#".join(item.worst_decision or ())}
        for item in board.standings
    ]
    frame = pd.json_normalize(rows, sep="_")
    return frame.astype({"rank": "Int64"}) if rows else frame


def write_leaderboard(folder: Location, board: Leaderboard) -> None:
    """Write the leaderboard as a page, a CSV file and a JSON file."""
    ranking, controls = standings_table(board), controls_table(board)
    page = render(
        "leaderboard.html",
        board=board,
        headline=headline(board),
        notes=findings(board),
        rows=list(zip(in_order(board), ranking.rows, strict=True)),
        ranking=ranking,
        controls=controls,
        pairs=pairs_table(board),
        plot=standings_plot(board, data_uri, 7) if board.standings else None,
        terms=terms(ranking, controls),
    )
    files = {"leaderboard.json": readable_json(board.plain()), "leaderboard.csv": frame_csv(standings_frame(board))}
    write_outputs(folder, files | {"leaderboard.html": page.encode(errors="replace")})
