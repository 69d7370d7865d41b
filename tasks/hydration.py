"""Fetching placeholder tables on Dask."""

from prefect import task

from ranpilot.runtime.chunks import Sealed, chunked
from ranpilot.runtime.compute import Compute
from ranpilot.runtime.flow_run import UNSTORED, progress
from ranpilot.storage.cache import Cache
from ranpilot.troubleshoot.sandbox.client import Hydration, PassingFaultError, Sandbox
from ranpilot.troubleshoot.scenarios import Scenario

HYDRATION_CHUNK = 8


@task(
    name="hydrate",
    task_run_name="hydrate chunk {chunk}",
    retry_condition_fn=lambda task, task_run, state: isinstance(state.data, PassingFaultError),
    **UNSTORED,
)
def hydrate_chunk(
    chunk: int, work: Sealed[tuple[Sandbox, list[Scenario], dict[str, Hydration], Cache | None]]
) -> Sealed[dict[str, Hydration]]:
    """Fetch the tables of some scenarios.

    A retry gets the same `work` object, so it repeats no fetch that succeeded.
    """
    sandbox, scenarios, so_far, cache = work.value
    sandbox.hydrate(scenarios, so_far, cache)
    return Sealed(so_far)


@task(name="hydration", **UNSTORED)
def hydrate(
    compute: Compute, source: Sealed[Sandbox], scenarios: Sealed[list[Scenario]], cache: Cache
) -> Sealed[dict[str, Hydration]]:
    """Fill the scenarios' placeholders in place. The sandbox is asked only for what the cache lacks."""
    sandbox, waiting = source.value, [scenario for scenario in scenarios.value if scenario.placeholders()]
    found = sandbox.cached(waiting, cache)
    missing = [scenario for scenario in waiting if not found[scenario.id].covers(scenario)]
    if missing and (outage := sandbox.outage(missing[0])):
        found |= {scenario.id: found[scenario.id].replace(error=outage) for scenario in missing}
    elif missing:
        chunks, shared, waits_s = chunked(missing, HYDRATION_CHUNK), compute.shared(cache), sandbox.retry_waits_s()
        retrying = hydrate_chunk.with_options(retries=len(waits_s), retry_delay_seconds=waits_s or 0)
        calls = (
            {"chunk": n, "work": Sealed((sandbox, chunk, {item.id: found[item.id] for item in chunk}, shared))}
            for n, chunk in enumerate(chunks)
        )
        with progress("Hydration", len(missing)) as advance:
            for index, fetched in compute.map(retrying, calls, at_once=sandbox.settings.concurrency):
                found |= fetched.value
                if shared is None:
                    for scenario in chunks[index]:
                        sandbox.remember(scenario, found[scenario.id], cache)
                advance(len(chunks[index]))
    for scenario in waiting:
        found[scenario.id].apply(scenario)
    return Sealed(found)
