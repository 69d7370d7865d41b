"""Suites of campaigns, and their export, from Python."""

import re
from dataclasses import dataclass, field
from posixpath import commonpath, dirname
from typing import TYPE_CHECKING

from ranpilot.api.campaign import head_start_for
from ranpilot.api.running import Announce, PathLike, path_text, run_flow
from ranpilot.campaign.analysis.leaderboard import Leaderboard
from ranpilot.campaign.evidence.folder import MANIFEST
from ranpilot.campaign.evidence.verify import verify
from ranpilot.campaign.suite import load_suite
from ranpilot.errors import IncompleteError, InputError
from ranpilot.link.engine import DeviceRequest, describe_engine
from ranpilot.storage.location import Location
from ranpilot.storage.outputs import write_outputs
from ranpilot.storage.workspace import Workspace, fresh_folder

if TYPE_CHECKING:
    import pandas as pd


@dataclass
class SuiteView:
    folder: str
    leaderboard: Leaderboard = field(repr=False)

    @property
    def standings(self) -> "pd.DataFrame":
        """A row for each model and prompt, the best first."""
        from ranpilot.report.campaign.leaderboard import standings_frame

        return standings_frame(self.leaderboard)


def run_suite(
    suite: PathLike,
    *,
    out: PathLike | None = None,
    sim_device: DeviceRequest = "auto",
    storage: str | None = None,
    cluster: str | None = None,
    cache: PathLike | None = None,
    announce: Announce | None = None,
) -> SuiteView:
    """Run a suite's campaigns, or continue those in `out`.

    Raises:
        IncompleteError: Where a model failed. Its `result` ranks the others.
    """
    name, head_start = "suite", None
    if storage is None:
        plan = load_suite(path_text(suite), workspace := Workspace(cache_url=path_text(cache)))
        name = plan.name
        if cluster is None:
            head_start = head_start_for(plan.contract, describe_engine(sim_device), workspace.cache("slots"))
    folder = path_text(out) or fresh_folder("suites", name)
    where = {"sim_device": sim_device, "storage": storage, "cluster": cluster, "cache": path_text(cache)}
    try:
        return SuiteView(folder, run_flow("suite", announce, head_start, file=path_text(suite), out=folder, **where))
    except IncompleteError as error:
        raise IncompleteError(str(error), SuiteView(folder, error.result)) from None


def export_campaigns(*folders: PathLike, out: PathLike) -> list[str]:
    """Verify campaigns, or all those of a suite, and write their tables, figures and examples. Returns the files."""
    from ranpilot.report.campaign.export import exported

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
    return list(map(str, write_outputs(target, exported(dict(zip(names, map(verify, found.values()), strict=True))))))
