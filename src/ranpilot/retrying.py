"""What every client does about errors that may pass: which they are, how long to wait, and trying again."""

import re
import time
from collections.abc import Callable, Iterable, Mapping
from email.utils import mktime_tz, parsedate_tz
from typing import TypeVar

T = TypeVar("T")


def is_transient(status: int) -> bool:
    """Return whether an HTTP status is an error that may pass: a timeout, a conflict, a rate limit or any 5xx."""
    return status in (408, 409, 429) or status >= 500


def backoff_s(failures: int, first_s: float, longest_s: float) -> float:
    """Return the wait after this many failures in a row. It starts at `first_s` and doubles up to `longest_s`."""
    return float(min(first_s * 2 ** min(failures - 1, 30), longest_s))


def retry(work: Callable[[], T], should_retry: Callable[[T], bool], waits_s: Iterable[float]) -> T:
    """Call `work` until its result needs no retry or the waits are used up, and return its last result."""
    result = work()
    for wait_s in waits_s:
        if not should_retry(result):
            break
        time.sleep(wait_s)
        result = work()
    return result


def retry_after_s(headers: Mapping[str, str]) -> float:
    """Return the wait that a reply's Retry-After header asks for (RFC 9110, 10.2.3), or zero if it names none."""
    asked = headers.get("Retry-After", "").strip()
    if re.fullmatch(r"[0-9]+(\.[0-9]+)?", asked):
        return float(asked)
    try:
        return max(0.0, mktime_tz(date) - time.time()) if (date := parsedate_tz(asked)) else 0.0
    except (ValueError, OverflowError):
        return 0.0
