"""The features of the two models.

They depend on a cell's role and on what one option would do, and never on the other options.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ranpilot.arrays import Floats, are_known_to_differ, greatest, least, mean, median, share
from ranpilot.drivetest.evidence import CLOSE_DB
from ranpilot.drivetest.readers.sheet import Sheet
from ranpilot.drivetest.tables import EVENTS, NO_CELL
from ranpilot.troubleshoot.options import ACTIONS, Option
from ranpilot.troubleshoot.ranker import version_1
from ranpilot.troubleshoot.ranker.effects import effect_of, mechanism, remedies
from ranpilot.troubleshoot.ranker.situation import SERVING, Situation, roles, targets
from ranpilot.troubleshoot.scenarios import Scenario

FEATURE_VERSION = 2
"""Raise it whenever a feature is added, removed or changes its meaning: bundles record it."""
_NEIGHBOR_FEATURES = ("serving_share", "margin_db", "report_lead_db", "a3_offset_db", "dl_prb_pct")
_SUBTYPES = ("", "a2", "a5", "a2a5")


@dataclass
class Features:
    scenario_id: str
    multiple: bool | None
    options: list[Option]
    scenario_names: tuple[str, ...]
    scenario: NDArray[np.float32]
    option_names: tuple[str, ...]
    by_option: NDArray[np.float32]
    """The features of each option, as [option, feature]."""
    facts: dict[str, float]
    """Values that explain the answer. The models do not use them."""


def _symptoms(situation: Situation) -> dict[str, float]:
    """Return each symptom's share of the poor rows.

    Shares do not depend on the drive's length, and can show two faults.
    """
    test, poor, healthy = situation.test, situation.poor, ~situation.is_poor
    drive = test.drive

    def relative(values: Floats) -> Floats:
        return values[poor] / (median(values[healthy]) or np.nan)

    rsrp, sinr, cce, lead = (x[poor] for x in (drive.rsrp_dbm, drive.sinr_db, drive.cce_fail_rate, test.best_margin_db))
    rbs, grants, noisy = relative(drive.rbs), relative(drive.grants), drive.sinr_db[poor] < 5
    carrier, home = test.carrier[poor], test.of_cells(test.cells.arfcn, np.array(situation.roles[SERVING]))
    at_home = ~are_known_to_differ(carrier, home)
    control_fails, few_grants = cce > 0.3, grants < 0.7  # Both are false if the log lacks the column.
    close = np.where(~np.isnan(lead), (test.co_channel_margin_db[poor] >= -CLOSE_DB).sum(axis=1), np.nan)
    handovers = sum(len(item.handover_rows) for item in situation.mobility)
    events = {kind: sum(item.events[kind] for item in situation.mobility) for kind in EVENTS}
    return {
        "median_rsrp_dbm": median(rsrp),
        "least_rsrp_dbm": least(rsrp),
        "rsrp_drop_db": median(drive.rsrp_dbm[healthy]) - median(rsrp),
        "median_sinr_db": median(sinr),
        "least_sinr_db": least(sinr),
        "greatest_cce_fail_rate": greatest(cce),
        "least_rb_ratio": least(rbs[at_home]),
        "least_grant_ratio": least(grants[at_home]),
        "weak_share": share(rsrp < -99, rsrp),
        "noisy_share": share(noisy, sinr),
        "noisy_strong_share": share(noisy & (rsrp >= -99) & at_home, sinr, rsrp),
        "noisy_sinr_db": mean(sinr[noisy & at_home]),
        "noisy_lead_db": mean(lead[noisy & at_home]),
        "outshone_share": share(noisy & (lead > 4), sinr, lead),
        "crowded_share": share(noisy & (abs(lead) <= 4) & (rsrp >= -99), sinr, lead),
        "close_neighbors": mean(close[noisy]),
        "cce_share": share(control_fails, cce),
        "few_rbs_share": share((rbs < 0.5) & at_home, rbs),
        "few_grants_share": share((grants < 0.55) & at_home, grants),
        "starved_share": share((grants < 0.55) & ~control_fails & at_home, grants),
        "unexplained_share": share(~noisy & ~few_grants & at_home, sinr),
        "other_carrier_share": share(~at_home, carrier, home),
        "handovers": min(handovers, 4),
        "handover_returns": min(sum(item.returns for item in situation.mobility), 3),
        **{f"{kind}_events": float(np.minimum(count, 3)) for kind, count in events.items()},
        "unanswered_a3": float(np.clip(events["a3"] - events["handover"], -1, 3)),
    }


def _network(situation: Situation) -> dict[str, float]:
    traffic, serving = situation.evidence.traffic, situation.roles[SERVING]
    others = np.arange(len(situation.test.cells)) != serving
    features = {f"s_{name}": value for name, value in situation.cell(serving).items() if name != "role"}
    for prefix, cell in zip(("n1", "n2"), situation.roles[1:], strict=True):
        evidence = situation.cell(cell)
        features |= {f"{prefix}_{name}": evidence[name] for name in _NEIGHBOR_FEATURES}
    return features | {
        "others_prb_pct": median(traffic["dl_prb_pct"][others]),
        "traffic_age_h": float(np.minimum(median(traffic["age_h"]), 12)),
    }


def _option_rows(situation: Situation, options: list[Option]) -> list[dict[str, float]]:
    rows = []
    for option in options:
        # Either order may name a relation, so its first cell is taken to be the one with the earlier role.
        cells = sorted(
            targets(situation.test, option), key=lambda cell: (cell == NO_CELL, situation.cell(cell)["role"])
        )
        cell, partner = [*cells, NO_CELL, NO_CELL][:2]
        effect, second = effect_of(option, cell, situation), situation.cell(partner)
        relations = situation.test.cells.neighbor_pcis[cell] if partner != NO_CELL else None
        rows.append(
            {
                "action": ACTIONS.index(option.action) if option.action in ACTIONS else -1,
                "subtype": _SUBTYPES.index(option.subtype),
                "amount": option.amount,
                **vars(effect),
                "works": effect.works,
                **situation.cell(cell),
                **{f"partner_{name}": second[name] for name in ("role", "margin_db", "report_lead_db")},
                "already_related": math.nan if relations is None else situation.test.cells.pci[partner] in relations,
            }
        )
    return rows


def featurise(scenario: Scenario, version: int = FEATURE_VERSION, read: Mapping[str, Sheet] | None = None) -> Features:
    """Return a scenario's features. Raise InputError if the scenario cannot be read."""
    test, options = scenario.drive_test(read), scenario.options()
    situation = Situation(test, version_1.roles(test, options) if version == 1 else roles(test))
    rows = _option_rows(situation, options)
    multiple = math.nan if scenario.multiple is None else float(scenario.multiple)
    whole = {"multiple": multiple, **_symptoms(situation), **_network(situation)}
    if version == 1:
        version_1.add_rivals(options, rows)
        whole |= version_1.offer(options, rows)
    else:
        whole |= remedies(situation)
        for option, row in zip(options, rows, strict=True):
            row |= mechanism(option, [*targets(test, option), NO_CELL][0], situation)
    return Features(
        scenario_id=scenario.id,
        multiple=scenario.multiple,
        options=options,
        scenario_names=tuple(whole),
        scenario=np.array(list(whole.values()), np.float32),
        option_names=tuple(rows[0]),
        by_option=np.array([list(row.values()) for row in rows], np.float32),
        facts={
            "poor_rows": len(situation.poor),
            "rows": len(test.drive),
            "poor_mbps": median(test.drive.throughput_mbps[situation.poor]),
            "best_mbps": situation.best_mbps,
        },
    )
