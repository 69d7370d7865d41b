"""Finding cells by what a user calls them: a cell's name or id, or a site's."""

from collections.abc import Iterable
from functools import cached_property

import numpy as np

from ranpilot.arrays import Flags
from ranpilot.drivetest.tables import Cells, cell_key


class CellNames:
    """An index of the cells that a cell table lists. Letter case and leading zeros do not matter."""

    def __init__(self, cells: Cells, is_listed: Flags) -> None:
        self._cells, self._listed = cells, np.flatnonzero(is_listed).tolist()

    def _index(self, labels: Iterable[Iterable[str]]) -> dict[str, list[int]]:
        index: dict[str, list[int]] = {}
        for cell, own in zip(self._listed, labels, strict=True):
            for key in set(map(cell_key, own)):
                index.setdefault(key, []).append(cell)
        return index

    @cached_property
    def _by_cell(self) -> dict[str, list[int]]:
        return self._index((self._cells.name[cell], self._cells.key[cell]) for cell in self._listed)

    @cached_property
    def _by_site(self) -> dict[str, list[int]]:
        return self._index((*self._cells.site_names[cell], _stem(self._cells.name[cell])) for cell in self._listed)

    def cells_called(self, name: str) -> list[int]:
        """Return the cells that have this name or id."""
        return self._by_cell.get(cell_key(name), [])

    def find(self, name: str) -> list[int]:
        """Return the cells that have this name or id, or else those of the site that has it."""
        return self.cells_called(name) or self._by_site.get(cell_key(name), [])

    def known(self) -> list[str]:
        """Return the names of the cells and then those of the sites, for a suggestion."""
        sites = {label for cell in self._listed for label in self._cells.site_names[cell]}
        return [*(self._cells.name[cell] for cell in self._listed), *sorted(sites)]


def _stem(name: str) -> str:
    """Return the part of a cell's name before its last underscore or hyphen, by which its site is also known."""
    return name[: max(name.rfind("_"), name.rfind("-"), 0)]
