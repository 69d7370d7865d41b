"""One change to the network, with everything that moves with it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from ranpilot.twin.antennas import Settings

ANTENNA_SETTINGS = ("tilt_deg", "power_dbm", "azimuth_deg")


@dataclass(frozen=True)
class Move:
    """A new value for one of a cell's `SETTINGS`."""

    cell: int
    parameter: str
    step: float
    mechanical_step: float = 0.0
    """The part of a tilt's step that is mechanical."""
    others: tuple[tuple[int, float], ...] = ()
    """The other cells on the antenna that move too, each with its step."""

    @property
    def cells(self) -> list[int]:
        return [self.cell, *(cell for cell, _ in self.others)]

    @property
    def needs_a_visit(self) -> bool:
        return self.parameter == "azimuth_deg" or self.mechanical_step != 0

    @property
    def tilt_part(self) -> Literal["electrical", "mechanical", "both"] | None:
        if self.parameter != "tilt_deg":
            return None
        return (
            "electrical" if not self.mechanical_step else "mechanical" if self.mechanical_step == self.step else "both"
        )


def applied(start: Settings, moves: Sequence[Move]) -> Settings:
    """Return the settings after some moves.

    A cell's own move takes precedence over one of its antenna's other cells.
    """
    settings = start.copy()
    implied = [(move, cell, step) for move in moves for cell, step in move.others]
    for move, cell, step in [*implied, *((move, move.cell, move.step) for move in moves)]:
        getattr(settings, move.parameter)[cell] = getattr(start, move.parameter)[cell] + step
        if move.mechanical_step:
            settings.mechanical_tilt_deg[cell] = start.mechanical_tilt_deg[cell] + move.mechanical_step
    return settings
