"""Tables that pass through spreadsheets."""

import csv
import io
from collections.abc import Iterable, Sequence

from ranpilot.errors import InputError


def decode_text(content: bytes, source: str) -> str:
    """Text in any of the encodings that a spreadsheet saves."""
    from charset_normalizer import from_bytes

    text = from_bytes(content, threshold=1.0, cp_isolation=["utf_8", "utf_16", "cp1252"]).best()
    if text is None:
        raise InputError(f"{source}: not text; save it as UTF-8 CSV")
    return str(text)


def _inert(value: object) -> object:
    is_formula = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{value}" if is_formula else value


def to_csv(header: Sequence[str], rows: Iterable[Sequence[object]]) -> bytes:
    """UTF-8 CSV. Text that would start a formula gets a leading apostrophe; numbers are left alone."""
    buffer = io.StringIO()
    writer = csv.writer(buffer, lineterminator="\n")
    writer.writerow(header)
    writer.writerows(map(_inert, row) for row in rows)
    return buffer.getvalue().encode()
