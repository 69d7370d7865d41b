"""A suite's leaderboard in words, tables and files."""

import pandas as pd

from ranpilot.campaign.analysis.leaderboard import Leaderboard
from ranpilot.report.campaign.presenter import with_ends
from ranpilot.report.page import Table, render
from ranpilot.storage.digests import readable_json
from ranpilot.storage.location import Location
from ranpilot.storage.outputs import write_outputs
from ranpilot.storage.tabular import frame_csv

HABIT_SHARE = 0.5
SHORT_COLUMNS = ("model", "cost of a decision", "gap closed", "feasible", "fallback")


def _share(value: float | None) -> str:
    return "-" if value is None else f"{value:.0%}"


def standings_table(board: Leaderboard) -> Table:
    rows = [
        [
            item.name,
            with_ends(item.cost, ".3f"),
            _share(item.matched_regret),
            _share(item.gap_closed),
            "yes" if item.feasible else "no",
            _share(item.fallback_rate),
            with_ends(item.against_blind, "+.3f"),
            _share(item.changed_by_order),
            "-" if item.tokens is None else str(item.tokens),
            f"{item.mean_latency_s:.2f}",
        ]
        for item in board.standings
    ]
    controls = ["less its blind self", "changed by order"]
    return Table(
        [
            "model",
            "cost of a decision",
            "matched regret",
            "gap closed",
            "feasible",
            "fallback",
            *controls,
            "tokens",
            "mean s",
        ],
        rows,
    )


def pairs_table(board: Leaderboard) -> Table:
    rows = [
        [
            item.name,
            item.against,
            with_ends(item.difference, "+.3f"),
            "no" if item.difference.covers(0) else "yes",
        ]
        for item in board.pairs
    ]
    return Table(["model", "minus", f"difference, {board.pair_confidence:.2%} interval", "told apart"], rows)


def findings(board: Leaderboard) -> list[str]:
    notes = [
        f"{item.name} does no better than its blind self: this shows no skill."
        for item in board.standings
        if item.beats_blind is False
    ]
    notes += [
        f"{item.name} changes {item.changed_by_order:.0%} of its actions when the options are listed in reverse."
        for item in board.standings
        if (item.changed_by_order or 0) >= HABIT_SHARE
    ]
    return notes + [f"{name} is unfinished, so its model is not ranked: {why}" for name, why in board.failed.items()]


def standings_frame(board: Leaderboard) -> pd.DataFrame:
    return pd.json_normalize([item.plain() for item in board.standings], sep="_")


def write_leaderboard(folder: Location, board: Leaderboard) -> None:
    page = render(
        "leaderboard.html", board=board, notes=findings(board), tables=[standings_table(board), pairs_table(board)]
    )
    files = {"leaderboard.json": readable_json(board.plain()), "leaderboard.csv": frame_csv(standings_frame(board))}
    write_outputs(folder, files | {"leaderboard.html": page.encode(errors="replace")})
