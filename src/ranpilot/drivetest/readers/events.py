"""The signalling log and the traffic counters, on the drive's clock and cells."""

import re
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from ranpilot.arrays import Floats, greatest
from ranpilot.drivetest.readers.headers import squash
from ranpilot.drivetest.readers.identity import cell_ids
from ranpilot.drivetest.readers.sheet import Sheet
from ranpilot.drivetest.tables import EVENTS, NO_CELL, TRAFFIC_COUNTERS, Cells, Signaling, Traffic, cell_key
from ranpilot.radio.geometry import distance_m

_HANDOVER = r"(?:handover|(?:^|nr|lte|scg|freq|rat)ho)"
_PATTERNS = {
    "a2": r"(event|^)a2(?!.*config)",
    "a3": r"(event|^)a3(?!.*config)",
    "a5": r"(event|^)a5(?!.*config)",
    "handover": rf"{_HANDOVER}(attempt|command|start|request|data|$)",
    "handover_success": rf"{_HANDOVER}(complete|success)",
    "handover_failure": rf"{_HANDOVER}fail",
    "reestablishment": r"reestablish(ment)?(attempt|request|$)",
    "radio_link_failure": r"radiolinkfail|(^|nr|lte|scg)rlf$|scgfailure",
    "reconfiguration": r"rrc(connection)?reconfiguration$",
}
SAME_EVENT_S = 2.0
"""Messages of one procedure lie this close together."""


@lru_cache(maxsize=1024)
def _event_kind(name: str) -> str:
    return next((kind for kind, pattern in _PATTERNS.items() if re.search(pattern, squash(name[:200]))), "")


def _is_near(times: Floats, others: Floats) -> np.ndarray:
    return np.asarray(
        np.searchsorted(others, times + SAME_EVENT_S, "right") > np.searchsorted(others, times - SAME_EVENT_S)
    )


def read_signaling(sheets: Sequence[Sheet], times: Sequence[Floats], cell_changes_s: Floats) -> Signaling:
    """A handover counts once, whichever of its messages were logged. A reconfiguration with a new cell is one."""
    kinds, at = np.concatenate([sheet.labels("event").map(_event_kind) for sheet in sheets]), np.concatenate(times)
    found = {kind: np.sort(at[kinds == kind]) for kind in _PATTERNS}

    def add(kind: str, more: Floats) -> None:
        if more.size:
            more = more[np.diff(more, prepend=-np.inf) > SAME_EVENT_S / 4]
            found[kind] = np.sort(np.append(found[kind], more[~_is_near(more, found[kind])]))

    add("handover", found["handover_success"])
    add("handover", found["reconfiguration"][_is_near(found["reconfiguration"], cell_changes_s)])
    add("reestablishment", found["radio_link_failure"])
    return Signaling({kind: found[kind] for kind in (*EVENTS, "handover_failure")})


def read_traffic(
    sheets: Sequence[Sheet], times: Sequence[Floats], cells: Cells, centre: tuple[float, float]
) -> Traffic:
    """Counters have no position, so an id that the cell table reuses goes to the cell nearest the drive."""
    by_key: dict[str, int] = {}
    for cell in np.argsort(distance_m(*centre, cells.longitude, cells.latitude), kind="stable").tolist():
        for key in (cells.key[cell], cell_key(cells.name[cell]), cell_key(cells.name[cell].removeprefix("cell "))):
            by_key.setdefault(key, cell)
    found, counters = [], {name: np.concatenate([sheet.numbers(name) for sheet in sheets]) for name in TRAFFIC_COUNTERS}
    for sheet in sheets:
        codes, ids = cell_ids(sheet)
        by_id = np.array([by_key.get(item.key, NO_CELL) for item in ids])[codes]
        by_name = sheet.labels("name").map(lambda name: by_key.get(cell_key(name), NO_CELL))
        found.append(np.where(by_id == NO_CELL, by_name, by_id))
    counters["cce_success_pct"] *= 100 if greatest(counters["cce_success_pct"]) <= 1 else 1
    return Traffic(np.concatenate(found), np.concatenate(times), counters)
