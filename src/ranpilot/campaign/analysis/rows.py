"""One row for each decision and its run: all that the analysis reads of the events."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from ranpilot.campaign.outcome_tables import METRICS
from ranpilot.campaign.slots import Position, Slot
from ranpilot.link.outcomes import Action
from ranpilot.storage.tabular import to_csv


@dataclass(frozen=True, slots=True)
class RunRow:
    arm: str
    slot: Slot
    policy: str
    values: tuple[float, ...]
    """In the order of `METRICS`."""
    relative_power_error: float
    negative_power: float
    status: str
    failure_class: str | None
    failure_detail: str | None
    latency_s: float
    model_calls: int
    tool_calls: int
    retries: int
    prompt_tokens: int | None
    completion_tokens: int | None
    reasoning_tokens: int | None

    @property
    def action(self) -> Action:
        return Action(policy=self.policy, power_budget=self.values[0])

    @property
    def run_id(self) -> str:
        return Position(self.arm, self.slot.episode, self.slot.decision).run_id

    def columns(self) -> dict[str, object]:
        slot = self.slot
        return {
            "run_id": self.run_id,
            "arm": self.arm,
            "episode": slot.episode,
            "decision": slot.decision,
            "noise_variance": slot.public.noise_variance,
            "speed_kmh": slot.public.speed_kmh,
            "path_gain_db": slot.hidden.path_gain_db,
            "policy": self.policy,
            **{name: value for name, value in zip(METRICS, self.values, strict=True) if not math.isnan(value)},
            **(
                {"notice_kind": slot.notice_kind, "announced_shift_db": slot.announced_shift_db}
                if slot.notice_kind
                else {}
            ),
            "fell_back": self.status != "accepted",
            "status": self.status,
            "failure_class": self.failure_class,
            "latency_s": self.latency_s,
            "prompt_tokens": self.prompt_tokens,
            "completion_tokens": self.completion_tokens,
            "reasoning_tokens": self.reasoning_tokens,
        }


def rows_by_arm(rows: Sequence[RunRow]) -> dict[str, list[RunRow]]:
    arms: dict[str, list[RunRow]] = {}
    for row in rows:
        arms.setdefault(row.arm, []).append(row)
    return arms


def runs_csv(rows: Sequence[RunRow], columns: Sequence[str] | None = None) -> bytes:
    """By default with every column."""
    present = rows[0].columns()
    names = [name for name in columns or present if name in present]
    return to_csv(names, ([values[name] for name in names] for values in map(RunRow.columns, rows)))
