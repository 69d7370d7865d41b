"""The tasks that draw and replay tickets on Dask."""

from itertools import groupby
from typing import Any

from prefect import task

from ranpilot.campaign.evidence.differences import differences
from ranpilot.campaign.evidence.events import Event
from ranpilot.campaign.evidence.formats import Format
from ranpilot.campaign.evidence.header import Header
from ranpilot.campaign.evidence.replay import ReplayedEpisodes, ReplayReport, replay_events, replay_report
from ranpilot.campaign.evidence.verify import Evidence
from ranpilot.runtime.chunks import Sealed
from ranpilot.runtime.compute import Compute
from ranpilot.runtime.flow_run import UNSTORED, progress, run_name, unless_bad_input
from ranpilot.runtime.workers import LocalWorkers
from ranpilot.worlds.network.adapter import TICKETS_FILE, TOLERANCE, NetworkAdapter
from ranpilot.worlds.network.contract import NetworkContract
from ranpilot.worlds.network.store import PACKAGES, TicketStore
from ranpilot.worlds.network.ticket import Ticket


@task(
    name="prepare ticket",
    task_run_name="prepare ticket {seed}",
    retries=1,
    retry_condition_fn=unless_bad_input,
    **UNSTORED,
)
def prepare_ticket(seed: int, contract: Sealed[NetworkContract], supervisors: list[str]) -> Sealed[dict[str, Any]]:
    """Draw a ticket, which includes the oracle's search, and play the built-in arms on it."""
    return Sealed(TicketStore(contract.value).play(seed, supervisors))


@task(name="tickets", task_run_name=run_name("tickets"), **UNSTORED)
def prepare_tickets(compute: Compute, network: Sealed[NetworkAdapter]) -> None:
    """Prepare the tickets that are not in the cache. Each is cached as soon as it is ready."""
    adapter = network.value
    store, supervisors, contract = adapter.store, sorted(set(adapter.supervisors.values())), Sealed(adapter.contract)
    if not (seeds := [seed for seed in adapter.contract.schedule.episode_seeds if not store.load(seed, supervisors)]):
        return
    compute.plan(LocalWorkers.for_chunks(__name__, len(seeds)), *PACKAGES)
    calls = ({"seed": seed, "contract": contract, "supervisors": supervisors} for seed in seeds)
    with progress("Tickets", len(seeds)) as advance:
        for index, played in compute.map_chunks(prepare_ticket, calls, len(seeds)):
            store.add(seeds[index], supervisors, played.value)
            advance(1)


@task(name="replay ticket", task_run_name="replay ticket {seed}", **UNSTORED)
def replay_ticket(
    seed: int, recorded: Sealed[tuple[Header, Format, Ticket, list[tuple[str, Event]]]]
) -> Sealed[ReplayedEpisodes]:
    """Draw a ticket again, and make every arm's recorded calls on it."""
    header, stored_as, ticket, events = recorded.value
    assert isinstance(header.contract, NetworkContract)
    adapter = NetworkAdapter.for_replay(header.contract)
    replayed = replay_events(header, adapter, stored_as, events, TOLERANCE)
    found = next(differences(ticket, adapter.store.prepared(seed).ticket, TOLERANCE), None)
    own = [f"{TICKETS_FILE} (seed {seed}): {found}"] if found else []
    return Sealed(ReplayedEpisodes(replayed.runs, [*own, *replayed.mismatches]))


@task(name="replay tickets", **UNSTORED)
def replay_tickets(compute: Compute, verified: Sealed[Evidence]) -> Sealed[ReplayReport]:
    """Replay each ticket as a task of its own."""
    evidence, adapter, parts = verified.value, verified.value.adapter, {}
    assert isinstance(adapter, NetworkAdapter)
    compute.plan(LocalWorkers.for_chunks(__name__, count := len(adapter.tickets)), *PACKAGES)
    calls = (
        {
            "seed": adapter.tickets[episode].seed,
            "recorded": Sealed((evidence.header, evidence.format, adapter.tickets[episode], list(events))),
        }
        for episode, events in groupby(evidence.events(), lambda item: getattr(item[1], "episode", None))
        if episode is not None
    )
    with progress("Tickets", count) as advance:
        for index, part in compute.map_chunks(replay_ticket, calls, count):
            parts[index] = part.value
            advance(1)
    return Sealed(replay_report(evidence, [parts[index] for index in range(count)], TOLERANCE, None, None))
