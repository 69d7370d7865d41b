"""A trained ranker as files: LightGBM text, and a JSON index that is written last."""

import json
from dataclasses import dataclass
from functools import lru_cache
from importlib.resources import files
from typing import Literal

from ranpilot.errors import InputError
from ranpilot.records import Record, parse
from ranpilot.storage.digests import readable_json, sha256
from ranpilot.storage.location import Location
from ranpilot.troubleshoot.ranker.features import FEATURE_VERSION
from ranpilot.troubleshoot.ranker.model import Ranker

INDEX, SELECTOR = "bundle.json", "selector.txt"
MAX_MODEL_BYTES = 1 << 28


class TrainingSource(Record):
    file: str | None
    """The name of the labelled file, if there was one."""
    file_sha256: str | None
    file_scenarios: int
    simulated_scenarios: int
    simulator_seed: int | None


class BundleIndex(Record):
    format_version: Literal[1] = 1
    feature_version: int
    training_source: TrainingSource
    versions: dict[str, str]
    cross_validated_iou: float | None
    templates: list[str]
    parts: list[str]
    scenario_features: list[str]
    option_features: list[str]
    files: dict[str, str]
    """SHA-256 of each model file."""


def part_file(part: str) -> str:
    return f"template-{part.replace('#', '-')}.txt"


class ModelTexts:
    """The trained models as text, from which any worker can build a ranker."""

    def __init__(
        self, templates: list[str], parts: dict[str, str], selector: str, feature_version: int = FEATURE_VERSION
    ) -> None:
        self.templates, self.parts, self.selector, self.feature_version = templates, parts, selector, feature_version

    def files(self) -> dict[str, bytes]:
        return {SELECTOR: self.selector.encode()} | {
            part_file(part): text.encode() for part, text in self.parts.items()
        }

    def ranker(self) -> Ranker:
        return _ranker(tuple(self.templates), tuple(self.parts.items()), self.selector, self.feature_version)


@lru_cache(maxsize=1)
def _ranker(templates: tuple[str, ...], parts: tuple[tuple[str, str], ...], selector: str, version: int) -> Ranker:
    from lightgbm import Booster

    models = {part: Booster(model_str=text) for part, text in parts}
    return Ranker(models, Booster(model_str=selector), [tuple(template.split("|")) for template in templates], version)


@dataclass(frozen=True)
class Bundle:
    index: BundleIndex
    models: ModelTexts

    def save(self, folder: Location) -> None:
        """Write the bundle. The index goes last, so an interrupted write leaves hashes that do not match."""
        for name, content in self.models.files().items():
            (folder / name).write(content)
        (folder / INDEX).write(readable_json(self.index.plain()))


def load_bundle(folder: Location | None = None) -> Bundle:
    """Read a bundle. By default it is the one that ships with ranpilot, which was trained on simulated scenarios."""
    folder = folder or Location.of(str(files("ranpilot.troubleshoot") / "shipped"))
    if (folder / INDEX).kind() != "file":
        raise InputError(f"{folder}: no {INDEX} here; give the folder that `ranpilot troubleshoot train --out` wrote")
    try:
        index = parse(BundleIndex, json.loads((folder / INDEX).read_input(MAX_MODEL_BYTES)), f"{folder}/{INDEX}")
    except (ValueError, RecursionError):
        raise InputError(f"{folder}/{INDEX}: not JSON; train the bundle again") from None
    if not 1 <= index.feature_version <= FEATURE_VERSION:
        raise InputError(
            f"{folder}: its feature_version is {index.feature_version} and this ranpilot's is {FEATURE_VERSION}; "
            "use the ranpilot that trained it, or train it again"
        )

    def text(name: str) -> str:
        content = (folder / name).read_input(MAX_MODEL_BYTES)
        if sha256(content) != index.files.get(name):
            raise InputError(f"{folder}/{name}: does not match {INDEX}; the bundle is damaged or half written")
        return content.decode()

    parts = {part: text(part_file(part)) for part in index.parts}
    return Bundle(index, ModelTexts(index.templates, parts, text(SELECTOR), index.feature_version))
