"""The arguments of a ticket's actions. A model is shown each docstring, so they are written for it."""

from pydantic import Field

from ranpilot.drivetest.change_rows import Setting
from ranpilot.records import Record
from ranpilot.toolbox.arguments import MAX_CHANGES, Name, NewValue


class Close(Record):
    """End the ticket. Your changes count only if you close it."""

    keep_changes: bool = True


class Drive(Record):
    """Make a drive test, which `problems`, `whatif` and `plan` need. It takes a day, and adds that day's counters."""


class Relation(Record):
    cell: Name
    neighbor: Name


class Apply(Record):
    """Change settings, or let a cell hand over to a further neighbour. Each entry uses one change."""

    changes: list[NewValue] = Field(default_factory=list, max_length=MAX_CHANGES)
    add_neighbors: list[Relation] = Field(default_factory=list, max_length=MAX_CHANGES)


class Revert(Record):
    """Undo your own change to a setting, or else the latest one in the change log."""

    cell: Name
    parameter: Setting


class Visit(Record):
    """Send a crew to a site. It repairs crossed feeders, turned antennas and stuck tilt motors."""

    site: Name


Action = Close | Drive | Apply | Revert | Visit
ACTIONS: dict[str, type[Action]] = {"close": Close, "drive": Drive, "apply": Apply, "revert": Revert, "visit": Visit}
