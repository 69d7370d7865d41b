"""A campaign's decisions, runs and report as tasks. They run in the flow's process, where the model and its key are."""

from collections.abc import Callable
from itertools import product
from typing import TypeVar

from prefect import get_run_logger, task

from ranpilot.campaign.analysis.rows import rows_by_arm
from ranpilot.campaign.contract import AGENT
from ranpilot.campaign.episode import Choice, Decide, RunAction
from ranpilot.campaign.evidence.header import ProviderRecord
from ranpilot.campaign.observation import Observation
from ranpilot.campaign.session import Campaign, CampaignResult, Setup, unwrapped
from ranpilot.campaign.slots import Position
from ranpilot.errors import IncompleteError
from ranpilot.report.campaign.html import campaign_report
from ranpilot.report.campaign.tables import cautions, cost_table, fallback_alerts, ranking_table, short_ranking_columns
from ranpilot.runtime.chunks import Sealed
from ranpilot.runtime.flow_run import UNSTORED, post, post_table, progress, run_name

T = TypeVar("T")
MAX_RUNS_AS_TASKS = 100


@task(name="decide", task_run_name=run_name("decide {run_id}"), retries=0, **UNSTORED)
def decide_task(run_id: str, work: Callable[[], T]) -> T:
    """Make a comparator's decision. The model's decisions are `model call` tasks."""
    return work()


@task(name="run", task_run_name=run_name("run {run_id}"), retries=0, **UNSTORED)
def run_task(run_id: str, work: Callable[[], T]) -> T:
    """Reveal the chosen action's outcome, and no other."""
    return work()


@task(name="episode", task_run_name=run_name("episode {episode}"), retries=0, **UNSTORED)
def episode_task(campaign: Campaign, episode: int) -> int:
    return campaign.play(episode, AGENT)


@task(name="try the model", task_run_name=run_name("try the model"), retries=0, **UNSTORED)
def try_model(setup: Sealed[Setup]) -> ProviderRecord:
    found = setup.value.try_model()
    get_run_logger().info(str(found))
    return found


@task(name="prepare supervisors", task_run_name=run_name("prepare supervisors"), **UNSTORED)
def prepare_supervisors(campaign: Campaign) -> None:
    campaign.prepare()


@task(name="episodes", task_run_name=run_name("episodes"), retries=0, **UNSTORED)
def play_episodes(campaign: Campaign) -> None:
    """The comparators play while the model's episodes wait for its replies.

    A small campaign has a task for each decision and run, and a large one for each of the model's episodes.
    """
    contract, is_small = campaign.contract, campaign.contract.run_count <= MAX_RUNS_AS_TASKS

    def as_tasks(arm: str, decide: Decide, run: RunAction) -> tuple[Decide, RunAction]:
        def decide_as_task(seen: Observation) -> Choice:
            return decide_task(Position(arm, seen.episode, seen.decision).run_id, lambda: decide(seen))

        return (
            decide if arm == AGENT else decide_as_task,
            lambda position, action: run_task(position.run_id, lambda: run(position, action)),
        )

    def play_agent(episode: int) -> int:
        return campaign.play(episode, AGENT, as_tasks) if is_small else episode_task(campaign, episode)

    with progress("Campaign runs", contract.run_count) as advance:
        advance(len(campaign.ledger.rows))
        with campaign.client.gate.side_by_side(play_agent, campaign.episodes_left(AGENT)) as played:
            # On this thread alone, since a user's supervisor need not be safe on several.
            for episode, comparator in product(range(contract.episodes), contract.comparators):
                advance(campaign.play(episode, comparator.name, as_tasks if is_small else unwrapped))
            for runs in played:
                advance(runs)


@task(name="write evidence", task_run_name=run_name("write evidence"), **UNSTORED)
def finish_campaign(campaign: Campaign) -> CampaignResult:
    """Artifacts go first: once the manifest is written, nothing is left that could fail."""
    evidence = campaign.evidence
    summary, landscape = evidence.summarise()
    report = campaign_report(
        campaign.header, summary, rows_by_arm(evidence.ledger.rows), landscape, evidence.journal.steps()
    )
    post_table("campaign-ranking", "Ranking", ranking_table(summary).only(*short_ranking_columns(summary)))
    notes = [*fallback_alerts(summary), *cautions(summary), f"Evidence: {evidence.folder}"]
    post("campaign-notes", "Notes on the ranking", *notes)
    post("campaign-power-against-bler", "Objective against constraint", image=report.frontier_uri)
    post("campaign-choices", "Choices through an episode", image=report.choices_uri)
    post("campaign-costs", "Costs and failures", cost_table(summary))
    manifest_sha256 = evidence.finish(summary, report.html)
    result = CampaignResult(str(evidence.folder), manifest_sha256, summary, campaign.header.provider)
    if (agent := summary.arms[0]).got_no_reply:
        problem = f"no decision got a reply from the model ({agent.main_failure})"
        raise IncompleteError(f"{problem}. The evidence in {evidence.folder} is complete, and says so", result)
    return result
