"""One ticket as a conversation in someone else's harness. MCP and Inspect both use it."""

import json
from typing import Any

from ranpilot.errors import InputError
from ranpilot.storage.workspace import Workspace
from ranpilot.worlds.loading import load_contract, load_prompt
from ranpilot.worlds.network.adapter import NetworkAdapter
from ranpilot.worlds.session import Session, Turn


def load_tickets(contract: str) -> NetworkAdapter:
    """Return the adapter of a contract. Raise InputError unless its world is `network`."""
    if not isinstance(adapter := load_contract(contract, Workspace()), NetworkAdapter):
        raise InputError(f"{contract}: this contract has no tickets; give one whose `world` is network")
    return adapter


class TicketConversation:
    """Answers each call in the words that a campaign's model would get."""

    def __init__(self, adapter: NetworkAdapter, seed: int) -> None:
        limits, self._adapter, self._seed = adapter.contract.limits, adapter, seed
        self.session = Session(adapter, adapter.store.world, seed, min(limits.model_calls, limits.tool_calls))
        self.prompt = self.session.opening(load_prompt(None, Workspace(), adapter))
        self.score: dict[str, float] | None = None
        """The ticket's metrics and the oracle's gain, once it is closed."""

    def _text(self, turn: Turn) -> str:
        if turn.metrics is None:
            text = turn.answer or f"That was refused: {turn.error}"
            return text + "\nYour next call must be an action." * self.session.must_act
        if self.session.is_over:
            self.score = turn.metrics | {
                "oracle_gain_pct": self._adapter.store.prepared(self._seed).ticket.oracle_gain_pct
            }
            result = self.session.observation["result"]
            return json.dumps(
                {"result": f"That was refused: {turn.error}. {result}" if turn.error else result, "score": self.score}
            )
        return self._adapter.answer_to_an_action(self.session.observation)

    def call(self, name: str, arguments: dict[str, Any]) -> tuple[str, bool]:
        """Return the answer to a call, and whether it is an error."""
        if self.score is not None:
            return "The ticket is closed.", True
        turn = self.session.call(name, arguments)
        return self._text(turn), bool(turn.error or (turn.answer or "").startswith('{"error"'))

    def refuse(self, reason: str) -> str:
        """Count a reply that is not one valid call, and return the answer to it."""
        return self._text(self.session.refuse(reason))
