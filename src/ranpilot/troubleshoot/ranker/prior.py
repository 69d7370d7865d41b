"""The ranker's answer with its evidence, in the form that the agent and the trace use."""

import math
import time
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ranpilot.errors import InputError
from ranpilot.records import Record
from ranpilot.troubleshoot.options import Option, join_ids
from ranpilot.troubleshoot.ranker.features import Features, featurise
from ranpilot.troubleshoot.ranker.model import Ranker, Ranking
from ranpilot.troubleshoot.scenarios import Scenario, read_tables

_PHRASES = {
    "median_rsrp_dbm": "RSRP {:.0f} dBm",
    "median_sinr_db": "SINR {:.1f} dB",
    "least_rb_ratio": "resource blocks down to {:.0%} of healthy",
    "least_grant_ratio": "grants down to {:.0%} of healthy",
    "greatest_cce_fail_rate": "CCE failure rate up to {:.2f}",
    "handovers": "handovers {:.0f}",
    "handover_returns": "handovers straight back {:.0f}",
    "a3_events": "A3 reports {:.0f}",
    "a5_events": "A5 reports {:.0f}",
    "reestablishment_events": "re-establishments {:.0f}",
    "noisy_lead_db": "best neighbour {:+.1f} dB against the serving cell",
    "other_carrier_share": "{:.0%} of the poor samples on another carrier",
    "s_dl_prb_pct": "serving cell's PRB load {:.0f}%",
    "others_prb_pct": "other cells' load {:.0f}%",
    "traffic_age_h": "traffic counters {:.0f} h or more from the drive",
    "serving_share": "the cell serves {:.0%} of the poor samples",
    "margin_db": "it is {:+.1f} dB against the serving cell",
    "report_lead_db": "{:+.1f} dB in measurement reports",
    "partner_margin_db": "the other cell is {:+.1f} dB against it",
    "power_headroom_db": "power headroom {:.0f} dB",
    "azimuth_error_deg": "it points {:.0f} degrees off the road",
    "excess_tilt_deg": "its tilt is {:+.0f} degrees against the road",
    "a3_offset_db": "A3 offset {:g} dB",
    "a2_threshold_dbm": "A2 threshold {:.0f} dBm",
    "a5_threshold_dbm": "A5 threshold {:.0f} dBm",
    "level_change_db": "its level there moves by {:+.1f} dB",
    "pdcch_symbols": "PDCCH symbols {:.0f}",
    "cce_success_pct": "CCE success {:.0f}%",
    "dl_prb_pct": "its PRB load {:.0f}%",
}
_OVERLAP = (("noisy_lead_db", "handover_returns"), ("serving_share", "margin_db", "report_lead_db"))
# For each action: what bears on it in the whole scenario, and about its target.
_RELEVANT: dict[str, tuple[tuple[str, ...], tuple[str, ...]]] = {
    "server": (("least_grant_ratio", "greatest_cce_fail_rate", "least_rb_ratio"), ()),
    "insufficient": (("least_rb_ratio", "s_dl_prb_pct", "others_prb_pct", "traffic_age_h"), ()),
    "pdcch": (("greatest_cce_fail_rate", "least_grant_ratio"), ("serving_share", "pdcch_symbols", "cce_success_pct")),
    "inc_power": ((), ("serving_share", "power_headroom_db")),
    "dec_power": _OVERLAP,
    "tilt_down": _OVERLAP,
    "tilt_up": (("least_rb_ratio", "s_dl_prb_pct"), ("serving_share", "dl_prb_pct", "excess_tilt_deg")),
    "azimuth": ((), ("serving_share", "azimuth_error_deg")),
    "inc_a3": (("handovers", "handover_returns"), ("serving_share", "a3_offset_db")),
    "dec_a3": (("noisy_lead_db", "handovers"), ("serving_share", "a3_offset_db")),
    "a2a5": (("other_carrier_share", "a5_events"), ("a2_threshold_dbm", "a5_threshold_dbm")),
    "neighbor": (("a3_events", "handovers", "reestablishment_events"), ("serving_share", "partner_margin_db")),
}


class Candidate(Record):
    id: str
    label: str
    action: str
    score: float
    evidence: dict[str, float]
    """The measurements that bear on it. They are left out for an option that is not in the running."""


class Prior(Record):
    prediction: list[str]
    reason: str
    top_templates: dict[str, float]
    symptoms: dict[str, float]
    options: list[Candidate]
    ambiguity_groups: list[list[str]]
    """For each chosen kind of action, the options that differ only in target, amount, subtype or symbol count."""


class Scored(Record):
    scenario_id: str
    prior: Prior | None
    error: str | None
    seconds: float


def _known(values: dict[str, float], names: Sequence[str]) -> dict[str, float]:
    return {name: round(values[name], 2) for name in names if math.isfinite(values.get(name, math.nan))}


def _phrases(values: dict[str, float]) -> str:
    return ", ".join(_PHRASES[name].format(value) for name, value in values.items() if name in _PHRASES)


def make_prior(features: Features, ranking: Ranking) -> Prior:
    whole = dict(zip(features.scenario_names, features.scenario.tolist(), strict=True))
    actions, column = sorted({features.options[index].action for index in ranking.chosen}), features.option_names.index

    def evidence(option: Option, score: float, row: NDArray[np.float32]) -> dict[str, float]:
        if not score and option.action not in actions:
            return {}
        names = (*_RELEVANT.get(option.action, ((), ()))[1], "gap_left", "margin_left", "level_change_db")
        return _known({name: float(row[column(name)]) for name in names if name in features.option_names}, names)

    scores = [round(score, 4) for score in ranking.scores]
    candidates = [
        Candidate(
            id=option.id, label=option.label, action=option.action, score=score, evidence=evidence(option, score, row)
        )
        for option, score, row in zip(features.options, scores, features.by_option, strict=True)
    ]
    chosen = [candidates[index] for index in ranking.chosen]
    symptoms = _known(whole, ["median_rsrp_dbm", "median_sinr_db", *(n for a in actions for n in _RELEVANT[a][0])])
    facts = features.facts
    drop = f"Throughput is {facts['poor_mbps']:.0f} Mbps, against {facts['best_mbps']:.0f} at best,"
    sentences = [
        f"{drop if math.isfinite(facts['poor_mbps']) else 'SINR is low'} in {facts['poor_rows']:.0f} of "
        f"{facts['rows']:.0f} samples. There: {_phrases(symptoms) or 'nothing else was measured'}.",
        *(
            f"{item.id} ({' '.join(item.label.split()).rstrip('.')}) scores {item.score:.2f}"
            f"{': ' if _phrases(item.evidence) else ''}{_phrases(item.evidence)}."
            for item in chosen
        ),
    ]
    groups = ([item.id for item in candidates if item.action == action] for action in actions)
    return Prior(
        prediction=join_ids(item.id for item in chosen).split("|"),
        reason=" ".join(sentences),
        top_templates={"|".join(template): round(probability, 4) for template, probability in ranking.templates},
        symptoms=symptoms,
        options=candidates,
        ambiguity_groups=[group for group in groups if len(group) > 1],
    )


def score_scenarios(scenarios: Sequence[Scenario], ranker: Ranker) -> list[Scored]:
    """Score scenarios in a batch.

    An error in one does not affect the others. Each is charged its own time and a share of the batch's.
    """
    features: dict[str, Features] = {}
    errors, seconds = {}, {}
    all_started = time.perf_counter()
    for scenario, read in read_tables(scenarios):
        started = time.perf_counter()
        try:
            features[scenario.id] = featurise(scenario, ranker.feature_version, read)
        except InputError as error:
            errors[scenario.id] = str(error)
        except Exception as error:
            errors[scenario.id] = f"its tables could not be analysed ({type(error).__name__}: {error})"
        seconds[scenario.id] = time.perf_counter() - started
    priors = {}
    for item, ranking in zip(features.values(), ranker.rank(list(features.values())), strict=True):
        if ranking.chosen:
            priors[item.scenario_id] = make_prior(item, ranking)
        else:
            errors[item.scenario_id] = "none of its options is a recognised action"
    shared = (time.perf_counter() - all_started - sum(seconds.values())) / max(len(scenarios), 1)
    return [
        Scored(
            scenario_id=item.id, prior=priors.get(item.id), error=errors.get(item.id), seconds=seconds[item.id] + shared
        )
        for item in scenarios
    ]
