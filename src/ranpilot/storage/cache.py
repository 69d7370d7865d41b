"""A cache of JSON results. Each entry is one file with a checksum."""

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
    """Stores results under a digest of everything that they depend on. A damaged entry is treated as missing."""

    root: Location
    refresh: bool = False
    """If true, every entry is treated as missing, and new results are still written."""

    def _entry(self, key: str) -> Location:
        return self.root / f"{key[:2]}/{key}.json"

    def prefect_folder(self) -> Path:
        """Return the folder in which Prefect keeps task results.

        It is always local, because Prefect reaches a bucket only through a block that would show the bucket's keys.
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
                        os.utime(
                            self._entry(key).url
                        )  # This marks the entry as recently used, so that it is evicted last.
                return entry["value"]
        except (FileNotFoundError, ValueError, KeyError, TypeError):
            pass
        return None

    def put(self, key: str, value: object) -> None:
        entry = {"format_version": FORMAT_VERSION, "sha256": digest([key, value]), "value": value}
        self._entry(key).write(canonical_json(entry), durable=False)
