"""The supervisors that use the notices: through their words, or by being told the announced shifts."""

import re
from collections import Counter
from collections.abc import Sequence
from types import SimpleNamespace

import numpy as np
from numpy.typing import NDArray

from ranpilot.campaign.adapter import NewSupervisor
from ranpilot.link.outcomes import Action
from ranpilot.worlds.link.contract import LinkContract
from ranpilot.worlds.link.landscape import TableSource
from ranpilot.worlds.link.notices.grammar import Notice
from ranpilot.worlds.link.notices.patterns import read_shift_db
from ranpilot.worlds.link.observation import Observation
from ranpilot.worlds.link.slots import Slot, plan_slots
from ranpilot.worlds.link.supervisors.base import Recipe
from ranpilot.worlds.link.supervisors.learned import Learned, Reader
from ranpilot.worlds.link.world import ActionWithReading

PENALTIES, FOLDS = (0.3, 1, 3, 10, 30, 100, 1000), 4
RECENT_RUNS = 2


def _shifts_db(episodes: list[list[Slot]]) -> NDArray[np.float64]:
    return np.array([[slot.announced_shift_db for slot in slots] for slots in episodes], dtype=float)


class _Reading(Learned):
    reads = True

    def check(self, contract: LinkContract) -> None:
        super().check(contract)
        if not contract.contexts.notices:
            raise ValueError("training_seeds: this supervisor reads notices, and the contract has none")


class IdealReader(_Reading):
    """LightGBM that is told each announced shift. That makes it a reference, which is not ranked."""

    def reader(self, contract: LinkContract, training: list[list[Slot]]) -> tuple[Reader, NDArray[np.float64]]:
        shifts = _shifts_db(plan_slots(contract))
        return lambda observation: float(shifts[observation.episode, observation.decision]), _shifts_db(training)


class LiteralReader(Recipe):
    """A reference that is told each announced shift, and then follows the contract's `guide` to the letter."""

    def check(self, contract: LinkContract) -> None:
        if not (contract.guide and contract.contexts.notices):
            raise ValueError("guide: this supervisor needs a contract with notices and a `guide`")

    def prepare(self, contract: LinkContract, tables: TableSource) -> NewSupervisor:
        guide, actions, shifts = contract.guide, contract.actions, _shifts_db(plan_slots(contract)).tolist()
        assert guide is not None

        def decide(observation: Observation) -> Action:
            last_db, shift_db = [0.0, *shifts[observation.episode]][observation.decision :][:2]
            last_gain = observation.observed_csi.mean_gain if observation.observed_csi else 1.0
            budget = guide.budget(
                actions.power_budgets, observation.next_run.noise_variance, last_gain, shift_db - last_db
            )
            return ActionWithReading(policy=actions.policies[0], power_budget=budget, expected_shift_db=shift_db)

        return lambda: SimpleNamespace(decide=decide)


class Regex(_Reading):
    """LightGBM with the shifts that regular expressions find. They were written from the training wordings alone."""

    def reader(self, contract: LinkContract, training: list[list[Slot]]) -> tuple[Reader, NDArray[np.float64]]:
        settings = contract.contexts.notices
        assert settings is not None
        found = [[read_shift_db(slot.notices, slot.decision, settings) for slot in slots] for slots in training]
        return lambda seen: read_shift_db(seen.notices, seen.decision, settings), np.array(found, dtype=float)


def _words(notices: Sequence[Notice], run: int) -> Counter[str]:
    """Return the words of the notices that name this run, and separately those of other recent notices."""
    words = Counter[str]()
    for notice in notices:
        spans = re.findall(r"(?i)\bruns? (\d+)(?:(?:-|[a-z ]{3,28})(\d+)\b(?! dB))?", notice.text)
        is_named = any(int(first) <= run <= int(last or first) for first, last in spans)
        if is_named or run - notice.issued_before_run <= RECENT_RUNS:
            words.update(f"{is_named} {word}" for word in set(re.findall(r"[a-z][\w-]*", notice.text.lower())))
    return words


class Keywords(_Reading):
    """A ridge regression on a bag of the notices' words. Its penalty is cross-validated over the training episodes."""

    def reader(self, contract: LinkContract, training: list[list[Slot]]) -> tuple[Reader, NDArray[np.float64]]:
        from sklearn.feature_extraction import DictVectorizer
        from sklearn.linear_model import Ridge
        from sklearn.model_selection import cross_val_predict

        bags, shifts = DictVectorizer(sparse=False), _shifts_db(training)
        counts = bags.fit_transform(
            [_words(slot.notices, slot.decision) | Counter(bias=1) for slots in training for slot in slots]
        )
        held_out = {
            penalty: cross_val_predict(Ridge(penalty), counts, shifts.ravel(), cv=FOLDS) for penalty in PENALTIES
        }
        best = min(held_out, key=lambda penalty: ((held_out[penalty] - shifts.ravel()) ** 2).sum())
        model = Ridge(best).fit(counts, shifts.ravel())
        weights = dict(zip(bags.feature_names_, model.coef_.tolist(), strict=True))

        def read(observation: Observation) -> float:
            words = _words(observation.notices, observation.decision)
            return float(model.intercept_ + sum(weights.get(word, 0) * count for word, count in sorted(words.items())))

        return read, held_out[best].reshape(shifts.shape)
