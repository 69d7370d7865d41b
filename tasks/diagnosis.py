"""Diagnosing drives on Dask, and their report."""

from prefect import task

from ranpilot.diagnosis.batch import diagnose_all, require_all_read
from ranpilot.diagnosis.conclusion import conclude
from ranpilot.diagnosis.diagnosed import Result
from ranpilot.diagnosis.job import DiagnosisJob
from ranpilot.report.diagnosis.contents import Contents
from ranpilot.report.diagnosis.files import write_diagnosis
from ranpilot.report.diagnosis.tables import audit_lines, change_table, drive_table
from ranpilot.runtime.chunks import Sealed, chunked
from ranpilot.runtime.compute import Compute
from ranpilot.runtime.flow_run import UNSTORED, post, progress
from ranpilot.storage.location import Location

DIAGNOSIS_CHUNK = 8


@task(name="diagnose", task_run_name="diagnose chunk {chunk}", **UNSTORED)
def diagnose_chunk(chunk: int, job: Sealed[DiagnosisJob], among_others: bool) -> Sealed[list[Result]]:
    part = job.value
    return Sealed(list(diagnose_all(part.sources, part.settings, part.earlier, among_others=among_others)))


@task(name="diagnosis", **UNSTORED)
def diagnose_drives(compute: Compute, job: Sealed[DiagnosisJob], read_here: bool) -> Sealed[list[Result]]:
    sources, found = job.value.sources, {}
    chunks = chunked(sources, DIAGNOSIS_CHUNK)
    calls = (
        {"chunk": n, "job": Sealed(job.value.part(chunk, read_here=read_here)), "among_others": len(sources) > 1}
        for n, chunk in enumerate(chunks)
    )
    with progress("Diagnosis", len(sources)) as advance:
        for index, results in compute.map_chunks(diagnose_chunk, calls, len(chunks)):
            found[index] = results.value
            advance(len(chunks[index]))
    return Sealed([result for index in sorted(found) for result in found[index]])


@task(name="write report", **UNSTORED)
def finish_diagnosis(folder: Location, job: Sealed[DiagnosisJob], results: Sealed[list[Result]], samples: bool) -> str:
    """Write the report of every drive that could be read, and then fail if any could not."""
    contents = Contents(
        conclude(results.value, job.value.settings, one_network=job.value.is_one_network), job.value.name
    )
    report, diagnoses, plan = (
        write_diagnosis(folder, contents, with_samples=samples)[-1],
        contents.conclusion.diagnoses,
        contents.conclusion.plan,
    )
    lines = (f"{title}: {text}" for title, text in contents.summary.items())
    post("diagnosis-drives", "Drives", *lines, drive_table(contents.worst_first), f"Report: {report}")
    post("diagnosis-changes", "Changes", *audit_lines(plan), plan.summary, change_table(contents.changes))
    require_all_read(diagnoses)
    return str(folder)
