"""What the inbox does with each new or changed file."""

from collections.abc import Callable

from prefect import task

from ranpilot.diagnosis.batch import diagnose_all
from ranpilot.diagnosis.conclusion import conclude
from ranpilot.diagnosis.settings import DiagnosisSettings
from ranpilot.drivetest.readers.sources import DriveSource
from ranpilot.errors import IncompleteError, InputError
from ranpilot.report.diagnosis.contents import Contents
from ranpilot.report.diagnosis.files import REPORT, write_diagnosis
from ranpilot.report.diagnosis.tables import problem_table
from ranpilot.runtime.arrivals import FaultyFileError
from ranpilot.runtime.chunks import Sealed
from ranpilot.runtime.flow_run import UNSTORED, post
from ranpilot.storage.location import Location
from ranpilot.troubleshoot.scenarios import load_scenarios


@task(name="answer", task_run_name="answer {file.name}", **UNSTORED)
def answer_file(file: Location, folder: Location, troubleshoot: Callable[[str, str], object]) -> str:
    try:
        count = len(load_scenarios(file).scenarios)
    except InputError as error:
        raise FaultyFileError(str(error)) from None
    try:
        troubleshoot(str(file), str(folder))
    except IncompleteError as error:
        if "hydration_failed" in error.result.fallbacks or not error.result.errors:
            raise
        raise FaultyFileError(str(error)) from None
    return f"answered {count} scenarios"


@task(name="diagnose", task_run_name="diagnose {name}", **UNSTORED)
def diagnose_arrival(name: str, source: Sealed[DriveSource], folder: Location, threshold_mbps: float | None) -> str:
    settings = DiagnosisSettings(threshold_mbps=threshold_mbps)
    try:
        results = list(diagnose_all([source.value], settings))
    except InputError as error:
        raise FaultyFileError(str(error)) from None
    write_diagnosis(folder, Contents(conclude(results, settings), source.value.name))
    for item in (result.diagnosis for result in results):
        post(
            f"inbox-findings-{item.drive}",
            "Drive findings",
            f"{item.drive}: {item.summary}.",
            *item.notes,
            problem_table(item),
            f"Report: {folder / REPORT}",
        )
    return "; ".join(result.diagnosis.summary for result in results)
