"""The features of version 1 that read the list of options. Only bundles that were trained on them use this."""

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np

from ranpilot.arrays import greatest
from ranpilot.drivetest.tables import NO_CELL, DriveTest
from ranpilot.troubleshoot.options import Option
from ranpilot.troubleshoot.ranker.situation import SERVING, roles_around, targets


def roles(test: DriveTest, options: Sequence[Option]) -> list[int]:
    """Return the first serving cell that an option names, and its neighbours.

    If none are logged, the cells that options name most are used.
    """
    named = Counter(cell for option in options for cell in targets(test, option) if cell != NO_CELL)
    served = [int(cell) for cell in dict.fromkeys(test.drive.serving) if cell != NO_CELL]
    serving = next((cell for cell in served if cell in named), served[0] if served else NO_CELL)
    return roles_around(
        test, serving, sorted(named, key=lambda cell: (-named[cell], cell not in served, test.cells.pci[cell]))
    )


def add_rivals(options: list[Option], rows: list[dict[str, float]]) -> None:
    rivals: dict[object, list[dict[str, float]]] = {}
    for option, row in zip(options, rows, strict=True):
        rivals.setdefault((option.action, frozenset(option.targets)), []).append(row)
    for group in rivals.values():
        least_gap, least_amount = (
            min((row[name] for row in group if not math.isnan(row[name])), default=math.nan)
            for name in ("gap_left", "amount")
        )
        for row in group:
            row["gap_over_rival"], row["amount_over_rival"] = row["gap_left"] - least_gap, row["amount"] - least_amount
            row["a_rival_works"] = any(other["works"] == 1 for other in group if other is not row)


def offer(options: list[Option], rows: list[dict[str, float]]) -> dict[str, float]:
    """Return features of the options as a whole: whether any offered change would work, and which neighbours can be
    changed.
    """

    def best(action: str, on_serving: bool, name: str) -> float:
        values = [
            row[name]
            for option, row in zip(options, rows, strict=True)
            if option.action == action and (row["role"] == SERVING) == on_serving
        ]
        return greatest(np.array(values, dtype=float))

    def cells_of(action: str) -> set[tuple[str, ...]]:
        return {option.targets for option in options if option.action == action}

    return {
        **{f"{action}_works": best(action, True, "works") for action in ("inc_power", "azimuth", "tilt_up")},
        **{f"{action}_works": best(action, False, "works") for action in ("dec_power", "tilt_down")},
        "offered_a3_neighbor_serves": best("inc_a3", False, "drive_serving_share"),
        "offered_power_neighbor_role": best("dec_power", False, "role"),
        "offers_a_third_antenna": bool(cells_of("tilt_up") - cells_of("dec_power")),
        "offers_amounts": any(option.unit == "dB" for option in options),
        "offers_split_thresholds": any(option.subtype in ("a2", "a5") for option in options),
    }
