"""Creating or updating the work pool, the blocks and the deployments of `prefect.yaml`."""

import importlib
from collections.abc import Iterable, Mapping
from datetime import timedelta
from importlib.resources import files
from typing import Any

from prefect.client.orchestration import SyncPrefectClient, get_client
from prefect.client.schemas.actions import DeploymentScheduleCreate, WorkPoolCreate
from prefect.client.schemas.objects import ConcurrencyOptions, StateType
from prefect.client.schemas.schedules import construct_schedule
from prefect.events import AutomationCore, ChangeFlowRunState, EventTrigger, Posture, ResourceSpecification
from prefect.exceptions import ObjectAlreadyExists, ObjectUnsupported, PrefectHTTPStatusError
from prefect.workers.process import ProcessWorker
from pydantic import BaseModel, ConfigDict

from ranpilot import __version__
from ranpilot.agent.settings import ModelSettings
from ranpilot.blocks.base import RanpilotBlock
from ranpilot.blocks.dask_cluster import DaskCluster
from ranpilot.blocks.model_endpoint import ModelEndpoint
from ranpilot.blocks.sandbox import SandboxEndpoint
from ranpilot.blocks.storage import Storage
from ranpilot.errors import InputError
from ranpilot.records import MAX_YAML_BYTES, load_yaml, parse
from ranpilot.runtime.flow_run import TAG
from ranpilot.runtime.history import CRASH_MESSAGE, HEARTBEAT_S
from ranpilot.storage.location import Location
from ranpilot.troubleshoot.review.reviewer import DEFAULT_MODEL

BLOCK, AUTOMATION = "ranpilot", "ranpilot: end runs that have died"
CAMPAIGN_MODEL, TROUBLESHOOT_MODEL = "campaign", "troubleshoot"


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid")


class _Schedule(_Strict):
    slug: str | None = None
    cron: str | None = None
    interval: float | None = None
    rrule: str | None = None
    timezone: str | None = None
    active: bool = True


class _Pool(_Strict):
    name: str
    work_queue_name: str | None = None
    job_variables: dict[str, Any] = {}


class _Concurrency(ConcurrencyOptions):
    limit: int


class Deployment(_Strict):
    name: str
    entrypoint: str
    work_pool: _Pool
    description: str | None = None
    tags: list[str] = []
    parameters: dict[str, Any] = {}
    schedules: list[_Schedule] = []
    concurrency_limit: _Concurrency | None = None


class _Project(BaseModel):
    deployments: list[Deployment]


def read_deployments(file: Location | None) -> list[Deployment]:
    """Return the deployments in a file. By default that is the `prefect.yaml` that ships with ranpilot."""
    content = file.read_input(MAX_YAML_BYTES) if file else (files("ranpilot.runtime") / "prefect.yaml").read_bytes()
    source = str(file or "prefect.yaml")
    return parse(_Project, load_yaml(content, source), source).deployments


def register_block_types() -> None:
    for block_type in (Storage, DaskCluster, SandboxEndpoint, ModelEndpoint):
        block_type.register_type_and_schema()


def _settle(name: str, default: RanpilotBlock, changes: Mapping[str, object]) -> RanpilotBlock:
    """Create a block, or keep the existing one with its edits and secrets, changing only the given fields."""
    block = type(default).find(name) or default
    for field, value in changes.items():
        if value is not None:
            setattr(block, field, value)
    if isinstance(block, Storage):
        block.prepare()
    block.save(name, overwrite=True)
    return block


def create_blocks(
    default_root: str, root: str | None, endpoint_url: str | None, cluster: str | None, model_url: str | None
) -> str:
    """Create or update ranpilot's blocks, and return the storage root."""
    storage = _settle(BLOCK, Storage(root=default_root), {"root": root, "endpoint_url": endpoint_url})
    _settle(BLOCK, DaskCluster(), {"address": cluster})
    _settle(BLOCK, SandboxEndpoint(), {})
    _settle(CAMPAIGN_MODEL, ModelEndpoint(), {})
    # The address is only a default, so that a worker which deploys at every start keeps the user's edits.
    reviewer = DEFAULT_MODEL
    if model_url:
        reviewer = parse(ModelSettings, DEFAULT_MODEL.plain() | {"base_url": model_url}, "--model-url")
    stored = ModelEndpoint.find(TROUBLESHOOT_MODEL)
    is_unedited = stored and stored.settings.plain() == DEFAULT_MODEL.plain()
    _settle(TROUBLESHOOT_MODEL, ModelEndpoint(settings=reviewer), {"settings": reviewer} if is_unedited else {})
    return str(storage.model_dump()["root"])


def _create_pool(client: SyncPrefectClient, name: str) -> None:
    """Create a process work pool.

    Its job template is given, so that the server does not fetch one from the internet.
    """
    template = ProcessWorker.get_default_base_job_template()
    try:
        client.create_work_pool(WorkPoolCreate(name=name, type="process", base_job_template=template))
    except ObjectAlreadyExists:
        return
    except (ObjectUnsupported, PrefectHTTPStatusError) as error:
        refused: Any = error.http_exc if isinstance(error, ObjectUnsupported) else error
        raise InputError(
            f"the Prefect server refuses a process work pool ({_refusal(refused)}). ranpilot's deployments need one, "
            "and Prefect Cloud's free plan has none: use `prefect server start`, or a plan with hybrid work pools. "
            "Flows that you start yourself need no pool"
        ) from None


def create_pools(deployments: Iterable[Deployment]) -> None:
    """Create the process work pools that the deployments name. Raise InputError if the server refuses one."""
    with get_client(sync_client=True) as client:
        for name in {deployment.work_pool.name for deployment in deployments}:
            _create_pool(client, name)


def _refusal(error: PrefectHTTPStatusError) -> str:
    return f"HTTP {error.response.status_code}: {error.response.text[:300]}"


def watch_heartbeats(crashed_after_s: int) -> None:
    """Create the automation that marks a run as Crashed when its process has died, which frees its
    deployment's slot.
    """
    beat, ends = "prefect.flow-run.heartbeat", ("Completed", "Failed", "Cancelled", "Crashed", "Paused", "Suspended")
    automation = AutomationCore(
        name=AUTOMATION,
        trigger=EventTrigger(
            match=ResourceSpecification({"prefect.resource.id": "prefect.flow-run.*"}),
            match_related=ResourceSpecification({"prefect.resource.id": f"prefect.tag.{TAG}"}),
            after={beat},
            expect={beat, *(f"prefect.flow-run.{state}" for state in ends)},
            for_each={"prefect.resource.id"},
            posture=Posture.Proactive,
            within=timedelta(seconds=crashed_after_s),
        ),
        actions=[ChangeFlowRunState(state=StateType.CRASHED, message=CRASH_MESSAGE)],
    )
    with get_client(sync_client=True) as client:
        if not (existing := client.read_automations_by_name(AUTOMATION)):
            client.create_automation(automation)
        # An update forgets the runs that are being watched, and a worker deploys whenever it starts after a crash.
        elif existing[0].trigger.model_dump() != automation.trigger.model_dump():
            client.update_automation(existing[0].id, automation)


def create_deployment(deployment: Deployment, paused: bool) -> str:
    """Create a deployment and return its name as `flow/deployment`.

    It uses ranpilot's blocks unless the file names others.
    """
    module, _, function = deployment.entrypoint.partition(":")
    try:
        flow = getattr(importlib.import_module(module), function)
        schedules = [
            DeploymentScheduleCreate(
                schedule=construct_schedule(**item.model_dump(exclude={"slug", "active"})),
                slug=item.slug,
                active=item.active and not paused,
            )
            for item in deployment.schedules
        ]
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"deployment {deployment.name}: check its entrypoint and schedules: {error}") from None
    model = CAMPAIGN_MODEL if flow.name == "campaign" else TROUBLESHOOT_MODEL
    blocks = {"storage": BLOCK, "cluster": BLOCK, "sandbox_block": BLOCK, "model_block": model}
    limit, pool = deployment.concurrency_limit, deployment.work_pool
    heartbeats = {"PREFECT_FLOWS_HEARTBEAT_FREQUENCY": str(HEARTBEAT_S)}
    with get_client(sync_client=True) as client:
        try:
            client.create_deployment(
                flow_id=client.create_flow(flow),
                name=deployment.name,
                version=__version__,
                description=deployment.description,
                entrypoint=deployment.entrypoint,
                pull_steps=[],
                tags=sorted({*deployment.tags, TAG}),
                work_pool_name=pool.name,
                work_queue_name=pool.work_queue_name,
                job_variables=pool.job_variables | {"env": heartbeats | pool.job_variables.get("env", {})},
                schedules=schedules,
                parameters={k: v for k, v in blocks.items() if k in flow.parameters.properties} | deployment.parameters,
                parameter_openapi_schema=flow.parameters.model_dump_for_openapi(),
                enforce_parameter_schema=True,
                concurrency_limit=limit.limit if limit else None,
                concurrency_options=limit and ConcurrencyOptions(**limit.model_dump(exclude={"limit"})),
            )
        except PrefectHTTPStatusError as error:
            raise InputError(f"deployment {deployment.name}: Prefect refused it: {_refusal(error)}") from None
    return f"{flow.name}/{deployment.name}"
