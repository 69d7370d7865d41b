"""Cache keys for scoring and training: digests of the content, and of all the code that works on it."""

import hashlib
from collections.abc import Iterable
from importlib.metadata import version
from importlib.resources import files

from ranpilot.storage.digests import canonical_json, code_digest, digest, sha256, without_prose
from ranpilot.troubleshoot.ranker.bundle import ModelTexts
from ranpilot.troubleshoot.ranker.training import TrainingExample
from ranpilot.troubleshoot.scenarios import Scenario

RANKER_PACKAGES = ("ranpilot.troubleshoot", "ranpilot.drivetest", "ranpilot.radio")
_LIBRARIES = ("lightgbm", "numpy", "pyarrow", "scikit-learn")


def _key(purpose: str, pieces: Iterable[bytes]) -> str:
    content = hashlib.sha256()
    for piece in pieces:
        content.update(b"%d:" % len(piece) + piece)
    code = [*map(code_digest, RANKER_PACKAGES), sha256(without_prose((files("ranpilot") / "arrays.py").read_bytes()))]
    return digest([purpose, content.hexdigest(), code, list(map(version, _LIBRARIES))])


def scoring_key(scenarios: Iterable[Scenario], models: ModelTexts) -> str:
    def pieces() -> Iterable[bytes]:
        yield canonical_json([models.templates, list(models.parts.items()), models.selector, models.feature_version])
        for item in scenarios:
            # Labels go as a list, since their order shows in the result.
            yield canonical_json([item.id, item.multiple, list(item.labels.items()), item.error, list(item.tables)])
            yield from (text.encode(errors="surrogatepass") for text in item.tables.values())

    return _key("scoring", pieces())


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
