"""Where two pieces of JSON data disagree."""

import math
import reprlib
from collections.abc import Iterator

from ranpilot.errors import VerificationError
from ranpilot.records import Record

MISSING = "is missing"


def differences(found: object, expected: object, tolerance: float = 0.0, path: str = "") -> Iterator[str]:
    """Each disagreement as `field.path: is X, should be Y`. The tolerance is both absolute and relative."""
    found, expected = (item.plain() if isinstance(item, Record) else item for item in (found, expected))
    prefix = f"{path}." if path else ""
    if isinstance(found, dict) and isinstance(expected, dict):
        for key in expected | found:
            if key in found and key in expected:
                yield from differences(found[key], expected[key], tolerance, f"{prefix}{key}")
            else:
                yield f"{prefix}{key}: {'should not be there' if key in found else MISSING}"
    elif isinstance(found, list) and isinstance(expected, list):
        if len(found) != len(expected):
            yield f"{path or 'list'}: has {len(found)} entries, should have {len(expected)}"
        for index, (left, right) in enumerate(zip(found, expected, strict=False)):
            yield from differences(left, right, tolerance, f"{prefix}{index}")
    else:
        if isinstance(found, float) and isinstance(expected, float):
            agree = math.isclose(found, expected, rel_tol=tolerance, abs_tol=tolerance)
        else:
            agree = found == expected and isinstance(found, bool) == isinstance(expected, bool)
        if not agree:
            yield f"{path or 'value'}: is {reprlib.repr(found)}, should be {reprlib.repr(expected)}"


def require_same(place: str, field: str, found: object, expected: object, tolerance: float = 0.0) -> None:
    if isinstance(found, Record) and found == expected:
        return
    for difference in differences(found, expected, tolerance, field):
        raise VerificationError(place, difference)
