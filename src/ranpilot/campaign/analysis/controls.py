"""A model against its own controls. Only decisions that were answered in both campaigns count."""

from collections import defaultdict
from statistics import fmean

from ranpilot.campaign.analysis.intervals import Interval, mean_interval
from ranpilot.campaign.analysis.rows import RunRow, rows_by_arm
from ranpilot.campaign.contract import AGENT
from ranpilot.campaign.evidence.verify import Evidence


def _answered(evidence: Evidence) -> dict[str, tuple[RunRow, float]]:
    rows = rows_by_arm(evidence.rows)[AGENT]
    costs = evidence.adapter.run_costs(rows)
    return {row.run_id: (row, cost) for row, cost in zip(rows, costs, strict=True) if row.status == "accepted"}


def share_changed(first: Evidence, second: Evidence) -> float | None:
    """Return the share of the decisions in which two campaigns' actions differ, or None if both answered none."""
    ours, theirs = _answered(first), _answered(second)
    differs = [ours[run][0].action != theirs[run][0].action for run in ours.keys() & theirs.keys()]
    return fmean(differs) if differs else None


def cost_against(repeats: list[Evidence], control: Evidence, confidence: float) -> Interval | None:
    """Return the mean cost of a decision minus that in a control, paired by episode, or None if both answered none."""
    theirs, differences = _answered(control), defaultdict[int, list[float]](list)
    for evidence in repeats:
        for run, (row, cost) in _answered(evidence).items():
            if run in theirs:
                differences[row.episode].append(cost - theirs[run][1])
    return mean_interval(list(map(fmean, differences.values())), confidence) if differences else None
