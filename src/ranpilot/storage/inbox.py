"""Which files of a watched folder are new or changed."""

from collections.abc import Sequence
from dataclasses import dataclass

from ranpilot.errors import InputError
from ranpilot.storage.cache import Cache
from ranpilot.storage.digests import digest
from ranpilot.storage.location import Location

_IN_TRANSIT = (".tmp", ".part", ".crdownload", ".partial")


@dataclass(frozen=True)
class Arrival:
    name: str
    stamp: str
    """Of sizes and times, so that an untouched file is not read again."""
    sha256: str


class Inbox:
    """The inbox itself is never written to; what has been handled is noted in `state`."""

    def __init__(self, folder: Location, state: Location) -> None:
        if folder.kind() == "file" or (folder.is_local and not folder.exists()):
            raise InputError(f"the inbox {folder} is not a folder; create it or correct the path")
        self.folder, self.state = folder, state / digest(folder.url)[:16]
        self._notes = Cache(self.state)

    def files(self) -> list[str]:
        return [
            name
            for name in self.folder.files()
            if not name.lower().endswith(_IN_TRANSIT) and not any(part[:1] in ".~" for part in name.split("/"))
        ]

    def arrival(self, name: str, files: Sequence[Location]) -> Arrival | None:
        """None where these files are as they were when `name` was last handled."""
        noted, stamp = self._notes.get(digest(name)) or {}, digest([[file.url, file.stamp()] for file in files])
        if noted.get("stamp") == stamp:
            return None
        arrival = Arrival(name, stamp, digest([file.sha256() for file in files]))
        if noted.get("sha256") != arrival.sha256:
            return arrival
        self.handled(arrival)
        return None

    def handled(self, arrival: Arrival) -> None:
        self._notes.put(digest(arrival.name), vars(arrival))
