"""The outputs of a training run: its metrics, predictions and splits, and the bundle."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import astuple, fields
from importlib.metadata import version
from statistics import fmean

from ranpilot.errors import InputError
from ranpilot.records import Record
from ranpilot.storage.digests import readable_json, sha256
from ranpilot.storage.location import Location
from ranpilot.storage.tabular import to_csv
from ranpilot.storage.workspace import Workspace
from ranpilot.troubleshoot.ranker.bundle import Bundle, BundleIndex, ModelTexts, TrainingSource, load_bundle
from ranpilot.troubleshoot.ranker.features import FEATURE_VERSION
from ranpilot.troubleshoot.ranker.training import (
    CLASSIFIER,
    MIN_EXAMPLES,
    SELECTOR,
    Dataset,
    Prediction,
    mean_iou,
    metrics,
)
from ranpilot.troubleshoot.scenarios import ScenarioFile, load_scenarios

FORMAT_VERSION = 1
MAX_SIMULATED = 200_000
SHIPPED_SIMULATED, SHIPPED_SEED = 12_000, 900_000
"""The simulated scenarios that the shipped bundle was trained on."""
HELD_OUT_SIMULATED, HELD_OUT_SEED = 500, 900_001
"""The simulated scenarios of each phase on which a new bundle is compared with the shipped one."""


class HeldOutScore(Record):
    """The mean IoU of the new and the shipped bundle, on scenarios that neither was trained on."""

    data: str
    scenarios: int
    new_iou: float
    shipped_iou: float


class TrainingResult(Record):
    bundle: str
    experiment: str
    overall: dict[str, float]
    folds: list[dict[str, float]]
    skipped: dict[str, str]
    held_out: list[HeldOutScore]


def training_input(
    file: Location | None, simulated: int | None, seed: int | None
) -> tuple[ScenarioFile, TrainingSource]:
    """Read the labelled file, and settle which simulated scenarios are added to it.

    By default they are the shipped bundle's own, so that the new bundle loses nothing that the shipped one knows.
    """
    needed = 1 if simulated else MIN_EXAMPLES
    if simulated is None and file:
        simulated, seed = SHIPPED_SIMULATED, SHIPPED_SEED if seed is None else seed
    simulated, seed = simulated or 0, seed or 0
    if file is None and simulated < MIN_EXAMPLES:
        raise InputError(
            f"nothing to train on; give --train_path FILE, or --simulated N with N at least {MIN_EXAMPLES}"
        )
    if simulated > MAX_SIMULATED:
        raise InputError(f"--simulated: at most {MAX_SIMULATED} scenarios")
    loaded = load_scenarios(file) if file else ScenarioFile([], {})
    if file and len(loaded.answers) < needed:
        raise InputError(f"{file}: only {len(loaded.answers)} scenarios have an answer; training needs {MIN_EXAMPLES}")
    source = TrainingSource(
        file=file.name if file else None,
        file_sha256=file.sha256() if file else None,
        file_scenarios=len(loaded.answers),
        simulated_scenarios=simulated,
        simulator_seed=seed if simulated else None,
    )
    return loaded, source


def training_folders(workspace: Workspace, name: str, out: str | None) -> tuple[Location, Location]:
    """Return the folders of the experiment and of the bundle. If the bundle is in a bucket, the experiment is too."""
    if not re.fullmatch(r"\w[\w .-]{0,99}", name):
        raise InputError("--experiment_name: use letters, digits, dots and dashes; it names a folder")
    in_bucket = out and "://" in out and not workspace.root
    experiment = workspace.locate(f"{out}/experiments/{name}" if in_bucket else f"results/experiments/{name}")
    bundle = workspace.locate(out) if out else experiment / "bundle"
    if bundle.kind() == "file":
        raise InputError(f"{bundle} is a file; give a folder for --out")
    return experiment, bundle


def require_enough(dataset: Dataset, folds: int) -> None:
    if len(dataset.examples) < max(MIN_EXAMPLES, folds):
        scenario_id, reason = next(iter(dataset.skipped.items()), ("", "there are more folds than scenarios"))
        raise InputError(f"only {len(dataset.examples)} scenarios can be trained on ({scenario_id}: {reason})")


def compare_with_shipped(
    models: ModelTexts, dataset: Dataset, predictions: Iterable[Prediction], unseen: Mapping[str, Dataset]
) -> list[HeldOutScore]:
    """Score both bundles on the user's scenarios, where the new one is scored out of fold, and on `unseen` sets."""
    shipped, validated = load_bundle().models, {item.scenario_id: item.iou for item in predictions}
    own = [item for item in dataset.examples if not item.is_simulated and item.features.scenario_id in validated]
    sets = {name: (part.examples, mean_iou(models, part.examples)) for name, part in unseen.items()}
    if own:
        sets = {"your file, out of fold": (own, fmean(validated[item.features.scenario_id] for item in own))} | sets
    return [
        HeldOutScore(data=name, scenarios=len(examples), new_iou=score, shipped_iou=mean_iou(shipped, examples))
        for name, (examples, score) in sets.items()
    ]


def write_experiment(
    experiment: Location,
    bundle_folder: Location,
    source: TrainingSource,
    dataset: Dataset,
    folds: Sequence[list[Prediction]],
    models: ModelTexts,
    held_out: list[HeldOutScore],
    log: Sequence[str],
) -> TrainingResult:
    predictions, first = [item for fold in folds for item in fold], dataset.examples[0].features
    result = TrainingResult(
        bundle=str(bundle_folder),
        experiment=str(experiment),
        overall=metrics(predictions),
        folds=[metrics(fold) for fold in folds],
        skipped=dataset.skipped,
        held_out=held_out,
    )
    index = BundleIndex(
        feature_version=FEATURE_VERSION,
        training_source=source,
        versions={name: version(name) for name in ("ranpilot", "lightgbm", "scikit-learn", "numpy")},
        cross_validated_iou=result.overall["iou"],
        templates=models.templates,
        parts=list(models.parts),
        scenario_features=list(first.scenario_names),
        option_features=list(first.option_names),
        files={name: sha256(content) for name, content in models.files().items()},
    )
    documents = {
        "splits.json": {"folds": [[item.scenario_id for item in fold] for fold in folds]},
        "metadata.json": {
            **index.model_dump(include={"feature_version", "training_source", "versions"}),
            "templates": dict(Counter(item.template for item in predictions).most_common()),
            "skipped": dataset.skipped,
            "classifier": CLASSIFIER,
            "selector": SELECTOR,
        },
        "metrics.json": {"overall": result.overall, "folds": result.folds, "held_out": result.plain()["held_out"]},
    }
    (experiment / "metrics.json").remove()
    (experiment / "oof_predictions.csv").write(to_csv([f.name for f in fields(Prediction)], map(astuple, predictions)))
    (experiment / "train.log").write("".join(f"{line}\n" for line in log).encode())
    for name, document in documents.items():
        (experiment / name).write(readable_json({"format_version": FORMAT_VERSION} | document))
    Bundle(index, models).save(bundle_folder)
    return result
