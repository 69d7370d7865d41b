"""The files of an evidence folder."""

from ranpilot.errors import InputError
from ranpilot.records import Record
from ranpilot.storage.location import Location

CONTRACT, PROMPT, PROVIDER = "contract.json", "prompt.md", "provider.json"
EVENTS, SUMMARY, RUNS_CSV, REPORT, MANIFEST = "events.jsonl", "summary.json", "runs.csv", "report.html", "manifest.json"
SEGMENTS = "segments"
HEADER_FILES = (CONTRACT, PROMPT, PROVIDER)
"""The files that every campaign fixes before its first run. A world may add its own."""
RESULT_FILES = (EVENTS, SUMMARY, RUNS_CSV, REPORT)


class Manifest(Record):
    """The file that is written last, and that marks a campaign as finished."""

    format_version: int
    files: dict[str, str]
    """The SHA-256 of every other file, by its relative path."""


def other_campaign(folder: Location, name: str) -> InputError:
    """Return the error for a folder whose header file `name` differs from what this run would write."""
    return InputError(
        f"{folder} holds an unfinished campaign with another {name.partition('.')[0]} (see its {name}); "
        "run it again as it was, or choose another --out"
    )
