"""What the campaign functions return: results with pandas frames that are read when they are first used."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

from ranpilot.campaign.analysis.summary import Summary
from ranpilot.campaign.evidence.header import ProviderRecord
from ranpilot.campaign.evidence.verify import Evidence
from ranpilot.storage.location import Location
from ranpilot.worlds.registry import verify

if TYPE_CHECKING:
    import pandas as pd


@dataclass
class CampaignView:
    """A finished campaign. Its frames are read from the verified evidence when they are first used.

    Attributes:
        folder: The evidence folder.
        manifest_sha256: The digest to keep elsewhere, with which `read_campaign` can tell that nothing was changed.
        summary: The content of `summary.json`.
        model: The model's settings and identity, and the form of request that its server took.

    Example:
        >>> ranpilot.read_campaign("results/mine").arms[["name", "rank", "objective_value"]]
    """

    folder: str
    manifest_sha256: str
    summary: Summary = field(repr=False)
    model: ProviderRecord = field(repr=False)

    @cached_property
    def evidence(self) -> Evidence:
        """The verified evidence."""
        return verify(Location.of(self.folder), self.manifest_sha256)

    @cached_property
    def arms(self) -> "pd.DataFrame":
        """One row for each arm, with its rank, means, intervals, failures and costs."""
        from ranpilot.campaign.analysis.frames import arms_frame

        return arms_frame(self.summary)

    @cached_property
    def runs(self) -> "pd.DataFrame":
        """One row for each run, with its conditions, its action and its metrics."""
        from ranpilot.campaign.analysis.frames import runs_frame

        return runs_frame(self.evidence)

    @cached_property
    def decisions(self) -> "pd.DataFrame":
        """One row for each decision, with the observation, the last request and reply, and the verdict."""
        from ranpilot.campaign.analysis.frames import decisions_frame

        return decisions_frame(self.evidence)

    @cached_property
    def calls(self) -> "pd.DataFrame":
        """One row for each call to the model."""
        from ranpilot.campaign.analysis.frames import calls_frame

        return calls_frame(self.evidence)

    @cached_property
    def queries(self) -> "pd.DataFrame":
        """One row for each call to a tool that only reads, with its answer."""
        from ranpilot.campaign.analysis.frames import queries_frame

        return queries_frame(self.evidence)

    @cached_property
    def outcomes(self) -> "pd.DataFrame":
        """One row for every action at every slot, whether it was chosen or not. Only the link has these."""
        import pandas as pd

        return pd.DataFrame(self.evidence.adapter.further_tables().get("outcomes", []))


@dataclass
class ComparisonView:
    """The models of several campaigns, ranked as if they were the arms of one."""

    summary: Summary = field(repr=False)

    @cached_property
    def arms(self) -> "pd.DataFrame":
        """One row for each model."""
        from ranpilot.campaign.analysis.frames import arms_frame

        return arms_frame(self.summary)
