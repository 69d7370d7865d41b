"""The settings that limit a plan and state its targets."""

from typing import get_args

from pydantic import Field

from ranpilot.drivetest.change_rows import Setting
from ranpilot.records import Record
from ranpilot.twin.records import MAX_CROWDS, Crowd

PLANNED_TILT_DEG, PLANNED_TURN_DEG = 14.0, 30.0
LISTED_TILT_DEG, LISTED_TURN_DEG = 25.0, 50.0
"""An engineer's own list may go further than the planner does."""


class Limits(Record):
    """How far any proposed change may go, and the targets that a plan aims at."""

    max_changes: int = Field(default=8, ge=0, le=100)
    min_tilt_deg: float = 0
    max_tilt_deg: float | None = None
    """The deepest total tilt. By default a plan stops at 14 degrees, or at a deeper `max_electrical_tilt_deg`."""
    max_tilt_step_deg: float = Field(default=4, ge=0, le=45)
    max_power_step_db: float = Field(default=3, ge=0, le=30)
    """A cell that is further than these two steps from its peers may also move back to them."""
    power_range_db: float | None = Field(default=None, ge=0)
    """If given, a plan takes no cell further than this under its maximum power."""
    max_turn_deg: float | None = Field(default=None, ge=0, le=180)
    """By default a plan turns an antenna by 30 degrees at most."""
    parameters: list[Setting] = Field(default_factory=lambda: list(get_args(Setting)))
    """The settings that a plan may change."""
    tower_visits: bool = True
    """Whether a plan may change an azimuth or a mechanical tilt."""
    locked: list[str] = Field(default_factory=list)
    """Cells or sites that a plan must not change, beside those that the cell table locks."""
    power_capped: list[str] = Field(default_factory=list)
    """Cells or sites whose power a plan must not raise."""
    without: list[str] = Field(default_factory=list)
    """Sites or cells that will be off. The plan covers for them."""
    crowds: list[Crowd] = Field(default_factory=list, max_length=MAX_CROWDS)
    """Crowds that will be present. The plan makes room for them."""
    min_a3_offset_db: float = 0
    max_a3_offset_db: float = 15
    min_threshold_dbm: float = -140
    max_threshold_dbm: float = -44
    max_pdcch_symbols: int = Field(default=3, ge=1, le=4)

    rsrp_target_dbm: float = Field(default=-110, ge=-156, le=-44)
    sinr_target_db: float = Field(default=-3, ge=-20, le=40)
