"""Replay: playing the recorded actions in a fresh world, with no model, and comparing what happens."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from ranpilot.campaign.adapter import WorldAdapter
from ranpilot.campaign.evidence.events import Decision, Event, Run
from ranpilot.campaign.evidence.formats import Format
from ranpilot.campaign.evidence.header import Header
from ranpilot.campaign.evidence.ledger import Ledger
from ranpilot.campaign.evidence.verify import Evidence
from ranpilot.errors import InputError, VerificationError
from ranpilot.records import Record
from ranpilot.storage.digests import digest
from ranpilot.storage.location import Location
from ranpilot.storage.lock import contents

REPLAY_FILE = "replay.json"
CROSS_MACHINE_TOLERANCE = 1e-4
WORLD_TOLERANCE = 1e-9
"""How much a world's numbers may differ on replay, since processors round a little differently."""


class ReplayedRun(Record):
    """One run's recorded and replayed metrics, as digests."""

    run_id: str
    recorded_metrics_sha256: str
    replayed_metrics_sha256: str | None
    """Null if the episode had already gone another way."""
    matches: bool


class ReplayReport(Record):
    """The content of `replay.json`."""

    format_version: Literal[1] = 1
    manifest_sha256: str
    recorded_engine: Any
    replay_engine: Any
    """What ran the world in the campaign and in the replay."""
    tolerance: float
    passed: bool
    mismatches: list[str]
    runs: list[ReplayedRun]

    def verdict(self) -> str:
        """Return the result as one sentence."""
        is_exact = all(run.recorded_metrics_sha256 == run.replayed_metrics_sha256 for run in self.runs if run.matches)
        how = "exactly" if is_exact else f"within {self.tolerance:g} (a GPU, or another machine or library version)"
        matching = f"{sum(run.matches for run in self.runs)} of {len(self.runs)} runs replayed {how}"
        return f"{matching}." if self.passed else f"{matching}; there are {len(self.mismatches)} mismatches."


def check_replay_output(evidence: Evidence, out: Location) -> None:
    """Raise InputError unless `out` is a new folder outside the evidence."""
    if f"{out}/".startswith(f"{evidence.folder}/"):
        raise InputError(f"{out} is inside the evidence, which must not change; choose another --out")
    if out.kind() == "file" or contents(out):
        raise InputError(f"{out} is not an empty folder; choose a new one for --out")


@dataclass(frozen=True)
class ReplayedEpisodes:
    """The runs of some episodes, and the first mismatch of each arm's episode that has one."""

    runs: list[ReplayedRun]
    mismatches: list[str]


def replay_events(
    header: Header, adapter: WorldAdapter[Any], stored_as: Format, events: Iterable[tuple[str, Event]], tolerance: float
) -> ReplayedEpisodes:
    """Hold each observation, query and step of whole episodes against the adapter's world."""
    ledger, mismatches, runs = Ledger(header, adapter, stored_as, tolerance), dict[tuple[int, str], str](), []
    for place, event in events:
        if not isinstance(event, Decision | Run):
            continue
        track, replayed = ledger.tracks[key := (event.episode, event.arm)], None
        if key not in mismatches:
            try:
                track.apply(event, place)
            except VerificationError as error:
                mismatches[key] = str(error)
            replayed = track.last_step
        if isinstance(event, Run):
            runs.append(
                ReplayedRun(
                    run_id=event.run_id,
                    recorded_metrics_sha256=digest(event.metrics),
                    replayed_metrics_sha256=digest(replayed.metrics) if replayed else None,
                    matches=key not in mismatches,
                )
            )
    return ReplayedEpisodes(runs, list(mismatches.values()))


def replay_report(
    evidence: Evidence, parts: Sequence[ReplayedEpisodes], tolerance: float, recorded_engine: Any, replay_engine: Any
) -> ReplayReport:
    """Return the report on all of a campaign's episodes."""
    mismatches = [text for part in parts for text in part.mismatches]
    return ReplayReport(
        manifest_sha256=evidence.manifest_sha256,
        recorded_engine=recorded_engine,
        replay_engine=replay_engine,
        tolerance=tolerance,
        passed=not mismatches,
        mismatches=mismatches,
        runs=[run for part in parts for run in part.runs],
    )
