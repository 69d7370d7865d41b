"""A campaign's decisions, runs and report as tasks. They run in the flow's process, where the model's key is."""

from collections.abc import Callable
from itertools import product
from typing import TypeVar

from prefect import get_run_logger, task

from ranpilot.campaign.analysis.rows import rows_by_arm
from ranpilot.campaign.contract import AGENT
from ranpilot.campaign.deciders import Decide
from ranpilot.campaign.dialogue import Choice
from ranpilot.campaign.evidence.header import ProviderRecord
from ranpilot.campaign.evidence.ledger import Track
from ranpilot.campaign.session import Campaign, CampaignResult, Setup, Step
from ranpilot.errors import IncompleteError
from ranpilot.report.campaigns import campaign_report, present
from ranpilot.runtime.chunks import Sealed
from ranpilot.runtime.flow_run import UNSTORED, post, post_table, progress, run_name

T = TypeVar("T")
ARTIFACT_KEYS = {"frontier": "campaign-power-against-bler"}
MAX_RUNS_AS_TASKS = 100
"""In a campaign of up to this many runs, every decision and every run is a task."""


@task(name="decide", task_run_name=run_name("decide {run_id}"), retries=0, **UNSTORED)
def decide_task(run_id: str, work: Callable[[], T]) -> T:
    """Make a comparator's decision. The model's decisions are `model call` tasks."""
    return work()


@task(name="run", task_run_name=run_name("run {run_id}"), retries=0, **UNSTORED)
def run_task(run_id: str, work: Callable[[], T]) -> T:
    """Apply the chosen action to the world."""
    return work()


@task(name="try the model", task_run_name=run_name("try the model"), retries=0, **UNSTORED)
def try_model(setup: Sealed[Setup]) -> ProviderRecord:
    """Find the form of request that the model's server takes."""
    found = setup.value.try_model()
    if found.settings.provider != "scripted":
        get_run_logger().info(str(found))
    return found


@task(name="prepare supervisors", task_run_name=run_name("prepare supervisors"), **UNSTORED)
def prepare_supervisors(campaign: Campaign) -> None:
    """Train the comparators."""
    campaign.prepare()


@task(name="episodes", task_run_name=run_name("episodes"), retries=0, **UNSTORED)
def play_episodes(campaign: Campaign) -> None:
    """Play every arm's episodes. The comparators play while the model's episodes wait for its replies."""
    contract = campaign.contract

    def play(episode: int, arm: str = AGENT) -> None:
        def as_tasks(decide: Decide, step: Step) -> tuple[Decide, Step]:
            if contract.run_count > MAX_RUNS_AS_TASKS:
                return decide, step

            def decide_as_task(track: Track, observation: object) -> Choice:
                return decide_task(track.next_position.run_id, lambda: decide(track, observation))

            return (
                decide if arm == AGENT else decide_as_task,
                lambda track: run_task(track.next_position.run_id, lambda: step(track)),
            )

        campaign.play(episode, arm, as_tasks)

    with progress("Campaign episodes", contract.episodes * len(contract.arms)) as advance:
        left = campaign.episodes_left(AGENT)
        advance(contract.episodes - len(left))
        with campaign.client.gate.side_by_side(play, left) as played:
            # These stay on one thread, because a user's supervisor may not be thread-safe.
            for episode, comparator in product(range(contract.episodes), contract.comparators):
                play(episode, comparator.name)
                advance(1)
            for _ in played:
                advance(1)


@task(name="write evidence", task_run_name=run_name("write evidence"), **UNSTORED)
def finish_campaign(campaign: Campaign) -> CampaignResult:
    """Post the artifacts, and then write the evidence, so that nothing can fail after the manifest is written."""
    evidence = campaign.evidence
    summary, arms = evidence.summarise(), rows_by_arm(evidence.ledger.rows)
    presenter = present(summary)
    report = campaign_report(campaign.header, campaign.adapter, summary, arms, evidence.journal.steps())
    post_table("campaign-ranking", "Ranking", presenter.short_ranking_table())
    post(
        "campaign-notes",
        "Notes on the ranking",
        *presenter.alerts(),
        *presenter.cautions(),
        f"Evidence: {evidence.folder}",
    )
    for name, (title, uri) in report.figures.items():
        post(ARTIFACT_KEYS.get(name, f"campaign-{name}"), title, image=uri)
    post("campaign-costs", "Costs and failures", presenter.cost_table())
    manifest_sha256 = evidence.finish(summary, report.html)
    result = CampaignResult(str(evidence.folder), manifest_sha256, summary, campaign.header.provider)
    if (agent := summary.arms[0]).got_no_reply:
        problem = f"no decision got a reply from the model ({agent.main_failure})"
        raise IncompleteError(f"{problem}. The evidence in {evidence.folder} is complete, and says so", result)
    return result
