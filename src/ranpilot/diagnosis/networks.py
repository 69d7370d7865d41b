"""Which drives were made on the same network. Measurements of different networks are never averaged or merged."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from ranpilot.diagnosis.diagnosed import Diagnosed
from ranpilot.drivetest.tables import NO_CELL
from ranpilot.radio.geometry import squares

SQUARE_M, SHARED_SQUARES = 200.0, 4
"""Drives that pass this many of the same squares on the same technology, and yet share no cell, are on
different networks.
"""


@dataclass
class _Group:
    drives: list[Diagnosed] = field(default_factory=list)
    cells: set[object] = field(default_factory=set)
    ground: set[object] = field(default_factory=set)
    carriers: set[object] = field(default_factory=set)

    def add(self, other: "_Group") -> None:
        self.drives += other.drives
        for name in ("cells", "ground", "carriers"):
            getattr(self, name).update(getattr(other, name))

    @property
    def operators(self) -> set[str]:
        return {item.test.operator for item in self.drives if item.test.operator}

    @property
    def words(self) -> list[str]:
        """The words that all the drives' names have in common."""
        first, *others = (re.findall(r"[^\W_]*[^\W\d_][^\W_]*", item.diagnosis.drive) for item in self.drives)
        return [word for word in first if all(word in words for words in others)]

    def may_join(self, other: "_Group") -> bool:
        return len(self.operators | other.operators) <= 1

    def likeness(self, other: "_Group") -> int:
        return len(self.carriers & other.carriers) + len(set(self.words) & set(other.words))


def _group_of(item: Diagnosed) -> _Group:
    test, drive = item.test, item.test.drive
    serving = np.unique(drive.serving[drive.serving != NO_CELL]).tolist()
    square = squares(drive.longitude, drive.latitude, SQUARE_M) * 4 + np.nan_to_num(drive.technology) % 4
    carriers = {value for value in test.cells.arfcn[serving].tolist() if np.isfinite(value)}
    cells: set[object] = {test.cells.name[cell] for cell in serving}
    cells |= {("operator", test.operator)} if test.operator else set()
    # Cells that one table lists belong to one network, whichever of them served.
    cells |= set(test.cells.name[: test.listed_cells]) if serving and serving[0] < test.listed_cells else set()
    return _Group(
        [item], cells, set(np.unique(square[np.isfinite(square)]).tolist()) if serving else set(), set(carriers)
    )


def networks_of(drives: Sequence[Diagnosed]) -> dict[str, str]:
    """Return the name of each drive's network, by the drive's name. It is empty where all drives are on one network.

    A log's own `operator` decides. Otherwise drives that share a serving cell are on one network, and drives on the
    same roads that share none are on different ones. Groups on different roads join the one most like them.
    """
    linked: list[_Group] = []
    for group in map(_group_of, drives):
        for other in list(linked):
            if group.may_join(other) and not group.cells.isdisjoint(other.cells):
                group.add(other)
                linked = [item for item in linked if item is not other]
        linked.append(group)
    groups: list[_Group] = []
    for group in linked:
        fitting = [
            other for other in groups if group.may_join(other) and len(group.ground & other.ground) < SHARED_SQUARES
        ]
        if fitting:
            max(fitting, key=group.likeness).add(group)
        else:
            groups.append(group)
    names = [
        " ".join(group.operators or [word for word in group.words if not all(word in g.words for g in groups)])
        for group in groups
    ]
    names = [name if name and names.count(name) == 1 else f"network {number}" for number, name in enumerate(names, 1)]
    return {
        item.diagnosis.drive: name * (len(groups) > 1)
        for group, name in zip(groups, names, strict=True)
        for item in group.drives
    }
