"""Reading and writing tables that people open in spreadsheets."""

import csv
import io
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

import chardet

if TYPE_CHECKING:
    import pandas as pd

_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "cp1252", "gb18030"]
WIDEST_COLUMN, PAGE_WIDTH, LINE_POINTS = 50, 200, 15
"""The first two are in characters."""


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


def _column_widths(frame: "pd.DataFrame") -> list[int]:
    widest, widths = WIDEST_COLUMN * (2 if len(frame.columns) <= 2 else 1), []
    for name, values in frame.head(200).items():
        lengths = [*(len(word) + 3 for word in str(name).split()), *(len(str(value)) for value in values.dropna())]
        widths.append(min(max(lengths) + 2, widest))
    return widths


def to_workbook(sheets: Mapping[str, "pd.DataFrame"]) -> bytes:
    """Return tables as an Excel workbook, in which text wraps and never becomes a formula or a link."""
    import xlsxwriter

    buffer, options = io.BytesIO(), {"in_memory": True, "strings_to_formulas": False, "strings_to_urls": False}
    with xlsxwriter.Workbook(buffer, options) as workbook:
        style = {"text_wrap": True, "valign": "top", "align": "left", "bottom": 1, "border_color": "#DDE2E8"}
        head, body = workbook.add_format(style | {"bold": True, "bg_color": "#F3F5F8"}), workbook.add_format(style)
        for title, frame in sheets.items():
            sheet, widths = workbook.add_worksheet(title), _column_widths(frame)
            sheet.add_write_handler(str, xlsxwriter.worksheet.Worksheet.write_string)  # Or {=1+1} would be a formula.
            for number, row in enumerate([list(frame.columns), *_rows(frame)]):
                sheet.write_row(number, 0, row, body if number else head)
                # Not every spreadsheet program fits a row's height to its wrapped text.
                long = ((text, width) for text, width in zip(row, widths, strict=True) if len(str(text)) > width - 2)
                if (
                    lines := max((len(textwrap.wrap(str(text)[:2000], width - 2)) for text, width in long), default=1)
                ) > 1:
                    sheet.set_row(number, min(LINE_POINTS * lines, 400))
            for number, width in enumerate(widths):
                sheet.set_column(number, number, width)
            sheet.freeze_panes(1, 0)
            sheet.repeat_rows(0)
            sheet.set_landscape()
            sheet.fit_to_pages(1 + sum(widths) // PAGE_WIDTH, 0)
            if len(widths) > 2:
                sheet.autofilter(0, 0, len(frame), len(widths) - 1)
    return buffer.getvalue()
