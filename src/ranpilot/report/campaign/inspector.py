"""The decision inspector's data: a short row for each decision of the arm under test, and its details, compressed."""

import base64
import itertools
import json
import zlib
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from ranpilot.campaign.adapter import Arms, WorldAdapter
from ranpilot.campaign.analysis.rows import RunRow
from ranpilot.campaign.contract import AGENT
from ranpilot.report.page import Table

DECISIONS_A_PACK = 32


def reply_text(attempt: Mapping[str, Any]) -> str:
    """Return a stored reply's text and calls."""
    reply = attempt["reply"] or {}
    calls = (f"{call['name']} {call['arguments']}" for call in reply.get("tool_calls", []))
    return "\n".join(filter(None, [reply.get("text"), *calls]))


def verdict_text(attempt: Mapping[str, Any]) -> str:
    """Return how a stored call was judged."""
    return ": ".join(filter(None, [attempt["status"], attempt["failure_class"], attempt["detail"]]))


def action_text(row: RunRow) -> str:
    """Return a run's action, marked if it is the fallback and not the arm's own."""
    return str(row.action) if row.status == "accepted" else f"fallback: {row.action}"


class Inspector:
    """Shows each decision beside what the other arms did at the same point of the same episode."""

    title = "The model's decisions"
    tag_title = ""
    """The title of a column that says what kind of situation a decision was made in."""

    is_blind = False
    """Whether the campaign's prompt hid the observation."""

    def __init__(self, adapter: WorldAdapter[Any], arms: Arms) -> None:
        self._arms, self._objective = arms, adapter.contract.objective
        self._metrics = list(dict.fromkeys(measure.metric for measure in self._objective.measures[:2]))
        self._rows = {(name, row.episode, row.decision): row for name, rows in arms.items() for row in rows}

    def breakdowns(self) -> list[Table]:
        """Return tables that show in which situations each arm loses."""
        return []

    def tag(self, row: RunRow) -> str:
        return ""

    def cost(self, row: RunRow) -> float:
        """Return the number by which decisions are sorted, the worst first."""
        return float(self._objective.sign * row.metrics[self._objective.metric])

    def outcomes(self, row: RunRow) -> Table:
        """Return each arm's action and result at this row's position."""
        found = {name: self._rows.get((name, row.episode, row.decision)) for name in self._arms}
        cells = [
            [name, action_text(item), *(f"{item.metrics[m]:.4g}" for m in self._metrics)]
            for name, item in found.items()
            if item
        ]
        return Table(["arm", "action", *self._metrics], cells)

    def texts(self, row: RunRow, decision: Mapping[str, Any]) -> Iterator[tuple[str, str | None]]:
        """Yield the titled pieces of text that tell how a decision was made."""
        last, attempts = decision["attempt"], [*decision["earlier_attempts"], decision["attempt"]]
        yield "Verdict", verdict_text(last)
        for number, attempt in enumerate(decision["earlier_attempts"], 1):
            yield f"Call {number} ({verdict_text(attempt)})", reply_text(attempt)
        for query in decision["queries"]:
            yield f"Answer to {query['tool']} {json.dumps(query['arguments'])}", query["answer"]
        yield "Reply", reply_text(last)
        yield (
            "Reasoning",
            "\n\n".join(filter(None, (item["reply"] and item["reply"]["reasoning"] for item in attempts))),
        )
        yield (
            "Server errors, each retried",
            "\n".join(retry["detail"] for item in attempts for retry in item["retries"]),
        )
        yield (
            "Observation, which this control hid from the model" if self.is_blind else "Observation",
            json.dumps(decision["observation"], indent=1, ensure_ascii=False),
        )
        if request := next((item["request"] for item in reversed(attempts) if item["request"]), None):
            yield "Request, as the model saw it", "\n\n".join(message["content"] for message in request["messages"])

    def entries(self, decisions: Iterable[Mapping[str, Any]]) -> Iterator[tuple[list[object], dict[str, object]]]:
        """Yield each row of the list with its details, given the decisions of the arm under test."""
        for row, decision in zip(self._arms[AGENT], decisions, strict=True):
            verdict, cost = row.failure_class or "accepted", round(self.cost(row), 3)
            details: dict[str, object] = {
                "outcomes": vars(self.outcomes(row)),
                "texts": list(self.texts(row, decision)),
            }
            yield [row.run_id, self.tag(row), action_text(row), verdict, cost], details

    def data(self, steps: Iterable[Mapping[str, Any]]) -> dict[str, object]:
        """Return the page's data, given the campaign's events in their order. The page unpacks details on demand."""
        entries = self.entries(step for step in steps if step["kind"] == "decision" and step["arm"] == AGENT)
        rows, packs = [], []
        while pack := list(itertools.islice(entries, DECISIONS_A_PACK)):
            rows += [row for row, _ in pack]
            packs.append(
                base64.b64encode(zlib.compress(json.dumps([details for _, details in pack]).encode())).decode()
            )
        return {
            "rows": rows,
            "packs": packs,
            "packSize": DECISIONS_A_PACK,
            "title": self.title,
            "tagTitle": self.tag_title,
        }
