"""`ranpilot dashboard` and `ranpilot deploy`."""

import signal
from contextlib import suppress
from typing import Annotated

from typer import Option

from ranpilot.cli.common import quieten_prefect
from ranpilot.cli.terminal import Terminal


def dashboard(
    port: Annotated[int, Option(min=0, max=65535, help="A loopback port; 0 takes a free one.")] = 0,
) -> None:
    """Serve the Prefect UI on past local runs, until Ctrl-C."""
    quieten_prefect()
    from ranpilot.tasks.local_api import configured_api, private_api

    terminal = Terminal()
    if url := configured_api():
        terminal.say(f"New runs go to the configured Prefect API, {url}. This dashboard shows local runs only.")
    server = private_api(lambda url: terminal.say(f"Prefect dashboard: {url}", "Ctrl-C stops it."), port=port)
    with server, suppress(KeyboardInterrupt):
        signal.pause()
