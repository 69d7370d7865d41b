"""What every form of the report is made from, worked out once."""

from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from ranpilot.diagnosis.change_list import ListedChange, change_list
from ranpilot.diagnosis.cluster import Kpi, Spot, acceptance, bad_spots
from ranpilot.diagnosis.conclusion import Conclusion
from ranpilot.report.diagnosis import frames
from ranpilot.report.diagnosis.sectors import Sectors


@dataclass
class Contents:
    conclusion: Conclusion

    @cached_property
    def kpis(self) -> list[Kpi]:
        return acceptance(self.conclusion.read, self.conclusion.settings)

    @cached_property
    def spots(self) -> list[Spot]:
        return bad_spots(self.conclusion.read, self.conclusion.settings)

    @cached_property
    def changes(self) -> list[ListedChange]:
        return change_list(self.conclusion)

    @cached_property
    def sectors(self) -> Sectors:
        named = {item.change.cell for item in self.changes if item.change.cell}
        return Sectors(self.conclusion.read, named)

    @cached_property
    def frames(self) -> dict[str, pd.DataFrame]:
        return {
            "kpis": frames.kpis_frame(self.kpis),
            "spots": frames.spots_frame(self.spots),
            "drives": frames.drives_frame(self.conclusion.diagnoses),
            "problems": frames.problems_frame(self.conclusion.diagnoses),
            "changes": frames.changes_frame(self.changes),
            "audit": frames.audit_frame(self.conclusion.plan),
        }
