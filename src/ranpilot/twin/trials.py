"""Quick estimates of what each change to one cell would be worth, from the places that the cell reaches.

Servers, rates and the cells' shares are worked out exactly. The interference from a changed load is a linear term. The
cost of an estimate does not grow with the size of the network.
"""

from collections.abc import Sequence
from dataclasses import fields
from typing import Any

import numpy as np

from ranpilot.arrays import Floats, row_of_greatest, sums_by
from ranpilot.radio.rate import decibels
from ranpilot.twin.antennas import Aim
from ranpilot.twin.moves import Move
from ranpilot.twin.objective import PlanObjective
from ranpilot.twin.service import PredictedService, chance_of_service

FOLDS, FOLD_BLOCK_M = 4, 120.0
"""The places are dealt into folds in blocks, since neighbouring samples share their errors."""
NEGLIGIBLE = 0.03
"""A cell that stays this far under the interference and noise at a place does not matter there."""
NUDGE = 0.05


class Trials:
    """A network around which single changes are tried. Here the best cell serves everywhere."""

    def __init__(self, objective: PlanObjective, service: PredictedService) -> None:
        self._objective, self._service, self._ensemble = objective, service, objective.ensemble
        self._places, self._users = self._ensemble.levels.places, self._ensemble.subscribers
        places, level, every = self._places, service.level_mw, np.arange(len(self._places))
        self._strength = self._users.interference_factor * service.load
        self._column = row_of_greatest(level)
        self._best, self._best_cell = level.max(axis=1), places.cell_at(self._column)
        others = level.copy()
        np.put_along_axis(others, self._column[:, None], 0, 1)
        self._second, self._second_cell = others.max(axis=1), places.cell_at(row_of_greatest(others))
        self._disturbance = places.interference_mw(level, self._strength, self._best_cell, self._best)
        self._total = self._disturbance + self._best * np.take_along_axis(self._strength, self._best_cell, 1)
        self._fold = np.eye(FOLDS, dtype=np.float32)[places.blocks(FOLD_BLOCK_M) * 7919 % 104729 % FOLDS]

        def total(values: Any) -> Any:
            return sums_by(self._best_cell, values, service.load.shape[1])

        share = np.take_along_axis(service.share, self._best_cell, 1)
        worth, demand = self._worth(every, self._best, self._disturbance, share)
        self._by_log_share = (
            total(self._worth(every, self._best, self._disturbance, share * np.float32(np.exp(NUDGE)))[0] - worth)
            / NUDGE
        )
        # More interference slows a link, and a slower link also takes more of its cell from the other users.
        nudged, more = self._worth(every, self._best, self._disturbance * (1 + NUDGE), share)
        offered = np.maximum(service.offered, 1e-6)
        by_offered = (
            self._by_log_share
            * np.log(self._ensemble.share(offered * 1.02) / self._ensemble.share(offered))
            / (0.02 * offered)
        )
        change = nudged - worth + (more - demand) * np.take_along_axis(by_offered, self._best_cell, 1)
        by_disturbance = change / NUDGE / np.maximum(self._disturbance, np.float32(1e-16))
        self._by_load = places.sums_by_cell(others * by_disturbance[:, None]) * self._users.interference_factor

    def _worth(self, place: Any, own_mw: Any, disturbance_mw: Any, share: Any) -> tuple[Any, Any]:
        """Return the worth and the demand of some places, which are in rising order."""
        ensemble, users, curve = self._ensemble, self._users, self._ensemble.rates.curve
        efficiency = curve.efficiency(curve.sinr(own_mw, disturbance_mw + users.noise_mw[:, place]))
        has_service = chance_of_service(own_mw, users.wall_db[:, place])
        worth = self._objective.of_subscribers(
            ensemble.log_rate(efficiency, has_service) + np.log(share), has_service, place
        )
        driven = ..., slice(np.searchsorted(place, self._places.driven))
        sample, rates = place[driven], ensemble.rates
        sinr = (
            curve.sinr(own_mw[driven], disturbance_mw[driven] + 10 ** (curve.noise_dbm / 10))
            * rates.sinr_correction[sample]
        )
        rate = np.minimum(rates.scale[sample] * curve.efficiency(sinr) * share[driven], ensemble.cap_mbps[sample])
        worth[driven] += self._objective.of_route(decibels(own_mw[driven]), decibels(sinr), rate, sample)
        return worth, users.demand[:, place] * users.models.holding(efficiency)

    def _aims(self, cell: int, moves: Sequence[Move]) -> Aim:
        """Return a cell's settings after each move and then after none, as [move, 1, 1]."""
        names = [item.name for item in fields(Aim)[1:]]
        values = np.tile([getattr(self._service.settings, name)[cell] for name in names], (len(moves) + 1, 1))
        for row, move in zip(values, moves, strict=False):
            if cell in move.cells:
                row[names.index(move.parameter)] += dict([(move.cell, move.step), *move.others])[cell]
                row[names.index("mechanical_tilt_deg")] += move.mechanical_step
        return Aim(cell, *values.astype(np.float32).T[..., None, None])

    def _of_cell(self, cell: int, moves: Sequence[Move]) -> Any:
        service, places, draws = self._service, self._places, np.arange(len(self._ensemble))[:, None]
        column, place = places.links([cell])
        old = service.level_mw[:, column, place]
        matters = (old > NEGLIGIBLE * (self._disturbance[:, place] + 1e-13)).mean(axis=0) > 0.2
        order = np.flatnonzero(matters)[np.argsort(place[matters])]
        column, place, old = column[order], place[order], old[:, order]
        if not place.size:
            return np.zeros((len(moves), len(draws), FOLDS))
        new, is_best = (
            self._ensemble.levels.of_links(column, place, self._aims(cell, moves)),
            self._column[:, place] == column,
        )
        rival_mw = np.where(is_best, self._second[:, place], self._best[:, place])
        rivals = np.where(is_best, self._second_cell[:, place], self._best_cell[:, place])
        near, rival = np.unique(np.append(rivals, cell), return_inverse=True)
        own, rival = rival[-1], rival[:-1].reshape(rivals.shape)
        strength, rival_strength = self._strength[:, [cell]], self._strength[draws, rivals]
        rest = np.maximum(self._total[:, place] - strength * old - rival_strength * rival_mw, 0)
        serves = new > rival_mw
        disturbance = rest + np.where(serves, rival_strength * rival_mw, strength * new)
        share = np.where(serves, service.share[:, [cell]], service.share[draws, rivals])
        worth, demand = self._worth(place, np.maximum(new, rival_mw), disturbance, share)

        server = np.where(serves, own, rival)
        moved, gained = (sums_by(server, values, len(near)) for values in (demand, self._ensemble.weight[:, place]))
        before, models = service.offered[:, near], self._users.models
        offered = np.maximum(before + moved[:-1] - moved[-1], 0)
        of_load = (self._by_log_share[:, near] + gained[:-1] - gained[-1]) * np.log(
            models.share(offered) / models.share(before)
        )
        of_load += self._by_load[:, near] * (models.load(offered) - service.load[:, near])
        return (worth[:-1] - worth[-1]) @ self._fold[place] + of_load.sum(axis=2, keepdims=True) / FOLDS

    def gains(self, moves: Sequence[Move]) -> Floats:
        """Return the gain of each of some moves of one antenna or cell, as [move, draw, fold]."""
        return np.sum([self._of_cell(cell, moves) for cell in {cell for move in moves for cell in move.cells}], axis=0)  # type: ignore[no-any-return]
