"""A suite's models side by side, each against the others, the comparators and its own controls."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean
from typing import Literal

import numpy as np
from pydantic import Field

from ranpilot.agent.attempts import total_tokens
from ranpilot.campaign.analysis.compare import require_paired
from ranpilot.campaign.analysis.controls import cost_against, share_changed
from ranpilot.campaign.analysis.intervals import CONFIDENCE, Interval, in_range, mean_interval
from ranpilot.campaign.analysis.rows import RunRow, rows_by_arm
from ranpilot.campaign.analysis.summary import ArmSummary, Performance, Scores, performance, ranks
from ranpilot.campaign.contract import AGENT
from ranpilot.campaign.evidence.verify import Evidence
from ranpilot.campaign.objective import Objective
from ranpilot.records import Record


class Standing(Record):
    """A model with a prompt, or a comparator. Its figures are over all its repeats."""

    name: str
    rank: int | None = None
    """Null for a model that is infeasible or never gave a valid action, and for a comparator."""
    role: Literal["model", "comparator", "reference"] = "model"
    repeats: int
    cost: Interval
    """The mean cost of a decision. On the link, that is its loss against the best action in hindsight."""
    matched_regret: float | None
    gap_closed: float | None
    reading_accuracy: Interval | None = None
    share_of_oracle: float | None = None
    harm_rate: float | None = None
    objective_value: float
    objective_interval: Interval | None = None
    constraint_value: float | None
    constraint_interval: Interval | None = None
    feasible: bool
    fallback_rate: float
    tokens: int | None
    mean_latency_s: float
    against_blind: Interval | None
    """Its cost minus its cost with the observation hidden."""
    beats_blind: bool | None
    changed_by_order: float | None
    """The share of its actions that change when the options are listed in reverse."""
    changed_by_repeat: float | None = None
    """The share of its actions that change between two plain runs."""
    campaigns: list[str] = Field(default_factory=list)
    """The names of its repeats and controls, which are also their folders."""
    worst_decision: list[str] | None = None
    """The repeat and the run of its most costly decision."""


class Pair(Record):
    """The difference between two models' objectives, `name` minus `against`. In format 1 it is that of their costs."""

    name: str
    against: str
    difference: Interval


class Leaderboard(Record):
    """The content of `leaderboard.json`."""

    format_version: Literal[1, 2] = 2
    contract: str
    objective: Objective | None = None
    pair_confidence: float
    """The confidence of each difference, so that all hold together at 95% (Bonferroni)."""
    standings: list[Standing]
    """The models, with the best first."""
    comparators: list[Standing] = Field(default_factory=list)
    pairs: list[Pair]
    failed: dict[str, str]
    """Why a campaign did not finish or got no reply, by its folder."""


def _mean_of_all(values: Sequence[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if len(known) == len(values) else None


@dataclass
class _Contender:
    """One arm of one or more campaigns."""

    variants: Mapping[str, Evidence]
    arm: str = AGENT

    def __post_init__(self) -> None:
        self.repeats = {name: item for name, item in self.variants.items() if name.startswith("repeat")}
        self.rows = {name: rows_by_arm(item.rows)[self.arm] for name, item in self.repeats.items()}
        self.objective = next(iter(self.repeats.values())).header.contract.objective
        self.arms: list[ArmSummary] = [
            arm for item in self.repeats.values() for arm in item.summary.arms if arm.name == self.arm
        ]

    def by_episode(self, values: Mapping[str, Sequence[float]]) -> list[float]:
        """Return the mean of each episode's values, which are given for each repeat and run."""
        episodes = np.concatenate([[row.episode for row in rows] for rows in self.rows.values()])
        return list((np.bincount(episodes, np.concatenate(list(values.values()))) / np.bincount(episodes)).tolist())

    @cached_property
    def objectives(self) -> list[float]:
        """The objective in each episode, as a mean over the repeats."""
        return list(
            np.mean([Scores.of(rows).by_episode(self.objective) for rows in self.rows.values()], axis=0).tolist()
        )

    @cached_property
    def performance(self) -> Performance:
        """The result of all the repeats' episodes together. An episode's repeats count as one in the intervals."""
        scores, constraint = [Scores.of(rows) for rows in self.rows.values()], self.objective.constraint
        found = performance(Scores([episode for item in scores for episode in item.episodes]), self.objective)
        limited = constraint and mean_interval(
            np.mean([item.by_episode(constraint) for item in scores], axis=0).tolist()
        )
        return found.replace(
            objective_interval=in_range(mean_interval(self.objectives), self.objective.metric),
            constraint_interval=constraint and limited and in_range(limited, constraint.metric),
        )

    def _reading(self) -> Interval | None:
        if all(getattr(arm, "reading_accuracy", None) is None for arm in self.arms):
            return None
        right = {
            name: [float(getattr(row, "is_read_right", False)) for row in rows] for name, rows in self.rows.items()
        }
        return mean_interval(self.by_episode(right)).within(0, 1)

    def standing(self, name: str, confidence: float) -> Standing:
        result, arms, plain = self.performance, self.arms, [*self.repeats.values()]
        costs = {repeat: self.repeats[repeat].adapter.run_costs(rows) for repeat, rows in self.rows.items()}
        runs: list[tuple[float, str, RunRow]] = [
            (cost, repeat, row) for repeat in costs for cost, row in zip(costs[repeat], self.rows[repeat], strict=True)
        ]
        _, worst_repeat, worst_row = max(runs, key=lambda run: run[0])
        blind, reverse, again = map(self.variants.get, ("blind", "reversed", "again"))
        again = plain[1] if len(plain) > 1 else again
        against_blind = cost_against(plain, blind, confidence) if blind else None
        cost = mean_interval(self.by_episode(costs))
        return Standing(
            name=name,
            repeats=len(plain),
            cost=cost.within(0) if min(run[0] for run in runs) >= 0 else cost,
            matched_regret=_mean_of_all([getattr(arm, "matched_regret", None) for arm in arms]),
            gap_closed=_mean_of_all([getattr(arm, "gap_closed", None) for arm in arms]),
            reading_accuracy=self._reading(),
            share_of_oracle=_mean_of_all([getattr(arm, "share_of_oracle", None) for arm in arms]),
            harm_rate=_mean_of_all([getattr(arm, "harm_rate", None) for arm in arms]),
            objective_value=result.objective_value,
            objective_interval=result.objective_interval,
            constraint_value=result.constraint_value,
            constraint_interval=result.constraint_interval,
            feasible=result.feasible,
            fallback_rate=fmean(arm.fallback_rate for arm in arms),
            tokens=total_tokens(count for arm in arms for count in (arm.prompt_tokens, arm.completion_tokens)),
            mean_latency_s=fmean(arm.mean_latency_s for arm in arms),
            against_blind=against_blind,
            beats_blind=(against_blind.mean < 0 and not against_blind.covers(0)) if against_blind else None,
            changed_by_order=share_changed(plain[0], reverse) if reverse else None,
            changed_by_repeat=share_changed(plain[0], again) if again else None,
            campaigns=list(self.variants),
            worst_decision=[worst_repeat, worst_row.run_id],
        )


def _comparators(evidence: Evidence) -> list[Standing]:
    roles = {arm.name: "reference" if arm.is_reference else "comparator" for arm in evidence.summary.arms[1:]}
    found = (_Contender({"repeat": evidence}, name).standing(name, CONFIDENCE) for name in roles)
    return [item.replace(role=roles[item.name], campaigns=[], worst_decision=None) for item in found]


def order(objective: Objective, standing: Standing) -> tuple[bool, float, float]:
    """Return the key by which standings are listed: the feasible by their objective, and then the nearly feasible."""
    excess = objective.constraint.excess(standing.constraint_value) if objective.constraint else 0
    return standing.fallback_rate == 1, max(excess, 0), objective.sign * standing.objective_value


def leaderboard(
    contract: str, campaigns: Mapping[str, Mapping[str, Evidence]], failed: Mapping[str, str]
) -> Leaderboard:
    """Return the leaderboard. `campaigns` is by contender, and then by the name of the repeat or the control."""
    every = [evidence for variants in campaigns.values() for evidence in variants.values()]
    for other in every[1:]:
        require_paired(every[0], other)
    models = {
        name: _Contender(variants)
        for name, variants in campaigns.items()
        if any(key.startswith("repeat") for key in variants)
    }
    comparisons = len(models) * (len(models) - 1) // 2 + sum("blind" in item.variants for item in models.values())
    confidence = 1 - (1 - CONFIDENCE) / max(comparisons, 1)
    board = Leaderboard(contract=contract, pair_confidence=confidence, standings=[], pairs=[], failed=dict(failed))
    if not models:
        return board
    objective, standings = (
        every[0].header.contract.objective,
        [item.standing(name, confidence) for name, item in models.items()],
    )
    found = ranks(objective, {item.name: models[item.name].performance for item in standings if item.fallback_rate < 1})
    standings = [item.replace(rank=found.get(item.name)) for item in standings]
    standings.sort(key=lambda item: (*order(objective, item), item.rank or 0))
    pairs = [
        Pair(
            name=a,
            against=b,
            difference=mean_interval(np.subtract(models[a].objectives, models[b].objectives).tolist(), confidence),
        )
        for a, b in itertools.combinations([item.name for item in standings], 2)
    ]
    return board.replace(objective=objective, standings=standings, comparators=_comparators(every[0]), pairs=pairs)
