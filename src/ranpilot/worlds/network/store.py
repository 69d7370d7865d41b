"""Tickets by seed. Each is drawn once, and is cached with the answers that the built-in arms' queries got."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from importlib.metadata import version
from typing import Any

from ranpilot.agent.attempts import Budget
from ranpilot.campaign.toolkit import Toolkit, close
from ranpilot.campaign.world import ToolAction, find_tool
from ranpilot.storage.cache import Cache
from ranpilot.storage.digests import code_digest, digest
from ranpilot.worlds.network.comparators import COMPARATORS
from ranpilot.worlds.network.contract import NetworkContract
from ranpilot.worlds.network.drawing import draw_ticket
from ranpilot.worlds.network.ticket import Ticket
from ranpilot.worlds.network.wording import wordings
from ranpilot.worlds.network.world import NetworkWorld, PreparedTicket

PACKAGES = tuple(
    f"ranpilot.{name}" for name in ("worlds.network", "toolbox", "twin", "city", "diagnosis", "drivetest", "radio")
)


def told_to(supervisor: str, ticket: Ticket) -> dict[str, Any]:
    """Return what a built-in arm finds in its observation beside what every agent does."""
    told: dict[str, dict[str, Any]] = {
        "rule": {"log": [item.plain() for item in ticket.meaning.log]},
        "informed": {"meaning": ticket.meaning.plain()},
        "oracle": {"best_actions": [action.plain() for action in ticket.oracle_actions]},
    }
    return told.get(supervisor, {})


class TicketStore:
    """A contract's tickets. One that is neither in memory nor in the cache is drawn when it is asked for."""

    def __init__(self, contract: NetworkContract) -> None:
        self._contract, self._known = contract, dict[int, PreparedTicket]()
        self.cache: Cache | None = None
        self.world = NetworkWorld(contract.tickets, contract.schedule.decisions, self.prepared)

    @cached_property
    def _identity(self) -> list[object]:
        code = [*map(code_digest, PACKAGES), *map(version, ("numpy", "scipy")), wordings()]
        return [digest(code), self._contract.tickets.plain(), self._contract.schedule.decisions]

    def _key(self, seed: int, supervisors: Sequence[str] = ()) -> str:
        return digest([self._identity, seed, sorted(supervisors)])

    def _remember(self, seed: int, data: dict[str, Any]) -> None:
        self._known[seed] = PreparedTicket(Ticket.model_validate(data["ticket"]), data["answers"])

    def add(self, seed: int, supervisors: Sequence[str], data: dict[str, Any]) -> None:
        """Keep a result of `play`, in memory and in the cache."""
        self._remember(seed, data)
        if self.cache:
            for arms in {tuple(supervisors), ()}:
                self.cache.put(self._key(seed, arms), data)

    def load(self, seed: int, supervisors: Sequence[str] = ()) -> bool:
        """Take a ticket on which these arms have played from the cache, and return whether it was there."""
        if data := self.cache and self.cache.get(self._key(seed, supervisors)):
            self._remember(seed, data)
        return bool(data)

    def prepared(self, seed: int) -> PreparedTicket:
        """Return a seed's ticket."""
        if seed not in self._known and not self.load(seed):
            self.add(seed, (), {"ticket": draw_ticket(seed, self._contract.tickets).plain(), "answers": {}})
        return self._known[seed]

    def calls(self, seed: int, supervisor: str) -> Iterator[tuple[ToolAction, Any]]:
        """Play a built-in arm, and yield each call with a query's answer as text, or with the next observation."""
        world, limits, arm = self.world, self._contract.limits, COMPARATORS[supervisor]()
        state, told = world.reset(seed), told_to(supervisor, self.prepared(seed).ticket)
        while not world.is_over(state):
            toolkit = Toolkit(tools := world.tools(state), limits, None, Budget(0, 0), 0)
            action = arm.decide(world.observe(state) | told, toolkit)
            yield from ((ToolAction(tool=q.tool, arguments=q.arguments), q.answer) for q in close(toolkit))
            state, _ = world.step(state, find_tool(tools, action.tool, is_action=True).parse(action.arguments))
            yield action, world.observe(state)

    def play(self, seed: int, supervisors: Sequence[str]) -> dict[str, Any]:
        """Play these built-in arms, and return the ticket and their queries' answers as JSON data."""
        for supervisor in supervisors:
            list(self.calls(seed, supervisor))
        return {"ticket": self.prepared(seed).ticket.plain(), "answers": self.prepared(seed).answers}
