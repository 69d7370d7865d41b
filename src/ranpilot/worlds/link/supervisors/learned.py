"""LightGBM supervisors, trained on the contract's own world at other seeds."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from ranpilot.campaign.adapter import NewSupervisor
from ranpilot.campaign.contract import SeedRange
from ranpilot.link.outcomes import Action
from ranpilot.worlds.link.contract import OUTAGE_BLER, LinkContract
from ranpilot.worlds.link.landscape import Landscape, TableSource
from ranpilot.worlds.link.observation import Observation
from ranpilot.worlds.link.references import shadow_price
from ranpilot.worlds.link.slots import Slot, plan_slots
from ranpilot.worlds.link.supervisors.base import Recipe
from ranpilot.worlds.link.world import MAX_SHIFT_DB, ActionWithReading

Reader = Callable[[Observation], float]
GAIN_NODES = np.array([NormalDist().inv_cdf((node + 0.5) / 9) for node in range(9)])
TAIL_LEVELS, OUTAGE_SOFTNESS = (np.arange(40) + 0.5) / 40, 0.1


def decibels(linear: Any) -> Any:
    return 10 * np.log10(linear)


class Learned(Recipe):
    """LightGBM forecasts each action's BLER, and the action with the least power plus priced BLER is taken.

    It is trained on the contract's own world at other seeds. The price is the least that meets the BLER limit,
    less `margin`, on those seeds.
    """

    reads: ClassVar[bool] = False
    """Whether it predicts each run's shift."""
    training_seeds: SeedRange
    margin: float = Field(default=0.02, ge=0, lt=1)
    tracking: float = Field(default=0.17, ge=0, le=2)
    """The price's relative rise for each decibel by which the episode's gains have fallen short of forecasts."""

    def check(self, contract: LinkContract) -> None:
        objective, constraint, seeds = contract.objective, contract.objective.constraint, self.training_seeds
        limits_bler = str(constraint) in ("mean predicted_bler", "mean estimated_bler") and constraint.operator == "<="
        if str(objective) not in ("mean power_budget", "mean charged_power") or objective.sign < 0 or not limits_bler:
            raise ValueError("training_seeds: this supervisor only minimises mean power under a limit on mean BLER")
        if seeds.first + seeds.count > 2**32 or seeds.count * contract.schedule.decisions < 16:
            raise ValueError("training_seeds: needs at least 16 runs in all, and seeds under 2**32")
        if any(seeds.first <= seed < seeds.first + seeds.count for seed in contract.schedule.episode_seeds):
            raise ValueError("training_seeds: overlap the schedule's episode_seeds; train on other seeds")

    def training(self, contract: LinkContract) -> LinkContract:
        return contract.for_training(self.training_seeds.seeds())

    def reader(self, contract: LinkContract, training: list[list[Slot]]) -> tuple[Reader, NDArray[np.float64]]:
        """Return a function that predicts the next run's shift in gain, and its prediction for each training slot."""
        return lambda observation: 0.0, np.zeros((len(training), len(training[0])))

    def prepare(self, contract: LinkContract, tables: TableSource) -> NewSupervisor:
        episodes = plan_slots(self.training(contract))
        gains, values = [], []
        for found in (list(map(tables, slots)) for slots in episodes):
            gains.append([table.observed_csi.mean_gain for table in found])
            values.append(Landscape.episode_values(found))
        gain_db, landscape = decibels(np.array(gains)), Landscape(contract.actions.grid(), np.stack(values))
        contexts = [(slot.public.noise_variance, slot.public.speed_kmh) for slots in episodes for slot in slots]
        bler = landscape.metric(contract.objective.constraint.metric).reshape(len(contexts), -1)
        read, shifts_db = self.reader(contract, episodes)
        model = _Forecaster(landscape.actions, contexts, gain_db, bler, shifts_db, contract.outage_charge)

        forecasts = []
        for slots, gains_db, shifts in zip(episodes, gain_db.tolist(), shifts_db.tolist(), strict=True):
            episode = _Episode(model, self.tracking, read)
            forecasts += [
                episode.forecast(slot.public.noise_variance, slot.public.speed_kmh, last, shift)
                for slot, last, shift in zip(slots, [None, *gains_db[:-1]], shifts, strict=True)
            ]
        aim = contract.objective.constraint.threshold - self.margin
        costs, loads = np.array(forecasts).swapaxes(0, 1)
        price = shadow_price(costs, loads, bler - aim)
        return lambda: _Episode(
            model, self.tracking, read, 1e9 if price is None else price, self.reads and contract.asks_for_shift
        )


class _Forecaster:
    """Predicts BLER from SNR, speed and policy, averaged over the gains that are likely after the last observed one."""

    def __init__(
        self,
        actions: list[Action],
        contexts: list[tuple[float, float]],
        gain_db: NDArray[np.float64],
        bler: NDArray[np.float64],
        shifts_db: NDArray[np.float64],
        outage_charge: float | None,
    ) -> None:
        import lightgbm

        self.actions, self.budgets = actions, np.array([action.power_budget for action in actions])
        policies = list(dict.fromkeys(action.policy for action in actions))
        self._policies = np.array([[action.policy == policy for policy in policies] for action in actions])
        rows = [self._rows(*context, np.array([gain])) for context, gain in zip(contexts, gain_db.ravel(), strict=True)]
        settings = {
            "objective": "cross_entropy",
            "monotone_constraints": [-1, 0, *[0] * len(policies)],
            "learning_rate": 0.15,
            "num_leaves": 15,
            "deterministic": True,
            "force_col_wise": True,
            "num_threads": 1,
            "verbose": -1,
        }
        self._model = lightgbm.train(settings, lightgbm.Dataset(np.vstack(rows), bler.ravel()), num_boost_round=150)
        gain_db = gain_db - shifts_db
        self._mean_db, self._spread_db = gain_db.mean(), gain_db.std()
        before, after = gain_db[:, :-1] - self._mean_db, gain_db[:, 1:] - self._mean_db
        self._carry = (before * after).sum() / max((before * before).sum(), 1e-12)
        self._surprise_db = (after - self._carry * before).std() if before.size else self._spread_db
        self._outage_charge, self._first_db = outage_charge, self._spread_db * GAIN_NODES
        self._later_db = self._surprise_db * GAIN_NODES
        if outage_charge:  # Outages lie in the tail, which unannounced shifts make far from normal.
            self._first_db = np.quantile(gain_db - self._mean_db, TAIL_LEVELS)
            self._later_db = np.quantile(after - self._carry * before, TAIL_LEVELS) if before.size else self._first_db

    def _rows(self, noise_variance: float, speed_kmh: float, gains_db: NDArray[np.float64]) -> NDArray[np.float64]:
        snr_db = (gains_db[:, None] + decibels(self.budgets / noise_variance)).ravel()
        return np.column_stack([snr_db, np.full(len(snr_db), speed_kmh), np.tile(self._policies, (len(gains_db), 1))])

    def expected_gain_db(self, last_gain_db: float) -> float:
        return float(self._mean_db + self._carry * (last_gain_db - self._mean_db))

    def forecast(self, noise_variance: float, speed_kmh: float, last_gain_db: float | None) -> tuple[Any, Any]:
        """Return each action's expected power, with any charge for an outage, and its expected BLER."""
        gains_db = (
            self._mean_db + self._first_db
            if last_gain_db is None
            else self.expected_gain_db(last_gain_db) + self._later_db
        )
        predicted = self._model.predict(self._rows(noise_variance, speed_kmh, gains_db), num_threads=1)
        bler, power = np.reshape(np.asarray(predicted), (len(gains_db), -1)), self.budgets
        if self._outage_charge:
            outage = (0.5 + 0.5 * np.tanh((bler - OUTAGE_BLER) / OUTAGE_SOFTNESS)).mean(axis=0)
            power = power + outage * (self._outage_charge - power)
        return power, bler.mean(axis=0)


@dataclass
class _Episode:
    """One episode's supervisor, which remembers how far the gain has strayed from its forecasts."""

    model: _Forecaster
    tracking: float
    read: Reader
    price: float = 0.0
    states_shift: bool = False
    drift_db: float = 0.0
    expected_db: float | None = None
    last_shift_db: float = 0.0

    def forecast(
        self, noise_variance: float, speed_kmh: float, last_gain_db: float | None, shift_db: float
    ) -> tuple[Any, Any]:
        """Return each action's expected power and BLER.

        The BLER is scaled up while gains stay below their forecasts.
        """
        if last_gain_db is not None:
            last_gain_db -= self.last_shift_db
            self.drift_db += 0.0 if self.expected_db is None else last_gain_db - self.expected_db
            self.expected_db = self.model.expected_gain_db(last_gain_db)
        self.last_shift_db, noise_variance = shift_db, noise_variance / 10 ** (shift_db / 10)
        power, bler = self.model.forecast(noise_variance, speed_kmh, last_gain_db)
        return power, math.exp(-self.tracking * self.drift_db) * bler

    def decide(self, observation: Observation) -> Action:
        coming, csi, shift_db = observation.next_run, observation.observed_csi, self.read(observation)
        power, load = self.forecast(
            coming.noise_variance, coming.speed_kmh, decibels(csi.mean_gain) if csi else None, shift_db
        )
        action = self.model.actions[int((power + self.price * load).argmin())]
        stated = round(min(max(shift_db, -MAX_SHIFT_DB), MAX_SHIFT_DB))
        return ActionWithReading(**dict(action), expected_shift_db=stated) if self.states_shift else action
