"""The trace flow, which is `ranpilot city trace`."""

from typing import Any

from prefect import flow

from ranpilot.blocks.dask_cluster import resolve_cluster
from ranpilot.blocks.storage import open_workspace
from ranpilot.city.tracing.job import TraceJob
from ranpilot.city.tracing.result import TraceResult, require_replaceable
from ranpilot.link.engine import DeviceRequest
from ranpilot.report.city import site_table
from ranpilot.runtime.chunks import Sealed
from ranpilot.runtime.compute import Compute
from ranpilot.runtime.flow_run import named_for, own_folder, post, untagged_tasks
from ranpilot.runtime.tracing import prepare_tracing
from ranpilot.tasks.city import trace_sites


@flow(name="trace", flow_run_name=named_for("scene"), persist_result=False)
@untagged_tasks
def trace(
    scene: str,
    out: str | None = None,
    cells: str | None = None,
    origin: tuple[float, float] | None = None,
    settings: dict[str, Any] | None = None,
    sim_device: DeviceRequest = "auto",
    storage: str | None = None,
    cluster: str | None = None,
    cache: str | None = None,
) -> TraceResult:
    """Trace the radio paths from each site of a city to its streets, and write the city's file.

    Args:
        scene: One of Sionna RT's scenes, a Mitsuba XML file, or the name of a shipped city to rebuild.
        out: The city's file; by default `city.npz` in a new folder.
        cells: A cell table that gives the sites. Without one, the sites are placed automatically.
        origin: The longitude and latitude of the scene's origin.
        settings: The number of sites, and the other settings of a trace.
        sim_device: Where Sionna RT runs.
        storage: The name of a Storage block, under whose root relative paths lie.
        cluster: The name of a Dask Cluster block, or a scheduler's address; by default a local cluster.
        cache: The cache folder; by default under the storage root, or else in ranpilot's home.
    """
    workspace = open_workspace(storage, cache)
    job = TraceJob.of(workspace, scene, settings or {}, cells, origin)
    target = workspace.locate(out or f"{own_folder('cities', job.name)}/city.npz")
    require_replaceable(target)
    with Compute(resolve_cluster(cluster)) as compute:
        tracer, on_gpu = prepare_tracing(compute, sim_device)
        city, cached_sites = trace_sites(compute, Sealed(job), workspace.cache("traces"), tracer, on_gpu)
    result = TraceResult.written(city.value, target, cached_sites)
    post("city-sites", "Sites", site_table(result), f"City: {result.file}")
    return result
