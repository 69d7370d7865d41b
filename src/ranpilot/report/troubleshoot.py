"""Troubleshooting and training results as tables and a plot."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from ranpilot.agent.attempts import HIGH_FALLBACK_RATE
from ranpilot.report.page import Table, data_uri, new_figure
from ranpilot.troubleshoot.outputs import RunSummary, Score
from ranpilot.troubleshoot.ranker.experiment import TrainingResult
from ranpilot.troubleshoot.ranker.training import Prediction

MAX_LISTED = 20
CLEARLY_WORSE = 0.05
MAX_TEMPLATES_PLOTTED = 18


def counts_table(name: str, counts: Mapping[str, int]) -> Table:
    return Table([name, "count"], [[key, str(count)] for key, count in counts.items()])


def problem_lines(problems: Mapping[str, str]) -> list[str]:
    """Return a line for each problem, with the scenarios that have it."""
    by_problem: dict[str, list[str]] = {}
    for scenario_id, problem in problems.items():
        by_problem.setdefault(problem, []).append(scenario_id)
    lines = [
        f"scenario {ids[0]}{f' and {len(ids) - 1} more' if ids[1:] else ''}: {problem}"
        for problem, ids in by_problem.items()
    ]
    return lines[:MAX_LISTED] + [f"and {len(lines) - MAX_LISTED} more problems"] * (len(lines) > MAX_LISTED)


def score_line(score: Score) -> str:
    missing = f" {score.unanswered} of them have no prediction and score zero." if score.unanswered else ""
    return (
        f"IoU {score.iou:.4f}, exact match {score.exact_match:.4f}, on {score.scenarios} labelled scenarios.{missing}"
    )


def fallback_alerts(summary: RunSummary) -> list[str]:
    if not summary.reviewed or (rate := summary.failed_reviews / summary.reviewed) < HIGH_FALLBACK_RATE:
        return []
    return [
        f"The model gave no valid answer in {rate:.0%} of its reviews ({summary.failed_reviews} of "
        f"{summary.reviewed}), so the ranker's answers stand there. Main cause: {summary.main_failure}"
    ]


def agent_line(summary: RunSummary) -> str:
    """Return what the model did, and how much it was allowed to do."""
    deeds = f"It made {summary.model_calls} calls and changed {len(summary.changed_by_agent)} answers."
    choice = f"The model had a choice in {summary.choices} of {summary.scenarios} scenarios"
    return f"{choice}: it may only pick an option that the ranker scores nearly as high as its own. {deeds}"


def training_table(result: TrainingResult) -> Table:
    rows = [*enumerate(result.folds), ("all", result.overall)]
    return Table(
        ["fold", *result.overall],
        [
            [str(fold), *(f"{v:.0f}" if k == "scenarios" else f"{v:.4f}" for k, v in found.items())]
            for fold, found in rows
        ],
    )


def held_out_table(result: TrainingResult) -> Table:
    rows = [
        [item.data, str(item.scenarios), f"{item.new_iou:.3f}", f"{item.shipped_iou:.3f}"] for item in result.held_out
    ]
    return Table(["held-out data", "scenarios", "IoU of the new bundle", "IoU of the shipped bundle"], rows)


def training_alerts(result: TrainingResult) -> list[str]:
    """Return a warning for each set of scenarios on which the new bundle is clearly worse than the shipped one."""
    return [
        f"The new bundle is worse than the shipped one on {item.data}: {item.new_iou:.2f} against "
        f"{item.shipped_iou:.2f}. Train without --simulated to keep what the shipped one knows."
        for item in result.held_out
        if item.new_iou < item.shipped_iou - CLEARLY_WORSE
    ]


def confusion_plot(predictions: Sequence[Prediction]) -> str:
    """Out-of-fold templates, true against predicted. Rare ones are pooled."""
    common = [name for name, _ in Counter(item.template for item in predictions).most_common(MAX_TEMPLATES_PLOTTED)]
    names, index = [*common, "other"], {name: place for place, name in enumerate(common)}
    counts = np.zeros((len(names), len(names)), dtype=int)
    for item in predictions:
        counts[index.get(item.template, -1), index.get(item.predicted_template, -1)] += 1
    shares = counts / counts.sum(axis=1, keepdims=True).clip(1)
    with new_figure(9, 8.5) as figure:
        axes = figure.subplots()
        axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
        for y, x in zip(*counts.nonzero(), strict=True):
            colour = "white" if shares[y, x] > 0.5 else "black"
            axes.text(float(x), float(y), str(counts[y, x]), ha="center", va="center", size=7, color=colour)
        axes.set_xticks(range(len(names)), names, rotation=60, ha="right", rotation_mode="anchor")
        axes.set_yticks(range(len(names)), names)
        axes.set(xlabel="predicted template", ylabel="true template", title="Out-of-fold confusion")
        return data_uri(figure)
