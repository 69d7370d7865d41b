"""Fetching placeholder tables on Dask."""

from collections.abc import Sequence

from prefect import task

from ranpilot.storage.cache import Cache
from ranpilot.tasks.chunks import Sealed, chunked
from ranpilot.tasks.common import UNSTORED, progress
from ranpilot.tasks.compute import Compute
from ranpilot.troubleshoot.sandbox import Hydration, Sandbox
from ranpilot.troubleshoot.scenarios import Scenario

Work = tuple[Sandbox, list[tuple[Scenario, Hydration]], Cache | None]


@task(name="hydrate", task_run_name="hydrate chunk {chunk}", **UNSTORED)
def hydrate_chunk(chunk: int, work: Sealed[Work]) -> Sealed[list[Hydration]]:
    """Each request is retried on its own, with backoff, so that one bad scenario repeats no other's calls."""
    sandbox, scenarios, cache = work.value
    return Sealed(sandbox.hydrate(scenarios, cache))


def hydrate(compute: Compute, sandbox: Sandbox, scenarios: Sequence[Scenario], cache: Cache) -> dict[str, Hydration]:
    """Fill the scenarios' placeholders in place. The sandbox is asked only for what the cache lacks."""
    waiting = [scenario for scenario in scenarios if scenario.placeholders()]
    found = sandbox.cached(waiting, cache)
    if missing := [scenario for scenario in waiting if not found[scenario.id].covers(scenario)]:
        sandbox.check()
        chunks, shared = chunked([(scenario, found[scenario.id]) for scenario in missing], 8), compute.shared(cache)
        calls = ({"chunk": n, "work": Sealed((sandbox, chunk, shared))} for n, chunk in enumerate(chunks))
        with progress("Hydration", len(missing)) as advance:
            for index, results in compute.map(hydrate_chunk, calls, at_once=sandbox.settings.concurrency):
                for (scenario, _), hydration in zip(chunks[index], results.value, strict=True):
                    found[scenario.id] = hydration
                    if shared is None:
                        sandbox.remember(scenario, hydration, cache)
                advance(len(chunks[index]))
    for scenario in waiting:
        found[scenario.id].apply(scenario)
    return found
