"""Labelled scenarios in the organisers' format, broader than theirs. A score on these is not a score on real data."""

import itertools
from typing import Any, Literal

import numpy as np

from ranpilot.troubleshoot.options import join_ids
from ranpilot.troubleshoot.simulator.faults import CAPACITY_FAULTS, FAULTS, MOVING_FAULTS, PHASE_1_SIZES, SEVERAL_SIZES
from ranpilot.troubleshoot.simulator.menu import build_menu
from ranpilot.troubleshoot.simulator.output import write_tables
from ranpilot.troubleshoot.simulator.scene import N1, N2, N3, S, Scene

Phase = Literal["1", "2", "mixed"]
CUT_SHARE = 0.3
SEVERAL_SHARE = 0.4
_QUESTIONS = {
    False: "Throughput dropped during this 5G drive test. Select the most appropriate change.",
    True: "Throughput dropped during this 5G drive test. Select two to four changes.",
}
_PAIRS = [
    pair for pair in itertools.combinations(FAULTS, 2) if "insufficient" not in pair and pair[0] not in MOVING_FAULTS
]


def _plan(rng: np.random.Generator, phase: int) -> list[tuple[str, int]]:
    """Draw a scenario's faults, each with the number of options that it adds to the answer."""
    family = str(rng.choice(list(FAULTS)))
    if phase == 1:
        return [(family, PHASE_1_SIZES.get(family, 1))]
    if rng.random() >= SEVERAL_SHARE:
        return [(family, 1)]
    if rng.random() < 0.3:
        family = str(rng.choice(list(SEVERAL_SIZES)))
        return [(family, int(rng.choice(SEVERAL_SIZES[family])))]
    return [(family, 2 if family in SEVERAL_SIZES else 1) for family in _PAIRS[rng.integers(len(_PAIRS))]]


def _windows(rng: np.random.Generator, families: list[str]) -> tuple[int, list[np.ndarray]]:
    """Draw the drive's length and each fault's rows.

    A capacity fault may share its rows with a radio fault on the serving cell.
    """
    stretch = int(rng.choice([1, 1, 1, 2, 4]))
    start, windows = int(rng.integers(2, 4 * stretch + 1)), list[np.ndarray]()
    can_share = families[0] in CAPACITY_FAULTS and not {"early_interfreq_handover", "server"} & set(families)
    for _ in families:
        if windows and can_share and rng.random() < 0.5:
            windows.append(windows[0])
            continue
        windows.append(np.arange(start, start + rng.integers(4, 4 + 4 * stretch)))
        start = windows[-1][-1] + 1 + int(rng.integers(1, 4 * stretch + 1))
    return start + 1, windows


def _add_decoys(scene: Scene, families: list[str], poor: np.ndarray) -> None:
    """Add distractions: odd settings on unrelated cells, harmless handovers, a stray dip in throughput, and old
    counters.
    """
    rng = scene.rng
    for cell in scene.cells[N2 if "ping_pong" in families else N1 :]:
        if rng.random() < 0.12:
            cell.a3_offset_db = float(rng.choice([1, 5]))
        if rng.random() < 0.05:
            cell.a2_threshold_dbm = -95
    if rng.random() < 0.1:
        scene.cells[N3].counters |= {"dl_prb_pct": rng.uniform(70, 95), "cce_success_pct": rng.uniform(30, 95)}
    if rng.random() < 0.08 and not {"congestion", "insufficient"} & set(families):
        scene.traffic_age_h = 24
    if set(families) <= {*CAPACITY_FAULTS, "insufficient"}:
        if rng.random() < 0.6:
            scene.log(int(rng.choice(poor)), "EventA3", "HandoverAttempt")
            scene.sinr_db[poor[len(poor) // 2] :] = scene.around(
                np.arange(poor[len(poor) // 2], scene.rows), 8, 12, 2.5
            )
        if rng.random() < 0.15:
            scene.hand_over(poor[-1] + 1, N1)
            scene.settle_on(poor[-1] + 1, N1)
    if rng.random() < 0.1:
        scene.loss[rng.integers(scene.rows)] *= 0.4
    if rng.random() < 0.08 and poor[0] > 2 and (scene.serving[: poor[0]] == S).all():
        scene.serving[0] = len(scene.cells) - 1 if "early_interfreq_handover" not in families else N3
        scene.level_dbm[scene.serving[0], 0] = scene.level_dbm[S, 0] + 2


def simulate_scenario(seed: int, index: int, phase: Phase = "mixed") -> dict[str, Any]:
    """Return one labelled scenario.

    It depends only on the seed and the index, so any part of a set can be made on any worker.
    """
    rng = np.random.default_rng([seed, index])
    number = int(rng.choice([1, 2], p=[0.35, 0.65])) if phase == "mixed" else int(phase)
    plan = _plan(rng, number)
    families = [family for family, _ in plan]
    rows, windows = _windows(rng, families)
    scene = Scene(rng, number, rows)
    for cell in scene.cells:
        cell.neighbors = [other.relation for other in scene.cells if other is not cell]
    if number == 2 and rng.random() < 0.2:
        scene.offered = [S, N1, N2]
    fixes = [fix for (name, size), rows in zip(plan, windows, strict=True) for fix in FAULTS[name](scene, rows, size)]
    poor = np.unique(np.concatenate(windows))
    _add_decoys(scene, families, poor)
    menu = build_menu(scene, fixes)
    labels = {f"C{place}": str(label) for place, label in enumerate(rng.permutation(list(menu)), 1)}
    return {
        "scenario_id": f"simulated-{phase}-{seed}-{index}",
        "tag": "multiple-answer" if len(fixes) > 1 else "single-answer",
        "task": {
            "description": _QUESTIONS[len(fixes) > 1],
            "options": [{"id": option_id, "label": label} for option_id, label in labels.items()],
        },
        "answer": join_ids([option_id for option_id, label in labels.items() if menu[label]]),
        "context": {"description": "Simulated by ranpilot.", "phase": number, "faults": families},
        "data": write_tables(scene, poor, cut=rng.random() < CUT_SHARE),
    }
