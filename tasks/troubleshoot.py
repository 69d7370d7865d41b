"""The tasks that score scenarios on Dask, have the model review them, and write the outputs."""

from contextlib import closing
from typing import Any

from prefect import task

from ranpilot.errors import IncompleteError
from ranpilot.report.troubleshoot import agent_line, counts_table, fallback_alerts, problem_lines, score_line
from ranpilot.runtime.chunks import Sealed, chunked
from ranpilot.runtime.compute import Compute
from ranpilot.runtime.flow_run import CACHED_BY_KEY, UNSTORED, post, progress
from ranpilot.runtime.workers import SCORING_CHUNK
from ranpilot.storage.cache import Cache
from ranpilot.storage.location import Location
from ranpilot.troubleshoot.outputs import Answer, RunSummary, write_outputs
from ranpilot.troubleshoot.ranker.bundle import ModelTexts
from ranpilot.troubleshoot.ranker.prior import score_scenarios
from ranpilot.troubleshoot.review.agent import Case, Review
from ranpilot.troubleshoot.review.reviewer import Reviewer
from ranpilot.troubleshoot.scenarios import Scenario


@task(name="score", task_run_name="score chunk {chunk}", **UNSTORED)
def score_chunk(chunk: int, scenarios: Sealed[list[Scenario]], models: ModelTexts) -> Sealed[list[Any]]:
    return Sealed([item.plain() for item in score_scenarios(scenarios.value, models.ranker())])


@task(name="scoring", **CACHED_BY_KEY)
def score_all(key: str, compute: Compute, scenarios: Sealed[list[Scenario]], models: ModelTexts) -> list[Any]:
    """Return each scenario's `Scored` as JSON data, in input order. If the result is cached, no cluster is started."""
    chunks, scored = chunked(scenarios.value, SCORING_CHUNK), {}
    calls = [{"chunk": n, "scenarios": Sealed(chunk), "models": models} for n, chunk in enumerate(chunks)]
    with progress("Scoring", len(scenarios.value)) as advance:
        for index, results in compute.map_chunks(score_chunk, calls, len(chunks)):
            scored[index] = results.value
            advance(len(results.value))
    return [item for index in sorted(scored) for item in scored[index]]


@task(name="agent", retries=0, **UNSTORED)
def review_all(reviewer: Reviewer, cases: Sealed[list[Case]], cache: Cache) -> Sealed[dict[str, Review]]:
    """Have the model review each case. This runs in the flow's process, so that the key goes to no worker."""
    reviews: dict[str, Review] = {}
    if not reviewer.connect(cases.value):
        return Sealed(reviews)
    with progress("Agent", len(cases.value)) as advance, closing(reviewer.run(cases.value, cache)) as finished:
        for scenario_id, found in finished:
            reviews[scenario_id] = found
            advance(1)
    return Sealed(reviews)


@task(name="write outputs", **UNSTORED)
def finish_troubleshooting(
    folder: Location, answers: Sealed[list[Answer]], labels: Sealed[dict[str, frozenset[str]]], model: Reviewer | None
) -> RunSummary:
    """Write every scenario's answer. Then fail the flow if any scenario could not be analysed."""
    summary = write_outputs(folder, answers.value, labels.value, model)
    post(
        "troubleshoot-answers",
        "Answers by action",
        counts_table("action", summary.answers_by_action),
        f"Outputs: {folder}",
    )
    post(
        "troubleshoot-fallbacks",
        "Fallbacks",
        *fallback_alerts(summary),
        counts_table("reason", summary.fallbacks),
        *problem_lines(summary.errors),
    )
    post("troubleshoot-agent-changes", "Changes made by the agent", agent_line(summary), *summary.changed_by_agent[:50])
    if summary.score:
        post("troubleshoot-iou", "Score against the input's labels", score_line(summary.score))
    if summary.problems:
        first = f"{'; '.join(summary.problems)}. Every scenario has an answer in {folder}"
        raise IncompleteError("\n".join([first, *problem_lines(summary.errors)]), summary)
    return summary
