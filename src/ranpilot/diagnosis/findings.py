"""The records of a diagnosis, as diagnosis.json holds them."""

import math
from typing import Literal

from pydantic import Field

from ranpilot.diagnosis.demand import TrafficKind
from ranpilot.records import Record, Span

Cause = str
"""The name of a rule in `rules.RULES`, or `UNEXPLAINED`."""
ProblemKind = Literal["throughput", "uplink", "radio"]
UNEXPLAINED = "insufficient_data"
NO_PROBLEM = "no problem found"


class Change(Record):
    cell: str | None
    """The cell to change. It is null for a change outside the radio network."""
    parameter: str
    present: float | str | None
    """Today's value. It is null if the cell table does not give it."""
    proposed: float | str | None
    step: float | None = None
    """The proposed value minus the present one. It is given even where the present value is unknown."""
    why: str | None = None
    """How a planned change helps the problem under which it is listed."""

    def describe(self) -> str:
        if self.proposed is None:
            what = f"{self.step:+g} from its present value"
        elif isinstance(self.proposed, str):
            what = f"({self.proposed}{'' if self.present is None else f'; now {self.present}'})"
        else:
            what = f"to {self.proposed:g}" if self.present is None else f"{self.present:g} to {self.proposed:g}"
        return f"{self.cell + ': ' if self.cell else ''}{self.parameter} {what}"


class Finding(Record):
    cause: Cause
    score: float
    """How specific the evidence is, from 0 to 1. It orders causes and is no probability."""
    cell: str | None
    """The cell at fault."""
    why: str
    measurements: dict[str, float]
    changes: list[Change]


class Problem(Record):
    rank: int
    """1 for the drive's greatest loss of data. Radio problems follow those of throughput, the longest first."""
    kind: ProblemKind = "throughput"
    start: str
    end: str
    """`start` and `end` are times of day on the log's clock."""
    start_s: float
    end_s: float
    """`start_s` and `end_s` are seconds from the drive's first sample."""
    samples: int
    longitude: float | None
    latitude: float | None
    serving_cell: str | None
    technology: str | None = None
    throughput_mbps: float | None
    """The mean rate, which for an uplink problem is the uplink's. Null for a radio problem."""
    threshold_mbps: float | None = None
    """The rate that this stretch was judged against."""
    rsrp_dbm: float | None
    sinr_db: float | None
    lost_megabits: float
    """The data that was lost, compared with the drive's healthy throughput."""
    primary_cause: Cause
    causes: list[Finding]
    not_assessable: dict[str, str]
    """Causes that were neither found nor ruled out, with what each needs."""
    outlook: str | None = None
    """What the plan would do to this problem, and what it would still need."""

    @property
    def changes(self) -> list[Change]:
        return self.causes[0].changes


class Revisit(Record):
    """What became of one stretch of road between two drives."""

    status: Literal["fixed", "persists", "new", "inconclusive", "not driven"]
    earlier_problem: int | None
    problem: int | None
    """These two are the problem's ranks in the earlier drive and in this one."""
    cause: Cause
    earlier_mbps: float | None
    mbps: float | None
    earlier_rsrp_dbm: float | None = None
    rsrp_dbm: float | None = None
    longitude: float | None = None
    latitude: float | None = None


class RepeatComparison(Record):
    """A repeat drive against the earlier one."""

    earlier_drive: str
    shared_road_pct: float
    """The share of this drive's samples that lie on the earlier drive's road."""
    medians: dict[str, list[float | None]]
    """Each KPI's median on the shared road, first for the earlier drive and then for this one."""
    gain_pct: float | None = None
    interval_pct: Span | None = None
    """The change in mean throughput on the shared road, and its 95% interval."""
    stretches: list[Revisit]


class Diagnosis(Record):
    format_version: Literal[1, 2, 3] = 3
    drive: str
    operator: str | None = None
    """The network's name, if the log gives it."""
    primary_cause: Cause | None = None
    """The cause of the worst problem. It is null for a healthy drive."""
    summary: str
    threshold_mbps: float | None = None
    threshold_basis: str = ""
    poor_pct: float | None = None
    """The share of the judged samples whose throughput is under the threshold."""
    traffic: TrafficKind | None = None
    set_aside_pct: float = 0.0
    """The share of the throughput samples that were not judged because they look like pauses between downloads."""
    cap_mbps: float | None = None
    """The rate at which the test was capped, if it was."""
    samples: int = 0
    technology_pct: dict[str, float] = Field(default_factory=dict)
    medians: dict[str, float] = Field(default_factory=dict)
    """The median of each measure that the log has."""
    serving_cells: list[str] = Field(default_factory=list)
    handovers: int = 0
    drops: int | None = None
    failed_accesses: int | None = None
    """These two are null without a signalling log."""
    ignored_columns: list[str] = Field(default_factory=list)
    ignored_files: dict[str, str] = Field(default_factory=dict)
    """The unused files beside the drive and in the folders above it, each with the reason."""
    notes: list[str] = Field(default_factory=list)
    questions: list[str] = Field(default_factory=list)
    """What the files leave ambiguous. Nothing that depends on an answer was used."""
    problems: list[Problem] = Field(default_factory=list)
    comparison: RepeatComparison | None = None
    not_compared: str | None = None
    """Why there is no comparison although earlier drives were given."""
    error: str | None = None
    """Why the drive could not be read."""


def known(value: float, digits: int = 1) -> float | None:
    return None if math.isnan(value) else round(float(value), digits)
