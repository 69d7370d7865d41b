"""The ranking and the statistics behind it, computed from the runs alone."""

import itertools
import math
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, TypeVar

from ranpilot.agent.attempts import main_failure, total_tokens
from ranpilot.campaign.analysis.intervals import CONFIDENCE, Interval, mean_interval, paired_interval
from ranpilot.campaign.analysis.rows import RunRow
from ranpilot.campaign.contract import Contract
from ranpilot.campaign.objective import Measure, Objective
from ranpilot.records import Record


class Performance(Record):
    """How well a sequence of actions meets the objective."""

    objective_value: float
    constraint_value: float | None
    tie_break_value: float | None
    feasible: bool
    feasibility_in_doubt: bool
    """Whether the constraint's interval includes its threshold."""
    objective_interval: Interval
    constraint_interval: Interval | None
    """Both intervals are for the mean over episodes of each episode's own value."""


class ArmSummary(Performance):
    """One arm's result, failures and costs."""

    name: str
    rank: int | None
    """Null for an infeasible arm, a reference, and an arm that always fell back. Exact ties share a rank."""
    is_reference: bool
    """Whether the arm is told something that is hidden from the others, and so is not ranked."""
    runs: int
    constraint_violations: int
    """The number of runs that miss the threshold when taken alone."""
    fallback_rate: float
    fallbacks: int
    invalid_actions: int
    truncated_replies: int
    timeouts: int
    server_errors: int
    failure_classes: dict[str, int]
    main_failure: str | None
    """The most common failure class, with the detail of its first case."""
    model_calls: int
    tool_calls: int
    retries: int
    """The number of requests that the server failed and that were sent again. They are not the model's calls."""
    prompt_tokens: int | None
    completion_tokens: int | None
    reasoning_tokens: int | None
    """The part of `completion_tokens` that the server counted as reasoning."""
    mean_latency_s: float
    max_latency_s: float

    @property
    def got_no_reply(self) -> bool:
        return self.timeouts + self.server_errors == self.runs


class PairedDifference(Record):
    """The differences between two arms, `arm` minus `against`, taken episode by episode."""

    arm: str
    against: str
    objective_difference: Interval
    constraint_difference: Interval | None
    distinguishable: bool
    """Whether the objective's interval excludes zero. If the objective is tied, the tie-break's interval decides."""


class Summary(Record):
    """The content of `summary.json`. A world may add fields of its own."""

    format_version: Literal[3] = 3
    contract: str
    objective: Objective
    episodes: int
    runs: int
    confidence: float
    arms: Sequence[ArmSummary]
    comparisons: Sequence[PairedDifference]


S = TypeVar("S", bound=Summary)


@dataclass(frozen=True)
class Scores:
    """One arm's metrics, for each episode and each run in it."""

    episodes: list[list[Mapping[str, float]]]

    @classmethod
    def of(cls, rows: Sequence[RunRow]) -> "Scores":
        return cls([[row.metrics for row in runs] for _, runs in itertools.groupby(rows, lambda row: row.episode)])

    def _values(self, measure: Measure) -> list[list[float]]:
        return [[metrics[measure.metric] for metrics in episode] for episode in self.episodes]

    def overall(self, measure: Measure) -> float:
        return measure.aggregate(self._values(measure))

    def by_episode(self, measure: Measure) -> list[float]:
        return [measure.aggregate([values]) for values in self._values(measure)]

    def interval(self, measure: Measure) -> Interval:
        return mean_interval(self.by_episode(measure))

    def minus(self, other: "Scores", measure: Measure) -> Interval:
        return paired_interval(self.by_episode(measure), other.by_episode(measure))


def performance(scores: Scores, objective: Objective) -> Performance:
    """Return how well these scores meet the objective."""
    constraint, tie_break = objective.constraint, objective.tie_break
    value, interval = (scores.overall(constraint), scores.interval(constraint)) if constraint else (None, None)
    return Performance(
        objective_value=scores.overall(objective),
        constraint_value=value,
        tie_break_value=scores.overall(tie_break) if tie_break else None,
        feasible=constraint is None or constraint.excess(value) <= 0,
        feasibility_in_doubt=bool(
            constraint and interval and constraint.is_average and interval.covers(constraint.threshold)
        ),
        objective_interval=scores.interval(objective),
        constraint_interval=interval,
    )


def paired_difference(arm: str, against: str, scores: Mapping[str, Scores], objective: Objective) -> PairedDifference:
    """Compare two arms on the same episodes."""
    ours, theirs = scores[arm], scores[against]
    difference = deciding = ours.minus(theirs, objective)
    if objective.tie_break and difference.low == difference.high == 0:
        deciding = ours.minus(theirs, objective.tie_break)
    return PairedDifference(
        arm=arm,
        against=against,
        objective_difference=difference,
        constraint_difference=ours.minus(theirs, objective.constraint) if objective.constraint else None,
        distinguishable=not deciding.covers(0.0),
    )


def _arm(name: str, rows: Sequence[RunRow], objective: Objective, is_reference: bool) -> ArmSummary:
    statuses, constraint = Counter(row.status for row in rows), objective.constraint
    fallbacks = len(rows) - statuses["accepted"]
    return ArmSummary(
        **dict(performance(Scores.of(rows), objective)),
        name=name,
        rank=None,
        is_reference=is_reference,
        runs=len(rows),
        constraint_violations=sum(constraint.excess(row.metrics[constraint.metric]) > 0 for row in rows)
        if constraint
        else 0,
        fallback_rate=fallbacks / len(rows),
        fallbacks=fallbacks,
        invalid_actions=statuses["invalid"],
        truncated_replies=statuses["truncated"],
        timeouts=statuses["timed_out"],
        server_errors=statuses["server_error"],
        failure_classes=dict(sorted(Counter(row.failure_class for row in rows if row.failure_class).items())),
        main_failure=main_failure((row.failure_class, row.failure_detail) for row in rows),
        model_calls=sum(row.model_calls for row in rows),
        tool_calls=sum(row.tool_calls for row in rows),
        retries=sum(row.retries for row in rows),
        prompt_tokens=total_tokens(row.prompt_tokens for row in rows),
        completion_tokens=total_tokens(row.completion_tokens for row in rows),
        reasoning_tokens=total_tokens(row.reasoning_tokens for row in rows),
        mean_latency_s=math.fsum(row.latency_s for row in rows) / len(rows),
        max_latency_s=max(row.latency_s for row in rows),
    )


def ranks(objective: Objective, contenders: Mapping[str, Performance]) -> dict[str, int]:
    """Return the ranks of the feasible contenders, by the objective and then by its tie-break.

    A campaign, `compare`, a suite and the export all rank by this rule.
    """
    tie_sign = objective.tie_break.sign if objective.tie_break else 0
    costs = {
        name: (objective.sign * item.objective_value, tie_sign * (item.tie_break_value or 0))
        for name, item in contenders.items()
        if item.feasible
    }
    return {name: 1 + sum(other < cost for other in costs.values()) for name, cost in costs.items()}


def ranked(summary: S, *, ranks_pure_fallback: bool = False) -> S:
    """Return a summary with its ranks.

    A reference gets none, and neither does an arm that never gave a valid action.
    """
    contenders = {
        arm.name: arm
        for arm in summary.arms
        if not arm.is_reference and (ranks_pure_fallback or arm.fallbacks < arm.runs)
    }
    found = ranks(summary.objective, contenders)
    return summary.replace(arms=[arm.replace(rank=found.get(arm.name)) for arm in summary.arms])


def summarise(contract: Contract, arms: Mapping[str, Sequence[RunRow]], references: Collection[str] = ()) -> Summary:
    """Return the arms' results, ranked. `references` get no rank."""
    objective, scores = contract.objective, {name: Scores.of(rows) for name, rows in arms.items()}
    summary = Summary(
        contract=contract.name,
        objective=objective,
        episodes=contract.episodes,
        runs=sum(map(len, arms.values())),
        confidence=CONFIDENCE,
        arms=[_arm(name, rows, objective, name in references) for name, rows in arms.items()],
        comparisons=[paired_difference(*pair, scores, objective) for pair in itertools.combinations(scores, 2)],
    )
    return ranked(summary)
