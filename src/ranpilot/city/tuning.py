"""A search that knows the truth. It tunes a network, and is the reference against which plans are measured."""

from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from ranpilot.city.changes import present_value, with_setting
from ranpilot.city.network import CityNetwork
from ranpilot.drivetest.change_rows import Setting
from ranpilot.errors import InputError

STEPS: dict[Setting, tuple[int, ...]] = {
    "tilt_deg": (-4, -2, 2, 4),
    "power_dbm": (-3, 3),
    "azimuth_deg": (-30, -15, 15, 30),
    "a3_offset_db": (),
}
"""The steps that an engineer would sign. A setting may also return to the network's usual value."""
DEEPEST_TILT_DEG = 14.0
RECHECKED = 12


@dataclass(frozen=True)
class TuningStep:
    """One setting of one cell, and its new value."""

    cell: int
    parameter: Setting
    value: float

    def made_on(self, network: CityNetwork) -> CityNetwork:
        """Return the network after this step."""
        return with_setting(network, self.cell, self.parameter, self.value)


def modest_steps(network: CityNetwork, frozen: Collection[int] = ()) -> Iterator[TuningStep]:
    """Yield each small step on the cells that are on. A shared antenna's steps are yielded for its first cell."""
    usual = {name: np.median([present_value(network, n, name) for n in range(len(network.cells))]) for name in STEPS}
    for number, cell in enumerate(network.cells):
        for name, steps in STEPS.items():
            if number in frozen or not cell.is_on or (cell.band and name in ("tilt_deg", "azimuth_deg")):
                continue
            present = present_value(network, number, name)
            values = {present + step for step in steps} | ({float(usual[name])} if name != "azimuth_deg" else set())
            for value in sorted(values - {present}):
                if name != "tilt_deg" or 0 <= value <= max(DEEPEST_TILT_DEG, present):
                    with suppress(InputError):
                        TuningStep(number, name, value).made_on(network)
                        yield TuningStep(number, name, value)


def greedy_search(
    network: CityNetwork,
    steps: Collection[TuningStep],
    most: int,
    price: Callable[[TuningStep], float] = lambda step: 0.001,
) -> tuple[CityNetwork, list[TuningStep]]:
    """Return the network after the steps that raise the typical throughput most, and those steps.

    A step must gain more than its `price`, as a share of the throughput. Each setting changes at most once.
    """
    taken = list[TuningStep]()

    def worth(step: TuningStep) -> float:
        return step.made_on(network).typical_mbps / network.typical_mbps - 1 - price(step)

    known, is_fresh = {step: worth(step) for step in steps}, True
    while known and len(taken) < most:
        # One step changes the worth of few others, so only the best are evaluated again until none of them pays.
        known |= {step: worth(step) for step in sorted(known, key=known.__getitem__)[-RECHECKED:] if not is_fresh}
        best = max(known, key=known.__getitem__)
        if (gain := worth(best)) > 0:
            network, taken, is_fresh = best.made_on(network), [*taken, best], False
            known = {s: value for s, value in known.items() if (s.cell, s.parameter) != (best.cell, best.parameter)}
        elif is_fresh:
            break
        else:
            known, is_fresh = {step: gain if step == best else worth(step) for step in known}, True
    return network, taken


def tuned(network: CityNetwork) -> CityNetwork:
    """Return the network as good optimisation would have left it, so that ordinary tuning gains little more."""
    for _ in range(2):
        steps = [step for step in modest_steps(network) if step.parameter != "power_dbm"]
        network, _ = greedy_search(network, steps, len(network.antennas), lambda step: 0.002)
    return network
