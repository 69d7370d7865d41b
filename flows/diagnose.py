"""The diagnose flow, for many drives. `ranpilot diagnose` does the same in one process, with no server."""

from prefect import flow

from ranpilot.blocks.dask_cluster import resolve_cluster
from ranpilot.blocks.storage import open_workspace
from ranpilot.diagnosis.job import DiagnosisJob
from ranpilot.diagnosis.settings import DiagnosisSettings
from ranpilot.drivetest.readers.columns import TableKind
from ranpilot.runtime.chunks import Sealed
from ranpilot.runtime.compute import Compute
from ranpilot.runtime.flow_run import named_for, own_folder, untagged_tasks
from ranpilot.runtime.workers import LocalWorkers
from ranpilot.tasks.diagnosis import DIAGNOSIS_CHUNK, diagnose_drives, finish_diagnosis


@flow(name="diagnose", flow_run_name=named_for("drives"), persist_result=False)
@untagged_tasks
def diagnose(
    drives: str,
    out: str | None = None,
    cells: str | None = None,
    signaling: str | None = None,
    traffic: str | None = None,
    mr: str | None = None,
    columns: str | None = None,
    before: str | None = None,
    settings: DiagnosisSettings | None = None,
    storage: str | None = None,
    cluster: str | None = None,
    samples: bool = False,
) -> str:
    """Find each drive's problems, name their causes and propose changes. Returns the report's folder.

    Args:
        drives: A log, a folder of drives, or a Track A scenario file.
        out: The report's folder; by default a new one.
        cells: The cell table.
        signaling: The event log.
        traffic: Hourly cell counters.
        mr: Measurement reports.
        columns: A YAML file that maps your headers to known ones.
        before: Earlier drives on the same roads.
        settings: Thresholds, limits on a change, and the sites (`without`) or `crowds` to plan for.
        storage: The name of a Storage block, under whose root relative paths lie.
        cluster: The name of a Dask Cluster block, or a scheduler's address; by default a local cluster.
        samples: Whether to write the cleaned samples as samples.csv too.
    """
    workspace = open_workspace(storage, None)
    tables: dict[TableKind, str | None] = {"cells": cells, "signaling": signaling, "traffic": traffic, "mr": mr}
    job = DiagnosisJob.of(workspace, drives, tables, columns, before, settings or DiagnosisSettings())
    folder = workspace.locate(out or own_folder("diagnosis", "drives"))
    on_this_disk = any(workspace.locate(path).is_local for path in (drives, before, *tables.values()) if path)
    with Compute(resolve_cluster(cluster)) as compute:
        workers = LocalWorkers.for_chunks("ranpilot.tasks.diagnosis", 1 + len(job.sources) // DIAGNOSIS_CHUNK)
        compute.plan(workers, "ranpilot.diagnosis", "ranpilot.drivetest", "ranpilot.radio", "ranpilot.twin")
        results = diagnose_drives(compute, Sealed(job), read_here=on_this_disk and not compute.is_local)
    return finish_diagnosis(folder, Sealed(job), results, samples)
