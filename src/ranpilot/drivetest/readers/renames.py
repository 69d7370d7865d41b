"""A user's own map of headers, for a log that no format knows."""

import csv

from ranpilot.drivetest.readers.columns import COLUMNS
from ranpilot.drivetest.readers.headers import IGNORE, Renames, recognise
from ranpilot.drivetest.readers.words import squash
from ranpilot.errors import InputError, suggest
from ranpilot.records import MAX_YAML_BYTES, load_yaml
from ranpilot.storage.location import Location
from ranpilot.storage.tabular import decode_text


def _is_our_name(text: str) -> bool:
    return any(match.penalty < 0 for kind in COLUMNS for match in recognise(kind, text))


def load_renames(location: Location) -> Renames:
    """Read a YAML or JSON mapping, or a two-column CSV, between a user's headers and known names, either way round."""
    content = location.read_input(MAX_YAML_BYTES)
    if location.name.lower().endswith((".csv", ".tsv")):
        lines = decode_text(content).splitlines()
        separator = max(",;\t", key="".join(lines).count)
        pairs = [row for row in csv.reader(lines, delimiter=separator) if len(row) == 2]
        pairs = (
            pairs[1:] if pairs and not any(recognise(kind, text) for kind in COLUMNS for text in pairs[0]) else pairs
        )
    elif isinstance(mapping := load_yaml(content, str(location)) or {}, dict):
        pairs = [[str(key), str(value)] for key, value in mapping.items()]
    else:
        raise InputError(f"{location}: expected lines such as `My header: throughput_mbps`")
    names, renames = {name for columns in COLUMNS.values() for name in columns}, {}
    for theirs, ours in pairs:
        if ours.casefold() == IGNORE:
            renames[squash(theirs)] = IGNORE
            continue
        if (theirs in names and not _is_our_name(ours)) or not any(recognise(kind, ours) for kind in COLUMNS):
            theirs, ours = ours, theirs
        if not any(recognise(kind, ours) for kind in COLUMNS):
            raise InputError(f"{location}: {theirs!r} is not a known column; {suggest(theirs, sorted(names))}")
        renames[squash(theirs)] = ours
    return renames
