"""The link's decision inspector, which also knows what every other action would have done."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from ranpilot.campaign.adapter import Arms
from ranpilot.campaign.analysis.rows import RunRow
from ranpilot.report.campaign.inspector import Inspector, action_text
from ranpilot.report.link.labels import LABELS
from ranpilot.report.page import Table
from ranpilot.worlds.link.adapter import LinkAdapter
from ranpilot.worlds.link.references import choices, decision_costs
from ranpilot.worlds.link.slots import Slot, story_of

GROUPS: dict[str, Callable[[Slot], Any]] = {
    "notice": lambda slot: slot.notice_kind,
    "noise variance": lambda slot: slot.public.noise_variance,
    "speed, km/h": lambda slot: slot.public.speed_kmh,
}


class LinkInspector(Inspector):
    """A decision's cost is what it loses against the best action in hindsight."""

    def __init__(self, adapter: LinkAdapter, arms: Arms) -> None:
        super().__init__(adapter, arms)
        self._slots, self._landscape = adapter.slots, adapter.landscape
        self._costs = decision_costs(adapter.contract.objective, adapter.landscape)
        self._chosen = {name: choices(adapter.landscape, rows) for name, rows in arms.items()}
        self._stories = [story_of(adapter.contract, seed) for seed in adapter.contract.schedule.episode_seeds]
        self.tag_title = "notice" if adapter.contract.contexts.notices else ""

    def breakdowns(self) -> list[Table]:
        slots, tables = [slot for episode in self._slots for slot in episode], []
        costs = [np.take_along_axis(self._costs, chosen, axis=2).ravel() for chosen in self._chosen.values()]
        for title, of_slot in GROUPS.items():
            values = np.array(list(map(of_slot, slots)))
            if len(kinds := set(values.tolist())) > 1:
                rows = [
                    [str(kind), str((values == kind).sum()), *(f"{own[values == kind].mean():.3f}" for own in costs)]
                    for kind in sorted(kinds)
                ]
                tables.append(Table([title, "runs", *self._arms], rows))
        return tables

    def tag(self, row: RunRow) -> str:
        return self._slots[row.episode][row.decision].notice_kind or ""

    def cost(self, row: RunRow) -> float:
        at = row.episode, row.decision
        return float(self._costs[at][self._chosen[row.arm][at][0]])

    def outcomes(self, row: RunRow) -> Table:
        at, landscape = (row.episode, row.decision), self._landscape
        actions = {name: chosen[at][0] for name, chosen in self._chosen.items()}
        cells = [
            [
                name,
                action_text(own) if (own := self._rows.get((name, *at))) else str(landscape.actions[action]),
                *(f"{landscape.metric(metric)[at][action]:.4g}" for metric in self._metrics),
                f"{self._costs[at][action]:.3f}",
            ]
            for name, action in (actions | {"best in hindsight": self._costs[at].argmin()}).items()
        ]
        return Table(["arm", "action", *(LABELS[metric] for metric in self._metrics), "cost"], cells)

    def texts(self, row: RunRow, decision: Mapping[str, Any]) -> Iterator[tuple[str, str | None]]:
        slot = self._slots[row.episode][row.decision]
        if story := self._stories[row.episode]:
            notices = [item for item in slot.notices if item.id in story.bearing[row.decision]]
            texts = (f"{item.id}, before run {item.issued_before_run}: {item.text}" for item in notices)
            yield (
                "Notices that bear on this run" + ", which the model was not shown" * self.is_blind,
                "\n".join(texts) or "None.",
            )
            stated = decision.get("expected_shift_db")
            own = "The model stated no shift." if stated is None else f"The model expected {stated:+g} dB."
            yield "Reading", f"The right reading is {slot.announced_shift_db:+d} dB ({slot.notice_kind}). {own}"
        yield from super().texts(row, decision)
        gain = f"The path gain was {slot.hidden.path_gain_db:+.1f} dB"
        yield "Hidden from the model", f"{gain}, of which {slot.announced_shift_db:+d} dB were announced."
