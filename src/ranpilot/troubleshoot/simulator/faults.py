"""The ten fault families. To add one, write a `Fault` and list it in `FAULTS`.

Each adds its symptoms to some rows of a healthy scene, and returns the answer. `size` is the number of options wanted:
1, 2, or 4 for all that the fault has.
"""

import math
from collections.abc import Callable

import numpy as np

from ranpilot.drivetest.simulated.cell import LOW_BAND
from ranpilot.troubleshoot.simulator.scene import N1, N2, N3, Fix, S, Scene

ONE_THRESHOLD_SHARE = 0.65
"""The share of single answers about A2 and A5 in which only one is wrong.

In the rest both are, and only one amount is enough.
"""
Fault = Callable[[Scene, np.ndarray, int], list[Fix]]


def _interfere(scene: Scene, rows: np.ndarray, lead_db: np.ndarray, sinr_db: np.ndarray) -> None:
    """Weaken the serving cell, and put the first neighbour `lead_db` above it."""
    level = scene.level_dbm
    level[S, rows] = np.maximum(level[S, rows] - scene.around(rows, 0, 12, 2), scene.around(rows, -96, -92, 2))
    level[N1, rows] = level[S, rows] + lead_db
    level[N2:, rows] = np.minimum(level[N2:, rows], level[N1, rows] - scene.around(rows, 3, 8, 2))
    scene.sinr_db[rows] = sinr_db
    scene.loss[rows] *= scene.rng.uniform(0.35, 0.8)


def congestion(scene: Scene, rows: np.ndarray, size: int) -> list[Fix]:
    scene.rbs[rows] *= scene.around(rows, 0.14, 0.28, 0.08)
    scene.cells[S].counters["dl_prb_pct"] = scene.rng.uniform(70, 99)
    if scene.phase == 1 or scene.rng.random() < 0.5:
        scene.offered_antennas = [S, N2]
    return [Fix("tilt_up", N2)]


def insufficient(scene: Scene, rows: np.ndarray, size: int) -> list[Fix]:
    """Imitate congestion, with counters that are from another day or that show no cell to move load to."""
    scene.rbs[rows] *= scene.around(rows, 0.14, 0.28, 0.08)
    kind = scene.rng.choice(["both", "stale", "all loaded"], p=[0.7, 0.2, 0.1])
    for index, cell in enumerate(scene.cells):
        if kind != "stale" or (index == S and scene.rng.random() < 0.5):
            cell.counters["dl_prb_pct"] = scene.rng.uniform(70, 99)
    if kind != "all loaded":
        scene.traffic_age_h = int(scene.rng.choice([24, 24, 24, 48, 168]))
    return [Fix("insufficient")]


def pdcch(scene: Scene, rows: np.ndarray, size: int) -> list[Fix]:
    scene.cce_fail_rate[rows] = scene.around(rows, 0.42, 0.8, 0.1)
    scene.grants[rows] *= scene.around(rows, 0.2, 0.42, 0.06)
    scene.loss[rows] *= scene.rng.uniform(0.4, 0.7)
    scene.cells[S].counters["cce_success_pct"] = scene.rng.uniform(25, 65)
    present = scene.cells[S].pdcch_symbols
    return [Fix("pdcch", S, present + int(scene.rng.choice([1, 1, 2])), present)]


def server(scene: Scene, rows: np.ndarray, size: int) -> list[Fix]:
    scene.grants[rows] *= scene.around(rows, 0.12, 0.4, 0.06)
    scene.loss[rows] *= scene.rng.uniform(0.5, 0.8)
    return [Fix("server")]


def late_handover(scene: Scene, rows: np.ndarray, size: int) -> list[Fix]:
    rng, cell = scene.rng, scene.cells[S]
    cell.a3_offset_db = offset = int(rng.choice([5, 5, 6, 7, 8, 10]))
    lead = rng.uniform(3.8, offset + (3.5 if scene.phase == 1 else 0.5))
    _interfere(scene, rows, scene.around(rows, lead, lead, 1.5), scene.around(rows, -5, 1, 2))
    cell.counters["far_ratio"] = rng.uniform(0, 0.25)
    if rows[-1] + 1 < scene.rows:
        scene.hand_over(rows[-1] + 1, N1)
        scene.settle_on(rows[-1] + 1, N1)
    needed = offset + cell.a3_hysteresis_db - lead
    amount = int(np.clip(math.ceil(needed) + rng.integers(1, 3), 2, offset))
    return [Fix("dec_a3", S, amount, math.floor(needed - 1) if needed >= 2 else offset + int(rng.integers(2, 5)))]


def missing_neighbor(scene: Scene, rows: np.ndarray, size: int) -> list[Fix]:
    rng, cell = scene.rng, scene.cells[S]
    _interfere(scene, rows, scene.around(rows, 6, 13, 3.5), scene.around(rows, -6, 0, 2))
    cell.counters["far_ratio"] = rng.uniform(0, 0.25)
    for row in rows[: rng.integers(2, 6)]:
        scene.log(row, "EventA3")
    if rng.random() < 0.9:
        scene.log(rows[-1] + int(rng.integers(1, 4)), "RRCReestablishAttempt", "RandomAccessAttempt")
    if rng.random() < 0.5:
        cell.neighbors.remove(scene.cells[N1].relation)
        if rng.random() < 0.4:
            scene.serving[rows[-1] + 1 :] = N1
            scene.settle_on(rows[-1] + 1, N1)
    return [Fix("neighbor", S)]


def weak_coverage(scene: Scene, rows: np.ndarray, size: int) -> list[Fix]:
    rng, cell, level = scene.rng, scene.cells[S], scene.level_dbm
    level[:, rows] += scene.around(rows, -114, -102, 3) - level[S, rows]
    level[N1:, rows] = np.minimum(level[N1:, rows], level[S, rows] - 1)
    scene.sinr_db[rows] = scene.around(rows, -4, 3, 2)
    scene.loss[rows] *= rng.uniform(0.35, 0.8)
    cell.counters["weak_coverage_ratio"] = rng.uniform(0.06, 0.35)
    if level[S, rows].min() < cell.a2_threshold_dbm or rng.random() < 0.7:
        scene.log(rows[0], "EventA2")
    actions = ["inc_power", "azimuth"] if size > 1 else [str(rng.choice(["inc_power", "azimuth", "tilt_up"]))]
    _, turn, depression = cell.aim(*scene.centre)
    # A lone cause costs the road 4 dB or more, and a setting that is no cause under 1 dB.
    least_error = 12 if size > 1 else 40
    error = (
        rng.uniform(least_error, rng.choice([60, 170] if size > 1 else [60, 85]))
        if "azimuth" in actions
        else rng.uniform(0, 18)
    )
    cell.azimuth_deg = round(cell.azimuth_deg + turn + rng.choice([-1, 1]) * error) % 360
    headroom = int(rng.integers(3, 20) if "inc_power" in actions or rng.random() < 0.5 else rng.integers(0, 2))
    cell.power_dbm = cell.max_power_dbm - headroom
    excess = int(rng.integers(7, 14) if "tilt_up" in actions else rng.integers(-2, 3))
    if size == 1:
        cell.mechanical_tilt_deg, cell.digital_tilt_deg = round(depression), excess
        scene.amounts["inc_power", S, ""] = int(rng.integers(1, 4))
    fixes = {
        "inc_power": Fix(
            "inc_power", S, int(rng.integers(2, max(4, min(headroom, 8) + 1))), headroom + int(rng.integers(1, 5))
        ),
        "azimuth": Fix("azimuth", S),
        "tilt_up": Fix("tilt_up", S, excess - int(rng.integers(0, 5))),
    }
    return [fixes[action] for action in actions]


def _tame(scene: Scene, cell: int, actions: list[str]) -> list[Fix]:
    """Return power and tilt options for an interfering cell. Any that is not in the answer is made unable to work."""
    rng, target = scene.rng, scene.cells[cell]
    if scene.phase == 2:
        target.mechanical_tilt_deg = int(rng.integers(0, 5) if "tilt_down" in actions else rng.integers(13, 16))
        target.digital_tilt_deg = int(rng.integers(0, 9) if "tilt_down" in actions else 11)
        if "dec_power" not in actions:
            scene.amounts["dec_power", cell, ""] = 1
    fixes = {
        "dec_power": Fix("dec_power", cell, int(rng.integers(3, 9)), 1),
        "tilt_down": Fix("tilt_down", cell, int(rng.integers(2, 9)), 26 - target.tilt_deg + int(rng.integers(0, 4))),
    }
    return [fixes[action] for action in actions]


def overlap(scene: Scene, rows: np.ndarray, size: int) -> list[Fix]:
    _interfere(scene, rows, scene.around(rows, -2.5, 2.8, 2), scene.around(rows, -0.5, 3.5, 1.8))
    scene.level_dbm[N2, rows] = scene.level_dbm[N1, rows] - scene.around(rows, 1, 4.5, 1.5)
    if scene.rng.random() < 0.7:
        scene.cells[S].counters["ul_interference_dbm"] = scene.rng.uniform(-112, -104)
    actions = ["dec_power", "tilt_down"]
    return _tame(scene, N1, actions if size > 1 else [str(scene.rng.choice(actions))])


def ping_pong(scene: Scene, rows: np.ndarray, size: int) -> list[Fix]:
    rng, swing = scene.rng, scene.rng.uniform(2.5, 5)
    _interfere(scene, rows, scene.around(rows, 0, 0, swing), scene.around(rows, 0.5, 4, 1.8))
    scene.level_dbm[N2, rows] = scene.level_dbm[S, rows] - scene.around(rows, 0.5, 6, 2)
    offset = float(rng.choice([1, 1, 0.5, 0]))
    scene.cells[S].a3_offset_db = offset
    scene.cells[N1].a3_offset_db = offset if size > 1 else 3.0
    for turn, row in enumerate(rows[:: max(1, min(int(rng.integers(1, 4)), len(rows) // 3))]):
        scene.hand_over(row, S if turn % 2 else N1)
    if scene.serving[-1] == N1:
        scene.settle_on(rows[-1] + 1, N1)
    amount = math.ceil(swing - offset) + int(rng.integers(0, 2))
    futile = 1 if swing - offset > 3.5 else None
    if size < 4:
        return [Fix("inc_a3", cell, amount, futile) for cell in (S, N1)[:size]]
    scene.offered = [S, N2]
    return [*_tame(scene, N2, ["dec_power", "tilt_down"]), Fix("inc_a3", N2), Fix("inc_a3", S, amount, futile)]


def early_interfreq_handover(scene: Scene, rows: np.ndarray, size: int) -> list[Fix]:
    rng, first = scene.rng, rows[0]
    threshold = int(rng.choice([-95, -95, int(rng.integers(-98, -86))]))
    scene.level_dbm[:, :first] += threshold + 2 - np.median(scene.level_dbm[S, :first])
    scene.level_dbm[:, :first] += max(0, threshold - 1.5 - scene.level_dbm[S, :first].min())
    for cell in scene.cells if rng.random() < 0.6 else scene.cells[:1]:
        cell.a2_threshold_dbm = cell.a5_threshold_dbm = threshold
    low = []
    for step in range(rng.integers(1, 8)):
        cell = scene.place_cell()
        cell.arfcn, cell.bandwidth_mhz, cell.a2_threshold_dbm = LOW_BAND, int(rng.choice([30, 20])), threshold
        low.append(scene.add_cell(cell, rng.uniform(-96, -85) - 2 * step))
    hopping = rng.random() < 0.5
    stay = np.arange(first, scene.rows) if rng.random() < 0.7 else rows
    scene.hand_over(first, low[0], "EventA2", "EventA5MeasConfig", "EventA5")
    if hopping:
        scene.serving[1:first] = rng.integers(N2, N3 + 1, first - 1)
        scene.level_dbm[scene.serving[1:first], np.arange(1, first)] = scene.level_dbm[S, 1:first]
        scene.serving[stay] = np.resize(low[:4], len(stay))
    if stay[-1] + 1 < scene.rows:
        scene.hand_over(stay[-1] + 1, S)
    scene.sinr_db[stay] = scene.around(stay, 3, rng.choice([6, 14]), 3)
    scene.grants[rows] *= scene.around(rows, 0.56, 0.68, 0.03)
    scene.rbs[rows] *= scene.around(rows, 0.4, 0.62, 0.02)
    scene.loss[stay] *= np.where(stay <= rows[-1], 0.8, 0.3)
    enough = math.ceil(threshold - scene.level_dbm[S, :first].min()) + 2
    fixes = [
        Fix("a2a5", S, max(enough, 2) + int(rng.integers(3, 9)), subtype=name) for name in rng.permutation(["a2", "a5"])
    ]
    if scene.phase == 1:
        return [Fix("a2a5", S, subtype="a2a5")]
    if size == 1 and rng.random() < ONE_THRESHOLD_SHARE:
        for cell in scene.cells if rng.random() < 0.5 else scene.cells[:1]:
            setattr(
                cell, f"{fixes[1].subtype}_threshold_dbm", min(threshold - 4, int(rng.choice([-105, -105, -102, -110])))
            )
        return [Fix("a2a5", S, subtype=fixes[0].subtype)]
    if size == 1:
        scene.amounts["a2a5", S, fixes[1].subtype] = max(1, enough - int(rng.integers(1, 3)))
    return fixes[:size]


FAULTS: dict[str, Fault] = {
    fault.__name__: fault
    for fault in (
        *(congestion, insufficient, pdcch, server, weak_coverage, overlap),
        *(missing_neighbor, late_handover, ping_pong, early_interfreq_handover),
    )
}
CAPACITY_FAULTS = ("congestion", "pdcch", "server")
MOVING_FAULTS = ("missing_neighbor", "late_handover", "ping_pong", "early_interfreq_handover")
"""The faults that may leave another cell serving. A second fault is therefore placed before them."""
PHASE_1_SIZES = {"weak_coverage": 2, "overlap": 2, "ping_pong": 4}
SEVERAL_SIZES = {"weak_coverage": (2,), "overlap": (2,), "ping_pong": (2, 4), "early_interfreq_handover": (2,)}
