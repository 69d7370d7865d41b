"""A cache of JSON results, one checksummed file an entry."""

import json
import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ranpilot.storage.digests import canonical_json, digest
from ranpilot.storage.location import Location, home

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Cache:
    """Keys are digests of everything that a result depends on. A damaged entry reads as a miss."""

    root: Location
    refresh: bool = False
    """Read nothing, and write as usual."""

    def _entry(self, key: str) -> Location:
        return self.root / f"{key[:2]}/{key}.json"

    def prefect_folder(self) -> Path:
        """Where Prefect keeps task results, each under its key.

        It reaches a bucket only through a block that shows its keys, so then results stay on this machine.
        """
        return Path(self.root.url) if self.root.is_local else home() / "cache" / self.root.name

    def holds_result(self, key: str) -> bool:
        return not self.refresh and (self.prefect_folder() / key).exists()

    def get(self, key: str) -> Any | None:
        if self.refresh:
            return None
        try:
            entry = json.loads(self._entry(key).read())
            if entry["format_version"] == FORMAT_VERSION and entry["sha256"] == digest([key, entry["value"]]):
                if self.root.is_local:
                    with suppress(OSError):
                        os.utime(self._entry(key).url)  # so that trimming sees it as used
                return entry["value"]
        except (FileNotFoundError, ValueError, KeyError, TypeError):
            pass
        return None

    def put(self, key: str, value: object) -> None:
        entry = {"format_version": FORMAT_VERSION, "sha256": digest([key, value]), "value": value}
        self._entry(key).write(canonical_json(entry), durable=False)
