"""The signalling log and the traffic counters, on the drive's clock and cells."""

import re
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from ranpilot.arrays import Floats, greatest
from ranpilot.drivetest.readers.identity import cell_ids, match_ids
from ranpilot.drivetest.readers.sheet import Sheet
from ranpilot.drivetest.readers.words import squash
from ranpilot.drivetest.tables import EVENTS, NO_CELL, TRAFFIC_COUNTERS, Cells, Signaling, Traffic, cell_key
from ranpilot.radio.geometry import distance_m

_HANDOVER = r"(?:handover|(?:^|nr|lte|scg|freq|rat)ho)"
_ACCESS = r"(rach|access|(rrc|connection|call|erab)setup|rrcconnection|attach|registration|service)"
_PATTERNS = {
    "reestablishment_failure": r"reestablish(ment)?(fail|reject)",
    "reestablishment_success": r"reestablish(ment)?(complete|success)",
    "drop": r"(call|session|erab|drb|bearer|rrc|connection|data)(is)?drop|drop(ped)?(call|session|$)|abnormal\w*rel",
    "access_failure": rf"{_ACCESS}(fail|reject)|rrcreject|blockedcall|callblock",
    "a2": r"(event|^)a2(?!.*config)",
    "a3": r"(event|^)a3(?!.*config)",
    "a5": r"(event|^)a5(?!.*config)",
    "handover": rf"{_HANDOVER}(attempt|command|start|request|data|$)",
    "handover_success": rf"{_HANDOVER}(complete|success)",
    "handover_failure": rf"{_HANDOVER}fail",
    "reestablishment": r"reestablish(ment)?(attempt|request|$)",
    "radio_link_failure": r"radiolinkfail|(^|nr|lte|scg)rlf$|scgfailure",
    "access_success": rf"{_ACCESS}(success|complete|accept)",
    "reconfiguration": r"rrc(connection)?reconfiguration$",
}
RECOVERY_S = 10.0
"""A connection that is re-established after a radio link failure is so within this time."""
SAME_EVENT_S = 2.0
"""Messages of one procedure lie this close together."""


@lru_cache(maxsize=1024)
def _event_kind(name: str) -> str:
    return next((kind for kind, pattern in _PATTERNS.items() if re.search(pattern, squash(name[:200]))), "")


def _is_near(times: Floats, others: Floats, within_s: float = SAME_EVENT_S) -> np.ndarray:
    return np.asarray(others.searchsorted(times + within_s, "right") > others.searchsorted(times - within_s))


def read_signaling(sheets: Sequence[Sheet], times: Sequence[Floats], cell_changes_s: Floats) -> Signaling:
    """Return a log's events. Each procedure counts once, whichever of its messages were logged.

    A reconfiguration with a change of cell is a handover. A radio link failure is a drop unless a re-establishment
    follows it.
    """
    kinds, at = np.concatenate([sheet.labels("event").map(_event_kind) for sheet in sheets]), np.concatenate(times)
    found = {kind: np.sort(at[kinds == kind]) for kind in _PATTERNS}

    def add(kind: str, more: Floats) -> None:
        if more.size:
            more = more[np.diff(more, prepend=-np.inf) > SAME_EVENT_S / 4]
            found[kind] = np.sort(np.append(found[kind], more[~_is_near(more, found[kind])]))

    add("handover", found["handover_success"])
    add("handover", found["reconfiguration"][_is_near(found["reconfiguration"], cell_changes_s)])
    failures, recoveries = (
        found["radio_link_failure"],
        np.append(found["reestablishment_success"], found["reestablishment"]),
    )
    add("drop", found["reestablishment_failure"])
    add(
        "drop",
        failures[~_is_near(failures + RECOVERY_S / 2, np.sort(np.append(recoveries, found["drop"])), RECOVERY_S / 2)],
    )
    add("reestablishment", failures)
    for kind in ("drop", "access_failure", "access_success"):
        if found[kind].size:
            found[kind] = found[kind][np.diff(found[kind], prepend=-np.inf) > SAME_EVENT_S]
    return Signaling(
        {kind: found[kind] for kind in (*EVENTS, "handover_failure", "drop", "access_failure", "access_success")}
    )


def read_traffic(
    sheets: Sequence[Sheet], times: Sequence[Floats], cells: Cells, centre: tuple[float, float]
) -> Traffic:
    """Return the counters by cell.

    They have no position, so an id that is reused goes to the cell nearest the drive.
    """
    by_key: dict[str, int] = {}
    for cell in np.argsort(distance_m(*centre, cells.longitude, cells.latitude), kind="stable").tolist():
        for key in (cells.key[cell], cell_key(cells.name[cell]), cell_key(cells.name[cell].removeprefix("cell "))):
            by_key.setdefault(key, cell)
    found, counters = [], {name: np.concatenate([sheet.numbers(name) for sheet in sheets]) for name in TRAFFIC_COUNTERS}
    for sheet in sheets:
        codes, ids = cell_ids(sheet)
        by_id = np.array([by_key.get(item.key, NO_CELL) for item in match_ids(ids, by_key)])[codes]
        by_name = sheet.labels("name").map(lambda name: by_key.get(cell_key(name), NO_CELL))
        found.append(np.where(by_id == NO_CELL, by_name, by_id))
    counters["cce_success_pct"] *= 100 if greatest(counters["cce_success_pct"]) <= 1 else 1
    return Traffic(np.concatenate(found), np.concatenate(times), counters)
