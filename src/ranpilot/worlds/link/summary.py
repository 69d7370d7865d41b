"""What the link adds to a campaign's summary: its usual metrics, and comparisons with the hindsight optimum."""

from collections.abc import Sequence
from itertools import combinations, groupby
from statistics import fmean
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from ranpilot.campaign.adapter import Arms
from ranpilot.campaign.analysis.intervals import Interval, mean_interval
from ranpilot.campaign.analysis.summary import (
    ArmSummary,
    PairedDifference,
    Performance,
    Scores,
    Summary,
    paired_difference,
    performance,
    summarise,
)
from ranpilot.campaign.objective import Measure
from ranpilot.link.outcomes import Action
from ranpilot.worlds.link.contract import IDEAL_READER, METRICS, OUTAGE_BLER, REFERENCES, LinkContract, LinkObjective
from ranpilot.worlds.link.decoding import DecodedRuns
from ranpilot.worlds.link.landscape import Landscape
from ranpilot.worlds.link.records import LinkRow
from ranpilot.worlds.link.references import best_constant, hindsight_optimum, matched_regrets

ALWAYS_FAILING = "(always failing)"
Regrets = NDArray[np.float64] | None
_POWER, _BLER = Measure(metric="power_budget"), Measure(metric="predicted_bler")


class LinkPerformance(Performance):
    """The link's usual figures, whatever the objective is."""

    constraint_value: float
    tie_break_value: float
    constraint_interval: Interval
    mean_power_budget: float
    mean_predicted_bler: float
    mean_goodput_bps_hz: float
    power_interval: Interval
    bler_interval: Interval
    regret: float | None
    """How much worse a feasible result is than the hindsight optimum, as a fraction of that."""


class LinkArmSummary(LinkPerformance, ArmSummary):
    """One arm's result on the link."""

    max_relative_power_error: float
    max_negative_power: float
    matched_regret: float | None
    """The regret against the hindsight optimum at the arm's own value of the constraint, as a fraction."""
    matched_regret_interval: Interval | None
    gap_closed: float | None
    """Its matched regret on a scale from `lightgbm` (0) to `ideal_reader` (1). Null far from the constraint's limit."""
    gap_closed_interval: Interval | None
    mean_estimated_bler: float | None
    measured_bler: float | None
    measured_bler_interval: Interval | None
    """These three are null unless the contract uses `estimated_bler`."""
    outage_rate: float
    """The share of the runs whose predicted BLER is over `OUTAGE_BLER`."""
    reading_accuracy: float | None
    reading_accuracy_interval: Interval | None
    """The share of the runs whose announced shift the arm stated, to the nearest dB. A fallback counts as wrong."""
    reading_by_kind: dict[str, float]
    """That share for each kind of notice. It is empty, and the two above are null, for an arm that states no shifts."""


class ConstantReference(LinkPerformance):
    """The result of holding one action throughout."""

    action: Action


class LinkDifference(PairedDifference):
    """Paired differences, with those of power and predicted BLER."""

    power_difference: Interval
    bler_difference: Interval


class LinkSummary(Summary):
    """The summary of a campaign on the link."""

    objective: LinkObjective
    arms: list[LinkArmSummary]
    comparisons: list[LinkDifference]
    hindsight_optimum: float | None
    best_constant: ConstantReference
    always_failing: ConstantReference
    """What a model that never gives a valid action would score."""


def _figures(scores: Scores, result: Performance, objective: LinkObjective, optimum: float | None) -> dict[str, Any]:
    regret = None
    if result.feasible and optimum:
        regret = round(objective.sign * (result.objective_value - optimum) / abs(optimum), 10) + 0.0
    return {
        **dict(result),
        "mean_power_budget": scores.overall(_POWER),
        "mean_predicted_bler": scores.overall(_BLER),
        "mean_goodput_bps_hz": scores.overall(Measure(metric="expected_goodput_bps_hz")),
        "power_interval": scores.interval(_POWER),
        "bler_interval": scores.interval(_BLER),
        "regret": regret,
    }


def _with_interval(name: str, interval: Interval | None) -> dict[str, Any]:
    return {name: interval and interval.mean, f"{name}_interval": interval}


def _gap_closed(own: Regrets, numbers_alone: Regrets, ideal: Regrets) -> Interval | None:
    """Return a ratio of paired means, with its interval by the delta method."""
    if own is None or numbers_alone is None or ideal is None or (gap := (numbers_alone - ideal).mean()) <= 0:
        return None
    closed = (numbers_alone - own).mean() / gap
    return mean_interval((closed + (numbers_alone - own - closed * (numbers_alone - ideal)) / gap).tolist())


def _reading(rows: Sequence[LinkRow]) -> dict[str, Any]:
    if all(row.expected_shift_db is None for row in rows):
        return _with_interval("reading_accuracy", None) | {"reading_by_kind": {}}
    by_episode = [fmean(row.is_read_right for row in own) for _, own in groupby(rows, lambda row: row.episode)]
    kinds = sorted({row.slot.notice_kind or "" for row in rows})
    by_kind = {kind: fmean(row.is_read_right for row in rows if row.slot.notice_kind == kind) for kind in kinds}
    return _with_interval("reading_accuracy", mean_interval(by_episode).within(0, 1)) | {"reading_by_kind": by_kind}


def _constant_scores(landscape: Landscape, action: Action) -> Scores:
    episodes = landscape.values[:, :, landscape.actions.index(action)].tolist()
    return Scores([[dict(zip(METRICS, run, strict=True)) for run in episode] for episode in episodes])


def summarise_link(
    contract: LinkContract,
    arms: Arms,
    landscape: Landscape,
    comparators: Arms | None = None,
    decoded: DecodedRuns | None = None,
) -> LinkSummary:
    """Rank arms on the link. Give `comparators` if they are not among `arms`, since gap closed needs them."""
    objective, optimum = contract.objective, hindsight_optimum(contract.objective, landscape)
    references = {item.name for item in contract.comparators if item.supervisor in REFERENCES and not comparators}
    common, scores = summarise(contract, arms, references), {name: Scores.of(rows) for name, rows in arms.items()}
    scale = [(comparators or arms).get(contract.arm_of(kind) or "") for kind in ("lightgbm", IDEAL_READER)]
    numbers_alone, ideal = (matched_regrets(objective, landscape, rows) if rows else None for rows in scale)

    def link_arm(arm: ArmSummary) -> LinkArmSummary:
        rows, own = cast(Sequence[LinkRow], arms[arm.name]), scores[arm.name]
        regrets = matched_regrets(objective, landscape, rows)
        is_near = objective.constraint.is_near(own.overall(objective.constraint))
        return LinkArmSummary(
            **_figures(own, arm, objective, optimum),
            max_relative_power_error=max(row.relative_power_error for row in rows),
            max_negative_power=max(row.negative_power for row in rows),
            **_with_interval("matched_regret", None if regrets is None else mean_interval(regrets.tolist())),
            **_with_interval("gap_closed", _gap_closed(regrets, numbers_alone, ideal) if is_near else None),
            mean_estimated_bler=own.overall(Measure(metric="estimated_bler")) if contract.uses_decoder else None,
            **_with_interval("measured_bler", decoded.of_arm(rows) if decoded else None),
            outage_rate=sum(row.metrics["predicted_bler"] > OUTAGE_BLER for row in rows) / len(rows),
            **_reading(rows),
        )

    def constant(action: Action) -> ConstantReference:
        own = _constant_scores(landscape, action)
        return ConstantReference(**_figures(own, performance(own, objective), objective, optimum), action=action)

    def difference(arm: str, against: str) -> LinkDifference:
        return LinkDifference(
            **dict(paired_difference(arm, against, scores, objective)),
            power_difference=scores[arm].minus(scores[against], _POWER),
            bler_difference=scores[arm].minus(scores[against], _BLER),
        )

    scores[ALWAYS_FAILING] = _constant_scores(landscape, contract.fallback)
    return LinkSummary(
        **{name: value for name, value in common if name not in ("arms", "comparisons")},
        arms=list(map(link_arm, common.arms)),
        comparisons=[difference(*pair) for pair in combinations(scores, 2)],
        hindsight_optimum=optimum,
        best_constant=constant(best_constant(objective, landscape)),
        always_failing=constant(contract.fallback),
    )
