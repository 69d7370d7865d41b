"""Campaigns from Python."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

from ranpilot.agent.client import ModelClient, create_provider
from ranpilot.agent.settings import ModelSettings
from ranpilot.api.running import Announce, PathLike, model_settings, path_text, run_flow, unless_block
from ranpilot.campaign.analysis.compare import compare
from ranpilot.campaign.analysis.summary import Summary
from ranpilot.campaign.contract import Contract
from ranpilot.campaign.evidence.header import ProviderRecord
from ranpilot.campaign.evidence.replay import ReplayReport, check_replay, recorded_device, require_same_draws
from ranpilot.campaign.evidence.verify import Evidence, verify
from ranpilot.campaign.evidence.writer import check_output
from ranpilot.campaign.loading import contract_data, load_contract, load_prompt
from ranpilot.campaign.objects import SupervisorLike, with_objects
from ranpilot.campaign.outcome_tables import SlotCache
from ranpilot.campaign.session import CampaignResult, Setup
from ranpilot.campaign.slots import plan_slots
from ranpilot.errors import IncompleteError, InputError, VerificationError
from ranpilot.link.engine import DeviceRequest, Engine, describe_engine
from ranpilot.link.policies import Policy
from ranpilot.link.settings import machine_memory_bytes
from ranpilot.plugins import providing
from ranpilot.report.campaign.html import campaign_report
from ranpilot.runtime.workers import HeadStart
from ranpilot.storage.cache import Cache
from ranpilot.storage.location import Location
from ranpilot.storage.workspace import Workspace, fresh_folder

if TYPE_CHECKING:
    import pandas as pd


@dataclass
class CampaignView:
    """A finished campaign. Its frames are read from the verified evidence when they are first used."""

    folder: str
    manifest_sha256: str
    summary: Summary = field(repr=False)
    model: ProviderRecord = field(repr=False)
    """The model's settings and identity, and the form of request that its server took."""

    @cached_property
    def evidence(self) -> Evidence:
        return verify(Location.of(self.folder), self.manifest_sha256)

    @cached_property
    def arms(self) -> "pd.DataFrame":
        """A row an arm: its rank, means, intervals, regret, failures and costs."""
        from ranpilot.campaign.analysis.frames import arms_frame

        return arms_frame(self.summary)

    @cached_property
    def runs(self) -> "pd.DataFrame":
        """A row a run: its contexts, its action and its metrics."""
        from ranpilot.campaign.analysis.frames import runs_frame

        return runs_frame(self.evidence)

    @cached_property
    def decisions(self) -> "pd.DataFrame":
        """A row a decision: what was seen, asked, thought and answered, and the verdict."""
        from ranpilot.campaign.analysis.frames import decisions_frame

        return decisions_frame(self.evidence)

    @cached_property
    def outcomes(self) -> "pd.DataFrame":
        """A row for every action at every slot, chosen or not."""
        from ranpilot.campaign.analysis.frames import outcomes_frame

        return outcomes_frame(self.evidence)


@dataclass
class ComparisonView:
    """The models of several campaigns, ranked as the arms of one."""

    summary: Summary = field(repr=False)

    @cached_property
    def arms(self) -> "pd.DataFrame":
        """A row a model."""
        from ranpilot.campaign.analysis.frames import arms_frame

        return arms_frame(self.summary)


def _view(result: CampaignResult) -> CampaignView:
    return CampaignView(result.folder, result.manifest_sha256, result.summary, result.model)


def head_start_for(contract: Contract, engine: Engine, cache: Cache) -> HeadStart | None:
    """Slots are simulated in order, so the last one tells whether there is work for a cluster."""
    has_work = contract.uses_decoder or SlotCache(cache, contract, engine).missing(plan_slots(contract)[-1][-1:])
    return HeadStart.for_simulation(engine, contract.link) if has_work else None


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
    supervisors: Mapping[str, SupervisorLike] | None = None,
    policies: Mapping[str, Policy] | None = None,
    sim_device: DeviceRequest = "auto",
    storage: str | None = None,
    cluster: str | None = None,
    cache: PathLike | None = None,
    announce: Announce | None = None,
) -> CampaignView:
    """Run a campaign, or continue the unfinished one in `out`. Arguments are those of `ranpilot campaign run`.

    Args:
        contract: A built-in name, a YAML file, or what such a file holds.
        supervisors: Further comparators by name: functions of the observation, or objects or classes with `decide`.
        policies: Further allocation policies by name, for the model and the supervisors to choose from.

    Raises:
        InputError: Before any work, naming the field and the fix.
        OutageError: Where the model's server stays down, or its key or credit runs out. Call again to continue.
        IncompleteError: Where no decision got a reply. Its `result` is the finished campaign.
    """
    named = {"model": model, "base_url": base_url, "model_revision": model_revision, "device": device}
    settings = model_settings(model_options, provider=provider, api_key_env=api_key_env, **named)
    source = dict(contract) if isinstance(contract, Mapping) else path_text(contract)
    folder, workspace, objects = path_text(out), Workspace(cache_url=path_text(cache)), dict[str, Any]()
    if supervisors or policies:
        data = contract_data(source, workspace) if isinstance(source, str) else source
        source, objects = with_objects(data, policies or {}, supervisors or {})
    head_start = None
    with providing(objects):
        if storage is None:
            terms, slots = load_contract(source, workspace), workspace.cache("slots")
            if cluster is None:
                terms.link.require_fit(
                    machine_memory_bytes(), f"{source}: link." if isinstance(source, str) else "link."
                )
                head_start = head_start_for(terms, describe_engine(sim_device), slots)
            folder = folder or fresh_folder("campaigns", terms.name)
            text = load_prompt(path_text(prompt), workspace, terms)
            check_output(workspace.locate(folder), terms)
            if model_block is None:
                with ModelClient(create_provider(settings)) as client:
                    Setup.check(terms, text, workspace.locate(folder), client)
        try:
            result = run_flow(
                "campaign",
                announce,
                head_start,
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
    """Verify a finished campaign of any released format, with no simulation.

    Raises:
        VerificationError: At the first file and field that disagree, or where the digest is not the one given.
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
    storage: str | None = None,
    cluster: str | None = None,
    announce: Announce | None = None,
) -> ReplayReport:
    """Verify a campaign, then simulate it again with no cache and no model. A mismatch raises RanpilotError.

    Args:
        policies: The campaign's custom policies, which run only if they are given again: as `module:function`, or
            by name as they were given to `run_campaign`.
    """
    objects: dict[str, Any] = {}
    if isinstance(policies, Mapping):
        _, objects = with_objects({"actions": {"policies": []}}, policies, {})
    trusted, target = list(objects or policies), path_text(out) or fresh_folder("replays", "replay")
    head_start = None
    with providing(objects):
        if storage is None:
            evidence = verify(Location.of(folder))
            check_replay(evidence, Location.of(target), trusted)
            if cluster is None:
                require_same_draws(evidence, engine := describe_engine(recorded_device(evidence)))
                head_start = HeadStart.for_simulation(engine, evidence.header.contract.link)
        where = {"evidence": path_text(folder), "out": target, "storage": storage, "cluster": cluster}
        report: ReplayReport = run_flow("replay", announce, head_start, policies=trusted, **where)
    return report


def compare_campaigns(*folders: PathLike, report: PathLike | None = None) -> ComparisonView:
    """Verify several campaigns on one contract and rank their models. `report` is a page to write."""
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
        page.write(campaign_report(campaigns[0].header, summary, arms, campaigns[0].landscape).html.encode())
    return ComparisonView(summary)
