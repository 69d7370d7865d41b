"""`ranpilot mcp --ticket SEED`: one ticket, with the limits and the score that a campaign gives it."""

from typing import Any

from mcp import types

from ranpilot.campaign.world import Tool
from ranpilot.mcp.server import described, result, serve
from ranpilot.records import Record
from ranpilot.worlds.network.conversation import TicketConversation, load_tickets


class ReadTicket(Record):
    """Read the ticket and its rules. Call this first. It does not count as a call."""


def serve_ticket(contract: str, seed: int) -> None:
    """Serve a ticket. Its prompt is also a tool, because many clients ignore a server's instructions."""
    ticket = TicketConversation(load_tickets(contract), seed)

    def call(name: str, arguments: dict[str, Any]) -> types.CallToolResult:
        if name == "ticket":
            return result(ticket.prompt)
        text, is_error = ticket.call(name, arguments)
        return result(text, ticket.score and {"score": ticket.score}, is_error=is_error)

    serve(ticket.prompt, list(map(described, [Tool("ticket", ReadTicket, str), *ticket.session.tools])), call)
