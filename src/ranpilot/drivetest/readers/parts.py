"""Splitting a log into its drives: one for each handset and each operator."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ranpilot.drivetest.readers.roles import NEIGHBOR, roles_of
from ranpilot.drivetest.readers.sheet import Sheet
from ranpilot.drivetest.readers.values import NO_SERVICE
from ranpilot.storage.digests import sha256

MAX_PARTS = 200
MIN_ROWS = 5
_NO_OPERATOR = re.compile(r"0{3,}|-1|2147483647|65535|.*(emergency|searching).*", re.IGNORECASE)


@dataclass(frozen=True)
class Part:
    """The rows of a log that are from one handset on one network."""

    name: str
    """The part's name, which is empty if the log has only one part. It never holds an identity, such as an IMEI."""
    operator: str
    key: str
    """A digest of the handset's and the operator's names, by which a repeat drive finds the same part."""
    sheets: list[Sheet]


def _side_by_side(sheet: Sheet) -> Iterator[tuple[str, Sheet]]:
    """Yield each handset's columns of a log whose headers end in the handset's number."""
    numbers = sorted({item.match.handset for item in sheet.found.values()} - {""})
    for number in numbers:

        def own(columns: dict[str, object], number: str = number) -> dict[str, object]:
            return {
                key.partition("@")[0]: item for key, item in columns.items() if key.partition("@")[2] in ("", number)
            }

        yield number, replace(sheet, **{name: own(getattr(sheet, name)) for name in ("found", "values", "texts")})  # type: ignore[arg-type]
    if not numbers:
        yield "", sheet


def _by_column(sheet: Sheet, key: str) -> Iterator[tuple[str, Sheet]]:
    """Yield the rows of each value of a column. Rows with no value are yielded under an empty name."""
    labels = sheet.labels(key)
    if labels.values == [""]:
        yield "", sheet
        return
    is_blank = labels.map(
        lambda text: not text or (key == "operator" and bool(_NO_OPERATOR.fullmatch(text) or NO_SERVICE.search(text)))
    )
    first = {text.casefold(): code for code, text in reversed(list(enumerate(labels.values)))}
    codes = labels.map(lambda text: first[text.casefold()])
    is_blank |= np.bincount(codes)[codes] < min(MIN_ROWS, len(sheet) // 10)  # These are slips, and no drives.
    if key == "operator":
        # A neighbour's row, or one with no service, belongs to the network that served just before it.
        roles = roles_of(sheet)
        is_blank |= roles == NEIGHBOR if roles is not None else False
        if not is_blank.all():
            named = np.maximum.accumulate(np.where(is_blank, is_blank.argmin(), np.arange(len(sheet))))
            codes, is_blank = codes[named], is_blank & False
    distinct = np.unique(codes[~is_blank]).tolist()
    if not 1 < len(distinct) <= MAX_PARTS:
        yield labels.values[distinct[0]] if len(distinct) == 1 else "", sheet
        return
    yield from ((labels.values[code], sheet.subset((codes == code) & ~is_blank)) for code in distinct)
    if is_blank.any():
        yield "", sheet.subset(is_blank)


def _grouped(named: list[tuple[str, Sheet]]) -> dict[str, list[Sheet]]:
    """Group sheets by name. Those with no name, such as rows of positions, go to every group."""
    common, names = [sheet for name, sheet in named if not name], sorted({name for name, _ in named} - {""})
    return {name: [sheet for own, sheet in named if own == name] + common for name in names} or {"": common}


def split_log(sheets: Sequence[Sheet]) -> list[Part]:
    """Return the parts of one log's sheets."""
    handsets = _grouped(
        [
            (number or name, rows)
            for sheet in sheets
            for number, columns in _side_by_side(sheet)
            for name, rows in _by_column(columns, "" if number else "device")
        ]
    )
    is_private = any(len(re.findall(r"\d", name)) > 4 or "@" in name for name in handsets)
    parts = []
    for number, (handset, own) in enumerate(handsets.items(), 1):
        shown = [f"handset {number}" if is_private else handset] * (len(handsets) > 1)
        named = [found for sheet in own for found in _by_column(sheet, "operator")]
        if len(named) == len(own) and len({sheet.found["operator"].header for sheet in own if "operator" in sheet}) > 1:
            named = [
                (max(name for name, _ in named), sheet) for sheet in own
            ]  # One has its name, and another its code.
        operators = _grouped(named)
        for operator, rows in operators.items():
            name = ", ".join(shown + [operator] * (len(operators) > 1))
            parts.append(Part(name, operator, sha256(f"{handset}|{operator}".encode(errors="replace")), rows))
    return parts
