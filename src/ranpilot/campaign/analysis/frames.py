"""A verified campaign as pandas frames."""

from typing import Any

import pandas as pd

from ranpilot.agent.attempts import Attempt
from ranpilot.campaign.analysis.intervals import Interval, in_range
from ranpilot.campaign.analysis.summary import Summary
from ranpilot.campaign.evidence.events import Decision
from ranpilot.campaign.evidence.verify import Evidence

_COUNTS = dict.fromkeys(["prompt_tokens", "completion_tokens", "reasoning_tokens"], "Int64")


def runs_frame(evidence: Evidence) -> pd.DataFrame:
    """Return a row for each run."""
    return pd.DataFrame(row.columns() for row in evidence.rows).astype(_COUNTS)


def arms_frame(summary: Summary) -> pd.DataFrame:
    """Return a row for each arm. An interval becomes two columns, such as `objective_low` and `objective_high`."""
    rows, objective = [], summary.objective
    metrics = {"objective": objective.metric} | (
        {"constraint": objective.constraint.metric} if objective.constraint else {}
    )
    for arm in summary.arms:
        row: dict[str, Any] = {"name": arm.name, "rank": arm.rank}
        for name, value in arm.plain().items():
            if name.endswith("_interval"):
                quantity = name.removesuffix("_interval")
                ends = value and in_range(Interval(**value), metrics.get(quantity, quantity)).plain()
                row |= {f"{quantity}_{end}": ends and ends[end] for end in ("low", "high")}
            else:
                row[name] = value
        rows.append(row)
    types = _COUNTS | {"rank": "Int64", "regret": "float64", "matched_regret": "float64", "gap_closed": "float64"}
    return pd.DataFrame(rows).astype({name: kind for name, kind in types.items() if name in rows[0]})


def _place(decision: Decision) -> dict[str, Any]:
    return {"run_id": decision.position.run_id, **vars(decision.position)}


def _call_columns(attempt: Attempt) -> dict[str, Any]:
    request, reply = attempt.request, attempt.reply
    return {
        "request": request and "\n\n".join(message.content for message in request.messages),
        "reasoning": reply and reply.reasoning,
        "reply": reply and "\n".join(filter(None, [reply.text, *(call.arguments for call in reply.tool_calls)])),
        "status": attempt.status,
        "failure_class": attempt.failure_class,
        "detail": attempt.detail,
        **attempt.cost.plain(),
        "retries": len(attempt.retries),
        "reasoning_tokens": reply and reply.reasoning_tokens,
    }


def decisions_frame(evidence: Evidence) -> pd.DataFrame:
    """Return a row for each decision, with its last model call."""
    return pd.DataFrame(
        {
            **_place(decision),
            "observation": decision.plain()["observation"],
            "fell_back": decision.fell_back,
            **decision.effective_action.plain(),
            **_call_columns(decision.attempt),
        }
        for decision in evidence.decisions()
    ).astype(_COUNTS)


def calls_frame(evidence: Evidence) -> pd.DataFrame:
    """Return a row for each call to the model."""
    return pd.DataFrame(
        {**_place(decision), "call": number, **_call_columns(attempt)}
        for decision in evidence.decisions()
        for number, attempt in enumerate(decision.attempts)
        if attempt.request or attempt.reply
    )


def queries_frame(evidence: Evidence) -> pd.DataFrame:
    """Return a row for each call to a tool that only reads."""
    return pd.DataFrame(
        _place(decision) | query.plain() for decision in evidence.decisions() for query in decision.queries
    )
