"""Splitting work into a few dozen Dask tasks."""

import math
import pickle
from collections.abc import Sequence
from functools import cached_property
from typing import Generic, TypeVar

T = TypeVar("T")
MAX_CHUNKS = 32


class Sealed(Generic[T]):
    """Wraps a large argument or result so that Prefect does not search through it.

    Prefect's own `quote` does not survive Dask. Dask also serialises an argument several times on its way to a worker,
    so the value is packed once and unpacked when it is used.
    """

    def __init__(self, value: T) -> None:
        self.__dict__["value"] = value

    @cached_property
    def value(self) -> T:
        opened: T = pickle.loads(self._packed)
        return opened

    @cached_property
    def _packed(self) -> bytes:
        return pickle.dumps(self.value, pickle.HIGHEST_PROTOCOL)

    def __getstate__(self) -> dict[str, bytes]:
        return {"_packed": self._packed}


def chunked(items: Sequence[T], usual: int) -> list[list[T]]:
    """Split items into equal chunks of up to the usual size, or larger ones if there would be too many."""
    size = math.ceil(len(items) / min(MAX_CHUNKS, math.ceil(len(items) / usual))) if items else 1
    return [list(items[start : start + size]) for start in range(0, len(items), size)]
