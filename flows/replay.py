"""The replay flow. As a script it is `ranpilot campaign replay`."""

if __name__ == "__main__":
    from ranpilot.cli import main

    main("campaign", "replay")

from prefect import flow

from ranpilot.blocks.dask_cluster import resolve_cluster
from ranpilot.blocks.storage import open_workspace
from ranpilot.campaign.evidence.replay import ReplayReport
from ranpilot.campaign.evidence.verify import Evidence
from ranpilot.runtime.chunks import Sealed
from ranpilot.runtime.compute import Compute
from ranpilot.runtime.flow_run import named_for, own_folder, untagged_tasks
from ranpilot.tasks.replay import finish_replay
from ranpilot.tasks.simulation import decode_runs, simulate_slots
from ranpilot.worlds.link.adapter import LinkAdapter
from ranpilot.worlds.link.replay import LinkReplay, recorded_device
from ranpilot.worlds.registry import verify
from ranpilot.worlds.replay import check_replay, replay_custom_world


@flow(name="replay", flow_run_name=named_for("evidence"), persist_result=False)
@untagged_tasks
def replay(
    evidence: str,
    out: str | None = None,
    policies: list[str] | None = None,
    storage: str | None = None,
    cluster: str | None = None,
    world: str | None = None,
) -> ReplayReport:
    """Verify a campaign, then simulate it again from its seeds, with no cache and no model.

    Args:
        evidence: A finished campaign's folder.
        out: A new folder for replay.json.
        policies: The `module:function` of each custom policy that may be imported.
        storage: The name of a Storage block, under whose root relative paths lie.
        cluster: The name of a Dask Cluster block, or a scheduler's address; by default a local cluster.
        world: The `module:Class` of a custom world that may be imported.
    """
    workspace = open_workspace(storage, None)
    verified = verify(workspace.locate(evidence))
    folder = workspace.locate(out or own_folder("replays", verified.header.contract.name))
    check_replay(verified, folder, [*(policies or []), *filter(None, [world])])
    with Compute(resolve_cluster(cluster)) as compute:
        if isinstance(verified.adapter, LinkAdapter):
            report = _simulate_again(verified, verified.adapter, compute)
        elif verified.header.contract.world == "network":
            from ranpilot.tasks.tickets import replay_tickets  # The twin is slow to import.

            report = replay_tickets(compute, Sealed(verified)).value
        else:
            report = replay_custom_world(verified)
    return finish_replay(Sealed(report), folder)


def _simulate_again(evidence: Evidence, link: LinkAdapter, compute: Compute) -> ReplayReport:
    contract, slots = link.contract, [slot for episode in link.slots for slot in episode]
    engine = compute.simulation_engine(recorded_device(link), contract.link)
    check = LinkReplay(evidence, engine)
    simulate_slots(compute, Sealed(contract), Sealed(slots), engine, check.check, check.calibration)
    if contract.uses_decoder:
        check.check_decoded(decode_runs(compute, Sealed(contract), Sealed(evidence.rows), engine))
    return check.report()
