"""Writing a diagnosis's report to a folder."""

import re

from ranpilot.report.diagnosis.contents import Contents
from ranpilot.report.diagnosis.geojson import to_geojson
from ranpilot.report.diagnosis.html import to_html
from ranpilot.report.diagnosis.kml import to_kml
from ranpilot.report.diagnosis.workbook import to_excel
from ranpilot.storage.digests import readable_json
from ranpilot.storage.location import Location
from ranpilot.storage.outputs import WRITTEN, write_outputs
from ranpilot.storage.tabular import frame_csv

REPORT = "report.html"
_FORMAT_1_FILES = (REPORT, "problems.csv", "changes.csv", "drive.kml", "diagnosis.json")


def _set_aside_format_1(folder: Location) -> None:
    """Move the files of format 1 into a folder of their own.

    That format kept no record of what was written, so any of their files may have been edited."""
    marker = folder / _FORMAT_1_FILES[-1]
    if (
        (folder / WRITTEN).exists()
        or marker.kind() != "file"
        or not re.search(rb'"format_version": 1\b', marker.read())
    ):
        return
    for name in _FORMAT_1_FILES:
        if (folder / name).exists() and not (folder / "format-1" / name).exists():
            (folder / name).move(folder / "format-1" / name)


def write_diagnosis(folder: Location, contents: Contents, *, with_samples: bool = False) -> list[Location]:
    """Write the report's files and return them, with the page last."""
    conclusion = contents.conclusion
    frames = contents.frames | {"bins": contents.bins_frame} | ({"samples": contents.samples} if with_samples else {})
    files = {
        "diagnosis.json": readable_json([diagnosis.plain() for diagnosis in conclusion.diagnoses]),
        "plan.json": readable_json(conclusion.plan.plain()),
        **{f"{name}.csv": frame_csv(frame) for name, frame in frames.items()},
        "report.xlsx": to_excel(contents),
        "drive.kml": to_kml(contents),
        "drive.geojson": to_geojson(contents),
        REPORT: to_html(contents),
    }
    _set_aside_format_1(folder)
    return write_outputs(folder, files, optional=["samples.csv"])
