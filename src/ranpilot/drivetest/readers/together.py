"""Many small tables in one pass. Starting pyarrow's reader costs more than all the rows of a scenario's table."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pyarrow as pa

from ranpilot.drivetest.readers.columns import TableKind
from ranpilot.drivetest.readers.parsing import sheet_from_text
from ranpilot.drivetest.readers.sheet import Sheet
from ranpilot.errors import InputError

_FIRST_ROW_HAS_VALUES = re.compile(r"[^\n]*[2-46-9]")
"""A row of units has no such digit."""


def read_together(texts: Sequence[str], kind: TableKind, source: str) -> list[Sheet | None]:
    """What `sheet_from_text` gives for each text. None where that could depend on the others: read it alone."""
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
        if whole.layout.lines_above == 1 and _has_plain_numbers(whole):
            found |= zip(bodies, _parts(whole, [body.count("\n") for body in bodies.values()]), strict=True)
    return [found.get(index) for index in range(len(texts))]


def _has_plain_numbers(sheet: Sheet) -> bool:
    """A comma in a number is read by what the rest of its table says."""
    numeric = [key for key, item in sheet.found.items() if item.match.column.kind != "text"]
    written = [key for key in numeric if sheet.columns[key].type == pa.string()]
    return not any("," in value for key in written for value in sheet.labels(key).values)


def _parts(whole: Sheet, line_counts: Sequence[int]) -> Iterator[Sheet]:
    columns = {key: column.combine_chunks() for key, column in whole.columns.items()}
    numbers = {key: whole.numbers(key) for key in columns if whole.is_read_row_by_row(key)}
    above = np.cumsum([0, *line_counts])
    rows, skipped = (np.searchsorted(lines, above + 2).tolist() for lines in (whole.lines, whole.skipped_lines))
    for part, (start, stop) in enumerate(pairwise(rows)):
        sheet = replace(
            whole,
            lines=whole.lines[start:stop] - above[part],
            columns={key: column.slice(start, stop - start) for key, column in columns.items()},
            skipped_lines=whole.skipped_lines[skipped[part] : skipped[part + 1]] - above[part],
            unreadable={},
        )
        sheet.ready = {key: values[start:stop] for key, values in numbers.items()}
        yield sheet
