"""Track A scenarios from Python."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

from ranpilot.agent.client import create_provider
from ranpilot.api.running import Announce, PathLike, model_settings, path_text, run_flow, unless_block
from ranpilot.errors import IncompleteError
from ranpilot.records import parse
from ranpilot.storage.location import Location
from ranpilot.storage.lock import sole_writer
from ranpilot.storage.workspace import Workspace
from ranpilot.troubleshoot.outputs import TRACES, RunSummary
from ranpilot.troubleshoot.ranker.bundle import load_bundle
from ranpilot.troubleshoot.ranker.experiment import TrainingResult, training_folders, training_input
from ranpilot.troubleshoot.review.agent import AgentLimits
from ranpilot.troubleshoot.review.reviewer import DEFAULT_MODEL
from ranpilot.troubleshoot.run_folder import RunFolder
from ranpilot.troubleshoot.sandbox.client import Sandbox
from ranpilot.troubleshoot.sandbox.settings import SandboxSettings
from ranpilot.troubleshoot.scenarios import load_scenarios

if TYPE_CHECKING:
    import pandas as pd

_PREDICTION_COLUMNS = ["scenario_id", "prediction", "prior", "agent_changed_prior", "fallback_reason", "error"]


@dataclass
class TroubleshootView:
    """A finished troubleshooting run. Its frames are read from its folder when they are first used.

    Attributes:
        folder: The folder with `results.csv`, `traces.json` and `runtime.json`.
        summary: The counts of scenarios, reviews and failures, and the score if the file had labels.

    Example:
        >>> ranpilot.troubleshoot_scenarios("test.json", use_llm=False).predictions
    """

    folder: str
    summary: RunSummary = field(repr=False)

    @cached_property
    def traces(self) -> "pd.DataFrame":
        """One row for each scenario, with all that traces.json holds."""
        import pandas as pd

        return pd.DataFrame(json.loads((Location.of(self.folder) / TRACES).read()))

    @cached_property
    def predictions(self) -> "pd.DataFrame":
        """One row for each scenario, in input order, with its answer, such as `C5|C9`, and how it came about."""
        return self.traces[[*_PREDICTION_COLUMNS, "completion"]]


def _begin(workspace: Workspace, out: str | None, refresh: bool) -> None:
    """Move an earlier run's results aside before anything can fail, so that they are not taken for this run's."""
    if out and (folder := workspace.locate(out)).exists():
        with sole_writer(folder):
            RunFolder(workspace, folder).begin(refresh)


def troubleshoot_scenarios(
    scenarios: PathLike,
    *,
    out: PathLike | None = None,
    bundle: PathLike | None = None,
    use_llm: bool = True,
    provider: str = DEFAULT_MODEL.provider,
    model: str | None = DEFAULT_MODEL.model,
    base_url: str | None = None,
    model_revision: str | None = None,
    device: str | None = None,
    api_key_env: str | None = None,
    model_options: Mapping[str, object] | None = None,
    model_block: str | None = None,
    limits: Mapping[str, object] | None = None,
    sandbox: Mapping[str, object] | None = None,
    sandbox_block: str | None = None,
    refresh: bool = False,
    storage: str | None = None,
    cluster: str | None = None,
    cache: PathLike | None = None,
    announce: Announce | None = None,
) -> TroubleshootView:
    """Answer every scenario of a Track A file.

    Args:
        scenarios: The path of the JSON file.
        out: The folder for the three output files. By default it is a new one under `results`.
        bundle: The folder of a trained ranker. By default the shipped one is used.
        use_llm: Whether a language model reviews the ranker's answers.
        provider: How the model is reached: `openai_compatible`, `ollama` or `transformers`.
        model: The model's name on its server or hub, or a folder of weights.
        base_url: The address of the model's server.
        model_revision: The commit or the digest that the weights must have.
        device: Where `transformers` runs the model: `cpu`, `cuda` or `cuda:N`.
        api_key_env: The name of the `RANPILOT_AGENT_*` variable that holds the key.
        model_options: Further settings of the model, such as `{"concurrency": 8}`.
        model_block: The name of a Model Endpoint block, in place of the model's arguments.
        limits: The agent's limits, such as `{"deadline_s": 30}`.
        sandbox: The server from which placeholder tables are fetched, such as `{"url": "https://host/no"}`.
        sandbox_block: The name of a Sandbox Endpoint block, in place of `sandbox`.
        refresh: Whether to ignore what an interrupted run has saved.
        storage: The name of a Storage block, under whose root relative paths lie.
        cluster: A Dask scheduler's address, or the name of a Dask Cluster block.
        cache: The cache folder. By default it is `~/.ranpilot/cache`.
        announce: A function that is given the link to the Prefect dashboard.

    Returns:
        The finished run.

    Raises:
        InputError: An argument or the file is wrong. The message names the field and the fix.
        IncompleteError: A scenario could not be analysed, or the model failed. Its `result` has every answer.

    Example:
        >>> ranpilot.troubleshoot_scenarios("examples/scenarios.json", use_llm=False).predictions
    """
    workspace = Workspace(cache_url=path_text(cache))
    if storage is None:
        _begin(workspace, path_text(out), refresh)
    base_url = base_url or (DEFAULT_MODEL.base_url if provider == DEFAULT_MODEL.provider else None)
    named = {"model": model, "base_url": base_url, "model_revision": model_revision, "device": device}
    settings = model_settings(model_options, provider=provider, api_key_env=api_key_env, **named)
    source = parse(SandboxSettings, dict(sandbox or {}), "sandbox flags")
    agent_limits = parse(AgentLimits, dict(limits or {}), "--limit")
    if api_key_env and use_llm:
        create_provider(settings).close()
    if storage is None:  # Bad input is refused before any server starts.
        load_scenarios(Location.of(scenarios))
        load_bundle(Location.of(bundle) if bundle else None)
        Sandbox.of(source)
    try:
        summary: RunSummary = run_flow(
            "troubleshoot",
            announce,
            input=path_text(scenarios),
            output=path_text(out),
            bundle=path_text(bundle),
            use_llm=use_llm,
            model=unless_block(settings, DEFAULT_MODEL, model_block, "--model-block"),
            model_block=model_block,
            limits=agent_limits,
            sandbox=unless_block(source, SandboxSettings(), sandbox_block, "--sandbox-block"),
            sandbox_block=sandbox_block,
            refresh=refresh,
            storage=storage,
            cluster=cluster,
            cache=path_text(cache),
        )
    except IncompleteError as error:
        raise IncompleteError(str(error), TroubleshootView(error.result.folder, error.result)) from None
    return TroubleshootView(summary.folder, summary)


def train_ranker(
    labelled: PathLike | None = None,
    *,
    out: PathLike | None = None,
    experiment_name: str | None = None,
    simulated: int | None = None,
    seed: int | None = None,
    folds: int = 5,
    n_jobs: int | None = None,
    storage: str | None = None,
    cluster: str | None = None,
    cache: PathLike | None = None,
    announce: Announce | None = None,
) -> TrainingResult:
    """Cross-validate the troubleshooting ranker, fit it on all the data, and write its bundle.

    Args:
        labelled: The path of a JSON file of scenarios with answers. Without it, only simulated scenarios are used.
        out: The bundle's folder.
        experiment_name: The name of the folder for the metrics and the predictions.
        simulated: The number of simulated scenarios to add. By default they are the shipped bundle's 12,000.
        seed: The seed of the simulated scenarios.
        folds: The number of cross-validation folds.
        n_jobs: The number of local worker processes. By default there is one for each core.
        storage: The name of a Storage block, under whose root relative paths lie.
        cluster: A Dask scheduler's address, or the name of a Dask Cluster block.
        cache: The cache folder. By default it is `~/.ranpilot/cache`.
        announce: A function that is given the link to the Prefect dashboard.

    Returns:
        The cross-validated IoU, from 0 to 1, its comparison with the shipped bundle, and the paths that were written.

    Raises:
        InputError: The file is wrong, or has too few usable scenarios for the folds.

    Example:
        >>> ranpilot.train_ranker("train.json", out="my-bundle")
    """
    if storage is None:
        training_input(Location.of(labelled) if labelled else None, simulated, seed)
        training_folders(Workspace(), experiment_name or "new", path_text(out))
    result: TrainingResult = run_flow(
        "train",
        announce,
        train_path=path_text(labelled),
        out=path_text(out),
        experiment_name=experiment_name,
        simulated=simulated,
        seed=seed,
        folds=folds,
        n_jobs=n_jobs,
        storage=storage,
        cluster=cluster,
        cache=path_text(cache),
    )
    return result
