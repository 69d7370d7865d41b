"""Reading many small tables in one pass, because starting pyarrow's reader costs more than a scenario's rows do."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import pairwise
from typing import Any

import numpy as np

from ranpilot.drivetest.readers.cell_table import cell_columns
from ranpilot.drivetest.readers.columns import TableKind
from ranpilot.drivetest.readers.identity import cell_ids
from ranpilot.drivetest.readers.parsing import sheet_from_text
from ranpilot.drivetest.readers.sheet import Labels, Sheet, in_one_piece
from ranpilot.drivetest.readers.times import Times, iso_seconds
from ranpilot.errors import InputError

_FIRST_ROW_HAS_VALUES = re.compile(r"[^\n]*[2-46-9]")
"""A row of units has no such digit."""


def read_together(texts: Sequence[str], kind: TableKind, source: str) -> list[Sheet | None]:
    """Return what `sheet_from_text` gives for each text, or None for a text that must be read alone."""
    by_header: dict[str, dict[int, str]] = {}
    for index, text in enumerate(texts):
        header, _, rows = text.replace("\r\n", "\n").partition("\n")
        if _FIRST_ROW_HAS_VALUES.match(rows) and '"' not in text and "\r" not in header + rows:
            by_header.setdefault(header, {})[index] = rows.removesuffix("\n") + "\n"
    found: dict[int, Sheet] = {}
    for header, bodies in by_header.items():
        try:
            whole = sheet_from_text("".join([header, "\n", *bodies.values()]), kind, source)
        except InputError:
            continue
        if whole.layout.lines_above == 1 and _is_read_row_by_row(whole):
            found |= zip(bodies, _parts(whole, [body.count("\n") for body in bodies.values()]), strict=True)
    return [found.get(index) for index in range(len(texts))]


def _is_read_row_by_row(sheet: Sheet) -> bool:
    """Return whether no row's reading depended on another, as it does with commas in numbers or with odd values."""
    return not (sheet.has_commas or sheet.remarks.notes or sheet.remarks.left_out)


def _parts(whole: Sheet, line_counts: Sequence[int]) -> Iterator[Sheet]:
    texts, kind = {key: in_one_piece(column) for key, column in whole.texts.items()}, whole.layout.kind
    labels = {key: whole.labels(key).rows() for key in texts.keys() & {"event", "name", "device"}}
    time_s = iso_seconds(texts["time"]) if "time" in texts and "date" not in texts else None
    cells, (codes, ids) = dict[str, Any](), cell_ids(whole)
    with suppress(InputError):
        cells = cell_columns(whole) if kind == "cells" and not (abs(whole.numbers("latitude")) > 90).any() else {}
    above, row_ids = np.cumsum([0, *line_counts]), [ids[code] for code in codes.tolist()]
    rows, skipped = (np.searchsorted(lines, above + 2).tolist() for lines in (whole.lines, whole.skipped_lines))
    for part, (start, stop) in enumerate(pairwise(rows)):
        prepared: dict[str, Any] = {"cells": {name: values[start:stop] for name, values in cells.items()}}
        if stop > start:
            each = np.arange(stop - start)
            prepared |= {key: Labels(each, values[start:stop]) for key, values in labels.items()}
            prepared |= {"times": Times([time_s[start:stop]])} if time_s is not None else {}
            prepared |= {"ids": (each, row_ids[start:stop])} if kind == "traffic" else {}
        yield Sheet(
            whole.page,
            whole.layout,
            whole.lines[start:stop] - above[part],
            whole.found,
            {key: values[start:stop] for key, values in whole.values.items()},
            {key: column[start:stop] for key, column in texts.items()},
            whole.skipped_lines[skipped[part] : skipped[part + 1]] - above[part],
            prepared=prepared,
        )
