"""The events of a campaign."""

from typing import Literal

from ranpilot.agent.attempts import Attempt
from ranpilot.campaign.observation import Observation
from ranpilot.campaign.slots import Position, Slot
from ranpilot.link.metrics import Metrics
from ranpilot.link.outcomes import Action, CsiSummary, OutcomeTable
from ranpilot.records import Record


class Started(Record):
    kind: Literal["campaign_started"] = "campaign_started"
    format_version: int
    files: dict[str, str]
    """SHA-256 of each of the header's files."""


class Step(Record):
    arm: str
    episode: int
    decision: int

    @property
    def position(self) -> Position:
        return Position(self.arm, self.episode, self.decision)


class Decision(Step):
    kind: Literal["decision"] = "decision"
    observation: Observation
    request_sha256: str | None
    """Of the request that a model was sent; null for a comparator."""
    attempt: Attempt
    reply_sha256: str | None
    requested_action: Action | None
    """Null where no valid action was asked for; the reply shows what was."""
    fell_back: bool
    effective_action: Action


class Run(Step):
    kind: Literal["run"] = "run"
    run_id: str
    action: Action
    metrics: Metrics
    observed_csi: CsiSummary
    record_sha256: str


class Finished(Record):
    kind: Literal["campaign_finished"] = "campaign_finished"
    summary_sha256: str


Event = Started | Decision | Run | Finished


class SlotOutcomes(Record):
    slot: Slot
    table: OutcomeTable
