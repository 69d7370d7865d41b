"""The train flow. As a script it is `ranpilot troubleshoot train`."""

if __name__ == "__main__":
    from ranpilot.cli import main

    main("troubleshoot", "train")

from contextlib import ExitStack
from datetime import UTC, datetime
from functools import partial
from itertools import chain
from typing import Annotated

from prefect import flow
from pydantic import Field

from ranpilot.blocks.dask_cluster import resolve_cluster
from ranpilot.blocks.storage import open_workspace
from ranpilot.runtime.chunks import Sealed
from ranpilot.runtime.compute import Compute
from ranpilot.runtime.flow_run import named_for, own_folder, untagged_tasks
from ranpilot.runtime.workers import LocalWorkers
from ranpilot.storage.lock import sole_writer
from ranpilot.tasks.training import build_dataset, fit_all, post_training
from ranpilot.troubleshoot.ranker.experiment import (
    HELD_OUT_SEED,
    HELD_OUT_SIMULATED,
    MAX_SIMULATED,
    TrainingResult,
    compare_with_shipped,
    require_enough,
    training_folders,
    training_input,
    write_experiment,
)
from ranpilot.troubleshoot.ranker.keys import RANKER_PACKAGES
from ranpilot.troubleshoot.scenarios import ScenarioFile


@flow(name="train", flow_run_name=named_for("train_path", "simulated scenarios"), persist_result=False)
@untagged_tasks
def train(
    train_path: str | None = None,
    out: str | None = None,
    experiment_name: str | None = None,
    simulated: Annotated[int, Field(ge=0, le=MAX_SIMULATED)] | None = None,
    seed: Annotated[int, Field(ge=0)] | None = None,
    folds: Annotated[int, Field(ge=2, le=20)] = 5,
    n_jobs: Annotated[int, Field(ge=1)] | None = None,
    storage: str | None = None,
    cluster: str | None = None,
    cache: str | None = None,
) -> TrainingResult:
    """Cross-validate the troubleshooting ranker, then fit it on everything and write its bundle.

    Args:
        train_path: Labelled scenarios, such as the organisers' train.json.
        out: The bundle's folder; by default `bundle` in the experiment's folder.
        experiment_name: The folder under results/experiments for metrics and predictions; by default a new one.
        simulated: How many simulated scenarios to add; by default the shipped bundle's 12,000.
        seed: The simulator's seed.
        folds: Cross-validation folds.
        n_jobs: Fits that run at once; by default one a core.
        storage: The name of a Storage block, under whose root relative paths lie.
        cluster: The name of a Dask Cluster block, or a scheduler's address; by default a local cluster.
        cache: The cache folder; by default under the storage root, or else in ranpilot's home.
    """
    lines = []

    def log(message: str) -> None:
        lines.append(f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ} {message}")

    workspace = open_workspace(storage, cache)
    labelled, source = training_input(workspace.locate(train_path) if train_path else None, simulated, seed)
    name = experiment_name or own_folder("experiments", "train").rpartition("/")[2]
    experiment, bundle = training_folders(workspace, name, out)
    log(f"training on {source.plain()}")
    with ExitStack() as stack:
        for folder in dict.fromkeys([experiment, bundle]):
            stack.enter_context(sole_writer(folder))
        compute = stack.enter_context(Compute(resolve_cluster(cluster)))
        compute.plan(LocalWorkers.for_training(folds, n_jobs), *RANKER_PACKAGES)
        features = partial(build_dataset, compute, workspace.cache("features"))
        dataset = features(Sealed(labelled), source.simulated_scenarios, source.simulator_seed or 0).value
        require_enough(dataset, folds)
        log(f"{len(dataset.examples)} scenarios are usable and {len(dataset.skipped)} were skipped")
        predictions, models = fit_all(compute, Sealed(dataset), folds, n_jobs, workspace.cache("folds"), log).value
        nothing, unseen_seed = Sealed(ScenarioFile([], {})), HELD_OUT_SEED + (source.simulator_seed == HELD_OUT_SEED)
        unseen = {
            f"simulated Phase {phase}": features(nothing, HELD_OUT_SIMULATED, unseen_seed, phase).value
            for phase in ("1", "2")
        }
        held_out = compare_with_shipped(models, dataset, chain(*predictions), unseen)
        result = write_experiment(experiment, bundle, source, dataset, predictions, models, held_out, lines)
    post_training(result, Sealed(predictions))
    return result
