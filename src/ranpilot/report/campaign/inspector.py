"""The decision inspector's data: a short row for each of the model's decisions, and its details packed."""

import base64
import itertools
import json
import zlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from ranpilot.campaign.analysis.references import choices, decision_costs
from ranpilot.campaign.analysis.rows import RunRow
from ranpilot.campaign.contract import AGENT, Objective
from ranpilot.campaign.outcome_tables import METRICS, Landscape
from ranpilot.campaign.slots import Slot
from ranpilot.report.campaign.tables import LABELS
from ranpilot.report.page import Table

DECISIONS_A_PACK = 32
GROUPS: dict[str, Callable[[Slot], Any]] = {
    "notice": lambda slot: slot.notice_kind,
    "noise variance": lambda slot: slot.public.noise_variance,
    "speed, km/h": lambda slot: slot.public.speed_kmh,
}


class Inspector:
    def __init__(self, objective: Objective, arms: Mapping[str, Sequence[RunRow]], landscape: Landscape) -> None:
        self._arms, self._landscape = arms, landscape
        self._shown = list(dict.fromkeys([objective.metric, objective.constraint.metric]))
        self._costs = decision_costs(objective, landscape).reshape(-1, len(landscape.actions))
        self._chosen = {name: choices(landscape, rows).ravel() for name, rows in arms.items()}

    def breakdowns(self) -> list[Table]:
        """Each arm's mean cost, by each thing that varies between slots."""
        slots, tables = [row.slot for row in next(iter(self._arms.values()))], []
        costs = [self._costs[np.arange(len(slots)), chosen] for chosen in self._chosen.values()]
        for title, of_slot in GROUPS.items():
            values = np.array(list(map(of_slot, slots)))
            if len(kinds := set(values.tolist())) > 1:
                rows = [
                    [str(kind), str((values == kind).sum()), *(f"{own[values == kind].mean():.3f}" for own in costs)]
                    for kind in sorted(kinds)
                ]
                tables.append(Table([title, "runs", *self._arms], rows))
        return tables

    def _outcome(self, number: int, action: int) -> list[str]:
        values = self._landscape.values.reshape(len(self._costs), -1, len(METRICS))[number, action]
        figures = (f"{values[METRICS.index(metric)]:.4g}" for metric in self._shown)
        return [str(self._landscape.actions[action]), *figures, f"{self._costs[number, action]:.3f}"]

    def _details(self, number: int, decision: Mapping[str, Any]) -> dict[str, object]:
        attempt, slot = decision["attempt"], self._arms[AGENT][number].slot
        request, reply = attempt.get("request") or {}, attempt.get("reply") or {}
        chosen = {name: own[number] for name, own in self._chosen.items()} | {
            "best in hindsight": self._costs[number].argmin()
        }
        return {
            "outcomes": [[name, *self._outcome(number, action)] for name, action in chosen.items()],
            "texts": [
                ["Verdict", ": ".join(filter(None, [attempt["status"], attempt["failure_class"], attempt["detail"]]))],
                [
                    "Reply",
                    "\n".join(
                        filter(None, [reply.get("text"), *(call["arguments"] for call in reply.get("tool_calls", []))])
                    ),
                ],
                ["Server errors, each retried", "\n".join(item["detail"] for item in attempt["retries"])],
                ["Reasoning", reply.get("reasoning")],
                [
                    "Hidden from it",
                    f"path gain {slot.hidden.path_gain_db:+.1f} dB, of which {slot.announced_shift_db:+d} dB announced",
                ],
                ["Observation", json.dumps(decision["observation"], indent=1, ensure_ascii=False)],
                ["Request", "\n\n".join(message["content"] for message in request.get("messages", []))],
            ],
        }

    def data(self, steps: Iterable[Mapping[str, Any]]) -> dict[str, object]:
        """`steps` are the campaign's events in their order. The page unpacks only the details that it is asked for."""
        decisions = (step for step in steps if step["kind"] == "decision" and step["arm"] == AGENT)
        details, packs = itertools.starmap(self._details, enumerate(decisions)), []
        while pack := list(itertools.islice(details, DECISIONS_A_PACK)):
            packs.append(base64.b64encode(zlib.compress(json.dumps(pack).encode())).decode())
        rows = [
            [
                row.run_id,
                row.slot.notice_kind or "",
                str(row.action),
                row.failure_class or "accepted",
                round(self._costs[n, action], 3),
            ]
            for n, (row, action) in enumerate(zip(self._arms[AGENT], self._chosen[AGENT], strict=True))
        ]
        header = ["arm", "action", *(LABELS[metric] for metric in self._shown), "cost"]
        return {"rows": rows, "packs": packs, "packSize": DECISIONS_A_PACK, "header": header}
