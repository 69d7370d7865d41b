"""The LightGBM supervisor with a view of the notices: through their words, or through the truth."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ranpilot.worlds.link.contract import LinkContract
from ranpilot.worlds.link.notices.grammar import Notice
from ranpilot.worlds.link.observation import Observation
from ranpilot.worlds.link.slots import Slot, plan_slots
from ranpilot.worlds.link.supervisors.learned import Learned, Reader

PENALTIES, FOLDS = (0.3, 1, 3, 10, 30, 100, 1000), 4
RECENT_RUNS = 2


def _shifts_db(episodes: list[list[Slot]]) -> NDArray[np.float64]:
    return np.array([[slot.announced_shift_db for slot in slots] for slots in episodes], dtype=float)


class _Reading(Learned):
    def check(self, contract: LinkContract) -> None:
        super().check(contract)
        if not contract.contexts.notices:
            raise ValueError("training_seeds: this supervisor reads notices, and the contract has none")


class IdealReader(_Reading):
    """It is told each announced shift. That makes it a reference, and no contender."""

    def reader(self, contract: LinkContract, training: list[list[Slot]]) -> tuple[Reader, NDArray[np.float64]]:
        shifts = _shifts_db(plan_slots(contract))
        return lambda observation: float(shifts[observation.episode, observation.decision]), _shifts_db(training)


def _words(notices: Sequence[Notice], run: int) -> Counter[str]:
    """The words of notices that name this run, and apart from them those of other recent ones."""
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
