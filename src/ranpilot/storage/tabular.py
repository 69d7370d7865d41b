"""Reading and writing tables that people open in spreadsheets."""

import csv
import io
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

import chardet

if TYPE_CHECKING:
    import pandas as pd

_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "cp1252", "gb18030"]


def text_encoding(content: bytes) -> str:
    """Return the encoding of text that a spreadsheet or a logger saved: UTF-8, UTF-16, Windows-1252 or GBK."""
    return chardet.detect(content, include_encodings=_ENCODINGS, max_bytes=1 << 20)["encoding"] or "utf-8"


def decode_text(content: bytes) -> str:
    """Return such text as a string."""
    return content.decode(text_encoding(content), errors="replace")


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
