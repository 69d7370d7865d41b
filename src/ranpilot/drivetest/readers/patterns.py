"""Finding the MSI files that a cell table names."""

import posixpath
from contextlib import suppress

import numpy as np

from ranpilot.drivetest.msi import MAX_MSI_BYTES, MSI_SUFFIXES, MsiPattern, parse_msi
from ranpilot.drivetest.readers.cell_table import CellTable
from ranpilot.drivetest.readers.documents import Document, members
from ranpilot.errors import InputError
from ranpilot.storage.location import Location

FOLDERS = ("", "antennas", "patterns")
MAX_PATTERNS, MAX_TILTS = 2000, 40


def _named(table: Document, name: str) -> list[Document]:
    """Return the file that a name stands for, or the files of a folder that has one for each electrical tilt."""
    beside = posixpath.dirname(table.member or table.location.url)
    inside = members(table.location) if table.member else None
    parts = name.replace("\\", "/").split("/")
    # A path that leads out of the table's folder is from another machine, so only its last part is used.
    name = parts[-1].strip(".") if not parts[0] or ":" in parts[0] or ".." in parts else "/".join(parts)
    for folder in FOLDERS if name else ():
        path = posixpath.join(beside, folder, name)
        files = [path] if path.casefold().endswith(MSI_SUFFIXES) else [f"{path}.msi", f"{path}.MSI", f"{path}.pln"]
        if inside is not None:
            found = [item for key, item in inside.items() if key in files or posixpath.dirname(key) == path]
        else:
            root = Location(path, table.location.options)
            near = [Location(file, root.options) for file in files]
            if root.kind() == "directory":
                near += [root / posixpath.basename(file) for file in sorted(root.fs.ls(root.url, detail=False))]
            found = [
                Document(item) for item in near if item.name.casefold().endswith(MSI_SUFFIXES) and item.kind() == "file"
            ]
        if found:
            return found[:MAX_TILTS]
    return []


def _read(document: Document) -> MsiPattern:
    with document.open() as stream:
        return parse_msi(stream.read(MAX_MSI_BYTES), str(document))


def attach_patterns(table: CellTable, document: Document) -> None:
    """Give each cell the pattern that its row names, which lies beside the table or in a folder there.

    Of several files for one antenna, a cell gets the one nearest to its electrical tilt.
    """
    names, missing = table.columns["antenna_pattern"], []
    electrical = np.nan_to_num(table["tilt_deg"] - np.nan_to_num(table["mechanical_tilt_deg"]))
    rows_of = dict[str, list[int]]()
    for row in np.flatnonzero(names).tolist():
        rows_of.setdefault(names[row], []).append(row)
    if len(rows_of) > MAX_PATTERNS:
        raise InputError(f"{table.source}: it names more than {MAX_PATTERNS} antenna patterns; check that column")
    for name, rows in rows_of.items():
        patterns = []
        with suppress(ValueError):  # A name may hold characters that no path can.
            patterns = list(map(_read, _named(document, name)))
        tilts = np.array([pattern.tilt_deg for pattern in patterns])
        table.patterns |= {row: patterns[abs(tilts - electrical[row]).argmin()] for row in rows if patterns}
        missing += [name[:60]] * (not patterns)
    if missing:
        table.notes.append(
            f"No MSI file was found for {len(missing)} of the cell table's antenna patterns, such as {missing[0]!r}, "
            "so a usual pattern stands in. Put the files beside the table, or in a folder `antennas` there."
        )
