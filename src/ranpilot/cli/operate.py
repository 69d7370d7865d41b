"""The `ranpilot dashboard` and `ranpilot deploy` commands."""

import signal
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from typer import Option

from ranpilot.cli.terminal import Terminal
from ranpilot.errors import InputError
from ranpilot.report.page import Table


def dashboard(
    port: Annotated[int, Option(min=0, max=65535, help="A loopback port; 0 takes a free one.")] = 0,
) -> None:
    """Serve the Prefect UI until Ctrl-C. Local flows use it while it is up, and so start sooner."""
    from ranpilot.runtime.dashboard import address_file, advertised, running_dashboard
    from ranpilot.runtime.local_api import configured_api, private_api

    terminal = Terminal()

    def announce(link: str, note: str) -> None:
        terminal.dashboard(link)
        terminal.say(note, *[f"The link that signs you in is in {address_file()}"] * (not terminal.is_interactive))

    if url := configured_api():
        terminal.say(f"New runs go to the configured Prefect API, {url}. This dashboard shows local runs only.")
    with running_dashboard() as other:
        if other:
            announce(other.sign_in_link, "It is running already.")
            return
    with private_api(port=port) as server, suppress(KeyboardInterrupt):
        from ranpilot.runtime.deploy import register_block_types

        register_block_types()
        with advertised(server, lambda: terminal.say("Waiting for the runs that use it. Ctrl-C stops it now.")):
            announce(server.sign_in_link, "Ctrl-C stops it.")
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
    model_url: Annotated[
        str | None,
        Option(help="The troubleshooting model's address, unless its block was edited.", show_default="localhost:8001"),
    ] = None,
    file: Annotated[str | None, Option(help="Deployments to create.", show_default="ranpilot's prefect.yaml")] = None,
    paused: Annotated[bool, Option("--paused", help="Create the schedules switched off.")] = False,
    crashed_after: Annotated[
        int, Option(min=35, help="Seconds with no heartbeat after which a run has crashed.")
    ] = 120,
) -> None:
    """Create the work pool, the blocks and the deployments on a Prefect server. It can be run again."""
    from ranpilot.runtime.deploy import (
        create_blocks,
        create_deployment,
        create_pools,
        read_deployments,
        watch_heartbeats,
    )
    from ranpilot.runtime.local_api import configured_api
    from ranpilot.storage.location import Location

    deployments = read_deployments(Location.of(file) if file else None)
    if not configured_api():
        raise InputError("deployments need a server that stays up; run `prefect server start` and set PREFECT_API_URL")
    terminal = Terminal()
    create_pools(deployments)
    root = create_blocks(str(Path.cwd()), root, endpoint_url, cluster, model_url)
    terminal.say(f"Relative paths and results lie under {root}")
    watch_heartbeats(crashed_after)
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
