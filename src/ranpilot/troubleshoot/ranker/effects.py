"""Estimates of what an option would physically do."""

import math
from dataclasses import dataclass

import numpy as np

from ranpilot.arrays import are_known_to_differ, greatest, least, mean
from ranpilot.drivetest.tables import NO_CELL
from ranpilot.radio.antenna import IN_A_TOWN
from ranpilot.troubleshoot.options import Option
from ranpilot.troubleshoot.ranker.situation import SERVING, Situation

MAX_TILT_DEG, MAX_TURN_DEG = 25, 50
NOTICEABLE_DB = 2.5


@dataclass(frozen=True)
class Effect:
    """The effect of an option, in the option's own unit. A value is NaN if the data do not give it."""

    gap_left: float = math.nan
    """How much of the shortfall remains after the change. It is negative if the change is more than enough."""
    margin_left: float = math.nan
    """How far the new setting is from its limit. It is negative if the setting is not possible."""

    @property
    def works(self) -> float:
        if self.gap_left > 0 or self.margin_left < 0:
            return 0.0
        return math.nan if math.isnan(self.gap_left) and math.isnan(self.margin_left) else 1.0


def effect_of(option: Option, cell: int, situation: Situation) -> Effect:
    """Return how much of the problem an option would leave, and whether its setting is possible."""
    if cell == NO_CELL or math.isnan(amount := option.amount):
        return Effect()
    test, cells, poor = situation.test, situation.test.cells, situation.poor
    excess_tilt, hysteresis = situation.cell(cell)["excess_tilt_deg"], cells.a3_hysteresis_db[cell]
    trigger = cells.a3_offset_db[cell] + (hysteresis if hysteresis > 0 else 0)
    match option.action:
        case "inc_power":
            return Effect(NOTICEABLE_DB - amount, cells.max_power_dbm[cell] - cells.power_dbm[cell] - amount)
        case "dec_power":
            return Effect(NOTICEABLE_DB - amount, cells.power_dbm[cell] - amount)
        case "tilt_down":
            return Effect(1.5 - amount, MAX_TILT_DEG - cells.tilt_deg[cell] - amount)
        case "tilt_up":
            return Effect(abs(excess_tilt - amount) - abs(excess_tilt), cells.tilt_deg[cell] - amount)
        case "azimuth":
            error = abs(situation.evidence.azimuth_error_deg[cell])
            return Effect(abs(error - amount) - error)
        case "dec_a3":
            leads = test.best_margin_db[poor[test.drive.serving[poor] == cell]]
            return Effect(trigger - amount - mean(leads[leads > 0]), cells.a3_offset_db[cell] - amount)
        case "inc_a3":
            return Effect(
                greatest(test.best_margin_db[poor]) - trigger - amount, 15 - cells.a3_offset_db[cell] - amount
            )
        case "a2a5":
            thresholds = {"a2": cells.a2_threshold_dbm[cell], "a5": cells.a5_threshold_dbm[cell]}
            lowered = least(np.array([thresholds[name] for name in thresholds if name in option.subtype])) - amount
            on_carrier = test.drive.rsrp_dbm[~are_known_to_differ(test.carrier, cells.arfcn[cell])]
            return Effect(lowered - least(on_carrier) + 2, lowered + 140)
        case "pdcch":
            return Effect(cells.pdcch_symbols[cell] + 0.5 - amount)
    return Effect()


def _level_change_db(situation: Situation, cell: int, turn_deg: float = 0, tilt_deg: float = 0) -> float:
    """Return the change in a cell's RSRP at the poor stretch, after it is turned towards it or tilted down.

    An angle that is unknown and not changed is taken as zero.
    """
    facts = situation.cell(cell)
    off, below = facts["azimuth_error_deg"], -facts["excess_tilt_deg"]
    off, below = (
        angle if step or not math.isnan(angle) else 0.0 for angle, step in ((off, turn_deg), (below, tilt_deg))
    )
    before, after = IN_A_TOWN.loss_db(np.array([off, off - turn_deg]), np.array([below, below - tilt_deg]))
    return float(before - after)


def remedies(situation: Situation) -> dict[str, float]:
    """Return how much could be gained by changing the serving cell's own settings, whichever options are offered."""
    serving = situation.roles[SERVING]
    facts = situation.cell(serving)
    return {
        "s_turn_gain_db": _level_change_db(
            situation, serving, turn_deg=np.minimum(facts["azimuth_error_deg"], MAX_TURN_DEG)
        ),
        "s_tilt_gain_db": _level_change_db(situation, serving, tilt_deg=-facts["excess_tilt_deg"]),
        "s_a2_over_a5_db": facts["a2_threshold_dbm"] - facts["a5_threshold_dbm"],
        "s_higher_threshold_dbm": float(np.fmax(facts["a2_threshold_dbm"], facts["a5_threshold_dbm"])),
    }


def mechanism(option: Option, cell: int, situation: Situation) -> dict[str, float]:
    """Return an option's effect on its cell's RSRP at the poor stretch, and how far off the threshold that it lowers
    is.
    """
    facts, amount = situation.cell(cell), option.amount
    level = {"inc_power": amount, "dec_power": -amount}.get(option.action, math.nan)
    if option.action == "azimuth":
        level = _level_change_db(situation, cell, turn_deg=amount)
    elif option.action in ("tilt_up", "tilt_down"):
        level = _level_change_db(situation, cell, tilt_deg=amount if option.action == "tilt_down" else -amount)
    pair = [facts["a2_threshold_dbm"], facts["a5_threshold_dbm"]]
    own, other = {"a2": pair, "a5": pair[::-1]}.get(option.subtype, [math.nan] * 2)
    return {
        "level_change_db": level,
        "turn_left_deg": abs(facts["azimuth_error_deg"] - amount) if option.action == "azimuth" else math.nan,
        "own_threshold_dbm": own,
        "over_other_threshold_db": own - other,
    }
