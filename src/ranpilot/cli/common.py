"""Flags that several commands share."""

import math
from contextlib import suppress
from typing import Annotated, Any, Literal

from typer import Option

from ranpilot.agent.registry import PROVIDERS

MODEL, INFRASTRUCTURE = "Model", "Infrastructure"
Json = Annotated[bool, Option("--json", help="Print JSON alone on standard output.")]
SimDevice = Annotated[Literal["auto", "cpu", "gpu"], Option(help="Where Sionna runs.")]
StorageBlock = Annotated[
    str | None, Option(help="A Storage block, under whose root relative paths lie.", rich_help_panel=INFRASTRUCTURE)
]
Cluster = Annotated[
    str | None, Option(help="A Dask scheduler's address, or a Dask Cluster block.", rich_help_panel=INFRASTRUCTURE)
]
CacheFolder = Annotated[
    str | None, Option(help="The cache folder.", show_default="~/.ranpilot/cache", rich_help_panel=INFRASTRUCTURE)
]
ProviderFlag = Annotated[str, Option(help=f"One of {', '.join(PROVIDERS)}.", rich_help_panel=MODEL)]
ModelRevision = Annotated[str | None, Option(help="The commit or digest to pin.", rich_help_panel=MODEL)]
ModelDevice = Annotated[str | None, Option(help="Where transformers runs: cpu, cuda, cuda:N.", rich_help_panel=MODEL)]
KeyVariable = Annotated[
    str | None, Option(help="The RANPILOT_AGENT_* variable that holds the key.", metavar="NAME", rich_help_panel=MODEL)
]
ModelOptions = Annotated[
    list[str] | None,
    Option(help="Another endpoint setting; see docs/models.md.", metavar="KEY=VALUE", rich_help_panel=MODEL),
]
ModelBlock = Annotated[
    str | None, Option(help="A Model Endpoint block, in place of these flags.", rich_help_panel=MODEL)
]


def assignments(pairs: list[str] | None, flag: str) -> dict[str, Any]:
    from ranpilot.errors import InputError
    from ranpilot.records import load_yaml

    values = {}
    for pair in pairs or []:
        key, equals, value = pair.partition("=")
        if not equals:
            raise InputError(f"{flag} takes KEY=VALUE, with an equals sign")
        values[key.strip().replace("-", "_")] = load_yaml(value, f"{flag} {key}")
    return values


def numbers(text: str, flag: str, form: str) -> list[float]:
    """Return the numbers of a flag's value, whose `form` names them with commas between."""
    from ranpilot.errors import InputError

    with suppress(ValueError):
        found = [float(part) for part in text.split(",")]
        if len(found) == form.count(",") + 1 and all(map(math.isfinite, found)):
            return found
    raise InputError(f"{flag} takes {form}, as numbers with decimal points and commas between (found {text[:60]!r})")
