"""The tree of commands."""

from typing import Annotated

import typer

from ranpilot import __version__
from ranpilot.cli import cache, campaign, city, diagnose, link, mcp, operate, troubleshoot

app = typer.Typer(
    help="Language models on 5G radio problems, inside hard bounds.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={
        "token_normalize_func": lambda token: token.replace("_", "-"),
        "help_option_names": ["-h", "--help"],
    },
)
app.add_typer(campaign.app, name="campaign")
app.add_typer(troubleshoot.app, name="troubleshoot")
app.add_typer(city.app, name="city")
app.add_typer(cache.app, name="cache")
app.command()(diagnose.diagnose)
app.command()(diagnose.whatif)
app.command()(mcp.mcp)
app.command()(link.link)
app.command()(operate.dashboard)
app.command()(operate.deploy)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"ranpilot {__version__}")
        raise typer.Exit


@app.callback()
def options(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Print the version.")] = False,
) -> None:
    pass
