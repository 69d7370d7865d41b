"""The `ranpilot cache` commands."""

from typing import Annotated

from typer import Option, Typer

from ranpilot.cli import common
from ranpilot.cli.terminal import Terminal
from ranpilot.report.page import Table

app = Typer(help="The cache, and the local database of runs.", no_args_is_help=True)


@app.command()
def show(cache: common.CacheFolder = None, as_json: common.Json = False) -> None:
    """Show the sizes and the limits of the cache and the local Prefect database."""
    from ranpilot.runtime import history
    from ranpilot.storage import trimming
    from ranpilot.storage.workspace import Workspace

    root, terminal, sizes = Workspace(cache_url=cache).cache_root(), Terminal(as_json), dict[str, int]()
    for entry in trimming.entries(root):
        sizes[entry.part] = sizes.get(entry.part, 0) + entry.size
    file, limit, database_limit = history.database_file(), trimming.limit_bytes(), history.database_limit_bytes()
    database = sum(path.stat().st_size for path in file.parent.glob(f"{file.name}*"))
    terminal.data(
        {
            "cache": str(root),
            "bytes": sizes,
            "limit_bytes": limit,
            "database_bytes": database,
            "database_limit_bytes": database_limit,
        }
    )
    terminal.table(Table(["part", "MB"], [[part, f"{size / 1e6:.1f}"] for part, size in sizes.items()]))
    terminal.say(
        f"{root} holds {sum(sizes.values()) / 1e6:.1f} MB of {limit / 1e6:.0f} ({trimming.LIMIT_VARIABLE}).",
        f"{file} holds {database / 1e6:.1f} MB of {database_limit / 1e6:.0f} ({history.LIMIT_VARIABLE}).",
    )


@app.command()
def clear(
    cache: common.CacheFolder = None,
    runs: Annotated[bool, Option("--runs", help="Also forget the local runs that have ended. Blocks stay.")] = False,
) -> None:
    """Empty the cache. Results and evidence are not touched."""
    from ranpilot.storage import trimming
    from ranpilot.storage.workspace import Workspace

    found = trimming.entries(Workspace(cache_url=cache).cache_root())
    for entry in found:
        entry.location.remove()
    forgotten = f", and {_forget_runs()} runs" if runs else ""
    Terminal().say(f"Removed {len(found)} entries of {sum(entry.size for entry in found) / 1e6:.1f} MB{forgotten}.")


def _forget_runs() -> int:
    from ranpilot.runtime.history import History, shrink
    from ranpilot.runtime.local_api import private_api

    with private_api() as server:
        count = History(server.origin, server.password).forget(0, keep=0)
    shrink()
    return count
