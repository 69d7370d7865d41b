"""The cores that this process may use, and array work that is spread over them."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

A = TypeVar("A")
T = TypeVar("T")
MAX_ITEMS_AT_ONCE = 4


def cores() -> int:
    """Return the number of cores that this process may run on."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_threads(work: Callable[[A], T], items: Iterable[A]) -> list[T]:
    """Return the result of independent array work on each item, in order. NumPy lets the threads use several cores."""
    with ThreadPoolExecutor(min(cores(), MAX_ITEMS_AT_ONCE)) as pool:
        return list(pool.map(work, items))
