"""The campaign flow. As a script it is `ranpilot campaign run`."""

# Ahead of the imports, so that bad input is refused before Prefect loads.
if __name__ == "__main__":
    from ranpilot.cli import main

    main("campaign", "run")

from typing import Any, cast

from prefect import flow, runtime
from pydantic import SecretStr

from ranpilot.agent.client import ModelClient, create_provider
from ranpilot.agent.errors import OutageError
from ranpilot.agent.settings import ModelSettings
from ranpilot.blocks.dask_cluster import resolve_cluster
from ranpilot.blocks.model_endpoint import resolve_model
from ranpilot.blocks.storage import open_workspace
from ranpilot.campaign.contract import Contract
from ranpilot.campaign.session import CampaignResult, Setup, open_campaign
from ranpilot.link.engine import DeviceRequest
from ranpilot.plugins import OBJECTS
from ranpilot.runtime.chunks import Sealed
from ranpilot.runtime.compute import Compute
from ranpilot.runtime.flow_run import at_flow_level, notify, own_folder, short_name, untagged_tasks
from ranpilot.storage.workspace import Workspace
from ranpilot.tasks.campaign import MAX_RUNS_AS_TASKS, finish_campaign, play_episodes, prepare_supervisors, try_model
from ranpilot.tasks.model_calls import model_call
from ranpilot.tasks.simulation import decode_runs, simulate_slots
from ranpilot.worlds.link.adapter import LinkAdapter
from ranpilot.worlds.loading import load_contract, load_prompt


def _run_name() -> str:
    """Return the flow run's name, such as `study with qwen3:8b`."""
    given = runtime.flow_run.parameters
    contract, model = given.get("contract", "tutorial"), dict(given.get("model") or {})
    name = short_name(contract if isinstance(contract, str) else str(contract.get("name")))
    agent = (model.get("agent") or "").removeprefix(f"{OBJECTS}:agent_")
    return f"{name} with {short_name(agent or model.get('model') or given.get('model_block') or 'a script')}"


@flow(name="campaign", flow_run_name=_run_name, persist_result=False, retries=0)
@untagged_tasks
def campaign(
    contract: str | dict[str, Any] = "tutorial",
    out: str | None = None,
    model: ModelSettings | None = None,
    model_block: str | None = None,
    prompt: str | None = None,
    sim_device: DeviceRequest = "auto",
    storage: str | None = None,
    cluster: str | None = None,
    cache: str | None = None,
) -> CampaignResult:
    """A model or an agent plays a world under a contract, against paired comparators.

    Args:
        contract: A built-in contract's name, the path of a YAML file, or what such a file holds.
        out: The evidence folder; by default a new one. An unfinished campaign in it is continued.
        model: The model or the agent under test; by default the scripted stand-in.
        model_block: The name of a Model Endpoint block, used when `model` is empty.
        prompt: The path of a Markdown prompt; by default the built-in one.
        sim_device: Where Sionna runs. `auto` takes a GPU where there is one.
        storage: The name of a Storage block, under whose root relative paths lie.
        cluster: The name of a Dask Cluster block, or a scheduler's address; by default a local cluster.
        cache: The cache folder; by default under the storage root, or else in ranpilot's home.
    """
    workspace = open_workspace(storage, cache)
    adapter = load_contract(contract, workspace)
    folder = workspace.locate(out or own_folder("campaigns", adapter.contract.name))
    settings, key = resolve_model(model, model_block, ModelSettings())
    with model_client(settings, key, adapter.contract) as client, Compute(resolve_cluster(cluster)) as compute:
        setup = Setup.check(adapter, load_prompt(prompt, workspace, adapter), folder, client)
        try:
            return conduct(setup, compute, workspace, sim_device)
        except OutageError as outage:
            advice = f"The campaign is unfinished, and its decisions are kept. Run it again with --out {folder}"
            raise OutageError(f"{outage}. {advice}") from None


def model_client(settings: ModelSettings, key: SecretStr | None, terms: Contract) -> ModelClient:
    """Return a client whose calls are task runs. Only a script in a large campaign is spared their cost."""
    if settings.provider == "scripted" and terms.run_count > MAX_RUNS_AS_TASKS:
        return ModelClient(create_provider(settings))
    return ModelClient(create_provider(settings, key), notify, at_flow_level(model_call))


def conduct(setup: Setup, compute: Compute, workspace: Workspace, sim_device: DeviceRequest) -> CampaignResult:
    """Run the tasks of one campaign, for this flow and for a suite."""
    if isinstance(setup.adapter, LinkAdapter):
        return _conduct_on_link(setup, setup.adapter, compute, workspace, sim_device)
    if setup.adapter.contract.world == "network":
        from ranpilot.tasks.tickets import prepare_tickets  # The twin is slow to import, and only this world needs it.

        prepare_tickets(compute, Sealed(cast(Any, setup.adapter)))
        compute.close()
    with open_campaign(setup, try_model(Sealed(setup))) as run:
        prepare_supervisors(run)
        play_episodes(run)
        return finish_campaign(run)


def _conduct_on_link(
    setup: Setup, link: LinkAdapter, compute: Compute, workspace: Workspace, sim_device: DeviceRequest
) -> CampaignResult:
    """Simulate the slots before the episodes are played, and decode the chosen actions afterwards."""
    terms = link.contract
    engine = compute.simulation_engine(sim_device, terms.link)
    link.simulate_with(engine, workspace.cache("slots"))
    with open_campaign(setup, try_model(Sealed(setup))) as run:
        simulate_slots(compute, Sealed(terms), Sealed(link.missing_slots()), engine, link.cache.put)
        if not terms.uses_decoder:
            compute.close()
        prepare_supervisors(run)
        play_episodes(run)
        if terms.uses_decoder:
            link.files.store_decoded(decode_runs(compute, Sealed(terms), Sealed(run.ledger.rows), engine))
        return finish_campaign(run)
