"""Finding the files of a watched folder that are new or changed."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import permutations
from typing import Any

from ranpilot.errors import InputError
from ranpilot.storage.cache import Cache
from ranpilot.storage.digests import digest
from ranpilot.storage.location import Location, is_hidden, stamp_of

FORMAT_VERSION = 2
_MOST_FILES_IN_FORMAT_1 = 6
_IN_TRANSIT = (".tmp", ".part", ".crdownload", ".partial", ".filepart")
_ALL_DONE = digest(["all done"])


@dataclass(frozen=True)
class Look:
    names: list[str]
    moving: set[str]
    """Files that are still being written."""
    stamps: dict[str, str]


@dataclass(frozen=True)
class Arrival:
    name: str
    stamp: str
    """A digest of the files' sizes and times, so that an untouched file is not read again."""
    sha256: str


def _is_note_of(noted: dict[str, Any], hashes: list[str]) -> bool:
    """Return whether a stored note describes files with these hashes.

    Format 1 hashed a drive's tables in another order, so every order is tried for it.
    """
    is_format_1 = noted and "format_version" not in noted and len(hashes) <= _MOST_FILES_IN_FORMAT_1
    orders = map(list, permutations(hashes)) if is_format_1 else [hashes]
    return any(digest(order) == noted.get("sha256") for order in orders)


class Inbox:
    """A watched folder. It is never written to: what has been handled is recorded in the folder `state`."""

    def __init__(self, folder: Location, state: Location) -> None:
        if folder.kind() == "file" or (folder.is_local and not folder.exists()):
            raise InputError(f"the inbox {folder} is not a folder; create it or correct the path")
        self.folder, self.state = folder, state / digest(folder.url)[:16]
        self._notes = Cache(self.state)

    def _stamps(self) -> dict[str, str]:
        """Return each file's size and time.

        Hidden files count too, since a copy in progress often has a hidden name.
        """
        return {name: stamp_of(info) for name, info in self.folder.listing().items()}

    def look(self, settle_s: float) -> Look | None:
        """List the files twice, `settle_s` apart.

        Return None if nothing has changed since a run that finished all its work.
        """
        first = self._stamps()
        if not first or self._notes.get(_ALL_DONE) == digest(first):
            return None
        time.sleep(settle_s)
        second = self._stamps()
        names = [name for name in second if not name.lower().endswith(_IN_TRANSIT) and not is_hidden(name)]
        moving = {name for name in second if second[name] != first.get(name)}
        return Look(names, moving | {name for name in second if name.lower().endswith(_IN_TRANSIT)}, second)

    def is_settled(self, look: Look, name: str, files: Sequence[Location]) -> bool:
        """Return whether these files, and any others in the subfolder `name`, did not change during the wait."""
        own = {file.url.removeprefix(f"{self.folder.url.rstrip('/')}/") for file in files}
        if any(path in own or path.startswith(f"{name}/") for path in look.moving):
            return False
        # Earlier arrivals may have taken long. Only a local stamp is the same in a listing as for the file alone.
        return not self.folder.is_local or all((self.folder / path).stamp() == look.stamps[path] for path in own)

    def all_done(self, look: Look) -> None:
        self._notes.put(_ALL_DONE, digest(look.stamps))

    def arrival(self, name: str, files: Sequence[Location]) -> Arrival | None:
        """Return the item's new state, or None if its files have not changed since it was last handled."""
        noted, stamp = self._notes.get(digest(name)) or {}, digest([[file.url, file.stamp()] for file in files])
        if noted.get("stamp") == stamp:
            return None
        hashes = [file.sha256() for file in files]
        arrival = Arrival(name, stamp, digest(hashes))
        if not _is_note_of(noted, hashes):
            return arrival
        self.handled(arrival)
        return None

    def handled(self, arrival: Arrival) -> None:
        self._notes.put(digest(arrival.name), {"format_version": FORMAT_VERSION} | vars(arrival))

    def results_folder(self, arrival: Arrival, fresh: str) -> str:
        """Return the folder for an item's results.

        If an earlier run began on the same content, its folder is used again.
        """
        key = digest([arrival.name, "begun"])
        if (begun := self._notes.get(key) or {}).get("sha256") != arrival.sha256:
            self._notes.put(key, begun := {"sha256": arrival.sha256, "folder": fresh})
        return str(begun["folder"])
