"""The report as an Excel workbook, with titles in words."""

import pandas as pd

from ranpilot.report.diagnosis.contents import Contents
from ranpilot.report.diagnosis.words import in_words
from ranpilot.storage.tabular import to_workbook

SHOWN_WHEN_EMPTY = ("kpis", "spots", "drives", "problems", "changes", "audit")
NAMES_IN_WORDS = ("cause", "primary_cause", "traffic", "finding")
"""The columns whose values are shown in words.

`parameter` is not one, so that `whatif` can read the sheet of changes.
"""


def _readable(name: str, frame: pd.DataFrame) -> pd.DataFrame:
    if name == "drives":
        frame = frame.sort_values("rank", na_position="first")
    if name == "review":  # These changes have been made, so `whatif` must not take them for a list.
        frame = frame.rename(columns={"parameter": "setting", "present": "before", "proposed": "now"})
    worded = {column: frame[column].map(in_words, na_action="ignore") for column in NAMES_IN_WORDS if column in frame}
    worded |= {
        str(column): values.map({True: "yes", False: "no"}) for column, values in frame.select_dtypes(bool).items()
    }
    if len(frame) and name != "changes":
        frame = frame.loc[:, frame.astype("string").fillna("").ne("").any()]
    return frame.assign(**{column: values for column, values in worded.items() if column in frame}).rename(
        columns=in_words
    )


def to_excel(contents: Contents) -> bytes:
    """Return the workbook: the summary, and then a sheet for each table."""
    sheets = {"Summary": pd.DataFrame(list(contents.summary.items()), columns=["Drive test report", "Summary"])}
    for name, frame in contents.frames.items():
        if len(frame) or name in SHOWN_WHEN_EMPTY:
            sheets["KPIs" if name == "kpis" else name.title()] = _readable(name, frame)
    return to_workbook(sheets)
