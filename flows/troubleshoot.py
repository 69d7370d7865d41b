"""The troubleshoot flow. As a script it is `ranpilot troubleshoot run`."""

if __name__ == "__main__":
    from ranpilot.cli import main

    main("troubleshoot", "run")

from contextlib import ExitStack

from prefect import flow

from ranpilot.agent.client import ModelClient, create_provider
from ranpilot.agent.settings import ModelSettings
from ranpilot.blocks.dask_cluster import resolve_cluster
from ranpilot.blocks.model_endpoint import resolve_model
from ranpilot.blocks.sandbox import resolve_sandbox
from ranpilot.blocks.storage import open_workspace
from ranpilot.runtime.chunks import Sealed
from ranpilot.runtime.compute import Compute
from ranpilot.runtime.flow_run import at_flow_level, cached_in, named_for, notify, own_folder, untagged_tasks
from ranpilot.runtime.workers import LocalWorkers
from ranpilot.storage.lock import sole_writer
from ranpilot.tasks.hydration import hydrate
from ranpilot.tasks.model_calls import model_call
from ranpilot.tasks.troubleshoot import finish_troubleshooting, review_all, score_all
from ranpilot.troubleshoot.outputs import Answer, RunSummary
from ranpilot.troubleshoot.ranker.bundle import load_bundle
from ranpilot.troubleshoot.ranker.keys import RANKER_PACKAGES, scoring_key
from ranpilot.troubleshoot.ranker.prior import Scored
from ranpilot.troubleshoot.review.agent import AgentLimits
from ranpilot.troubleshoot.review.reviewer import DEFAULT_MODEL, Reviewer, cases_for, is_default_model, with_limits
from ranpilot.troubleshoot.run_folder import RunFolder
from ranpilot.troubleshoot.sandbox.client import Sandbox
from ranpilot.troubleshoot.sandbox.settings import SandboxSettings
from ranpilot.troubleshoot.scenarios import load_scenarios


@flow(name="troubleshoot", flow_run_name=named_for("input"), persist_result=False)
@untagged_tasks
def troubleshoot(
    input: str,
    output: str | None = None,
    bundle: str | None = None,
    use_llm: bool = True,
    model: ModelSettings | None = None,
    model_block: str | None = None,
    limits: AgentLimits | None = None,
    sandbox: SandboxSettings | None = None,
    sandbox_block: str | None = None,
    refresh: bool = False,
    storage: str | None = None,
    cluster: str | None = None,
    cache: str | None = None,
) -> RunSummary:
    """Choose the options that fix each scenario's throughput drop.

    Args:
        input: A Track A scenario file.
        output: The folder for results.csv, traces.json and runtime.json; by default a new one.
        bundle: A trained bundle's folder; by default the one that ships with ranpilot.
        use_llm: Whether a language model reviews the ranker's answers.
        model: The reviewing model; by default Qwen3.5-35B-A3B on localhost:8001.
        model_block: The name of a Model Endpoint block, used when `model` is empty.
        limits: The agent's limits.
        sandbox: Where placeholder tables are fetched from.
        sandbox_block: The name of a Sandbox block, used when `sandbox` is empty.
        refresh: Fetch, score and ask again, whatever the cache holds.
        storage: The name of a Storage block, under whose root relative paths lie.
        cluster: The name of a Dask Cluster block, or a scheduler's address; by default a local cluster.
        cache: The cache folder; by default under the storage root, or else in ranpilot's home.
    """
    workspace = open_workspace(storage, cache)
    folder = workspace.locate(output or own_folder("troubleshoot", "run"))
    with sole_writer(folder), ExitStack() as stack:
        run = RunFolder(workspace, folder)
        saved = run.begin(refresh)
        loaded = load_scenarios(workspace.locate(input))
        scenarios, models = loaded.scenarios, load_bundle(workspace.locate(bundle) if bundle else None).models
        source = Sandbox.of(*resolve_sandbox(sandbox, sandbox_block))
        reviewer = None
        if use_llm:
            (settings, key), limits = resolve_model(model, model_block, DEFAULT_MODEL), limits or AgentLimits()
            provider = create_provider(with_limits(settings, limits), key)
            client = stack.enter_context(ModelClient(provider, notify, at_flow_level(model_call)))
            reviewer = Reviewer(client, limits, is_optional=is_default_model(settings))

        with Compute(resolve_cluster(cluster)) as compute:
            compute.plan(LocalWorkers.for_scenarios(len(scenarios), source.settings.concurrency), *RANKER_PACKAGES)
            fetched = hydrate(compute, Sealed(source), Sealed(scenarios), saved).value
            score = cached_in(score_all, workspace.cache("scoring", refresh))
            stored = score(scoring_key(scenarios, models), compute, Sealed(scenarios), models)
        scored = {item.scenario_id: item for item in map(Scored.model_validate, stored)}
        reviews = review_all(reviewer, Sealed(cases_for(scenarios, scored)), saved).value if reviewer else {}
        why = "model_unavailable" if use_llm else "model_disabled"
        answers = [Answer(s, scored[s.id], fetched.get(s.id), reviews.get(s.id), why) for s in scenarios]
        stack.callback(
            run.end, is_complete=not ((reviewer and reviewer.failure) or any(h.error for h in fetched.values()))
        )
        return finish_troubleshooting(folder, Sealed(answers), Sealed(loaded.answers), reviewer)
