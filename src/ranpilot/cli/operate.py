"""`ranpilot dashboard` and `ranpilot deploy`."""

import signal
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from typer import Option

from ranpilot.cli.common import quieten_prefect
from ranpilot.cli.terminal import Terminal
from ranpilot.errors import InputError
from ranpilot.report.page import Table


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
        from ranpilot.tasks.deploy import register_block_types

        register_block_types()
        signal.pause()


def deploy(
    root: Annotated[
        str | None,
        Option(help="The folder or s3:// prefix for inputs, results and the cache.", show_default="this folder"),
    ] = None,
    endpoint_url: Annotated[str | None, Option(help="An S3 server other than AWS.")] = None,
    cluster: Annotated[
        str | None, Option(help="An existing Dask scheduler's address.", show_default="a local cluster")
    ] = None,
    file: Annotated[str | None, Option(help="Deployments to create.", show_default="ranpilot's prefect.yaml")] = None,
    paused: Annotated[bool, Option("--paused", help="Create the schedules switched off.")] = False,
) -> None:
    """Create the work pool, the blocks and the deployments on a Prefect server. It can be run again."""
    quieten_prefect()
    from ranpilot.storage.location import Location
    from ranpilot.tasks.deploy import create_blocks, create_deployment, read_deployments
    from ranpilot.tasks.local_api import configured_api

    deployments = read_deployments(Location.of(file) if file else None)
    if not configured_api():
        raise InputError("deployments need a server that stays up; run `prefect server start` and set PREFECT_API_URL")
    terminal = Terminal()
    terminal.say(f"Relative paths and results lie under {create_blocks(str(Path.cwd()), root, endpoint_url, cluster)}")
    rows = [
        [
            create_deployment(item, paused),
            item.work_pool.name,
            ", ".join(
                f"{s.cron or s.interval or s.rrule}{' (paused)' * (paused or not s.active)}" for s in item.schedules
            ),
        ]
        for item in deployments
    ]
    terminal.table(Table(["deployment", "pool", "schedule"], rows))
    for pool in sorted({item.work_pool.name for item in deployments}):
        terminal.say(f"Start a worker with: prefect worker start --pool {pool} --type process")
