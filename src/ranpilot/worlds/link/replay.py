"""Replay on the link: comparing verified evidence with a fresh simulation."""

from ranpilot.campaign.analysis.rows import RunRow
from ranpilot.campaign.evidence.differences import differences
from ranpilot.campaign.evidence.replay import CROSS_MACHINE_TOLERANCE, ReplayedRun, ReplayReport
from ranpilot.campaign.evidence.verify import Evidence
from ranpilot.errors import InputError
from ranpilot.link.engine import DeviceRequest, Engine
from ranpilot.link.outcomes import Calibration, OutcomeTable
from ranpilot.records import Record
from ranpilot.worlds.link.adapter import LinkAdapter
from ranpilot.worlds.link.decoding import DecodedRuns
from ranpilot.worlds.link.slots import Slot

CROSS_MACHINE_FLIPS = 0.01
"""The share of codewords whose result may change because another processor rounds differently."""
# These fields are rounding noise. The simulation itself refuses an allocation whose error matters.
_NOISE_FIELDS = ("max_power_error:", "max_relative_power_error:")


def recorded_device(adapter: LinkAdapter) -> DeviceRequest:
    """Return the kind of device to ask for, so that the replay draws the same channels."""
    return "auto" if adapter.files.engine.device == "cuda" else "cpu"


def require_same_draws(adapter: LinkAdapter, engine: Engine) -> None:
    """Raise InputError if this engine would draw other channels from the same seeds."""
    if not engine.draws_like(adapter.files.engine):
        raise InputError(
            f"{adapter.files.folder} was simulated with {adapter.files.engine}; {engine} would draw other channels. "
            "Replay it with the same engine and kind of device; `verify` works anywhere"
        )


class LinkReplay:
    """Compares freshly simulated tables, in any order. Unchosen actions count too, since the references use them."""

    def __init__(self, evidence: Evidence, engine: Engine) -> None:
        adapter = evidence.adapter
        assert isinstance(adapter, LinkAdapter)
        require_same_draws(adapter, engine)
        self._evidence, self._adapter, self._files, self._engine = evidence, adapter, adapter.files, engine
        # A GPU adds numbers in an order that varies, in Sionna's decoder above all, so its last digits may differ.
        is_repeatable = engine == adapter.files.engine and not engine.is_mixed and engine.device == "cpu"
        self._tolerance = 0.0 if is_repeatable else CROSS_MACHINE_TOLERANCE
        self._rows: dict[tuple[int, int], list[RunRow]] = {}
        for row in evidence.rows:
            self._rows.setdefault((row.episode, row.decision), []).append(row)
        self._runs: dict[str, ReplayedRun] = {}
        self._mismatches: list[str] = []

    @property
    def calibration(self) -> Calibration | None:
        """The recorded calibration. Measuring it again on another machine could move every estimate a little."""
        return self._files.table(self._adapter.slots[0][0]).calibration

    def check_decoded(self, fresh: DecodedRuns) -> None:
        recorded = self._files.decoded()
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
        recorded = self._files.table(slot)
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
            recorded_engine=self._files.engine.plain(),
            replay_engine=self._engine.plain(),
            tolerance=self._tolerance,
            passed=not self._mismatches,
            mismatches=sorted(self._mismatches),
            runs=[self._runs[row.run_id] for row in self._evidence.rows],
        )
