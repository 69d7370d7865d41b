"""What the twin says about a plan, an engineer's own list, and the cell table."""

from typing import Literal

from pydantic import Field

from ranpilot.radio.geometry import wrapped
from ranpilot.records import Record, Span

Verdict = Literal["helps", "harms", "unclear", "nothing to do", "cannot predict"]
MAX_CROWDS = 10


class Crowd(Record):
    """The visitors of an open-air event."""

    longitude: float = Field(ge=-180, le=180)
    latitude: float = Field(ge=-90, le=90)
    radius_m: float = Field(gt=0, le=5000)
    users: float = Field(gt=0, le=1e6)
    """The connected users that it adds, counted as the cells' `users` counter counts them."""


class AuditFinding(Record):
    """A way in which the drive contradicts the cell table."""

    finding: Literal["crossed_feeders", "wrong_azimuth", "misplaced_site", "unlisted_cell"]
    cells: list[str]
    why: str
    remedy: str
    longitude: float | None = None
    latitude: float | None = None
    """The site's listed position, or the place where an unlisted cell is strongest."""


class SettingChange(Record):
    """A new value for one parameter of one cell."""

    cell: str
    parameter: str
    present: float
    proposed: float

    @property
    def step(self) -> float:
        step = self.proposed - self.present
        return round(float(wrapped(step) if self.parameter == "azimuth_deg" else step), 1)


class PredictedChange(SettingChange):
    """A change, with what it adds to the other changes of its list."""

    subscribers_gain_pct: float | None = None
    gain_pct: float
    streets_gain_pct: float
    """These three are in percentage points of the plan's fields of the same names."""
    cost: Literal["remote", "tower visit", "climb"]
    """Format 1 calls a tower visit a climb."""
    tilt_part: Literal["electrical", "mechanical", "both"] | None = None
    moves_with: list[str] = Field(default_factory=list)
    """The other cells on the antenna, which the change moves too."""
    mends: list[str]
    """The problems that meet their targets with its help, each as `drive #rank`."""
    reasons: dict[str, str] = Field(default_factory=dict)
    """How it helps each problem that it fixes or only improves."""
    harm: str


class ReviewedChange(SettingChange):
    """A change that was made between two drives. `present` is its earlier value, and `proposed` today's."""

    verdict: Literal["keep", "revert"]
    subscribers_gain_pct: float
    """What it gives subscribers, by a twin that is fitted to both drives."""
    predicted_gain_pct: float | None
    measured_gain_pct: float | None
    """The change in mean throughput where the cell matters, from all the changes.

    The prediction uses the earlier drive alone.
    """
    predicted_level_db: float | None
    measured_level_db: float | None
    """The change in the cell's mean RSRP, where both drives heard it."""
    why: str


class CellEffect(Record):
    """The effect on the samples that a cell serves today."""

    cell: str
    samples_pct: float
    gain_pct: float


class CellLoad(Record):
    """A cell's share of resource blocks in use, before and after the changes."""

    cell: str
    before_pct: float
    after_pct: float
    users_change_pct: float | None
    is_from_counters: bool


class ProblemOutlook(Record):
    """What the changes would do to one listed problem."""

    problem: str
    status: Literal["fixed", "improved", "unchanged", "worse"]
    needs_a_site: bool
    """Whether the signal is too weak for any change within the limits."""
    why: str


class PredictedKpi(Record):
    """The share of the route's samples that meet a target."""

    kpi: str
    before_pct: float
    after_pct: float


class Plan(Record):
    """A list of changes with its predicted effect. Each interval is meant to hold the truth nine times in ten."""

    format_version: Literal[1, 2] = 2
    verdict: Verdict
    summary: str
    subscribers_gain_pct: float | None = None
    subscribers_interval_pct: Span | None = None
    """The gain in subscribers' typical throughput, which is the geometric mean over all of them, indoors and out."""
    predicted_gain_pct: float | None = None
    interval_pct: Span | None = None
    """The gain in the mean throughput along the drives. It is null where nothing can be predicted."""
    streets_gain_pct: float | None = None
    """The gain in the mean throughput of the subscribers who are away from the route."""
    no_service_change_pct: float | None = None
    """The change in the share of subscribers with no service, in percentage points."""
    gaining_pct: float | None = None
    losing_pct: float | None = None
    """The shares of the samples that gain or lose more than a tenth."""
    situation: str | None = None
    situation_gain_pct: float | None = None
    """The outage or crowd that was planned for, and its effect on subscribers. All gains count from that situation."""
    changes: list[PredictedChange] = Field(default_factory=list)
    problems: list[ProblemOutlook] = Field(default_factory=list)
    kpis: list[PredictedKpi] = Field(default_factory=list)
    loads: list[CellLoad] = Field(default_factory=list)
    by_cell: list[CellEffect] = Field(default_factory=list)
    """The greatest gain comes first, and the greatest loss last."""
    review: list[ReviewedChange] = Field(default_factory=list)
    review_summary: str | None = None
    audit: list[AuditFinding] = Field(default_factory=list)
    fitted: dict[str, float] = Field(default_factory=dict)
    assumed: list[str] = Field(default_factory=list)
    not_predicted: list[str] = Field(default_factory=list)
    """The rows and sheets of an engineer's list that the twin does not predict."""
