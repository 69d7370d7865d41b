"""Every feature, small and large: as a command, from Python and as a flow. Commands are timed beside the release.

Each run starts with an empty cache. Flows use a Prefect server that is running already. Give words to run only the
rows that hold one of them.
"""

import os
import shlex
import shutil
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import anyio
from large_networks import write_network
from mcp import Client, StdioServerParameters
from measure import Measured, prefect_server, python, ranpilot, released, scratch

NETWORKS = {"one drive": "drive", "40 drives": "drives"}


@dataclass(frozen=True)
class Case:
    name: str
    command: str
    function: str
    flow: str = ""
    is_released: bool = True
    """Whether the latest release has the same command."""


def is_wanted(name: str) -> bool:
    return any(word in name for word in sys.argv[1:] or [""])


def cases() -> list[Case]:
    found = [
        Case("link", "link", "simulate_link()"),
        Case("link, decoded", "link --decode --power 1.4", "simulate_link(budgets=[1.4], decode=True)"),
    ]
    for name in ("tutorial", "study", "notices", "tickets-quick"):
        given, is_released = f"({name!r})", name in ("tutorial", "study")
        found.append(
            Case(f"run {name}", f"campaign run {name}", f"run_campaign{given}", f"campaign{given}", is_released)
        )
    for name in ("tutorial", "study", "tickets-quick"):
        given, is_released = f"('made/{name}')", name != "tickets-quick"
        found.append(Case(f"verify {name}", f"campaign verify made/{name}", f"read_campaign{given}", "", is_released))
        replay = f"campaign replay made/{name}", f"replay_campaign{given}", f"replay{given}"
        found.append(Case(f"replay {name}", *replay, is_released))
    for count in (8, 5000):
        given = f"('{count}.json', use_llm=False)"
        command = f"troubleshoot run --input {count}.json --no-llm"
        found.append(Case(f"troubleshoot {count}", command, f"troubleshoot_scenarios{given}", f"troubleshoot{given}"))
    for count in (100, 2000):
        given, command = f"('{count}.json', simulated=0)", f"troubleshoot train --train_path {count}.json --simulated 0"
        found.append(Case(f"train on {count}", command, f"train_ranker{given}", f"train{given}"))
    for name, folder in NETWORKS.items():
        call = f"diagnose({folder!r}, out='out')"
        found.append(Case(f"diagnose {name}", f"diagnose {folder} --out out", call, call))
        call = f"whatif({folder!r}, 'changes.csv', out='out')"
        found.append(Case(f"whatif {name}", f"whatif {folder} --changes changes.csv --out out", call))
    call = "drive_city('munich-dense', out='out')"
    found.append(Case("city drive", "city drive munich-dense --out out", call, is_released=False))
    return [case for case in found if is_wanted(case.name)]


def write_inputs(wanted: str) -> None:
    """Write the inputs. The release makes the link's evidence, which both versions then verify and replay."""
    ranpilot("campaign", "run")  # The first run in a home also makes its database.
    ranpilot("campaign", "run", "--out", "made/tutorial", site=released())
    for name, site in (("study", released()), ("tickets-quick", None)):
        if f"made/{name}" in wanted:
            ranpilot("campaign", "run", name, "--out", f"made/{name}", site=site)
    for count in (8, 100, 2000, 5000):
        if f" {count}.json" in wanted:
            ranpilot("troubleshoot", "simulate", "--count", count, "--seed", count, "--out", f"{count}.json")
    write_network(Path("drive"), copies=1, drives=1)
    write_network(Path("drives"), copies=8, drives=40, passes=3)
    Path("changes.csv").write_text("cell,parameter,step\n0x1001_1,tilt_deg,2\n")


def afresh(*arguments: str, site: Path | None = None, env: dict[str, str] | None = None) -> Measured:
    home = os.environ["RANPILOT_HOME"]
    for folder in (f"{home}/cache", f"{home}-released/cache", "results", "result", "out"):
        shutil.rmtree(folder, ignore_errors=True)
    return python(*arguments, site=site, env=env)


def row(case: Case, server: dict[str, str]) -> list[object]:
    arguments, ratios, flow = ["-m", "ranpilot", *shlex.split(case.command)], "", ""
    command = afresh(*arguments)
    if case.is_released:
        old = afresh(*arguments, site=released())
        ratios = f"{command.seconds / old.seconds:.2f}, {command.gigabytes / old.gigabytes:.2f}"
    function = afresh("-c", f"import ranpilot; ranpilot.{case.function}")
    if name := case.flow.partition("(")[0]:
        flow = f"{afresh('-c', f'from ranpilot.flows.{name} import {name}; {case.flow}', env=server).seconds:.1f} s"
    return [case.name, command, ratios, f"{function.seconds:.1f} s", flow]


async def time_the_tools(name: str, folder: str) -> None:
    """Print how long an assistant waits for `ranpilot mcp` to start, and for each tool's first answer."""
    command = StdioServerParameters(
        command=sys.executable, args=["-m", "ranpilot", "mcp", folder], env=dict(os.environ)
    )
    change = {"changes": [{"cell": "0x1001_1", "parameter": "tilt_deg", "value": 8}]}
    calls, started = {"problems": {}, "cells": {}, "counters": {}, "whatif": change, "plan": {}}, time.perf_counter()
    async with Client(command) as client:
        seconds = {"start": time.perf_counter() - started}
        for tool, arguments in calls.items():
            started = time.perf_counter()
            if (result := await client.call_tool(tool, arguments)).is_error:
                raise SystemExit(str(result.content))
            seconds[tool] = time.perf_counter() - started
    print(f"mcp {name}:", ", ".join(f"{step} {value:.1f} s" for step, value in seconds.items()))


def main() -> None:
    with scratch(), prefect_server() as server:
        write_inputs(" ".join(case.command for case in cases()))
        print("feature | command | its time and memory over the release's | Python | flow")
        for case in cases():
            print(*row(case, server), sep=" | ", flush=True)
        for name, folder in NETWORKS.items():
            if is_wanted(f"mcp {name}"):
                anyio.run(time_the_tools, name, folder)


if __name__ == "__main__":
    main()
