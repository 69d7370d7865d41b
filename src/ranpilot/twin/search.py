"""Choosing a few changes together: greedily, and then each once more in the light of the others."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ranpilot.threads import in_threads
from ranpilot.twin.equipment import Equipment
from ranpilot.twin.moves import ANTENNA_SETTINGS, Move, applied
from ranpilot.twin.objective import PlanObjective
from ranpilot.twin.trials import Trials

REMOTE_PRICE, VISIT_PRICE, OFFSET_PRICE = 0.08, 0.15, 0.04
"""The least gain for which a change is made. 0.1 is worth as much as 10% for the subscribers of an average cell."""
OFFSET_DRAWS = 4
RIVALS = 5
"""After each change, this many of the cells that looked best before it are tried again, and then any that may
be better.
"""


@dataclass(frozen=True)
class _Option:
    worth: float = -np.inf
    move: Move | None = None


def price(move: Move) -> float:
    """Return the least gain for which a move is made, in cells."""
    return OFFSET_PRICE if move.parameter == "a3_offset_db" else VISIT_PRICE if move.needs_a_visit else REMOTE_PRICE


class Search:
    """The greedy search.

    `unit` turns a `price` into the objective's units. `caution` standard deviations are taken off each gain.
    """

    def __init__(self, objective: PlanObjective, equipment: Equipment, unit: float, caution: float) -> None:
        self._caution = caution
        self._objective, self._equipment, self._unit = objective, equipment, unit
        self._service, self._choices = objective.start, dict[int, list[Move]]()
        self.moves: list[Move] = []
        self._settled: list[Move] | None = None
        self.rejected: set[tuple[int, str]] = set()
        """The cells and parameters that are not to be tried again."""

    def _settle(self) -> None:
        """Bring the service and the trials up to date with the moves."""
        if self._settled == self.moves:
            return
        self._settled, start = list(self.moves), self._objective.start.settings
        self._service = self._objective.ensemble.serve(applied(start, self.moves), self._service, best_cell=True)
        self._trials = Trials(self._objective, self._service)

    def _is_free(self, move: Move) -> bool:
        taken = self.rejected | {(cell, other.parameter) for other in self.moves for cell in other.cells}
        return taken.isdisjoint((cell, move.parameter) for cell in move.cells)

    def _best_of(self, cell: int) -> _Option:
        """Return a cell's best further move. Its worth is cross-validated: each fold scores the others' choice."""
        if cell not in self._choices:
            self._choices[cell] = [move for name in ANTENNA_SETTINGS for move in self._equipment.choices(cell, name)]
        if not (moves := list(filter(self._is_free, self._choices[cell]))):
            return _Option()
        gains = self._trials.gains(moves)
        cost = self._unit * np.array([price(move) for move in moves]) + self._caution * gains.sum(axis=2).std(axis=1)
        by_fold = gains.mean(axis=1) - cost[:, None] / gains.shape[2]
        total = by_fold.sum(axis=1)
        chosen = (total[:, None] - by_fold).argmax(axis=0)
        held_out = float(by_fold[chosen, np.arange(len(chosen))].sum())
        return _Option((total.max() + held_out) / 2 if held_out > 0 else held_out, moves[int(total.argmax())])

    def _best_of_each(self, cells: Collection[int]) -> dict[int, _Option]:
        return dict(zip(cells, in_threads(self._best_of, cells), strict=True))

    def _best_offsets(self, cells: Collection[int]) -> list[_Option]:
        """Return each cell's best A3 offset. An offset acts through handovers, so the whole route is driven again."""
        if not cells:
            return []
        some = replace(self._objective, ensemble=self._objective.ensemble.first(OFFSET_DRAWS))
        now = some.ensemble.serve(self._service.settings, self._service)
        worth_now = some(now)

        def option(move: Move) -> _Option:
            gain = some(some.ensemble.serve(applied(now.settings, [move]), now)) - worth_now
            return _Option(float(gain.mean()) - self._unit * price(move), move)

        def best(cell: int) -> _Option:
            moves = filter(self._is_free, self._equipment.choices(cell, "a3_offset_db"))
            return max([_Option(), *map(option, moves)], key=lambda item: item.worth)

        return in_threads(best, cells)

    def run(self, cells: Collection[int], mobile: Collection[int], first: Sequence[Move], count: int) -> list[Move]:
        """Return `first` and further moves, up to `count` in all.

        The antennas and powers of `cells` may change, and the A3 offsets of `mobile`.
        """
        self.moves = list(first)
        self._settle()
        options, offsets = self._best_of_each(cells), self._best_offsets(mobile)

        def add_the_best(also: Collection[int] = ()) -> bool:
            self._settle()
            fresh: dict[int, _Option] = {}
            while stale := [
                cell
                for cell in [*also, *sorted(options, key=lambda cell: -options[cell].worth)[:RIVALS]]
                if cell not in fresh
            ]:
                fresh |= self._best_of_each(dict.fromkeys(stale))
                options.update(fresh)
            free = [option for option in offsets if option.move and self._is_free(option.move)]
            best = max([*fresh.values(), *free, _Option()], key=lambda option: option.worth)
            if best.move is None or best.worth <= 0:
                return False
            self.moves = [*self.moves, best.move]
            return True

        while len(self.moves) < count and add_the_best():
            pass
        for move in self.moves[len(first) : -1]:
            if move.parameter != "a3_offset_db":
                self.moves = [other for other in self.moves if other != move]
                add_the_best([move.cell])
        return self.moves
