"""The link's own events, rows and stored outcomes."""

from dataclasses import dataclass

from ranpilot.campaign.analysis.rows import RunRow
from ranpilot.campaign.evidence.events import Decision, Run
from ranpilot.link.metrics import Metrics
from ranpilot.link.outcomes import Action, CsiSummary, OutcomeTable
from ranpilot.records import Record
from ranpilot.worlds.link.observation import Observation
from ranpilot.worlds.link.slots import Slot


class LinkDecision(Decision):
    """A decision on the link."""

    observation: Observation
    requested_action: Action | None
    effective_action: Action
    expected_shift_db: float | None = None
    """The shift that the arm said it expected, if the contract asks for that."""


class LinkRun(Run):
    """One run of the link."""

    action: Action
    metrics: Metrics
    observed_csi: CsiSummary
    record_sha256: str
    """The digest of the run's line in `runs/`."""


class SlotOutcomes(Record):
    """One line of a file in `outcomes/`."""

    slot: Slot
    table: OutcomeTable


@dataclass(frozen=True, slots=True)
class LinkRow(RunRow):
    """A run's row, with the conditions that it met."""

    slot: Slot
    relative_power_error: float
    negative_power: float
    expected_shift_db: float | None
    is_asked_for_shift: bool

    @property
    def is_read_right(self) -> bool:
        """Whether the arm stated the announced shift, to the nearest decibel."""
        return self.expected_shift_db is not None and round(self.expected_shift_db) == self.slot.announced_shift_db

    def world_columns(self) -> dict[str, object]:
        slot = self.slot
        notice: dict[str, object] = {"notice_kind": slot.notice_kind, "announced_shift_db": slot.announced_shift_db}
        if self.is_asked_for_shift:
            notice["expected_shift_db"] = self.expected_shift_db
        conditions = {**dict(slot.public), "path_gain_db": slot.hidden.path_gain_db}
        return {**conditions, "policy": self.action.policy, **self.metrics, **(notice if slot.notice_kind else {})}
