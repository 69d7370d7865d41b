"""Choosing a few changes together: greedily, and then each once more in the light of the others."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ranpilot.arrays import Floats
from ranpilot.radio.rate import linear
from ranpilot.twin.antennas import Angles, Settings
from ranpilot.twin.limits import Limits, Move, choices, missing_for
from ranpilot.twin.model import Twin

WORLDS = 4
STREET_WEIGHT = 0.8
"""Against 1 for the route."""
FAIRNESS = 0.2
"""A place's utility is its rate to the power of 1 less this, so that a gain counts for more where the rate is low."""
PRICE = {"tilt_deg": 0.1, "power_dbm": 0.1, "a3_offset_db": 0.03, "azimuth_deg": 0.3}
"""What a change must gain, as a share of an average serving cell's utility. An azimuth needs a climb."""
DEEP_TILT_DEG, PRICE_A_DEEP_DEGREE = 12.0, 0.008
"""A deep tilt all but switches a cell off. That costs capacity and indoor coverage, which a drive does not show."""
NEGLIGIBLE = 0.03
"""A cell this far under the second best at a place does not come to matter there."""
RIVALS = 6
"""How many of the cells that looked best before a change are looked at again after it."""
ANTENNA_SETTINGS = ("tilt_deg", "power_dbm", "azimuth_deg")


@dataclass(frozen=True)
class _Option:
    worth: float
    move: Move | None


def _price(move: Move) -> float:
    depth = max(move.value - DEEP_TILT_DEG, 0) if move.parameter == "tilt_deg" else 0
    return PRICE[move.parameter] + PRICE_A_DEEP_DEGREE * depth


class _Search:
    """Arrays are [world, place], so that a change is judged by its mean over the worlds."""

    def __init__(self, twin: Twin, repaired: Settings, limits: Limits) -> None:
        self._twin, self._limits, self._worlds = twin, limits, [twin.world(seed) for seed in range(WORLDS)]
        self.moves: list[Move] = []
        # A change has to be good whether or not the audit's findings have been mended.
        starts = zip(self._worlds, [twin.today, repaired] * WORLDS, strict=False)
        self._today_mw = np.array([linear(twin.changed(world, start).level_dbm) for world, start in starts], np.float32)
        self._angles = Angles(
            *np.array([list(vars(world.angles).values()) for world in self._worlds], np.float32).swapaxes(0, 1)
        )
        self._mw, every = self._today_mw.copy(), np.arange(len(twin.places))
        self._all, self._best, self._second, self._utility = np.zeros((4, WORLDS, len(every)), np.float32)
        self._refresh(every)
        self._is_street, self._today = every >= twin.places.driven, self._utility.copy()
        route, streets = (self._today[:, part].sum() for part in (~self._is_street, self._is_street))
        self._weight = np.where(self._is_street, STREET_WEIGHT / streets, 1 / route)
        self._cell_share = (1 + STREET_WEIGHT) / max(len(np.unique(twin.route.heard[:, 0])), 10)

    def _utility_of(self, places: np.ndarray, own_mw: np.ndarray, all_mw: np.ndarray) -> Any:
        twin = self._twin
        sinr = twin.link.sinr_db(own_mw, all_mw) + twin.sinr_correction_db[places].astype(np.float32)
        return (twin.rate_scale[places].astype(np.float32) * twin.link.efficiency(sinr)) ** (1 - FAIRNESS)

    def _refresh(self, places: np.ndarray) -> None:
        ranked = np.sort(self._mw[:, places], axis=2)
        self._all[:, places], self._best[:, places] = ranked.sum(axis=2), ranked[..., -1]
        self._second[:, places] = ranked[..., -2]
        self._utility[:, places] = self._utility_of(places, self._best[:, places], self._all[:, places])

    def _settings(self) -> Settings:
        settings = self._twin.today
        for move in self.moves:
            settings = settings.with_value(move.cell, move.parameter, move.value)
        return settings

    def _gain_db(self, cell: int, angles: Angles, values: dict[str, np.ndarray]) -> Floats:
        twin = self._twin
        loss = twin.antennas.loss_db(twin.pattern, cell, angles, values["azimuth_deg"], values["tilt_deg"])
        return np.asarray(values["power_dbm"] - loss)

    def choose(self, moves: Sequence[Move]) -> None:
        changed, self.moves = {move.cell for move in set(moves) ^ set(self.moves)}, list(moves)
        for cell in changed:
            places, columns = self._twin.places.links(cell)
            new, old = (
                self._twin.antennas.gain_db(self._twin.pattern, settings, cell, self._angles[:, places, columns])
                for settings in (self._settings(), self._twin.today)
            )
            self._mw[:, places, columns] = self._today_mw[:, places, columns] * linear(new - old)
            self._refresh(places)

    def best_of(self, cell: int) -> _Option:
        """Its best further change to the antenna or the power, of those that leave the streets no worse than today."""
        cells, settings, taken = self._twin.route.cells, self._settings(), {(m.cell, m.parameter) for m in self.moves}
        moves = [
            Move(cell, name, value)
            for name in ANTENNA_SETTINGS
            if (cell, name) not in taken and not missing_for(cells, cell, name)
            for value in choices(cells, cell, name, self._limits).tolist()
        ]
        places, columns = self._twin.places.links(cell)
        matters = (self._mw[:, places, columns] > NEGLIGIBLE * self._second[:, places]).any(axis=0)
        places, columns = places[matters], columns[matters]
        if not moves or not places.size:
            return _Option(-np.inf, None)
        values = {
            name: np.array(
                [
                    m.value if m.parameter == name else getattr(settings, name)[cell]
                    for m in [*moves, Move(cell, "", 0)]
                ],
                np.float32,
            )
            for name in ANTENNA_SETTINGS
        }
        gain = self._gain_db(cell, self._angles[:, places, columns], {k: v[:, None, None] for k, v in values.items()})
        own = self._mw[:, places, columns]
        new = own * linear(gain[:-1] - gain[-1])
        rival = np.where(own == self._best[:, places], self._second[:, places], self._best[:, places])
        utility = self._utility_of(places, np.maximum(new, rival), self._all[:, places] - own + new)
        gains = (utility - self._utility[:, places]).sum(axis=1) * self._weight[places]
        so_far = ((self._utility - self._today) * self._weight)[:, self._is_street].sum()
        worth = gains.sum(axis=1) - self._cell_share * np.array([_price(move) for move in moves])
        on_streets = gains[:, self._is_street[places]].sum(axis=1)
        worth[(so_far + on_streets < 0) | (gains.sum(axis=1) <= on_streets)] = -np.inf
        return _Option(float(worth.max()), moves[int(worth.argmax())])

    def best_offset(self, cell: int) -> _Option:
        """An A3 offset acts through handovers, so it is judged by driving the route."""
        twin, settings, driven = self._twin, self._settings(), slice(self._twin.places.driven)
        if missing_for(twin.route.cells, cell, "a3_offset_db"):
            return _Option(-np.inf, None)

        def utility(trial: Settings) -> float:
            return float((twin.service(twin.changed(self._worlds[0], trial)).rate[driven] ** (1 - FAIRNESS)).sum())

        now, price = utility(settings), self._cell_share * PRICE["a3_offset_db"]
        options = (
            _Option(
                utility(settings.with_value(cell, "a3_offset_db", value)) / now - 1 - price,
                Move(cell, "a3_offset_db", value),
            )
            for value in choices(twin.route.cells, cell, "a3_offset_db", self._limits).tolist()
        )
        return max(options, key=lambda option: option.worth, default=_Option(-np.inf, None))


def search(
    twin: Twin, repaired: Settings, limits: Limits, cells: Collection[int], mobile: Collection[int]
) -> list[Move]:
    """The antennas and powers of `cells` may change, and the A3 offsets of `mobile`."""
    state = _Search(twin, repaired, limits)
    options = {cell: state.best_of(cell) for cell in cells}
    offsets = [state.best_offset(cell) for cell in mobile]

    def add_the_best(also: Collection[int] = ()) -> bool:
        rivals = {*sorted(options, key=lambda cell: -options[cell].worth)[:RIVALS], *also} & options.keys()
        options.update({cell: state.best_of(cell) for cell in rivals})
        free = [option for option in offsets if option.move not in state.moves]
        best = max([*(options[cell] for cell in sorted(rivals)), *free], key=lambda option: option.worth, default=None)
        if best is None or best.move is None or best.worth <= 0:
            return False
        state.choose([*state.moves, best.move])
        return True

    while len(state.moves) < limits.max_changes and add_the_best():
        pass
    for move in list(state.moves):
        state.choose([other for other in state.moves if other != move])
        add_the_best([move.cell])
    return state.moves
