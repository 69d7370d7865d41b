"""The items in an inbox, and the steps in handling each: wait until it stops changing, work on it, and record the
result.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from ranpilot.drivetest.readers.folders import Survey, documents_in, survey_documents
from ranpilot.drivetest.readers.renames import load_renames
from ranpilot.drivetest.readers.sources import DriveSource, Reader
from ranpilot.errors import InputError, RanpilotError
from ranpilot.storage.inbox import Inbox, Look
from ranpilot.storage.location import Location
from ranpilot.storage.workspace import Workspace

COLUMNS_FILE, ERROR_FILE = "columns.yaml", "error.txt"
FAILED = "failed: "


class FaultyFileError(RanpilotError):
    """A file is faulty, so it is not tried again until it changes."""


@dataclass(frozen=True)
class Item:
    """One thing in an inbox. It is a scenario file unless it has a drive, a fault or a reason to be skipped."""

    name: str
    files: list[Location]
    """The files whose change makes the item count as changed."""
    drive: DriveSource | None = None
    fault: str | None = None
    left: str | None = None


def items_in(folder: Location, names: list[str]) -> Iterator[Item]:
    scenarios = [name for name in names if name.lower().endswith(".json")]
    yield from (Item(name, [folder / name]) for name in scenarios)
    mapping, reader = [folder / COLUMNS_FILE] if COLUMNS_FILE in names else [], Reader()
    try:
        reader = Reader(load_renames(mapping[0])) if mapping else reader
    except InputError as error:
        yield Item(COLUMNS_FILE, mapping, fault=f"{error}. Drives are read without it")
    survey, taken = Survey(), {(folder / name).url for name in (*scenarios, COLUMNS_FILE)}
    survey_documents(folder.name, documents_in(folder, names, survey), reader.kind_of, survey)
    for drive, source in zip(survey.drives, reader.sources(survey), strict=True):
        files = list(dict.fromkeys(item.location for documents in drive.files.values() for item in documents))
        # If a drive conflicts with another in its folder, removing that one counts as a change.
        beside = [folder / name for name in names if drive.error and name.startswith(f"{drive.name}/")]
        taken |= {file.url for file in (*files, *beside)}
        yield Item(drive.name, list(dict.fromkeys([*files, *beside, *mapping])), source)
    for name in names:
        if (folder / name).url not in taken:
            yield Item(name, [folder / name], left=survey.unused.get(name, "no drive uses it"))


def handle(
    item: Item, inbox: Inbox, look: Look, workspace: Workspace, results: str, work: Callable[[Item, Location], str]
) -> tuple[str | None, bool]:
    """Work on one item. Return a message about it, if there is one, and whether it needs no further run.

    Its failure does not affect other items. A faulty file waits until it changes, and after any other failure the next
    run tries again.
    """
    try:
        if not inbox.is_settled(look, item.name, item.files):
            return "waiting: it is still being written", False
        if not (arrival := inbox.arrival(item.name, item.files)):
            return None, True
        outcome = f"left: {item.left}"
        if not item.left:
            out = workspace.locate(inbox.results_folder(arrival, f"{results}/{item.name}"))
            try:
                if item.fault:
                    raise FaultyFileError(item.fault)
                outcome = work(item, out)
            except FaultyFileError as error:
                outcome = f"{FAILED}{error}"
                (out / ERROR_FILE).write(f"{error}\n".encode(errors="replace"))
        inbox.handled(arrival)
    except FileNotFoundError:
        return "waiting: it was moved or removed meanwhile", False
    except Exception as error:
        return f"{FAILED}{error if isinstance(error, RanpilotError) else repr(error)}", False
    return outcome, True
