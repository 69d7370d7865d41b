"""The tasks that run Sionna on Dask."""

from collections.abc import Callable

from prefect import task

from ranpilot.campaign.analysis.rows import RunRow
from ranpilot.link.engine import Engine
from ranpilot.link.outcomes import Action, Calibration, Decoded, OutcomeTable
from ranpilot.runtime.chunks import Sealed
from ranpilot.runtime.compute import Compute
from ranpilot.runtime.flow_run import UNSTORED, progress, run_name, unless_bad_input
from ranpilot.worlds.link.contract import LinkContract
from ranpilot.worlds.link.decoding import DecodedRuns, chosen_actions, codewords_a_run
from ranpilot.worlds.link.jobs import SimulationJob, plan_jobs
from ranpilot.worlds.link.slots import Slot, plan_slots


@task(
    name="simulate",
    task_run_name="simulate chunk {chunk}",
    retries=2,
    retry_delay_seconds=[1, 5],
    retry_condition_fn=unless_bad_input,
    **UNSTORED,
)
def simulate_chunk(chunk: int, job: str) -> list[str]:
    """Return every action's outcome at each slot of a chunk, as JSON. The arrays never leave the worker."""
    return [table.model_dump_json() for table in SimulationJob.model_validate_json(job).run()]


@task(name="simulation", task_run_name=run_name("simulation"), **UNSTORED)
def simulate_slots(
    compute: Compute,
    terms: Sealed[LinkContract],
    wanted: Sealed[list[Slot]],
    engine: Engine,
    receive: Callable[[Slot, OutcomeTable], None],
    calibration: Calibration | None = None,
) -> None:
    """Simulate slots, and give each table to `receive` as its chunk finishes. With no slots, no cluster is started."""
    contract, slots = terms.value, wanted.value
    if not slots:
        return
    with progress("Simulation", len(slots)) as advance:
        jobs = plan_jobs(contract, slots, engine.device, compute.start_simulating(engine, contract.link), calibration)
        calls = ({"chunk": index, "job": job.model_dump_json()} for index, job in enumerate(jobs))
        for index, tables in compute.map(simulate_chunk, calls, spread=True):
            for slot, table in zip(jobs[index].slots, tables, strict=True):
                receive(slot, OutcomeTable.model_validate_json(table))
            advance(len(tables))


@task(name="decode", task_run_name="decode chunk {chunk}", retries=2, retry_condition_fn=unless_bad_input, **UNSTORED)
def decode_chunk(
    chunk: int, job: str, chosen: Sealed[list[list[Action]]], codewords: int
) -> Sealed[list[list[Decoded]]]:
    return Sealed(SimulationJob.model_validate_json(job).decode(chosen.value, codewords))


@task(name="decoding", task_run_name=run_name("decoding"), **UNSTORED)
def decode_runs(
    compute: Compute, terms: Sealed[LinkContract], rows: Sealed[list[RunRow]], engine: Engine
) -> DecodedRuns:
    """Return the decoder's errors for each action that an arm chose."""
    contract, found = terms.value, {}
    slots, chosen = (
        [slot for episode in plan_slots(contract) for slot in episode],
        iter(chosen_actions(contract, rows.value)),
    )
    with progress("Decoding", len(slots)) as advance:
        calls = (
            {
                "chunk": index,
                "job": job.model_dump_json(),
                "chosen": Sealed([next(chosen) for _ in job.slots]),
                "codewords": codewords_a_run(contract),
            }
            for index, job in enumerate(
                plan_jobs(contract, slots, engine.device, compute.start_simulating(engine, contract.link))
            )
        )
        for index, part in compute.map(decode_chunk, calls, spread=True):
            found[index] = part.value
            advance(len(part.value))
    return DecodedRuns(slots=[slot for index in sorted(found) for slot in found[index]])
