"""Every feature, small and large: as a command, from Python and as a flow, beside the latest release where it has it.

Each run starts with an empty cache. Flows use a Prefect server that is running already. Give words to run only the
rows that hold one of them.
"""

import os
import shlex
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

from large_networks import write_network
from measure import Measured, prefect_server, python, ranpilot, released, scratch


@dataclass(frozen=True)
class Case:
    name: str
    command: str
    function: str
    flow: str = ""
    released: tuple[str, ...] = ("command", "flow")
    """The ways of running it that the latest release has."""


def cases() -> list[Case]:
    found = [
        Case("link", "link", "simulate_link()"),
        Case("link, decoded", "link --decode --power 1.4", "simulate_link(budgets=[1.4], decode=True)", "", ()),
        Case("campaign, tutorial", "campaign run", "run_campaign()", "campaign()"),
        Case("campaign, study", "campaign run study", "run_campaign('study')", "campaign('study')"),
    ]
    for name in ("tutorial", "study"):
        found.append(Case(f"verify, {name}", f"campaign verify {name}", f"read_campaign({name!r})"))
        found.append(
            Case(f"replay, {name}", f"campaign replay {name}", f"replay_campaign({name!r})", f"replay({name!r})")
        )
    for count in (8, 500, 5000):
        given = f"('{count}.json', use_llm=False)"
        command = f"troubleshoot run --input {count}.json --no-llm"
        found.append(Case(f"troubleshoot, {count}", command, f"troubleshoot_scenarios{given}", f"troubleshoot{given}"))
    for count in (100, 2000):
        given, command = f"('{count}.json')", f"troubleshoot train --train_path {count}.json"
        found.append(Case(f"train, {count}", command, f"train_ranker{given}", f"train{given}"))
    for name in ("drive", "drives"):
        call = f"diagnose({name!r}, out='out')"
        found.append(Case(f"diagnose, {name}", f"diagnose {name} --out out", call, call, ("command",)))
        command, call = f"whatif {name} --changes changes.csv --out out", f"whatif({name!r}, 'changes.csv', out='out')"
        found.append(Case(f"whatif, {name}", command, call, "", ()))
    return [case for case in found if any(word in case.name for word in sys.argv[1:] or [""])]


def write_inputs(wanted: str) -> None:
    """Write the inputs. The latest release makes the evidence that both versions verify and replay."""
    ranpilot("campaign", "run")  # The first run in a home also makes its database.
    ranpilot("campaign", "run", "--out", "tutorial", site=released())
    if "verify study" in wanted or "replay study" in wanted:
        ranpilot("campaign", "run", "study", "--out", "study", site=released())
    for count in (8, 100, 500, 2000, 5000):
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


def beside_the_release(was_released: bool, *arguments: str, env: dict[str, str] | None = None) -> str:
    new = afresh(*arguments, env=env)
    if not was_released:
        return str(new)
    old = afresh(*arguments, site=released(), env=env)
    return f"{new} ({new.seconds / old.seconds:.2f})"


def main() -> None:
    with scratch(), prefect_server() as server:
        write_inputs(" ".join(case.command for case in cases()))
        print("| feature | command (over 0.2.0's time) | Python | flow (over 0.2.0's time) |")
        for case in cases():
            command = beside_the_release("command" in case.released, "-m", "ranpilot", *shlex.split(case.command))
            function = afresh("-c", f"import ranpilot; ranpilot.{case.function}")
            name = case.flow.partition("(")[0]
            code = f"from ranpilot.flows.{name} import {name}; {case.flow}"
            flow = beside_the_release("flow" in case.released, "-c", code, env=server) if name else ""
            print(f"| {case.name} | {command} | {function} | {flow} |", flush=True)


if __name__ == "__main__":
    main()
