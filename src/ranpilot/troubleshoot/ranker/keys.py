"""Cache keys for scoring, features and training: digests of the content, and of all the code that works on it."""

import hashlib
from collections.abc import Iterable
from functools import cache
from importlib.metadata import version
from importlib.resources import files
from itertools import chain

from ranpilot.storage.digests import canonical_json, code_digest, digest, sha256, without_prose
from ranpilot.troubleshoot.ranker.bundle import ModelTexts
from ranpilot.troubleshoot.ranker.training import TrainingExample
from ranpilot.troubleshoot.scenarios import Scenario, ScenarioFile

RANKER_PACKAGES = ("ranpilot.troubleshoot", "ranpilot.drivetest", "ranpilot.radio")
_LIBRARIES = ("lightgbm", "numpy", "pyarrow", "scikit-learn")


@cache
def _software() -> str:
    code = [*map(code_digest, RANKER_PACKAGES), sha256(without_prose((files("ranpilot") / "arrays.py").read_bytes()))]
    return digest([code, list(map(version, _LIBRARIES))])


def _key(purpose: str, pieces: Iterable[bytes]) -> str:
    content = hashlib.sha256()
    for piece in pieces:
        content.update(b"%d:" % len(piece) + piece)
    return digest([purpose, content.hexdigest(), _software()])


def _contents(scenarios: Iterable[Scenario]) -> Iterable[bytes]:
    for item in scenarios:
        # Labels go as a list, since their order shows in the result.
        yield canonical_json([item.id, item.multiple, list(item.labels.items()), item.error, list(item.tables)])
        yield from (text.encode(errors="surrogatepass") for text in item.tables.values())


def scoring_key(scenarios: Iterable[Scenario], models: ModelTexts) -> str:
    model = canonical_json([models.templates, list(models.parts.items()), models.selector, models.feature_version])
    return _key("scoring", chain([model], _contents(scenarios)))


def features_key(labelled: ScenarioFile, seed: int, simulated: range, phase: str) -> str:
    """Return the key of the features of a file's scenarios, or of some simulated ones."""
    answers = {scenario_id: sorted(answer) for scenario_id, answer in labelled.answers.items()}
    source = [seed, simulated.start, simulated.stop, phase] if simulated else answers
    return _key("features", chain([canonical_json(source)], _contents(labelled.scenarios)))


def training_key(examples: Iterable[TrainingExample]) -> str:
    def pieces() -> Iterable[bytes]:
        for example in examples:
            features = example.features
            options = [[option.id, option.label] for option in features.options]
            yield canonical_json(
                [features.scenario_id, features.multiple, options, sorted(example.answer), example.is_simulated]
            )
            yield from (features.scenario.tobytes(), features.by_option.tobytes())

    return _key("training", pieces())
