"""A training dataset as JSON data, which is how it leaves a worker and how the cache keeps it."""

import base64
import zlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ranpilot.troubleshoot.options import parse_option
from ranpilot.troubleshoot.ranker.features import Features
from ranpilot.troubleshoot.ranker.training import Dataset, TrainingExample


def _packed(arrays: list[NDArray[np.float32]]) -> str:
    """Return the values of some arrays as text. JSON's own numbers cannot be NaN, and would be many times as long."""
    return base64.b64encode(zlib.compress(b"".join(array.astype("<f4").tobytes() for array in arrays), 1)).decode()


def _unpacked(text: str, columns: int) -> NDArray[np.float32]:
    return np.frombuffer(zlib.decompress(base64.b64decode(text)), "<f4").reshape(-1, columns)


def dataset_to_json(dataset: Dataset) -> dict[str, Any]:
    """Return all of a dataset that training uses. The facts that explain an answer are left out."""
    features = [example.features for example in dataset.examples]
    return {
        "skipped": list(dataset.skipped.items()),
        "examples": [
            {
                "id": example.features.scenario_id,
                "multiple": example.features.multiple,
                "options": [[option.id, option.label] for option in example.features.options],
                "answer": sorted(example.answer),
                "is_simulated": example.is_simulated,
            }
            for example in dataset.examples
        ],
        "names": [list(features[0].scenario_names), list(features[0].option_names)] if features else None,
        "scenario": _packed([item.scenario for item in features]),
        "by_option": _packed([item.by_option for item in features]),
    }


def dataset_from_json(data: dict[str, Any]) -> Dataset:
    if not data["examples"]:
        return Dataset([], dict(data["skipped"]))
    scenario_names, option_names = map(tuple, data["names"])
    ends = np.cumsum([len(item["options"]) for item in data["examples"]])
    by_scenario = _unpacked(data["scenario"], len(scenario_names))
    by_option = np.split(_unpacked(data["by_option"], len(option_names)), ends[:-1])
    examples = []
    for item, whole, rows in zip(data["examples"], by_scenario, by_option, strict=True):
        options = [parse_option(*option) for option in item["options"]]
        features = Features(item["id"], item["multiple"], options, scenario_names, whole, option_names, rows, {})
        examples.append(TrainingExample(features, frozenset(item["answer"]), item["is_simulated"]))
    return Dataset(examples, dict(data["skipped"]))
