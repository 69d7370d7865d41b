"""Errors that reach the user as one message, split by who is at fault."""

from collections.abc import Iterable
from difflib import get_close_matches
from typing import Any


class RanpilotError(Exception):
    """The base of all of ranpilot's errors. On its own it means that part of the work failed."""

    exit_status = 1


class InputError(RanpilotError):
    """A file, flag or setting is wrong; the message names it and the fix."""

    exit_status = 2


class StorageError(RanpilotError):
    """A disk or an object store failed in mid-work."""


class IncompleteError(RanpilotError):
    """Some items failed. The rest were finished and written, as `result` describes."""

    def __init__(self, message: str, result: Any = None) -> None:
        super().__init__(message)
        self.result = result


class VerificationError(RanpilotError):
    """A campaign's evidence is inconsistent. The message names the first file and field that disagree."""

    def __init__(self, place: str, problem: str = "") -> None:
        super().__init__(f"{place}: {problem}" if problem else place)


def suggest(found: object, known: Iterable[str]) -> str:
    """Return advice for an unknown name: the closest known name, or else a list of all of them."""
    names = list(known)
    close = get_close_matches(str(found).lower(), names, n=1)
    return f"did you mean {close[0]!r}?" if close else f"use one of: {', '.join(names)}"
