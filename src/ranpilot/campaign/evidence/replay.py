"""Holding verified evidence against a fresh simulation."""

from collections.abc import Collection
from functools import lru_cache
from typing import Literal

from ranpilot.campaign.analysis.rows import RunRow
from ranpilot.campaign.decoding import DecodedRuns
from ranpilot.campaign.evidence.differences import differences
from ranpilot.campaign.evidence.folder import read_decoded, read_outcomes
from ranpilot.campaign.evidence.verify import Evidence
from ranpilot.campaign.slots import Slot
from ranpilot.errors import InputError
from ranpilot.link.engine import DeviceRequest, Engine
from ranpilot.link.outcomes import Calibration, OutcomeTable
from ranpilot.plugins import OBJECTS, load_plugin
from ranpilot.records import Record
from ranpilot.storage.location import Location
from ranpilot.storage.lock import contents

REPLAY_FILE = "replay.json"
CROSS_MACHINE_TOLERANCE = 1e-4
CROSS_MACHINE_FLIPS = 0.01
"""The share of codewords that other rounding may tip over."""
# Rounding noise by nature; the simulation itself refuses an allocation whose error matters.
_NOISE_FIELDS = ("max_power_error:", "max_relative_power_error:")


class ReplayedRun(Record):
    run_id: str
    recorded_metrics_sha256: str
    replayed_metrics_sha256: str
    matches: bool


class ReplayReport(Record):
    format_version: Literal[1] = 1
    manifest_sha256: str
    recorded_engine: Engine
    replay_engine: Engine
    tolerance: float
    passed: bool
    mismatches: list[str]
    runs: list[ReplayedRun]

    def verdict(self) -> str:
        how = (
            f"within {self.tolerance:g} (a GPU, or another machine or library version)" if self.tolerance else "exactly"
        )
        matching = f"{sum(run.matches for run in self.runs)} of {len(self.runs)} runs replayed {how}"
        return f"{matching}." if self.passed else f"{matching}; there are {len(self.mismatches)} mismatches."


def check_replay(evidence: Evidence, out: Location, trusted: Collection[str]) -> None:
    """Evidence names import paths but cannot make them run: the user must name each again."""
    for path in evidence.header.contract.actions.custom_policies.values():
        if path not in trusted:
            fix = "give it again to replay_campaign" if path.startswith(OBJECTS) else f"add --policy {path}"
            raise InputError(f"this campaign used the custom policy {path}; to run that code {fix}")
        load_plugin(path)
    if f"{out}/".startswith(f"{evidence.folder}/"):
        raise InputError(f"{out} is inside the evidence, which must not change; choose another --out")
    if out.kind() == "file" or contents(out):
        raise InputError(f"{out} is not an empty folder; choose a new one for --out")


def recorded_device(evidence: Evidence) -> DeviceRequest:
    return "auto" if evidence.header.engine.device == "cuda" else "cpu"


def require_same_draws(evidence: Evidence, engine: Engine) -> None:
    if not engine.draws_like(evidence.header.engine):
        raise InputError(
            f"{evidence.folder} was simulated with {evidence.header.engine}; {engine} would draw other channels. "
            "Replay it with the same engine and kind of device; `verify` works anywhere"
        )


class Replay:
    """Takes fresh tables in any order. Unchosen actions count too, since the hindsight optimum rests on them."""

    def __init__(self, evidence: Evidence, engine: Engine) -> None:
        require_same_draws(evidence, engine)
        self._evidence, self._engine = evidence, engine
        # A GPU adds numbers in an order that varies, in Sionna's decoder above all, so its last digits may differ.
        is_repeatable = engine == evidence.header.engine and not engine.is_mixed and engine.device == "cpu"
        self._tolerance = 0.0 if is_repeatable else CROSS_MACHINE_TOLERANCE
        self._recorded = lru_cache(maxsize=4)(lambda episode: read_outcomes(evidence.folder, episode, evidence.format))
        self._rows: dict[tuple[int, int], list[RunRow]] = {}
        for row in evidence.rows:
            self._rows.setdefault((row.slot.episode, row.slot.decision), []).append(row)
        self._runs: dict[str, ReplayedRun] = {}
        self._mismatches: list[str] = []

    @property
    def calibration(self) -> Calibration | None:
        """The recorded one. A few codewords may fall otherwise on another machine, which would move every estimate."""
        return self._recorded(0)[0].table.calibration

    def check_decoded(self, fresh: DecodedRuns) -> None:
        recorded = read_decoded(self._evidence.folder, self._evidence.header.contract)
        for number, (old, new) in enumerate(zip(recorded.slots if recorded else [], fresh.slots, strict=True)):
            for before, after in zip(old, new, strict=True):
                if abs(before.errors - after.errors) > (2 + CROSS_MACHINE_FLIPS * before.codewords) * bool(
                    self._tolerance
                ):
                    self._mismatches.append(
                        f"slot {number}, {before.action}: {before.errors} block errors, replayed {after.errors}"
                    )

    def _differences(self, place: str, recorded: Record, fresh: Record) -> list[str]:
        dump = self._evidence.format.dump
        found = [] if recorded == fresh else differences(dump(recorded), dump(fresh), self._tolerance)
        return [f"{place}: {text}" for text in found if not (self._tolerance and text.startswith(_NOISE_FIELDS))]

    def check(self, slot: Slot, fresh: OutcomeTable) -> None:
        recorded = self._recorded(slot.episode)[slot.decision].table
        place, rows = f"episode {slot.episode}, decision {slot.decision}", self._rows[slot.episode, slot.decision]
        for row in rows:
            old, new = recorded.metrics(row.action), fresh.metrics(row.action)
            found = self._differences(f"run {row.run_id}", old, new)
            self._mismatches += found
            self._runs[row.run_id] = ReplayedRun(
                run_id=row.run_id,
                recorded_metrics_sha256=self._evidence.format.digest(old),
                replayed_metrics_sha256=self._evidence.format.digest(new),
                matches=not found,
            )
        chosen = [row.action for row in rows]
        for before, after in zip(recorded.outcomes, fresh.outcomes, strict=True):
            if before.action not in chosen:
                self._mismatches += self._differences(f"{place}, {before.action}", before.metrics, after.metrics)
        self._mismatches += self._differences(f"{place}, observed CSI", recorded.observed_csi, fresh.observed_csi)
        self._mismatches += self._differences(f"{place}, CSI quality", recorded.csi_quality, fresh.csi_quality)

    def report(self) -> ReplayReport:
        return ReplayReport(
            manifest_sha256=self._evidence.manifest_sha256,
            recorded_engine=self._evidence.header.engine,
            replay_engine=self._engine,
            tolerance=self._tolerance,
            passed=not self._mismatches,
            mismatches=sorted(self._mismatches),
            runs=[self._runs[row.run_id] for row in self._evidence.rows],
        )
