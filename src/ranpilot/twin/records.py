"""What the twin says: of a plan, of an engineer's own list, and of the cell table."""

from typing import Literal

from pydantic import Field

from ranpilot.radio.geometry import wrapped
from ranpilot.records import Record, Span

Verdict = Literal["helps", "harms", "unclear", "nothing to do", "cannot predict"]


class AuditFinding(Record):
    finding: Literal["crossed_feeders", "wrong_azimuth", "misplaced_site", "unlisted_cell"]
    cells: list[str]
    why: str
    remedy: str
    longitude: float | None = None
    latitude: float | None = None
    """Of the site as listed, or of where an unlisted cell is strongest."""


class PredictedChange(Record):
    cell: str
    parameter: str
    present: float
    proposed: float
    gain_pct: float
    """What it adds to the other changes along the drives, in points of today's mean throughput."""
    streets_gain_pct: float
    cost: Literal["remote", "climb"]
    mends: list[str]
    """Problems, each as `drive #rank`."""
    harm: str

    @property
    def step(self) -> float:
        step = self.proposed - self.present
        return round(float(wrapped(step) if self.parameter == "azimuth_deg" else step), 1)


class CellEffect(Record):
    """On the samples that a cell serves today."""

    cell: str
    samples_pct: float
    gain_pct: float


class Plan(Record):
    format_version: Literal[1] = 1
    verdict: Verdict
    summary: str
    predicted_gain_pct: float | None = None
    """In the mean throughput along the drives; null where nothing can be predicted."""
    interval_pct: Span | None = None
    """Meant to hold the true gain nine times in ten."""
    streets_gain_pct: float | None = None
    gaining_pct: float | None = None
    losing_pct: float | None = None
    """Of the samples, by more than a tenth."""
    changes: list[PredictedChange] = Field(default_factory=list)
    by_cell: list[CellEffect] = Field(default_factory=list)
    """The greatest gain first, and the greatest loss last."""
    audit: list[AuditFinding] = Field(default_factory=list)
    fitted: dict[str, float] = Field(default_factory=dict)
    assumed: list[str] = Field(default_factory=list)
    not_predicted: list[str] = Field(default_factory=list)
    """Rows of an engineer's list that lie outside the twin."""
