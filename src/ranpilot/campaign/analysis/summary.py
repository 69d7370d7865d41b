"""The ranking and the statistics behind it, computed from runs alone."""

import itertools
import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from ranpilot.agent.attempts import main_failure, total_tokens
from ranpilot.campaign.analysis.intervals import CONFIDENCE, Interval, mean_interval, paired_interval
from ranpilot.campaign.analysis.references import best_constant, hindsight_optimum, matched_regrets
from ranpilot.campaign.analysis.rows import RunRow
from ranpilot.campaign.contract import IDEAL_READER, Contract, Measure, Metric, Objective
from ranpilot.campaign.decoding import DecodedRuns
from ranpilot.campaign.outcome_tables import METRICS, Landscape
from ranpilot.link.outcomes import Action
from ranpilot.records import Record

ALWAYS_FAILING = "(always failing)"
Regrets = NDArray[np.float64] | None


class Performance(Record):
    mean_power_budget: float
    mean_predicted_bler: float
    mean_goodput_bps_hz: float
    objective_value: float
    constraint_value: float
    tie_break_value: float
    feasible: bool
    feasibility_in_doubt: bool
    """Whether the constraint's interval includes its threshold."""
    regret: float | None
    """How much worse than the hindsight optimum a feasible result is, as a fraction of it."""
    power_interval: Interval
    bler_interval: Interval
    objective_interval: Interval
    constraint_interval: Interval
    """Both are of the mean over episodes of each episode's own aggregate."""


class ArmSummary(Performance):
    name: str
    rank: int | None
    """Null where infeasible, and for a reference. Exact ties share a rank."""
    runs: int
    constraint_violations: int
    """Runs that, taken alone, miss the threshold."""
    max_relative_power_error: float
    max_negative_power: float
    fallback_rate: float
    fallbacks: int
    invalid_actions: int
    truncated_replies: int
    timeouts: int
    server_errors: int
    failure_classes: dict[str, int]
    main_failure: str | None
    """The commonest failure class, with what was said of its first case."""
    model_calls: int
    tool_calls: int
    retries: int
    """Requests that the server failed and that were sent again. They are not the model's calls."""
    prompt_tokens: int | None
    completion_tokens: int | None
    reasoning_tokens: int | None
    """The part of `completion_tokens` that the server counted as reasoning."""
    mean_latency_s: float
    max_latency_s: float
    is_reference: bool
    """Whether it is told what is hidden, and so is not ranked."""
    matched_regret: float | None
    """How much worse than the hindsight frontier at its own value of the constraint, as a fraction of it."""
    matched_regret_interval: Interval | None
    gap_closed: float | None
    """The share of the matched regret between `lightgbm` and `ideal_reader` that it removes, if near the limit."""
    gap_closed_interval: Interval | None
    mean_estimated_bler: float | None
    measured_bler: float | None
    measured_bler_interval: Interval | None
    """The three are null unless the contract uses `estimated_bler`."""

    @property
    def got_no_reply(self) -> bool:
        return self.timeouts + self.server_errors == self.runs


class ConstantReference(Performance):
    action: Action


class Comparison(Record):
    """Paired differences over episodes, `arm` minus `against`."""

    arm: str
    against: str
    power_difference: Interval
    bler_difference: Interval
    objective_difference: Interval
    constraint_difference: Interval
    distinguishable: bool
    """Whether the objective's interval excludes zero, or the tie-break's where the objective is tied."""


class Summary(Record):
    format_version: Literal[3] = 3
    contract: str
    objective: Objective
    episodes: int
    runs: int
    confidence: float
    arms: list[ArmSummary]
    hindsight_optimum: float | None
    best_constant: ConstantReference
    always_failing: ConstantReference
    """What a model that never gives a valid action would score."""
    comparisons: list[Comparison]


class _Scores:
    """One arm's metrics, [episode, decision, metric]."""

    def __init__(self, values: NDArray[np.float64]) -> None:
        self.values = values

    def overall(self, measure: Measure) -> float:
        return measure.aggregate(self.values[..., METRICS.index(measure.metric)].ravel().tolist())

    def by_episode(self, measure: Measure) -> list[float]:
        return [measure.aggregate(runs) for runs in self.values[..., METRICS.index(measure.metric)].tolist()]


def _mean(metric: Metric) -> Measure:
    return Measure(metric=metric)


def _performance(scores: _Scores, objective: Objective, optimum: float | None) -> Performance:
    constraint, value = objective.constraint, scores.overall(objective)
    feasible = constraint.excess(scores.overall(constraint)) <= 0
    interval = mean_interval(scores.by_episode(constraint))
    return Performance(
        mean_power_budget=scores.overall(_mean("power_budget")),
        mean_predicted_bler=scores.overall(_mean("predicted_bler")),
        mean_goodput_bps_hz=scores.overall(_mean("expected_goodput_bps_hz")),
        objective_value=value,
        constraint_value=scores.overall(constraint),
        tie_break_value=scores.overall(objective.tie_break),
        feasible=feasible,
        feasibility_in_doubt=constraint.aggregation == "mean" and interval.covers(constraint.threshold),
        regret=round(objective.sign * (value - optimum) / abs(optimum), 10) + 0.0 if feasible and optimum else None,
        power_interval=mean_interval(scores.by_episode(_mean("power_budget"))),
        bler_interval=mean_interval(scores.by_episode(_mean("predicted_bler"))),
        objective_interval=mean_interval(scores.by_episode(objective)),
        constraint_interval=interval,
    )


def _comparison(arm: str, against: str, scores: Mapping[str, _Scores], objective: Objective) -> Comparison:
    def difference(measure: Measure) -> Interval:
        return paired_interval(scores[arm].by_episode(measure), scores[against].by_episode(measure))

    deciding = difference(objective)
    if deciding.low == deciding.high == 0:
        deciding = difference(objective.tie_break)
    return Comparison(
        arm=arm,
        against=against,
        power_difference=difference(_mean("power_budget")),
        bler_difference=difference(_mean("predicted_bler")),
        objective_difference=difference(objective),
        constraint_difference=difference(objective.constraint),
        distinguishable=not deciding.covers(0.0),
    )


def _arm(
    name: str,
    rows: Sequence[RunRow],
    result: Performance,
    rank: int | None,
    objective: Objective,
    further: Mapping[str, Any],
) -> ArmSummary:
    statuses = Counter(row.status for row in rows)
    fallbacks, constrained = len(rows) - statuses["accepted"], METRICS.index(objective.constraint.metric)
    return ArmSummary(
        **dict(result),
        **further,
        name=name,
        rank=rank,
        runs=len(rows),
        constraint_violations=sum(objective.constraint.excess(row.values[constrained]) > 0 for row in rows),
        max_relative_power_error=max(row.relative_power_error for row in rows),
        max_negative_power=max(row.negative_power for row in rows),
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


def _with_interval(name: str, interval: Interval | None) -> dict[str, Any]:
    return {name: interval and interval.mean, f"{name}_interval": interval}


def _gap_closed(own: Regrets, numbers_alone: Regrets, ideal: Regrets) -> Interval | None:
    """A ratio of paired means, with its interval by the delta method."""
    if own is None or numbers_alone is None or ideal is None or (gap := (numbers_alone - ideal).mean()) <= 0:
        return None
    closed = (numbers_alone - own).mean() / gap
    return mean_interval((closed + (numbers_alone - own - closed * (numbers_alone - ideal)) / gap).tolist())


def summarise(
    contract: Contract,
    arms: Mapping[str, Sequence[RunRow]],
    landscape: Landscape,
    *,
    comparators: Mapping[str, Sequence[RunRow]] | None = None,
    decoded: DecodedRuns | None = None,
) -> Summary:
    """`arms` holds each arm's runs in slot order. Give `comparators` where they are not among them."""
    objective, shape = contract.objective, (contract.episodes, contract.schedule.decisions, len(METRICS))
    optimum = hindsight_optimum(objective, landscape)
    scores = {name: _Scores(np.array([row.values for row in rows]).reshape(shape)) for name, rows in arms.items()}
    results = {name: _performance(scores[name], objective, optimum) for name in arms}
    references = {item.name for item in contract.comparators if item.supervisor == IDEAL_READER and not comparators}
    yardsticks = [(comparators or arms).get(contract.arm_of(kind) or "") for kind in ("lightgbm", IDEAL_READER)]
    numbers_alone, ideal = (matched_regrets(objective, landscape, rows) if rows else None for rows in yardsticks)

    def further(name: str) -> dict[str, Any]:
        regrets = matched_regrets(objective, landscape, arms[name])
        is_near = objective.constraint.is_near(results[name].constraint_value)
        return {
            "is_reference": name in references,
            **_with_interval("matched_regret", None if regrets is None else mean_interval(regrets.tolist())),
            **_with_interval("gap_closed", _gap_closed(regrets, numbers_alone, ideal) if is_near else None),
            "mean_estimated_bler": scores[name].overall(_mean("estimated_bler")) if contract.uses_decoder else None,
            **_with_interval("measured_bler", decoded.of_arm(arms[name]) if decoded else None),
        }

    costs = {
        name: (objective.sign * result.objective_value, objective.tie_break.sign * result.tie_break_value)
        for name, result in results.items()
        if result.feasible and name not in references
    }
    ranks = {name: 1 + sum(other < cost for other in costs.values()) for name, cost in costs.items()}

    def constant(action: Action) -> _Scores:
        return _Scores(landscape.values[:, :, landscape.actions.index(action)])

    def reference(action: Action) -> ConstantReference:
        return ConstantReference(**dict(_performance(constant(action), objective, optimum)), action=action)

    scores[ALWAYS_FAILING] = constant(contract.fallback)
    return Summary(
        contract=contract.name,
        objective=objective,
        episodes=contract.episodes,
        runs=sum(map(len, arms.values())),
        confidence=CONFIDENCE,
        arms=[
            _arm(name, rows, results[name], ranks.get(name), objective, further(name)) for name, rows in arms.items()
        ],
        hindsight_optimum=optimum,
        best_constant=reference(best_constant(objective, landscape)),
        always_failing=reference(contract.fallback),
        comparisons=[_comparison(arm, other, scores, objective) for arm, other in itertools.combinations(scores, 2)],
    )
