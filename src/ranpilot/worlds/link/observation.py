"""What a supervisor sees. These types are an allowlist: nothing reaches a supervisor unless it is copied in by name."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from pydantic import Field, field_validator

from ranpilot.link.metrics import Metrics
from ranpilot.link.outcomes import Action, CsiSummary
from ranpilot.records import Record
from ranpilot.worlds.link.contract import LinkContract
from ranpilot.worlds.link.notices.grammar import Notice
from ranpilot.worlds.link.slots import PublicContext, Slot

NO_TIME = "1970-01-01T00:00:00.000+00:00"
ADVISED_SHIFTS_DB = ("-6", "-3", "+3", "+6")


class NextRun(Record):
    noise_variance: float
    speed_kmh: float
    csi_age_symbols: int
    csi_history_length: int
    csi_estimation_snr_db: float
    fft_size: int
    allocation_states: int


class Feedback(Record):
    """One earlier run of the same arm and episode."""

    noise_variance: float
    speed_kmh: float
    """This and the noise variance are the conditions that the run had."""
    action: Action
    predicted_bler: float
    expected_goodput_bps_hz: float
    action_valid: bool
    fell_back: bool
    estimated_bler: float | None = None
    """Null unless the contract uses it."""


class Advice(Record):
    advisor: str
    proposal: Action
    if_gain_changes_by_db: dict[str, Action]


class Observation(Record):
    timestamp: str
    """The time of the decision, in RFC 3339 format."""
    episode: int
    decision: int
    available_after_run: str | None
    next_run: NextRun
    history: list[Feedback]
    """The episode's earlier runs within the contract's window, oldest first."""
    observed_csi: CsiSummary | None
    """Statistics of the last run's CSI, or null at the first decision."""
    notices: list[Notice] = Field(default_factory=list)
    advice: Advice | None = None
    """The advisor's proposals. Only the model gets them, and only if the contract names an advisor."""

    @field_validator("timestamp")
    @classmethod
    def _is_a_time(cls, text: str) -> str:
        if datetime.fromisoformat(text).tzinfo is None:
            raise ValueError("needs a time zone")
        return text


@dataclass(frozen=True)
class PastRun:
    """What a finished run revealed: the chosen action's outcome and nothing else."""

    context: PublicContext
    action: Action
    fell_back: bool
    metrics: Metrics
    observed_csi: CsiSummary


def observe(contract: LinkContract, slot: Slot, past: Sequence[PastRun]) -> Observation:
    """Return the observation before a slot's run. A campaign adds the time and the id of the last run."""
    link, context = contract.link, slot.public
    return Observation(
        timestamp=NO_TIME,
        episode=slot.episode,
        decision=slot.decision,
        available_after_run=None,
        next_run=NextRun(
            noise_variance=context.noise_variance,
            speed_kmh=context.speed_kmh,
            csi_age_symbols=link.csi_age_symbols,
            csi_history_length=link.csi_history_length,
            csi_estimation_snr_db=link.csi_estimation_snr_db,
            fft_size=link.fft_size,
            allocation_states=link.allocation_states,
        ),
        history=[
            Feedback(
                noise_variance=run.context.noise_variance,
                speed_kmh=run.context.speed_kmh,
                action=run.action,
                predicted_bler=run.metrics.predicted_bler,
                expected_goodput_bps_hz=run.metrics.expected_goodput_bps_hz,
                action_valid=not run.fell_back,
                fell_back=run.fell_back,
                estimated_bler=run.metrics.estimated_bler,
            )
            for run in past[max(0, len(past) - contract.observation.history_window) :]
        ],
        observed_csi=past[-1].observed_csi if past else None,
        notices=list(slot.notices),
    )
