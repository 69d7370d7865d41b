"""Campaigns from Python."""

from collections.abc import Mapping, Sequence
from typing import Any

from ranpilot.agent.client import ModelClient, create_provider
from ranpilot.agent.settings import ModelSettings
from ranpilot.api.running import Announce, PathLike, model_settings, path_text, run_flow, unless_block
from ranpilot.api.views import CampaignView, ComparisonView
from ranpilot.campaign.analysis.compare import compare
from ranpilot.campaign.evidence.replay import ReplayReport
from ranpilot.campaign.session import CampaignResult, Setup
from ranpilot.campaign.supervisors import SupervisorLike
from ranpilot.errors import IncompleteError, InputError, VerificationError
from ranpilot.link.engine import DeviceRequest
from ranpilot.link.policies import Policy
from ranpilot.plugins import providing
from ranpilot.storage.location import Location
from ranpilot.storage.workspace import Workspace, fresh_folder
from ranpilot.worlds.loading import contract_data, load_contract, load_prompt
from ranpilot.worlds.objects import named_agents, named_world, with_objects
from ranpilot.worlds.registry import verify
from ranpilot.worlds.replay import check_replay


def _view(result: CampaignResult) -> CampaignView:
    return CampaignView(result.folder, result.manifest_sha256, result.summary, result.model)


def run_campaign(
    contract: PathLike | Mapping[str, Any] = "tutorial",
    *,
    out: PathLike | None = None,
    prompt: PathLike | None = None,
    provider: str = "scripted",
    model: str | None = None,
    base_url: str | None = None,
    model_revision: str | None = None,
    device: str | None = None,
    api_key_env: str | None = None,
    model_options: Mapping[str, object] | None = None,
    model_block: str | None = None,
    agent: SupervisorLike | str | None = None,
    supervisors: Mapping[str, SupervisorLike] | None = None,
    policies: Mapping[str, Policy] | None = None,
    world: Any = None,
    sim_device: DeviceRequest = "auto",
    storage: str | None = None,
    cluster: str | None = None,
    cache: PathLike | None = None,
    announce: Announce | None = None,
) -> CampaignView:
    """Run a campaign, or continue the unfinished one in `out`.

    Args:
        contract: A built-in contract's name, the path of a YAML file, or a dictionary of what such a file holds.
        out: The evidence folder. By default it is a new one under `results/campaigns`.
        prompt: The path of a Markdown prompt. By default it is the world's own.
        provider: How the model is reached: `openai_compatible`, `ollama`, `transformers` or `scripted`.
        model: The model's name on its server or hub, or a folder of weights.
        base_url: The address of the model's server.
        model_revision: The commit or the digest that the weights must have.
        device: Where `transformers` runs the model: `cpu`, `cuda` or `cuda:N`.
        api_key_env: The name of the `RANPILOT_AGENT_*` variable that holds the key.
        model_options: Further settings of the model, such as `{"concurrency": 8}`.
        model_block: The name of a Model Endpoint block, in place of the arguments above.
        agent: Your own agent as the arm under test: a `module:factory`, a function of the observation, or an object
            or a class with a method `decide`.
        supervisors: Further comparators by name, each a function, an object or a class like `agent`.
        policies: Further allocation policies for the link, by name.
        world: Your own world as a class or an instance, in place of the contract's `world`.
        sim_device: Where Sionna runs: `auto`, `cpu` or `gpu`.
        storage: The name of a Storage block, under whose root relative paths lie.
        cluster: A Dask scheduler's address, or the name of a Dask Cluster block. By default a local cluster is used.
        cache: The cache folder. By default it is `~/.ranpilot/cache`.
        announce: A function that is given the link to the Prefect dashboard.

    Returns:
        The finished campaign.

    Raises:
        InputError: An argument or a file is wrong. The message names the field and the fix.
        OutageError: The model's server stays down, or its key or credit has run out. Call again to continue.
        IncompleteError: No decision got a reply in time. Its `result` is the finished campaign.

    Example:
        >>> result = ranpilot.run_campaign("study", out="qwen", provider="ollama", model="qwen3:8b")
        >>> result.arms[["name", "rank", "mean_power_budget"]]
    """
    paths, objects = named_agents({} if agent is None else {getattr(agent, "__name__", type(agent).__name__): agent})
    named = {"model": model, "base_url": base_url, "model_revision": model_revision, "device": device}
    named["agent"] = next(iter(paths.values()), None)
    settings = model_settings(model_options, provider=provider, api_key_env=api_key_env, **named)
    source = dict(contract) if isinstance(contract, Mapping) else path_text(contract)
    folder, workspace = path_text(out), Workspace(cache_url=path_text(cache))
    if supervisors or policies or world is not None:
        data = contract_data(source, workspace) if isinstance(source, str) else source
        source, more = with_objects(data, policies or {}, supervisors or {})
        objects |= more
        if world is not None:
            source["world"], more = named_world(world)
            objects |= more
    with providing(objects):
        if storage is None and model_block is None:  # Otherwise only the flow can read the blocks.
            adapter = load_contract(source, workspace)
            if cluster is None:
                adapter.require_memory(source if isinstance(source, str) else "the contract")
            source, folder = adapter.contract.plain(), folder or fresh_folder("campaigns", adapter.contract.name)
            with ModelClient(create_provider(settings)) as client:
                Setup.check(
                    adapter, load_prompt(path_text(prompt), workspace, adapter), workspace.locate(folder), client
                )
        try:
            result = run_flow(
                "campaign",
                announce,
                contract=source,
                out=folder,
                model=unless_block(settings, ModelSettings(), model_block, "--model-block"),
                model_block=model_block,
                prompt=path_text(prompt),
                sim_device=sim_device,
                storage=storage,
                cluster=cluster,
                cache=path_text(cache),
            )
        except IncompleteError as error:
            raise IncompleteError(str(error), _view(error.result)) from None
        except KeyboardInterrupt as interrupt:
            if folder:
                interrupt.add_note(f"To continue, run again with --out {folder}")
            raise
    return _view(result)


def read_campaign(folder: PathLike, manifest_sha256: str | None = None) -> CampaignView:
    """Verify a finished campaign of any released format. This simulates nothing and runs none of a user's code.

    Args:
        folder: The evidence folder.
        manifest_sha256: The digest that the campaign printed, to detect a folder that was rewritten as a whole.

    Returns:
        The campaign.

    Raises:
        InputError: There is no such folder.
        VerificationError: A file disagrees with the others. The message names the first file and field.

    Example:
        >>> ranpilot.read_campaign("qwen").runs
    """
    evidence = verify(Location.of(folder), manifest_sha256)
    view = CampaignView(str(evidence.folder), evidence.manifest_sha256, evidence.summary, evidence.header.provider)
    view.evidence = evidence
    return view


def replay_campaign(
    folder: PathLike,
    *,
    out: PathLike | None = None,
    policies: Mapping[str, Policy] | Sequence[str] = (),
    world: Any = None,
    storage: str | None = None,
    cluster: str | None = None,
    announce: Announce | None = None,
) -> ReplayReport:
    """Verify a campaign, and then run its world again with the recorded actions, with no cache and no model.

    Evidence cannot make code run, so a campaign's own policies and world must be given again.

    Args:
        folder: The evidence folder.
        out: A new folder for `replay.json`. By default it is one under `results/replays`.
        policies: The campaign's custom policies: a list of `module:function`, or objects by name as they were given
            to `run_campaign`.
        world: The campaign's custom world: its `module:Class`, or the object that was given to `run_campaign`.
        storage: The name of a Storage block, under whose root relative paths lie.
        cluster: A Dask scheduler's address, or the name of a Dask Cluster block.
        announce: A function that is given the link to the Prefect dashboard.

    Returns:
        The content of `replay.json`.

    Raises:
        InputError: Custom code was not given again, or this machine's engine would draw other channels.
        VerificationError: The evidence disagrees with itself.
        RanpilotError: A run gave another result.

    Example:
        >>> ranpilot.replay_campaign("qwen").verdict()
        '1024 of 1024 runs replayed exactly.'
    """
    world_path, objects = (None, {}) if world is None else named_world(world)
    trusted = list(policies)
    if isinstance(policies, Mapping):
        _, given = with_objects({"actions": {"policies": []}}, policies, {})
        trusted, objects = list(given), objects | given
    target = path_text(out) or fresh_folder("replays", "replay")
    with providing(objects):
        if storage is None:
            check_replay(verify(Location.of(folder)), Location.of(target), [*trusted, world_path or ""])
        where = {"evidence": path_text(folder), "out": target, "storage": storage, "cluster": cluster}
        report: ReplayReport = run_flow("replay", announce, policies=trusted, world=world_path, **where)
    return report


def compare_campaigns(*folders: PathLike, report: PathLike | None = None) -> ComparisonView:
    """Verify several campaigns on one contract, and rank their models against each other.

    Args:
        folders: Two or more evidence folders.
        report: An HTML file to write, with the plots.

    Returns:
        The ranking, whose `arms` is a pandas frame.

    Raises:
        InputError: The campaigns had different contracts or met different channels.
        VerificationError: One of them disagrees with itself.

    Example:
        >>> ranpilot.compare_campaigns("qwen", "llama").arms[["name", "rank"]]
    """
    from ranpilot.report.campaigns import campaign_report

    campaigns, page = [], Location.of(report) if report else None
    for folder in map(Location.of, folders):
        if page and str(page).startswith(f"{folder}/"):
            raise InputError(f"{report} is inside the evidence, which must not change; choose another --report")
        try:
            campaigns.append(verify(folder))
        except VerificationError as error:
            raise VerificationError(str(folder), str(error)) from None
    summary, arms = compare(campaigns)
    if page:
        page.write(campaign_report(campaigns[0].header, campaigns[0].adapter, summary, arms).html.encode())
    return ComparisonView(summary)
