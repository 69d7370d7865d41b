"""What every form of the report is made from, worked out once."""

from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from ranpilot.diagnosis.acceptance import DriveStanding, Kpi, acceptance, squares_by_network, standings
from ranpilot.diagnosis.change_list import ListedChange, change_list
from ranpilot.diagnosis.conclusion import Conclusion
from ranpilot.diagnosis.findings import Diagnosis
from ranpilot.diagnosis.networks import networks_of
from ranpilot.diagnosis.spots import Spot, bad_spots
from ranpilot.report.diagnosis import frames
from ranpilot.report.diagnosis.sectors import Sectors
from ranpilot.report.diagnosis.summary import summary
from ranpilot.twin.records import CellLoad, ReviewedChange


@dataclass
class Contents:
    """The parts of a report. Each is worked out when it is first needed."""

    conclusion: Conclusion
    name: str = ""
    """The name of the file or folder that held the drives."""

    @cached_property
    def networks(self) -> dict[str, str]:
        return networks_of(self.conclusion.read)

    @cached_property
    def bins(self) -> pd.DataFrame:
        return squares_by_network(self.conclusion.read, self.networks, self.conclusion.settings)

    @cached_property
    def kpis(self) -> list[Kpi]:
        return acceptance(self.conclusion.read, self.networks, self.bins, self.conclusion.settings)

    @cached_property
    def standings(self) -> dict[str, DriveStanding]:
        return standings(self.conclusion.read, self.conclusion.settings)

    @cached_property
    def worst_first(self) -> list[Diagnosis]:
        """The drives that could not be read, and then the others by how far they miss the targets."""
        rank = {name: number for number, name in enumerate(self.standings)}
        return sorted(self.conclusion.diagnoses, key=lambda item: rank.get(item.drive, -1))

    @cached_property
    def spots(self) -> list[Spot]:
        return bad_spots(self.conclusion.read, self.networks, self.conclusion.settings)

    @cached_property
    def changes(self) -> list[ListedChange]:
        return change_list(self.conclusion)

    @cached_property
    def questions(self) -> list[str]:
        return list(dict.fromkeys(text for item in self.conclusion.diagnoses for text in item.questions))

    @cached_property
    def sectors(self) -> Sectors:
        named = {item.change.cell for item in self.changes if item.change.cell}
        return Sectors(self.conclusion.read, named)

    @cached_property
    def summary(self) -> dict[str, str]:
        return dict(summary(self))

    @cached_property
    def frames(self) -> dict[str, pd.DataFrame]:
        """The tables that are both CSV files and sheets of the workbook, by name."""
        diagnoses, plan = self.conclusion.diagnoses, self.conclusion.plan
        return {
            "kpis": frames.kpis_frame(self.kpis),
            "comparison": frames.comparison_frame(diagnoses),
            "spots": frames.spots_frame(self.spots),
            "drives": frames.drives_frame(diagnoses, self.networks, self.standings),
            "problems": frames.problems_frame(diagnoses),
            "changes": frames.changes_frame(self.changes),
            "review": frames.records_frame(plan.review, ReviewedChange),
            "loads": frames.records_frame(plan.loads, CellLoad),
            "audit": frames.audit_frame(plan),
        }

    @cached_property
    def bins_frame(self) -> pd.DataFrame:
        return frames.bins_frame(self.bins)

    @cached_property
    def samples(self) -> pd.DataFrame:
        return frames.samples_frame(self.conclusion.read, self.networks)
