"""The suite flow. As a script it is `ranpilot campaign suite`."""

if __name__ == "__main__":
    from ranpilot.cli import main

    main("campaign", "suite")

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from prefect import flow

from ranpilot.blocks.dask_cluster import resolve_cluster
from ranpilot.blocks.storage import open_workspace
from ranpilot.campaign.adapter import WorldAdapter
from ranpilot.campaign.analysis.leaderboard import Leaderboard
from ranpilot.campaign.evidence.verify import Evidence
from ranpilot.campaign.session import Setup
from ranpilot.campaign.suite import Entry
from ranpilot.errors import IncompleteError, RanpilotError
from ranpilot.flows.campaign import conduct, model_client
from ranpilot.link.engine import DeviceRequest
from ranpilot.runtime.chunks import Sealed
from ranpilot.runtime.compute import Compute
from ranpilot.runtime.flow_run import about, named_for, notify, own_folder, untagged_tasks
from ranpilot.storage.location import Location
from ranpilot.tasks.suite import finish_suite
from ranpilot.worlds.loading import finished, load_contract, load_suite
from ranpilot.worlds.registry import verify


@flow(name="suite", flow_run_name=named_for("file"), persist_result=False)
@untagged_tasks
def suite(
    file: str,
    out: str | None = None,
    sim_device: DeviceRequest = "auto",
    storage: str | None = None,
    cluster: str | None = None,
    cache: str | None = None,
    agents: dict[str, str] | None = None,
) -> Leaderboard:
    """Run several models, prompts and repeats on one contract, with controls, and write a leaderboard.

    Args:
        file: The suite's YAML file.
        out: The folder for each campaign's evidence and the leaderboard. An unfinished suite in it is continued.
        sim_device: Where Sionna runs. `auto` takes a GPU where there is one.
        storage: The name of a Storage block, under whose root relative paths lie.
        cluster: The name of a Dask Cluster block, or a scheduler's address; by default a local cluster.
        cache: The cache folder; by default under the storage root, or else in ranpilot's home.
        agents: Further entries: the `module:factory` of each agent, by its name.
    """
    workspace = open_workspace(storage, cache)
    plan = load_suite(file, workspace, agents)
    folder = workspace.locate(out or own_folder("suites", plan.name))
    campaigns: dict[str, dict[str, Evidence]] = {}
    failed: dict[str, str] = {}
    with Compute(resolve_cluster(cluster)) as compute:
        run = partial(conduct, compute=compute, workspace=workspace, sim_device=sim_device)
        for entry in plan.entries:
            if any(name.startswith(f"{entry.contender}/") for name in failed):
                continue
            try:
                with about(entry.folder):
                    evidence = _play(
                        entry,
                        load_contract(plan.contract, workspace),
                        folder / entry.folder,
                        entry.contender in campaigns,
                        run,
                    )
                campaigns.setdefault(entry.contender, {})[entry.variant] = evidence
            except RanpilotError as error:
                # A model is ranked on all of its campaigns or not at all.
                campaigns.pop(entry.contender, None)
                failed[entry.folder] = str(error)
                notify(f"{entry.folder} is unfinished, and the suite goes on: {error}")
    return finish_suite(folder, plan.contract["name"], Sealed(campaigns), failed)


def _play(
    entry: Entry, adapter: WorldAdapter[Any], folder: Location, was_reachable: bool, run: Callable[[Setup], object]
) -> Evidence:
    """Finish one campaign of the suite, unless an earlier run has, and return its verified evidence."""
    if not (evidence := finished(entry, adapter, folder)):
        with suppress(IncompleteError), model_client(entry.model, None, adapter.contract) as client:
            run(Setup.check(adapter, entry.prompt, folder, client, was_reachable))
        evidence = verify(folder)
    if (agent := evidence.summary.arms[0]).got_no_reply:
        raise RanpilotError(f"no decision got a reply ({agent.main_failure}); remove {folder} to try again")
    return evidence
