"""The tasks that compute the ranker's features, its cross-validation and its final fit on Dask."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, as_completed
from contextvars import copy_context
from typing import Any

# Loaded here, before any task runs, because two threads that both import scikit-learn can deadlock or fail.
import lightgbm  # noqa: F401
from prefect import task

from ranpilot.report.troubleshoot import confusion_plot, held_out_table, problem_lines, training_table
from ranpilot.runtime.chunks import Sealed, chunked
from ranpilot.runtime.compute import Compute
from ranpilot.runtime.flow_run import CACHED_BY_KEY, UNSTORED, cached_in, post, progress
from ranpilot.storage.cache import Cache
from ranpilot.storage.digests import digest
from ranpilot.troubleshoot.ranker.bundle import ModelTexts
from ranpilot.troubleshoot.ranker.experiment import TrainingResult
from ranpilot.troubleshoot.ranker.keys import features_key, training_key
from ranpilot.troubleshoot.ranker.stored_features import dataset_from_json, dataset_to_json
from ranpilot.troubleshoot.ranker.training import (
    Dataset,
    Prediction,
    assign_folds,
    fit,
    make_dataset,
    metrics,
    validate_fold,
)
from ranpilot.troubleshoot.scenarios import ScenarioFile, parse_scenarios
from ranpilot.troubleshoot.simulator import Phase, simulate_scenario

FEATURE_CHUNK = 250


@task(name="features", task_run_name="features chunk {chunk}", **UNSTORED)
def feature_chunk(
    chunk: int, labelled: Sealed[ScenarioFile], seed: int, simulated: range, phase: Phase
) -> Sealed[dict[str, Any]]:
    """Return the features of scenarios from a file, or of simulated ones, which the worker generates itself."""
    source = labelled.value
    if simulated:
        source = parse_scenarios([simulate_scenario(seed, index, phase) for index in simulated], "the simulator")
    return Sealed(dataset_to_json(make_dataset(source.scenarios, source.answers, is_simulated=bool(simulated))))


@task(name="fit", task_run_name="fit {name}", **UNSTORED)
def fit_task(name: str, dataset: Sealed[Dataset], folds: int, fold: int | None) -> Sealed[Any]:
    """Return one fold's predictions as JSON data. With no fold, return the models that were fitted on all the data."""
    examples = dataset.value.examples
    if fold is None:
        return Sealed(vars(fit(examples)))
    return Sealed([vars(item) for item in validate_fold(examples, assign_folds(examples, folds), fold)])


@task(name="fold", task_run_name="{name}", **CACHED_BY_KEY)
def cached_fit(key: str, name: str, compute: Compute, dataset: Sealed[Dataset], folds: int, fold: int | None) -> Any:
    """Run `fit_task` on Dask, and cache its result in the flow's process, since the workers may share no disk
    with it.
    """
    return compute.run(fit_task, name=name, dataset=dataset, folds=folds, fold=fold).value


@task(name="dataset", **UNSTORED)
def build_dataset(
    compute: Compute, cache: Cache, file: Sealed[ScenarioFile], simulated: int, seed: int, phase: Phase = "mixed"
) -> Sealed[Dataset]:
    """Return the features of a file's scenarios and of simulated ones. Each chunk is cached as soon as it is ready."""
    labelled = file.value
    nothing = ScenarioFile([], {})
    parts = [
        (ScenarioFile(chunk, {s.id: labelled.answers[s.id] for s in chunk if s.id in labelled.answers}), range(0))
        for chunk in chunked(labelled.scenarios, FEATURE_CHUNK)
    ]
    parts += [(nothing, range(chunk[0], chunk[-1] + 1)) for chunk in chunked(range(simulated), FEATURE_CHUNK)]
    keys = [features_key(file, seed, made, phase) for file, made in parts]
    found: dict[int, Dataset] = {}
    with progress("Features", len(labelled.scenarios) + simulated) as advance:

        def add(index: int, stored: dict[str, Any]) -> None:
            found[index] = dataset_from_json(stored)
            advance(len(stored["examples"]) + len(stored["skipped"]))

        for index, key in enumerate(keys):
            if stored := cache.get(key):
                add(index, stored)
        if missing := [index for index in range(len(parts)) if index not in found]:
            calls = (
                {"chunk": n, "labelled": Sealed(parts[n][0]), "seed": seed, "simulated": parts[n][1], "phase": phase}
                for n in missing
            )
            for number, part in compute.map(feature_chunk, calls):
                cache.put(keys[missing[number]], part.value)
                add(missing[number], part.value)
    ordered = [found[index] for index in sorted(found)]
    skipped = {scenario_id: reason for part in ordered for scenario_id, reason in part.skipped.items()}
    return Sealed(Dataset([example for part in ordered for example in part.examples], skipped))


@task(name="fitting", **UNSTORED)
def fit_all(
    compute: Compute, dataset: Sealed[Dataset], folds: int, n_jobs: int | None, cache: Cache, log: Callable[[str], None]
) -> Sealed[tuple[list[list[Prediction]], ModelTexts]]:
    """Run the folds and the final fit in parallel."""
    fit_once, key = cached_in(cached_fit, cache), training_key(dataset.value.examples)
    fold_keys = [digest([key, folds, fold]) for fold in range(folds)]
    # If every fit is cached, one thread reads them and no cluster is started.
    workers = 0 if all(map(cache.holds_result, [key, *fold_keys])) else len(compute.eligible())

    def fit_all_data() -> ModelTexts:
        models = ModelTexts(**fit_once(key, "all data", compute, dataset, folds, None))
        log("fitted on all data")
        return models

    def validate(fold: int) -> list[Prediction]:
        stored = fit_once(fold_keys[fold], f"fold {fold}", compute, dataset, folds, fold)
        predictions = [Prediction(**item) for item in stored]
        log(f"fold {fold}: {metrics(predictions)}")
        return predictions

    with progress("Fitting", folds + 1) as advance:
        pool = ThreadPoolExecutor(n_jobs if workers and n_jobs else 1 + workers)
        try:
            final = pool.submit(copy_context().run, fit_all_data)
            validations = [pool.submit(copy_context().run, validate, fold) for fold in range(folds)]
            jobs: list[Future[Any]] = [final, *validations]
            for job in as_completed(jobs):
                job.result()
                advance(1)
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
    return Sealed(([job.result() for job in validations], final.result()))


@task(name="post results", **UNSTORED)
def post_training(result: TrainingResult, folds: Sealed[list[list[Prediction]]]) -> None:
    skipped = problem_lines(result.skipped)
    post(
        "train-metrics",
        "Cross-validation",
        training_table(result),
        held_out_table(result),
        *skipped,
        f"Bundle: {result.bundle}",
    )
    confusion = confusion_plot([item for fold in folds.value for item in fold])
    post("train-confusion", "Template confusion", image=confusion)
