"""The world `network`. What an agent learns comes from the ticket's messages and from the toolbox alone."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, lru_cache, partial
from typing import Any

from ranpilot.campaign.world import Tool
from ranpilot.records import Record
from ranpilot.storage.digests import digest
from ranpilot.toolbox.arguments import QUERIES
from ranpilot.toolbox.toolbox import Toolbox
from ranpilot.worlds.network.actions import ACTIONS, Action, Drive
from ranpilot.worlds.network.contract import TicketTerms
from ranpilot.worlds.network.measurements import tools_of_a_drive, tools_without_a_drive
from ranpilot.worlds.network.ticket import DAYS, Case, Ticket, date_of
from ranpilot.worlds.network.work import Work

NEED_NO_DRIVE = ("cells", "counters")
RECENT_CASES = 64
METRICS = ("net_gain_pct", "gain_pct", "p5_gain_mbps", "changes", "visits", "drives", "broken_restrictions")


@dataclass
class PreparedTicket:
    """A ticket, with the answers that are known already by the digest of their question."""

    ticket: Ticket
    answers: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class TicketState:
    """One arm's progress on a ticket."""

    work: Work
    answers: dict[str, Any]
    history: tuple[Any, ...] = ()
    """The actions so far, as JSON data."""
    latest_drive: Callable[[], Toolbox] | None = None
    """Returns the tools over the latest drive, which is made when they are first needed."""


class NetworkWorld:
    """Each episode is one ticket. All metrics are zero until the step that closes it."""

    def __init__(self, terms: TicketTerms, decisions: int, prepared: Callable[[int], PreparedTicket]) -> None:
        self._terms, self._decisions, self._prepared = terms, decisions, prepared
        self._case = lru_cache(RECENT_CASES)(lambda seed: Case(prepared(seed).ticket))
        self._drive = lru_cache(2)(tools_of_a_drive)  # Two arms that drive the untouched network share its twin.

    def reset(self, seed: int) -> TicketState:
        return TicketState(Work.begin(self._case(seed), self._terms), self._prepared(seed).answers)

    def observe(self, state: TicketState) -> dict[str, Any]:
        work = state.work
        return {
            "today": date_of(DAYS - 1 + len(work.driven)),
            "messages": [message.plain() for message in work.case.ticket.messages],
            "left": work.left | {"actions": self._decisions - len(state.history)},
            "result": work.result,
        }

    def tools(self, state: TicketState) -> Sequence[Tool]:
        work = state.work
        inventory = cache(lambda: tools_without_a_drive(work.network, work.case.days + work.driven))

        def answer(name: str, query: Record) -> Any:
            if (key := digest([state.history, name, query.plain()])) not in state.answers:
                toolbox = inventory if name in NEED_NO_DRIVE else state.latest_drive or inventory
                state.answers[key] = toolbox().answer(name, query).model_dump(mode="json", exclude_none=True)
            return state.answers[key]

        actions = [Tool(name, arguments, check=work.after) for name, arguments in ACTIONS.items()]
        return [*actions, *(Tool(name, arguments, partial(answer, name)) for name, arguments in QUERIES.items())]

    def step(self, state: TicketState, action: Action) -> tuple[TicketState, Mapping[str, float]]:
        work, history = state.work.after(action), (*state.history, [type(action).__name__, action.plain()])
        if len(history) >= self._decisions and not work.is_closed:
            work = work.undone()
        drive = state.latest_drive
        if isinstance(action, Drive):
            drive = cache(partial(self._drive, work.network, DAYS + len(state.work.driven)))
        score = work.score() if work.is_closed else dict.fromkeys(METRICS, 0.0)
        return TicketState(work, state.answers, history, drive), score

    def is_over(self, state: TicketState) -> bool:
        return state.work.is_closed
