"""Prediction with the two models: the first chooses the kinds of action, and the second chooses options of
those kinds.
"""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ranpilot.troubleshoot.options import ACTIONS, iou
from ranpilot.troubleshoot.ranker.features import Features

Template: TypeAlias = tuple[str, ...]
"""The kinds of action in an answer, with repeats, in the order of `ACTIONS`."""
TOP_TEMPLATES = 5
MAX_ANSWERS = 4
_FLOOR = 1e-5


def template_of(actions: Sequence[str]) -> Template:
    return tuple(sorted(actions, key=ACTIONS.index))


@cache
def parts_of(template: Template) -> list[str]:
    """Return a template's actions with repeats numbered: `inc_a3|inc_a3` gives `inc_a3` and `inc_a3#2`."""
    return [
        action if n == 1 else f"{action}#{n}"
        for action, count in Counter(template).items()
        for n in range(1, count + 1)
    ]


@cache
def _action_counts(template: Template) -> NDArray[np.float32]:
    return np.array([template.count(action) for action in ACTIONS], np.float32)


def selector_rows(features: Features, template: Template) -> tuple[list[int], NDArray[np.float32]]:
    """Return the options that fit a template, and the selector's input for each. Any other option scores zero."""
    indices = [index for index, option in enumerate(features.options) if option.action in template]
    own, counts = features.by_option.shape[1], _action_counts(template)
    rows = np.empty((len(indices), own + len(features.scenario) + len(counts)), np.float32)
    rows[:, :own], rows[:, own : -len(counts)], rows[:, -len(counts) :] = (
        features.by_option[indices],
        features.scenario,
        counts,
    )
    return indices, rows


@dataclass(frozen=True)
class Ranking:
    chosen: list[int]
    """The indices of the chosen options."""
    templates: list[tuple[Template, float]]
    scores: list[float]
    """For each option, the probability that it belongs to the answer."""


@dataclass(frozen=True)
class Ranker:
    """Ranks a scenario's options.

    It has one classifier for each part of a template, so it can predict a pair that it never saw.
    """

    part_models: dict[str, Any]
    selector: Any
    templates: list[Template]
    feature_version: int

    def rank(self, batch: Sequence[Features]) -> list[Ranking]:
        if not batch:
            return []
        matrix = np.stack([features.scenario for features in batch])
        parts = np.column_stack([model.predict(matrix, num_threads=1) for model in self.part_models.values()])
        tops = [self._top_templates(features, row) for features, row in zip(batch, parts, strict=True)]
        return self.select(batch, tops)

    def select(self, batch: Sequence[Features], tops: Sequence[list[tuple[Template, float]]]) -> list[Ranking]:
        """Choose options, given each scenario's templates and their probabilities."""
        inputs = [
            [selector_rows(features, template) for template, _ in top]
            for features, top in zip(batch, tops, strict=True)
        ]
        stacked = [rows for scenario in inputs for _, rows in scenario]
        scores = iter(self.selector.predict(np.vstack(stacked), num_threads=1).tolist() if stacked else [])
        weighs = self.feature_version > 1
        return [
            _choose(features, top, [{index: next(scores) for index in indices} for indices, _ in scenario], weighs)
            for features, top, scenario in zip(batch, tops, inputs, strict=True)
        ]

    def _top_templates(
        self, features: Features, part_probabilities: NDArray[np.float64]
    ) -> list[tuple[Template, float]]:
        """Return the most likely templates that the options can fill and that have the required number of answers."""
        clipped = part_probabilities.clip(_FLOOR, 1 - _FLOOR)
        odds = dict(zip(self.part_models, (clipped / (1 - clipped)).tolist(), strict=True))
        offered = Counter(action for action, *_ in {option.change for option in features.options} if action in ACTIONS)
        available = {
            action if n == 1 else f"{action}#{n}" for action, count in offered.items() for n in range(1, count + 1)
        }
        likeliest = sorted(offered, key=lambda action: (-odds.get(action, 0), action))
        candidates = dict.fromkeys([*self.templates, template_of(likeliest[:1]), template_of(likeliest[:2])])
        fillable = [t for t in candidates if t and available.issuperset(parts_of(t))]
        wanted = [t for t in fillable if features.multiple in (None, len(t) > 1)] or fillable
        weights = {t: math.prod(odds.get(part, _FLOOR) for part in parts_of(t)) for t in wanted}
        top = sorted(weights, key=lambda t: -weights[t])[:TOP_TEMPLATES]
        return [(t, weights[t] / sum(weights[other] for other in top)) for t in top]


def _choose(
    features: Features, top: list[tuple[Template, float]], selected: list[dict[int, float]], weighs_options: bool
) -> Ranking:
    """Fill each template with its best distinct changes, and take the filling with the best expected IoU.

    With `weighs_options`, a template counts for less where the best options for it are poor ones.
    """
    options, fillings, shares = features.options, [], []
    evidence = np.fmax(features.by_option, -999).tolist()
    for (template, _), by_option in zip(top, selected, strict=True):
        filling, share = set[int](), dict[int, float]()
        for action, count in Counter(template).items():
            # Ties go by the evidence itself, so that neither ids nor order decide.
            rivals = sorted(
                (index for index in by_option if options[index].action == action),
                key=lambda index: (-by_option[index], evidence[index]),
            )
            distinct: dict[object, int] = {}
            for index in rivals:
                distinct.setdefault(options[index].change, index)
                share[index] = min(1.0, count * by_option[index] / sum(by_option[i] for i in rivals))
            filling.update(list(distinct.values())[:count])
        fillings.append(filling)
        shares.append(share)
    if weighs_options:
        weights = [
            p * min(found[i] for i in filling) for (_, p), found, filling in zip(top, selected, fillings, strict=True)
        ]
        top = [(template, weight / sum(weights)) for (template, _), weight in zip(top, weights, strict=True)]
    scores = [sum(p * share.get(i, 0) for (_, p), share in zip(top, shares, strict=True)) for i in range(len(options))]
    expected = [
        sum(p * iou(filling, other) for (_, p), other in zip(top, fillings, strict=True)) for filling in fillings
    ]
    return Ranking(sorted(fillings[int(np.argmax(expected))]) if fillings else [], top, scores)
