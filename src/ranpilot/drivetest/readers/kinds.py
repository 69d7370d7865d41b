"""Telling what kind of table a file or a sheet holds, by its name or else by its columns."""

import re
from contextlib import suppress
from difflib import get_close_matches

from ranpilot.drivetest.readers.columns import COLUMNS, TableKind
from ranpilot.drivetest.readers.documents import Document, Page, pages
from ranpilot.drivetest.readers.headers import Renames
from ranpilot.drivetest.readers.layout import Head, Layout, NoHeaderError
from ranpilot.drivetest.readers.sheet import Sheet
from ranpilot.drivetest.tables import TRAFFIC_COUNTERS
from ranpilot.errors import InputError

_STEMS: dict[str, TableKind] = {**{kind: kind for kind in COLUMNS}, "signalling": "signaling"}
_MEASURES = ("rsrp_dbm", "sinr_db", "rsrq_db", "throughput_mbps", "test_mbps", "uplink_mbps", "uplink_test_mbps")
_ESSENTIAL: dict[TableKind, list[tuple[str, ...]]] = {
    "drive": [("time", "date"), _MEASURES],
    "cells": [("pci", "cell_id", "eci", "nci"), ("longitude",), ("latitude",)],
    "signaling": [("time", "date"), ("event",)],
    "traffic": [("cell_id", "name", "eci", "nci")],
    "mr": [("pci",), ("rsrp_dbm",)],
}
_SIDE_FILE = re.compile(r"(.+)_(datatest|events)\.txt", re.IGNORECASE)


def kind_by_name(filename: str) -> TableKind | None:
    """Return the kind that a name such as `drive.csv` or `Cells.XLSX` states, or None."""
    stem, _, suffix = filename.lower().partition(".")
    return (
        _STEMS.get(stem)
        if suffix.rpartition(".")[2] not in ("kml", "html", "json", "bak", "png", "zip", "md")
        else None
    )


def main_file_of(filename: str) -> str | None:
    """Return `X.txt` for G-NetTrack's `X_datatest.txt` and `X_events.txt`, and None for any other name."""
    side = _SIDE_FILE.fullmatch(filename)
    return f"{side[1]}{filename[-4:]}" if side else None


def _missing(layout: Layout) -> tuple[str, ...] | None:
    lacking = [names for names in _ESSENTIAL[layout.kind] if not layout.has(*names)]
    return lacking[0] if lacking else None


def _as_kind(head: Head, kind: TableKind) -> Layout:
    layout = head.layout(kind)
    if names := _missing(layout):
        known = {item.index for item in layout.found}
        others = [name.strip() for index, name in enumerate(layout.header) if name.strip() and index not in known]
        likeliest = get_close_matches(names[0], others, 1, 0) or ["My header"]
        raise InputError(
            f"{head.page.source}: no column for {' or '.join(names)}; if it has another header, give "
            f"--columns a file with a line such as `{likeliest[0][:60]}: {names[0]}`"
        )
    return layout


def _by_columns(head: Head, name: str) -> Layout | None:
    order: list[TableKind] = ["drive", "signaling", "traffic", "cells"]
    if re.search(r"(^|[\W_])mr([\W_]|$)", name, re.IGNORECASE):
        order.insert(0, "mr")
    elif name.lower().endswith("_events.txt"):
        order.insert(0, "signaling")
    for kind in order:
        with suppress(InputError):
            layout = _as_kind(head, kind)
            if not _is_another_kind(head, layout):
                return layout
    return None


def _is_another_kind(head: Head, layout: Layout) -> bool:
    """Return whether a table has the essential columns of one kind, but is better explained by another."""
    with suppress(InputError):
        if layout.kind == "cells":
            return head.layout("drive").has("rsrp_dbm")
        if layout.kind == "drive" and not layout.has("rsrp_dbm", "sinr_db", "longitude"):
            return _as_kind(head, "traffic").has(*TRAFFIC_COUNTERS)
    return layout.kind == "traffic" and not layout.has(*TRAFFIC_COUNTERS)


def _with_only_positions(head: Head) -> Layout | None:
    """Return the layout of a sheet that holds only the GPS track, or None."""
    with suppress(NoHeaderError):
        if (layout := head.layout("drive")).has("time") and layout.has("longitude") and layout.has("latitude"):
            return layout
    return None


def require_essentials(sheet: Sheet) -> None:
    """Raise InputError, with the reason, if a column that the table cannot do without could not be read."""
    present = {item.match.name for item in sheet.found.values()}
    for names in _ESSENTIAL[sheet.layout.kind]:
        failed = [
            item for item in sheet.layout.found if item.match.name in names and item.index in sheet.remarks.left_out
        ]
        if failed and not present & set(names):
            why = sheet.remarks.left_out[failed[0].index]
            raise InputError(f"{sheet.source}: the column {failed[0].header!r} cannot be read, because {why}")


def tables_in(
    document: Document, renames: Renames, wanted: TableKind | None
) -> tuple[list[tuple[Page, Layout]], list[str]]:
    """Return a file's tables, and its sheets that hold none. Raise InputError if none is of the `wanted` kind."""
    heads, found, unused = [Head(page, renames) for page in pages(document)], list[tuple[Page, Layout]](), []
    for head in heads:
        layout = _by_columns(head, head.page.source.rpartition("/")[2])
        if wanted == "cells" and layout and layout.kind == "drive" and len(heads) == 1:
            raise InputError(
                f"{document}: this is a drive log, with times and measurements; give the cell table instead"
            )
        if wanted and (len(heads) == 1 or layout is None or (wanted, layout.kind) == ("mr", "drive")):
            with suppress(InputError):
                layout = _as_kind(head, wanted)
        if layout is None and len(heads) > 1:
            layout = _with_only_positions(head) or (head.continuing(found[-1][1]) if found else None)
        if layout:
            found.append((head.page, layout))
        else:
            unused.append(head.page.source)
    if wanted and not any(layout.kind == wanted and not _missing(layout) for _, layout in found):
        errors = []
        for head in heads or [Head(Page.of(b"", str(document)), renames)]:
            try:
                _as_kind(head, wanted)
            except InputError as error:
                errors.append(error)
        raise min(
            errors,
            key=lambda error: isinstance(error, NoHeaderError),
            default=InputError(f"{document}: holds no {wanted} table"),
        )
    return found, unused
