"""A verified campaign as pandas frames."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from ranpilot.campaign.analysis.summary import Summary
from ranpilot.campaign.evidence import folder as files
from ranpilot.campaign.evidence.chain import Chain
from ranpilot.campaign.evidence.events import Decision
from ranpilot.campaign.evidence.verify import Evidence

_COUNTS = dict.fromkeys(["prompt_tokens", "completion_tokens", "reasoning_tokens"], "Int64")


def runs_frame(evidence: Evidence) -> pd.DataFrame:
    return pd.DataFrame(row.columns() for row in evidence.rows).astype(_COUNTS)


def arms_frame(summary: Summary) -> pd.DataFrame:
    """An interval becomes two columns, such as `power_low` and `power_high`."""
    rows = []
    for arm in summary.arms:
        row: dict[str, Any] = {"name": arm.name, "rank": arm.rank}
        for name, value in arm.plain().items():
            if name.endswith("_interval"):
                row |= {name.replace("interval", end): value and value[end] for end in ("low", "high")}
            else:
                row[name] = value
        rows.append(row)
    return pd.DataFrame(rows).astype(
        _COUNTS | {"rank": "Int64", "regret": float, "matched_regret": float, "gap_closed": float}
    )


def decisions_of(evidence: Evidence) -> Iterator[Decision]:
    with (evidence.folder / files.EVENTS).reader() as lines:
        for _, event in Chain().read(lines, files.EVENTS, evidence.format):
            if isinstance(event, Decision):
                yield event


def _decision_row(decision: Decision) -> dict[str, Any]:
    attempt, action = decision.attempt, decision.effective_action
    request, reply = attempt.request, attempt.reply
    return {
        "run_id": decision.position.run_id,
        **vars(decision.position),
        "observation": decision.observation.plain(),
        "request": request and "\n\n".join(message.content for message in request.messages),
        "reasoning": reply and reply.reasoning,
        "reply": reply and "\n".join(filter(None, [reply.text, *(call.arguments for call in reply.tool_calls)])),
        "status": attempt.status,
        "failure_class": attempt.failure_class,
        "detail": attempt.detail,
        "fell_back": decision.fell_back,
        "policy": action.policy,
        "power_budget": action.power_budget,
        **attempt.cost.plain(),
        "retries": len(attempt.retries),
        "reasoning_tokens": reply and reply.reasoning_tokens,
    }


def decisions_frame(evidence: Evidence) -> pd.DataFrame:
    return pd.DataFrame(map(_decision_row, decisions_of(evidence))).astype(_COUNTS)


def outcomes_frame(evidence: Evidence) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "episode": item.slot.episode,
            "decision": item.slot.decision,
            **item.slot.public.plain(),
            **item.slot.hidden.plain(),
            **outcome.action.plain(),
            **outcome.metrics.plain(),
        }
        for episode in range(evidence.header.contract.episodes)
        for item in files.read_outcomes(evidence.folder, episode, evidence.format)
        for outcome in item.table.outcomes
    )
