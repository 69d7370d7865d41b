"""Suites of campaigns, and their export, from Python."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from posixpath import commonpath, dirname
from typing import TYPE_CHECKING

from ranpilot.api.running import Announce, PathLike, path_text, run_flow
from ranpilot.campaign.analysis.leaderboard import Leaderboard
from ranpilot.campaign.evidence.folder import MANIFEST
from ranpilot.campaign.supervisors import SupervisorLike
from ranpilot.errors import IncompleteError, InputError
from ranpilot.link.engine import DeviceRequest
from ranpilot.plugins import providing
from ranpilot.storage.location import Location
from ranpilot.storage.outputs import write_outputs
from ranpilot.storage.workspace import Workspace, fresh_folder
from ranpilot.worlds.loading import load_suite
from ranpilot.worlds.objects import named_agents
from ranpilot.worlds.registry import verify

if TYPE_CHECKING:
    import pandas as pd


@dataclass
class SuiteView:
    """A finished suite.

    Attributes:
        folder: The folder with each campaign's evidence and the leaderboard's files.
        leaderboard: The content of `leaderboard.json`.

    Example:
        >>> ranpilot.run_suite("suite.yaml").standings
    """

    folder: str
    leaderboard: Leaderboard = field(repr=False)

    @property
    def standings(self) -> "pd.DataFrame":
        """One row for each model and prompt, with the best first."""
        from ranpilot.report.campaign.leaderboard import standings_frame

        return standings_frame(self.leaderboard)


def run_suite(
    suite: PathLike,
    *,
    out: PathLike | None = None,
    agents: Mapping[str, SupervisorLike | str] | None = None,
    sim_device: DeviceRequest = "auto",
    storage: str | None = None,
    cluster: str | None = None,
    cache: PathLike | None = None,
    announce: Announce | None = None,
) -> SuiteView:
    """Run a suite's campaigns and rank its models, or continue the unfinished suite in `out`.

    Args:
        suite: The path of the suite's YAML file.
        out: The folder for the evidence and the leaderboard. By default it is a new one under `results/suites`.
        agents: Your own agents by name, to enter beside the file's models. Each is like `agent` of `run_campaign`.
        sim_device: Where Sionna runs: `auto`, `cpu` or `gpu`.
        storage: The name of a Storage block, under whose root relative paths lie.
        cluster: A Dask scheduler's address, or the name of a Dask Cluster block.
        cache: The cache folder. By default it is `~/.ranpilot/cache`.
        announce: A function that is given the link to the Prefect dashboard.

    Returns:
        The leaderboard.

    Raises:
        InputError: The file, its contract or a prompt is wrong.
        IncompleteError: A model did not finish. Its `result` ranks the others, and calling again continues it.

    Example:
        >>> ranpilot.run_suite("suite.yaml", out="board").standings
    """
    paths, objects = named_agents(agents or {})
    with providing(objects):
        name = load_suite(path_text(suite), Workspace(), paths).name if storage is None else "suite"
        folder = path_text(out) or fresh_folder("suites", name)
        where = {"sim_device": sim_device, "storage": storage, "cluster": cluster, "cache": path_text(cache)}
        try:
            return SuiteView(
                folder, run_flow("suite", announce, file=path_text(suite), out=folder, agents=paths, **where)
            )
        except IncompleteError as error:
            raise IncompleteError(str(error), SuiteView(folder, error.result)) from None


def export_campaigns(*folders: PathLike, out: PathLike) -> list[str]:
    """Verify campaigns, and write their tables, figures and examples for fine-tuning.

    Args:
        folders: Evidence folders, or the folder of a suite.
        out: The folder to write. It may not be inside any evidence.

    Returns:
        The paths of the files that were written.

    Raises:
        InputError: A folder holds no finished campaign, or a file in `out` has been edited.
        VerificationError: A campaign disagrees with itself.

    Example:
        >>> ranpilot.export_campaigns("board", out="paper")
    """
    from ranpilot.report.export import exported

    target, found = Location.of(out), dict[str, Location]()
    for folder in map(Location.of, folders):
        inner = [name.removesuffix(f"/{MANIFEST}") for name in folder.files() if name.endswith(f"/{MANIFEST}")]
        found |= {item.url: item for item in [folder / name for name in inner] or [folder]}
    if not found or any(f"{target}/".startswith(f"{url}/") for url in found):
        raise InputError("give finished campaigns, and an --out that is not inside one: evidence must not change")
    paths = [f"/{url.rpartition('://')[2].strip('/')}" for url in found]
    shared = commonpath(list(map(dirname, paths)))
    names = [re.sub(r"[^\w.+-]+", "-", path.removeprefix(shared).strip("/")) for path in paths]
    names = names if len(set(names)) == len(names) else [f"{number}-{name}" for number, name in enumerate(names, 1)]
    campaigns, workspace = dict(zip(names, map(verify, found.values()), strict=True)), Workspace()
    for evidence in campaigns.values():
        evidence.adapter.use_cache(workspace)
    return list(map(str, write_outputs(target, exported(campaigns))))
