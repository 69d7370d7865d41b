"""Fitting the two models, and cross-validating them by scenario."""

import re
import warnings
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ranpilot.errors import InputError
from ranpilot.storage.digests import digest
from ranpilot.troubleshoot.options import ACTIONS, iou, join_ids
from ranpilot.troubleshoot.ranker.bundle import ModelTexts
from ranpilot.troubleshoot.ranker.features import Features, featurise
from ranpilot.troubleshoot.ranker.model import Template, parts_of, selector_rows, template_of
from ranpilot.troubleshoot.scenarios import Scenario, read_tables

MIN_EXAMPLES = 10
WRONG_TEMPLATES = 2
_SHARED: dict[str, Any] = {
    "learning_rate": 0.08,
    "min_child_samples": 5,
    "min_split_gain": 0.05,
    "reg_lambda": 2.0,
    "deterministic": True,
    "force_col_wise": True,
    "random_state": 0,
    "n_jobs": 1,
    "verbose": -1,
}
# Each tree sees a part of the columns, so that the model has several ways to each answer when some are missing.
CLASSIFIER: dict[str, Any] = _SHARED | {"n_estimators": 120, "num_leaves": 12, "colsample_bytree": 0.35}
SELECTOR: dict[str, Any] = _SHARED | {"n_estimators": 250, "num_leaves": 24, "colsample_bytree": 0.6}


@dataclass
class TrainingExample:
    features: Features
    answer: frozenset[str]
    is_simulated: bool = False

    @property
    def template(self) -> Template:
        return template_of([option.action for option in self.features.options if option.id in self.answer])


@dataclass
class Dataset:
    examples: list[TrainingExample]
    skipped: dict[str, str]


@dataclass(frozen=True)
class Prediction:
    scenario_id: str
    fold: int
    answer: str
    prediction: str
    template: str
    predicted_template: str
    iou: float
    selector_iou: float
    """The IoU of the selector alone, when it is given the true template."""


def make_dataset(
    scenarios: Sequence[Scenario], answers: Mapping[str, frozenset[str]], is_simulated: bool = False
) -> Dataset:
    """Return the training examples of labelled scenarios. Those that cannot be used are listed with the reason."""
    examples, skipped = [], {}
    for scenario, read in read_tables(scenarios):
        try:
            features, answer = featurise(scenario, read=read), answers.get(scenario.id)
            if not answer or not answer <= {option.id for option in features.options if option.action in ACTIONS}:
                raise InputError("its answer is missing, or is not among its recognised options")
            examples.append(TrainingExample(features, answer, is_simulated))
        except InputError as error:
            skipped[scenario.id] = str(error)
    return Dataset(examples, skipped)


def assign_folds(examples: Sequence[TrainingExample], folds: int) -> list[int]:
    """Return each example's fold. Templates are spread evenly over the folds, whatever the file's order.

    If there are enough of the user's own examples, only they are validated: simulated ones get the fold -1.
    """
    from sklearn.model_selection import KFold, StratifiedKFold

    order = np.argsort([digest(example.features.scenario_id) for example in examples])
    if len(own := [index for index in order if not examples[index].is_simulated]) >= max(MIN_EXAMPLES, folds):
        order = np.array(own)
    templates = ["|".join(examples[index].template) for index in order]
    splitter = StratifiedKFold(folds) if max(Counter(templates).values()) >= folds else KFold(folds)
    assigned = np.full(len(examples), -1)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The least populated class")
        for fold, (_, held_out) in enumerate(splitter.split(order, templates)):
            assigned[order[held_out]] = fold
    return list(assigned.tolist())


def _text(model: Any) -> str:
    """Return a model's trees as text, without the training statistics, which would be two thirds of it."""
    text = model.booster_.model_to_string()
    return re.sub(r"(?m)^(tree_sizes|split_gain|leaf_weight|leaf_count|internal_\w+)=.*\n", "", text)


def fit(examples: Sequence[TrainingExample]) -> ModelTexts:
    from lightgbm import LGBMClassifier
    from sklearn.multioutput import MultiOutputClassifier
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import FunctionTransformer

    templates = [example.template for example in examples]
    parts = sorted({part for template in set(templates) for part in parts_of(template)})
    has_part = np.array([[part in parts_of(template) for part in parts] for template in templates])
    classifier = make_pipeline(FunctionTransformer(np.vstack), MultiOutputClassifier(LGBMClassifier(**CLASSIFIER)))
    classifier.fit([example.features.scenario for example in examples], has_part)

    # The selector also sees wrong templates, or it would take the best of some useless options for a good one.
    rng, inputs, is_answer = np.random.default_rng(0), [], []
    alike = {several: [t for t in templates if (len(t) > 1) == several] for several in (False, True)}
    for example, own in zip(examples, templates, strict=True):
        others = alike[len(own) > 1]
        for template in dict.fromkeys([own, *(others[n] for n in rng.integers(len(others), size=WRONG_TEMPLATES))]):
            indices, rows = selector_rows(example.features, template)
            inputs.append(rows)
            is_answer += [example.features.options[index].id in example.answer for index in indices]
    selector = make_pipeline(FunctionTransformer(np.vstack), LGBMClassifier(**SELECTOR))
    selector.fit(inputs, is_answer)
    return ModelTexts(
        templates=sorted({"|".join(template) for template in templates}),
        parts={part: _text(model) for part, model in zip(parts, classifier[-1].estimators_, strict=True)},
        selector=_text(selector[-1]),
    )


def validate_fold(examples: Sequence[TrainingExample], assigned: Sequence[int], fold: int) -> list[Prediction]:
    """Fit on the other folds and predict this one."""
    ranker = fit([example for example, own in zip(examples, assigned, strict=True) if own != fold]).ranker()
    held_out = [example for example, own in zip(examples, assigned, strict=True) if own == fold]
    batch = [example.features for example in held_out]
    given = ranker.select(batch, [[(example.template, 1.0)] for example in held_out])
    predictions = []
    for example, ranking, selected in zip(held_out, ranker.rank(batch), given, strict=True):
        options = example.features.options
        chosen = {options[index].id for index in ranking.chosen}
        predictions.append(
            Prediction(
                scenario_id=example.features.scenario_id,
                fold=fold,
                answer=join_ids(example.answer),
                prediction=join_ids(chosen),
                template="|".join(example.template),
                predicted_template="|".join(template_of([options[index].action for index in ranking.chosen])),
                iou=iou(chosen, example.answer),
                selector_iou=iou({options[index].id for index in selected.chosen}, example.answer),
            )
        )
    return predictions


def mean_iou(models: ModelTexts, examples: Sequence[TrainingExample]) -> float:
    """Return the mean IoU of a ranker's answers on labelled examples."""
    rankings = models.ranker().rank([example.features for example in examples])
    scores = [
        iou({example.features.options[index].id for index in ranking.chosen}, example.answer)
        for example, ranking in zip(examples, rankings, strict=True)
    ]
    return float(np.mean(scores))


def metrics(predictions: Sequence[Prediction]) -> dict[str, float]:
    count = len(predictions)
    return {
        "scenarios": count,
        "iou": sum(item.iou for item in predictions) / count,
        "exact_match": sum(item.iou == 1 for item in predictions) / count,
        "template_accuracy": sum(item.template == item.predicted_template for item in predictions) / count,
        "selector_iou": sum(item.selector_iou for item in predictions) / count,
    }
