"""Which rows are of the serving cell, in a log that has a row for each cell of each scan."""

import re

import numpy as np

from ranpilot.arrays import Floats
from ranpilot.drivetest.readers.sheet import Labels, Sheet

SERVING, SECONDARY, NEIGHBOR = 1.0, 2.0, 0.0
"""These are also the codes of Android's `CellConnectionStatus`."""
_IN_WORDS = {
    SECONDARY: re.compile(r"(?<!p)scell|secondary|scc|辅", re.IGNORECASE),
    NEIGHBOR: re.compile(r"neigh|nbr|ncell|detected|monitored|listed|non.?serving|unregistered|邻", re.IGNORECASE),
    SERVING: re.compile(r"serv(ing|er)|ps?cell|primary|pcc|registered|服务|主", re.IGNORECASE),
}
_TRUE, _FALSE = {"true", "yes", "y", "t", "1", "1.0", "是"}, {"false", "no", "n", "f", "0", "0.0", "否"}


def _role(column: str, text: str) -> float:
    text = text.casefold()
    if column != "cell_role" and text in _TRUE | _FALSE:
        return SERVING if (text in _TRUE) == (column == "is_serving") else NEIGHBOR
    if text in ("0", "1", "2"):
        return float(text)
    return next((role for role, pattern in _IN_WORDS.items() if pattern.search(text)), np.nan)


def is_a_role_column(column: str, labels: Labels) -> bool:
    """Return whether nearly all of a column's values say what a cell's role is, and some say that it serves."""
    roles = labels.map(lambda text: _role(column, text))
    return bool((roles == SERVING).any() and np.isfinite(roles).sum() >= 0.9 * labels.map(bool).sum())


def roles_of(sheet: Sheet) -> Floats | None:
    """Return each row's role, or None if the table has no column for it.

    A blank beside a marked server is a neighbour.
    """
    for column in ("cell_role", "is_serving", "is_neighbor"):
        if column in sheet:
            roles = sheet.labels(column).map(lambda text, column=column: _role(column, text))  # type: ignore[misc]
            return np.where(np.isnan(roles), SERVING if column == "is_neighbor" else NEIGHBOR, roles)
    return None
