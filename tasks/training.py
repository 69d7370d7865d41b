"""Features, folds and the final fit on Dask."""

from collections.abc import Callable, Sequence

from prefect import task

from ranpilot.report.troubleshoot import confusion_plot, problem_lines, training_table
from ranpilot.tasks.chunks import Sealed, chunked
from ranpilot.tasks.common import UNSTORED, post, progress
from ranpilot.tasks.compute import Compute
from ranpilot.troubleshoot.bundle import ModelTexts
from ranpilot.troubleshoot.experiment import TrainingResult
from ranpilot.troubleshoot.scenarios import ScenarioFile, parse_scenarios
from ranpilot.troubleshoot.simulator import simulate_scenario
from ranpilot.troubleshoot.training import Dataset, Prediction, assign_folds, fit, make_dataset, metrics, validate_fold

FEATURE_CHUNK = 250


@task(name="features", task_run_name="features chunk {chunk}", **UNSTORED)
def feature_chunk(chunk: int, labelled: Sealed[ScenarioFile], seed: int, simulated: range) -> Sealed[Dataset]:
    """Features of a file's scenarios, or of simulated ones, which are made where they are needed."""
    source = labelled.value
    if simulated:
        source = parse_scenarios([simulate_scenario(seed, index) for index in simulated], "the simulator")
    return Sealed(make_dataset(source.scenarios, source.answers))


@task(name="fit", task_run_name="fit {name}", **UNSTORED)
def fit_task(
    name: str, dataset: Sealed[Dataset], folds: int, fold: int | None
) -> Sealed[list[Prediction]] | ModelTexts:
    """One fold's predictions, or with no fold the models of all the data."""
    examples = dataset.value.examples
    return fit(examples) if fold is None else Sealed(validate_fold(examples, assign_folds(examples, folds), fold))


def build_dataset(compute: Compute, labelled: ScenarioFile, simulated: int, seed: int) -> Dataset:
    nothing = ScenarioFile([], {})
    parts = [
        (ScenarioFile(chunk, {s.id: labelled.answers[s.id] for s in chunk if s.id in labelled.answers}), range(0))
        for chunk in chunked(labelled.scenarios, FEATURE_CHUNK)
    ]
    parts += [(nothing, range(chunk[0], chunk[-1] + 1)) for chunk in chunked(range(simulated), FEATURE_CHUNK)]
    calls = (
        {"chunk": n, "labelled": Sealed(file), "seed": seed, "simulated": made} for n, (file, made) in enumerate(parts)
    )
    found = {}
    with progress("Features", len(labelled.scenarios) + simulated) as advance:
        for index, part in compute.map(feature_chunk, calls):
            found[index] = part.value
            advance(len(part.value.examples) + len(part.value.skipped))
    ordered = [found[index] for index in sorted(found)]
    skipped = {scenario_id: reason for part in ordered for scenario_id, reason in part.skipped.items()}
    return Dataset([example for part in ordered for example in part.examples], skipped)


def fit_all(
    compute: Compute, dataset: Dataset, folds: int, n_jobs: int | None, log: Callable[[str], None]
) -> tuple[list[list[Prediction]], ModelTexts]:
    """The folds and the final fit, side by side."""
    jobs = [("all data", None), *((f"fold {fold}", fold) for fold in range(folds))]
    sealed = Sealed(dataset)
    calls = ({"name": name, "dataset": sealed, "folds": folds, "fold": fold} for name, fold in jobs)
    predictions, models = {}, []
    with progress("Fitting", len(jobs)) as advance:
        for index, result in compute.map(fit_task, calls, n_jobs):
            if isinstance(result, ModelTexts):
                models.append(result)
                log("fitted on all data")
            else:
                predictions[index] = result.value
                log(f"{jobs[index][0]}: {metrics(result.value)}")
            advance(1)
    return [predictions[index] for index in sorted(predictions)], models[0]


def post_training(result: TrainingResult, folds: Sequence[list[Prediction]]) -> None:
    post(
        "train-metrics",
        "Cross-validation",
        training_table(result),
        *problem_lines(result.skipped),
        f"Bundle: {result.bundle}",
    )
    post("train-confusion", "Template confusion", image=confusion_plot([item for fold in folds for item in fold]))
