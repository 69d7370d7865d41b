"""The inbox flow, which handles each new or changed item in a folder once."""

from prefect import flow
from pydantic import NonNegativeFloat, PositiveFloat

from ranpilot.blocks.storage import open_workspace
from ranpilot.errors import IncompleteError
from ranpilot.flows.troubleshoot import troubleshoot
from ranpilot.report.page import Table
from ranpilot.runtime.arrivals import FAILED, Item, handle, items_in
from ranpilot.runtime.chunks import Sealed
from ranpilot.runtime.flow_run import named_for, own_folder, post, untagged_tasks
from ranpilot.storage.inbox import Inbox
from ranpilot.storage.location import Location
from ranpilot.storage.lock import sole_writer
from ranpilot.tasks.inbox import answer_file, diagnose_arrival


@flow(name="inbox", flow_run_name=named_for("folder", "inbox"), persist_result=False)
@untagged_tasks
def inbox(
    folder: str = "inbox",
    threshold_mbps: PositiveFloat | None = None,
    bundle: str | None = None,
    use_llm: bool = True,
    model_block: str | None = None,
    sandbox_block: str | None = None,
    storage: str | None = None,
    cluster: str | None = None,
    settle_s: NonNegativeFloat = 5,
) -> dict[str, str]:
    """Troubleshoot each new or changed scenario file, and diagnose each new or changed drive.

    Args:
        folder: The inbox. It is only read.
        threshold_mbps: For drives, the throughput under which it is poor; by default as `ranpilot diagnose` decides.
        bundle: A trained bundle's folder; by default the one that ships with ranpilot.
        use_llm: Whether a language model reviews the ranker's answers.
        model_block: The name of a Model Endpoint block.
        sandbox_block: The name of a Sandbox block.
        storage: The name of a Storage block, under whose root relative paths lie.
        cluster: The name of a Dask Cluster block, or a scheduler's address; by default a local cluster.
        settle_s: A file that changes within this many seconds is still being copied, and waits for the next run.
    """
    workspace = open_workspace(storage, None)
    watched = Inbox(workspace.locate(folder), workspace.locate("results/inbox-state"))
    results, outcomes = own_folder("inbox", "run"), dict[str, str]()

    def answer(source: str, output: str) -> object:
        return troubleshoot(
            source,
            output,
            bundle,
            use_llm,
            model_block=model_block,
            sandbox_block=sandbox_block,
            storage=storage,
            cluster=cluster,
        )

    def work(item: Item, out: Location) -> str:
        if item.drive:
            return diagnose_arrival(item.name, Sealed(item.drive), out, threshold_mbps)
        return answer_file(item.files[0], out, answer)

    with sole_writer(watched.state):
        if not (look := watched.look(settle_s)):
            return {}
        is_all_done = True
        for item in items_in(watched.folder, look.names):
            outcome, is_done = handle(item, watched, look, workspace, results, work)
            outcomes |= {item.name: outcome} if outcome else {}
            is_all_done &= is_done
        if is_all_done:
            watched.all_done(look)
    if outcomes:
        table = Table(["file", "outcome"], list(map(list, outcomes.items())))
        post("inbox-files", "Inbox", table, f"Results: {workspace.locate(results)}")
    if failed := [f"{name}: {text.removeprefix(FAILED)}" for name, text in outcomes.items() if text.startswith(FAILED)]:
        raise IncompleteError("\n".join(failed), outcomes)
    return outcomes
