"""One row for each decision and its run, which is all that the analysis reads of the events."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

from ranpilot.agent.attempts import total_tokens
from ranpilot.campaign.evidence.events import Decision, Position, Run
from ranpilot.storage.tabular import to_csv


@dataclass(frozen=True, slots=True)
class RunRow:
    """One run with the verdict on its decision. The costs are sums over the decision's calls."""

    arm: str
    episode: int
    decision: int
    action: Any
    metrics: Mapping[str, float]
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

    @classmethod
    def of(cls, decision: Decision, run: Run, metrics: Mapping[str, float], **more: Any) -> Self:
        attempts, last = decision.attempts, decision.attempt
        return cls(
            **vars(decision.position),
            action=run.action,
            metrics=metrics,
            status=last.status,
            failure_class=last.failure_class,
            failure_detail=last.detail,
            latency_s=math.fsum(item.cost.latency_s for item in attempts),
            model_calls=sum(item.cost.model_calls for item in attempts),
            tool_calls=sum(item.cost.tool_calls for item in attempts),
            retries=sum(len(item.retries) for item in attempts),
            prompt_tokens=total_tokens(item.cost.prompt_tokens for item in attempts),
            completion_tokens=total_tokens(item.cost.completion_tokens for item in attempts),
            reasoning_tokens=total_tokens(item.reply.reasoning_tokens for item in attempts if item.reply),
            **more,
        )

    @property
    def run_id(self) -> str:
        return Position(self.arm, self.episode, self.decision).run_id

    def world_columns(self) -> dict[str, object]:
        """Return the columns that describe the action and its result."""
        return {"action": str(self.action), **dict(sorted(self.metrics.items()))}

    def columns(self) -> dict[str, object]:
        """Return the row of `runs.csv`."""
        place = {"run_id": self.run_id, "arm": self.arm, "episode": self.episode, "decision": self.decision}
        verdict = {
            "fell_back": self.status != "accepted",
            "status": self.status,
            "failure_class": self.failure_class,
            "latency_s": self.latency_s,
            "prompt_tokens": self.prompt_tokens,
            "completion_tokens": self.completion_tokens,
            "reasoning_tokens": self.reasoning_tokens,
        }
        own = {
            f"world_{name}" if name in place | verdict else name: value for name, value in self.world_columns().items()
        }
        return place | own | verdict


def rows_by_arm(rows: Sequence[RunRow]) -> dict[str, list[RunRow]]:
    """Group rows by their arm, keeping their order."""
    arms: dict[str, list[RunRow]] = {}
    for row in rows:
        arms.setdefault(row.arm, []).append(row)
    return arms


def runs_csv(rows: Sequence[RunRow], columns: Sequence[str] | None = None) -> bytes:
    """Return `runs.csv`. An older format gives the columns that it had."""
    present = dict.fromkeys(
        name for row in {tuple(row.metrics): row for row in rows}.values() for name in row.columns()
    )
    names = [name for name in columns or present if name in present]
    return to_csv(names, ([values.get(name) for name in names] for values in map(RunRow.columns, rows)))
