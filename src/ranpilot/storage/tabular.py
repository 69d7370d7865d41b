"""Reading and writing tables that people open in spreadsheets."""

import csv
import io
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

from bs4.dammit import UnicodeDammit

if TYPE_CHECKING:
    import pandas as pd

_ENCODINGS = ["utf-8", "windows-1252"]


def decode_text(content: bytes) -> str:
    """Text as spreadsheets save it: what its byte-order mark says, else UTF-8, else Windows-1252."""
    return UnicodeDammit(content, user_encodings=_ENCODINGS).unicode_markup or ""


def text_encoding(content: bytes) -> str:
    """The encoding in which `decode_text` reads this."""
    return UnicodeDammit(content, user_encodings=_ENCODINGS).original_encoding or "utf-8"


def _inert(value: object) -> object:
    is_formula = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{value}" if is_formula else value


def to_csv(header: Sequence[str], rows: Iterable[Sequence[object]]) -> bytes:
    """Return a table as UTF-8 CSV. Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    buffer = io.StringIO()
    writer = csv.writer(buffer, lineterminator="\n")
    writer.writerow(header)
    writer.writerows(map(_inert, row) for row in rows)
    return buffer.getvalue().encode()


def _rows(frame: "pd.DataFrame") -> Iterable[Sequence[object]]:
    return frame.astype(object).where(frame.notna(), None).itertuples(index=False, name=None)


def frame_csv(frame: "pd.DataFrame") -> bytes:
    return to_csv(list(frame.columns), _rows(frame))


def to_workbook(sheets: Mapping[str, "pd.DataFrame"]) -> bytes:
    """Return tables as an Excel workbook, in which no text becomes a formula or a link."""
    import xlsxwriter

    buffer, options = io.BytesIO(), {"in_memory": True, "strings_to_formulas": False, "strings_to_urls": False}
    with xlsxwriter.Workbook(buffer, options) as workbook:
        bold = workbook.add_format({"bold": True, "bottom": 1})
        for title, frame in sheets.items():
            sheet = workbook.add_worksheet(title)
            sheet.add_write_handler(
                str, xlsxwriter.worksheet.Worksheet.write_string
            )  # Otherwise {=1+1} would be a formula.
            sheet.write_row(0, 0, frame.columns, bold)
            for number, row in enumerate(_rows(frame), 1):
                sheet.write_row(number, 0, row)
            sheet.freeze_panes(1, 0)
            sheet.autofilter(0, 0, len(frame), len(frame.columns) - 1)
            for number, name in enumerate(frame):
                longest = max([len(str(name)) + 3, *(len(str(value)) for value in frame[name].head(50))])
                sheet.set_column(number, number, min(longest + 1, 60))
    return buffer.getvalue()
