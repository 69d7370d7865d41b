"""The task that ends a replay."""

from prefect import task

from ranpilot.campaign.evidence.replay import REPLAY_FILE, ReplayReport
from ranpilot.errors import RanpilotError
from ranpilot.runtime.chunks import Sealed
from ranpilot.runtime.flow_run import UNSTORED, post
from ranpilot.storage.digests import readable_json
from ranpilot.storage.location import Location
from ranpilot.storage.lock import sole_writer

MISMATCHES_SHOWN = 10


@task(name="write replay", **UNSTORED)
def finish_replay(result: Sealed[ReplayReport], folder: Location) -> ReplayReport:
    """Write the report, and fail where anything differs."""
    report, target = result.value, folder / REPLAY_FILE
    with sole_writer(folder):
        target.write(readable_json(report.plain()))
    shown = report.mismatches[:MISMATCHES_SHOWN]
    post("replay-result", "Replay", report.verdict(), *shown, f"Report: {target}")
    if not report.passed:
        raise RanpilotError("\n".join([f"{report.verdict()} All are in {target}.", *shown]))
    return report
