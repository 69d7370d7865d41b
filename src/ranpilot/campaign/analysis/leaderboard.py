"""A suite's models side by side, each against the others and against its own controls."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from ranpilot.agent.attempts import total_tokens
from ranpilot.campaign.analysis.compare import require_paired
from ranpilot.campaign.analysis.intervals import CONFIDENCE, Interval, mean_interval
from ranpilot.campaign.analysis.rows import rows_by_arm
from ranpilot.campaign.contract import AGENT
from ranpilot.campaign.evidence.verify import Evidence
from ranpilot.records import Record


class Standing(Record):
    """A model with a prompt. Its figures are means over its repeats."""

    name: str
    repeats: int
    cost: Interval
    """Of a decision, with the constraint at its price. Unlike matched regret, no constant action can game it."""
    matched_regret: float | None
    gap_closed: float | None
    objective_value: float
    constraint_value: float | None
    feasible: bool
    fallback_rate: float
    tokens: int | None
    mean_latency_s: float
    against_blind: Interval | None
    """Its cost less that with the observation blanked."""
    beats_blind: bool | None
    changed_by_order: float | None
    """The share of its actions that change when the options are listed in reverse."""


class Pair(Record):
    name: str
    against: str
    difference: Interval


class Leaderboard(Record):
    format_version: Literal[1] = 1
    contract: str
    pair_confidence: float
    """Of each difference, so that all hold together at 95% (Bonferroni)."""
    standings: list[Standing]
    pairs: list[Pair]
    failed: dict[str, str]
    """By folder, why a campaign did not finish or got no reply."""


def _share_changed(first: Evidence, second: Evidence) -> float:
    """Return the share of the decisions that both campaigns reached in which their actions differ."""
    ours, theirs = ({row.run_id: row.action for row in rows_by_arm(item.rows)[AGENT]} for item in (first, second))
    return _mean([action != theirs[run_id] for run_id, action in ours.items() if run_id in theirs])


def _scores(evidence: Evidence) -> NDArray[np.float64]:
    return np.array(evidence.adapter.episode_costs(rows_by_arm(evidence.rows)[AGENT]))


def _repeats(variants: Mapping[str, Evidence]) -> list[Evidence]:
    return [evidence for variant, evidence in variants.items() if variant.startswith("repeat")]


def _mean(values: Sequence[float]) -> float:
    return float(np.mean(values))


def _mean_of_all(values: Sequence[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return _mean(known) if len(known) == len(values) else None


def _standing(name: str, variants: Mapping[str, Evidence], scores: NDArray[np.float64], confidence: float) -> Standing:
    repeats, blind, reverse = _repeats(variants), variants.get("blind"), variants.get("reversed")
    arms = [item.summary.arms[0] for item in repeats]
    against_blind = mean_interval((scores - _scores(blind)).tolist(), confidence) if blind else None
    return Standing(
        name=name,
        repeats=len(repeats),
        cost=mean_interval(scores.tolist()),
        matched_regret=_mean_of_all([getattr(arm, "matched_regret", None) for arm in arms]),
        gap_closed=_mean_of_all([getattr(arm, "gap_closed", None) for arm in arms]),
        objective_value=_mean([arm.objective_value for arm in arms]),
        constraint_value=_mean_of_all([arm.constraint_value for arm in arms]),
        feasible=all(arm.feasible for arm in arms),
        fallback_rate=_mean([arm.fallback_rate for arm in arms]),
        tokens=total_tokens(count for arm in arms for count in (arm.prompt_tokens, arm.completion_tokens)),
        mean_latency_s=_mean([arm.mean_latency_s for arm in arms]),
        against_blind=against_blind,
        beats_blind=(against_blind.mean < 0 and not against_blind.covers(0)) if against_blind else None,
        changed_by_order=_share_changed(repeats[0], reverse) if reverse else None,
    )


def leaderboard(
    contract: str, campaigns: Mapping[str, Mapping[str, Evidence]], failed: Mapping[str, str]
) -> Leaderboard:
    """`campaigns` is by contender and then by variant."""
    every = [evidence for variants in campaigns.values() for evidence in variants.values()]
    for other in every[1:]:
        require_paired(every[0], other)
    scores = {
        name: np.mean(list(map(_scores, repeats)), axis=0)
        for name, variants in campaigns.items()
        if (repeats := _repeats(variants))
    }
    names = sorted(scores, key=lambda name: scores[name].mean())
    pairs = list(itertools.combinations(names, 2))
    confidence = 1 - (1 - CONFIDENCE) / max(len(pairs) + sum("blind" in campaigns[name] for name in names), 1)
    return Leaderboard(
        contract=contract,
        pair_confidence=confidence,
        standings=[_standing(name, campaigns[name], scores[name], confidence) for name in names],
        pairs=[
            Pair(name=a, against=b, difference=mean_interval((scores[a] - scores[b]).tolist(), confidence))
            for a, b in pairs
        ],
        failed=dict(failed),
    )
