"""Keeping the cache under its size limit. Only ranpilot's own entries are deleted, whatever else is in the folder."""

import os
import re
import time
from dataclasses import dataclass

from ranpilot.errors import InputError
from ranpilot.storage.location import Location

PARTS = ("slots", "scoring", "folds", "traces", "tickets", "resume", "sandbox", "agent")
"""The cache's subfolders. The last two were written by version 0.1.0."""
LIMIT_VARIABLE, DEFAULT_LIMIT_MB = "RANPILOT_CACHE_MB", 2000
IN_USE_S = 3600
"""An entry that was used this recently is kept, because a run may still need it."""
_ENTRY = re.compile(r"[0-9a-f/]+(\.json)?")


@dataclass(frozen=True)
class CacheEntry:
    part: str
    location: Location
    size: int
    used_at: float


def limit_bytes(variable: str = LIMIT_VARIABLE, default_mb: int = DEFAULT_LIMIT_MB) -> int:
    """Return the limit that an environment variable gives in megabytes."""
    text = os.environ.get(variable) or str(default_mb)
    if not text.strip().isdecimal():
        raise InputError(f"{variable}: {text!r} is not a whole number of megabytes")
    return int(text) * 10**6


def entries(root: Location) -> list[CacheEntry]:
    return [
        CacheEntry(
            part,
            root / part / name,
            info["size"],
            info["mtime"] if "mtime" in info else info["LastModified"].timestamp(),
        )
        for part in PARTS
        for name, info in (root / part).listing().items()
        if _ENTRY.fullmatch(name)
    ]


def trim(root: Location) -> None:
    """Delete the least recently used entries until the cache fits its limit."""
    found, in_use_since = sorted(entries(root), key=lambda entry: entry.used_at), time.time() - IN_USE_S
    excess = sum(entry.size for entry in found) - limit_bytes()
    for entry in found:
        if excess <= 0 or entry.used_at > in_use_since:
            return
        entry.location.remove()
        excess -= entry.size
