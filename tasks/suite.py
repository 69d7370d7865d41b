"""The task that writes a suite's leaderboard."""

from prefect import task

from ranpilot.campaign.analysis.leaderboard import Leaderboard, leaderboard
from ranpilot.campaign.evidence.verify import Evidence
from ranpilot.errors import IncompleteError
from ranpilot.report.campaign.leaderboard import findings, headline, standings_table, write_leaderboard
from ranpilot.runtime.chunks import Sealed
from ranpilot.runtime.flow_run import UNSTORED, post, post_table
from ranpilot.storage.location import Location


@task(name="write leaderboard", **UNSTORED)
def finish_suite(
    folder: Location, contract: str, campaigns: Sealed[dict[str, dict[str, Evidence]]], failed: dict[str, str]
) -> Leaderboard:
    """Rank the models that finished and write the leaderboard. Then fail the flow if any model did not finish."""
    board = leaderboard(contract, campaigns.value, failed)
    write_leaderboard(folder, board)
    post_table("suite-leaderboard", "Leaderboard", standings_table(board, intervals=False))
    post("suite-notes", "Notes on the leaderboard", headline(board), *findings(board), f"Evidence: {folder}")
    if failed:
        advice = f"Unfinished models are not ranked. To continue them, run the suite again with --out {folder}"
        raise IncompleteError("\n".join([*(f"{name}: {why}" for name, why in failed.items()), advice]), board)
    return board
