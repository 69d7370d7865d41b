"""`ranpilot mcp`."""

from typing import Annotated

from typer import Argument, Option

from ranpilot.cli.common import assignments
from ranpilot.cli.diagnose import Cells, Columns, Settings, Traffic
from ranpilot.errors import InputError


def mcp(
    drives: Annotated[str | None, Argument(help="A log, or a folder or zip archive of them.")] = None,
    cells: Cells = None,
    signaling: Annotated[str | None, Option("--signaling", "--signalling", help="The event log.")] = None,
    traffic: Traffic = None,
    columns: Columns = None,
    set_: Settings = None,
    ticket: Annotated[
        int | None, Option(metavar="SEED", min=0, max=2**32 - 1, help="Serve this ticket, in place of drives.")
    ] = None,
    contract: Annotated[str, Option(help="The contract that --ticket takes its terms from.")] = "tickets",
) -> None:
    """Let an assistant question your drives, or work on a ticket, over MCP on standard input and output."""
    if ticket is not None and not any((drives, cells, signaling, traffic, columns, set_)):
        from ranpilot.mcp.ticket import serve_ticket

        serve_ticket(contract, ticket)
    elif drives and ticket is None:
        from ranpilot.diagnosis.job import DiagnosisJob
        from ranpilot.diagnosis.settings import DiagnosisSettings
        from ranpilot.mcp.drives import serve_drives
        from ranpilot.records import parse
        from ranpilot.storage.workspace import Workspace

        settings = parse(DiagnosisSettings, assignments(set_, "--set"), "--set")
        serve_drives(
            DiagnosisJob.of(
                Workspace(),
                drives,
                {"cells": cells, "signaling": signaling, "traffic": traffic},
                columns,
                None,
                settings,
            )
        )
    else:
        raise InputError("give either DRIVES with their tables, or --ticket SEED")
