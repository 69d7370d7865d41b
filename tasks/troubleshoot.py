"""Scoring and the agent on Dask, and the outputs."""

import threading
from collections.abc import Sequence

from prefect import task

from ranpilot.errors import IncompleteError
from ranpilot.report.troubleshoot import agent_line, counts_table, problem_lines, score_line
from ranpilot.storage.cache import Cache
from ranpilot.storage.location import Location
from ranpilot.tasks.chunks import Sealed, chunked
from ranpilot.tasks.common import UNSTORED, notify, post, progress
from ranpilot.tasks.compute import Compute
from ranpilot.troubleshoot.bundle import ModelTexts
from ranpilot.troubleshoot.outputs import Answer, RunSummary, write_outputs
from ranpilot.troubleshoot.prior import Scored, score_scenarios
from ranpilot.troubleshoot.reranker import Review
from ranpilot.troubleshoot.review_job import Case, Reviewer
from ranpilot.troubleshoot.scenarios import Scenario

SCORING_CHUNK = 250


@task(name="score", task_run_name="score chunk {chunk}", **UNSTORED)
def score_chunk(chunk: int, scenarios: Sealed[list[Scenario]], models: ModelTexts) -> Sealed[list[Scored]]:
    return Sealed(score_scenarios(scenarios.value, models.ranker()))


@task(name="agent", task_run_name="agent chunk {chunk}", retries=0, **UNSTORED)
def review_chunk(chunk: int, work: Sealed[tuple[Reviewer, list[Case], Cache | None]]) -> Sealed[dict[str, Review]]:
    reviewer, cases, cache = work.value
    return Sealed(reviewer.run(cases, cache))


def score_all(compute: Compute, scenarios: Sequence[Scenario], models: ModelTexts) -> dict[str, Scored]:
    """One chunk a worker process at a time: threads would only take turns, and inflate each other's measured time."""
    chunks, scored = chunked(scenarios, SCORING_CHUNK), dict[str, Scored]()
    calls = ({"chunk": n, "scenarios": Sealed(chunk), "models": models} for n, chunk in enumerate(chunks))
    with progress("Scoring", len(scenarios)) as advance:
        for _, results in compute.map(score_chunk, calls, at_once=len(compute.eligible())):
            scored |= {item.scenario_id: item for item in results.value}
            advance(len(results.value))
    return scored


def review_all(compute: Compute, reviewer: Reviewer, cases: Sequence[Case], cache: Cache) -> dict[str, Review]:
    """Once the model stops answering, no further chunk is sent to it."""
    reviews, gave_up = reviewer.finished(cases, cache), threading.Event()
    chunks = chunked([case for case in cases if case.scenario_id not in reviews], 8)
    if not chunks:
        return reviews
    shared = compute.shared(cache)
    calls = (
        {"chunk": n, "work": Sealed((reviewer, chunk, shared))}
        for n, chunk in enumerate(chunks)
        if not gave_up.is_set()
    )
    with progress("Agent", sum(map(len, chunks))) as advance:
        for index, found in compute.map(review_chunk, calls, reviewer.concurrency):
            reviews |= found.value
            reviewer.remember(chunks[index], found.value, cache)
            if len(found.value) < len(chunks[index]):
                gave_up.set()
            advance(len(chunks[index]))
    if gave_up.is_set():
        notify("The model stopped answering. The ranker's answers stand for the remaining scenarios.")
    return reviews


@task(name="write outputs", **UNSTORED)
def finish_troubleshooting(
    folder: Location, answers: Sealed[list[Answer]], labels: Sealed[dict[str, frozenset[str]]]
) -> RunSummary:
    """Every scenario gets its answer first; then the flow fails if any could not be analysed."""
    summary = write_outputs(folder, answers.value, labels.value)
    post(
        "troubleshoot-answers",
        "Answers by action",
        counts_table("action", summary.answers_by_action),
        f"Outputs: {folder}",
    )
    post(
        "troubleshoot-fallbacks", "Fallbacks", counts_table("reason", summary.fallbacks), *problem_lines(summary.errors)
    )
    post("troubleshoot-agent-changes", "Changes made by the agent", agent_line(summary), *summary.changed_by_agent[:50])
    if summary.score:
        post("troubleshoot-iou", "Score against the input's labels", score_line(summary.score))
    if summary.errors:
        count = (
            f"{len(summary.errors)} of {summary.scenarios} scenarios could not be analysed; all have a row in {folder}"
        )
        raise IncompleteError("\n".join([count, *problem_lines(summary.errors)]), summary)
    return summary
