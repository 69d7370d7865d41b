"""Each ticket's story: its text, every call with its answer, and a map of the truth and of the result."""

import json
from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby
from typing import Any

from ranpilot.campaign.adapter import Arms, WorldAdapter
from ranpilot.campaign.contract import AGENT
from ranpilot.report.campaign.inspector import Inspector, action_text, reply_text, verdict_text
from ranpilot.report.network.ticket_map import ticket_map
from ranpilot.report.page import Table
from ranpilot.worlds.network.actions import ACTIONS
from ranpilot.worlds.network.adapter import NetworkAdapter
from ranpilot.worlds.network.summary import HARM_PCT, PlayedTicket, played_tickets
from ranpilot.worlds.network.work import Work

KIND_TITLES = {
    "harmful_change": "a harmful change",
    "wrong_table": "a wiring fault",
    "site_off": "a site that will be off",
    "crowd": "a crowd",
    "handover": "a handover fault",
    "healthy": "nothing wrong",
}


def _verdict(played: PlayedTicket) -> str:
    if failure := played.rows[-1].failure_class:
        return failure
    harm = "harmed" if played.score["gain_pct"] < -HARM_PCT else "accepted"
    return "broke a restriction" if played.score["broken_restrictions"] else harm


def _readable(answer: str) -> str:
    """Return a tool's answer with each row of a table on a line of its own."""
    return answer.replace('"rows":[[', '"rows":[\n [').replace("],[", "],\n [").replace('},"', '},\n"')


class TicketInspector(Inspector):
    """Has one entry for each ticket, and not for each decision."""

    tag_title = "kind"
    title = "The agent's tickets"

    def __init__(self, adapter: WorldAdapter[Any], arms: Arms) -> None:
        assert isinstance(adapter, NetworkAdapter)
        super().__init__(adapter, arms)
        self._store, self._played = (
            adapter.store,
            {arm: played_tickets(rows, adapter.tickets) for arm, rows in arms.items()},
        )

    def _outcomes(self, episode: int) -> Table:
        rows = [
            [
                arm,
                ", ".join(map(action_text, played.rows)),
                f"{score['gain_pct']:+.1f}",
                f"{score['net_gain_pct']:+.1f}",
            ]
            for arm, tickets in self._played.items()
            if (played := tickets[episode]) and (score := played.score)
        ]
        return Table(["arm", "actions", "gain, %", "net gain, points"], rows)

    def _steps(self, played: PlayedTicket) -> list[Work]:
        """Return the ticket before the agent's first action, and after each one."""
        world = self._store.world
        states = [world.reset(played.ticket.seed)]
        for row in played.rows:
            states.append(world.step(states[-1], ACTIONS[row.action.tool].model_validate(row.action.arguments))[0])
        return [state.work for state in states]

    def _story(
        self, played: PlayedTicket, decisions: Iterable[Mapping[str, Any]], steps: list[Work]
    ) -> Iterator[tuple[str, str]]:
        title = "The ticket, which this control hid from the model" if self.is_blind else "The ticket"
        yield title, "\n\n".join(f"{item.sender}: {item.text}" for item in played.ticket.messages)
        yield "What was really wrong", played.ticket.truth
        for decision, row, work in zip(decisions, played.rows, steps[1:], strict=True):
            attempts, queries = [*decision["earlier_attempts"], decision["attempt"]], iter(decision["queries"])
            for attempt in attempts:
                yield "Reasoning", (attempt["reply"] or {}).get("reasoning") or ""
                if attempt["failure_class"]:
                    yield f"Refused ({verdict_text(attempt)})", reply_text(attempt) or "There was no reply."
                elif attempt["request"] and attempt["request"]["tool"] and (query := next(queries, None)):
                    yield f"{query['tool']} {json.dumps(query['arguments'])}", _readable(query["answer"])
            yield from ((f"{q['tool']} {json.dumps(q['arguments'])}", _readable(q["answer"])) for q in queries)
            yield action_text(row), work.result

    def entries(self, decisions: Iterable[Mapping[str, Any]]) -> Iterator[tuple[list[object], dict[str, object]]]:
        for episode, own in groupby(decisions, lambda decision: decision["episode"]):
            played = self._played[AGENT][episode]
            steps, ticket = self._steps(played), played.ticket
            actions = ", ".join(row.action.tool for row in played.rows)
            cost = round(ticket.oracle_gain_pct - played.score["net_gain_pct"], 1)
            details: dict[str, object] = {
                "outcomes": vars(self._outcomes(episode)),
                "texts": list(self._story(played, own, steps)),
                "image": ticket_map(steps[-1], [row.action for row in played.rows]),
            }
            yield [played.rows[0].run_id, KIND_TITLES[ticket.kind], actions, _verdict(played), cost], details
