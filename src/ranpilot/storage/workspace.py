"""The folders of a run: the root of relative paths, the cache, and the default output."""

import uuid
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property

from ranpilot.errors import InputError
from ranpilot.storage.cache import Cache
from ranpilot.storage.location import Location, S3Options, home
from ranpilot.storage.trimming import trim


@dataclass(frozen=True)
class Workspace:
    root: str | None = None
    """The folder under which relative paths lie. By default it is the working folder."""
    s3: S3Options = field(default=None, repr=False)
    cache_url: str | None = None

    def locate(self, path: str) -> Location:
        if self.root and "://" not in path and not path.startswith(("/", "~")):
            path = f"{self.root.rstrip('/')}/{path}"
        return Location.of(path, self.s3)

    def cache_root(self) -> Location:
        root = self.locate(self.cache_url or "cache") if self.cache_url or self.root else Location.of(home() / "cache")
        if root.kind() == "file":
            raise InputError(f"the cache {root} is a file; give a folder")
        return root

    @cached_property
    def _trimmed_cache_root(self) -> Location:
        trim(root := self.cache_root())
        return root

    def cache(self, name: str, refresh: bool = False) -> Cache:
        return Cache(self._trimmed_cache_root / name, refresh)


def fresh_folder(kind: str, name: str, started: datetime | None = None, run_id: str | None = None) -> str:
    """Return a relative output folder that no other run uses."""
    stamp = (started or datetime.now(UTC)).astimezone(UTC).strftime("%Y%m%dT%H%M%SZ")
    return f"results/{kind}/{name}-{stamp}-{(run_id or uuid.uuid4().hex)[-8:]}"
