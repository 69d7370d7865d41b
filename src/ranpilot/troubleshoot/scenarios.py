"""The scenario file. A `Scenario` has no field for the answer, so prediction cannot read it."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ranpilot.drivetest.readers.assemble import assemble
from ranpilot.drivetest.readers.batches import read_together
from ranpilot.drivetest.readers.cell_table import CellTable
from ranpilot.drivetest.readers.columns import TableKind
from ranpilot.drivetest.readers.layout import NoHeaderError
from ranpilot.drivetest.readers.parsing import sheet_from_text
from ranpilot.drivetest.readers.sheet import Sheet
from ranpilot.drivetest.tables import DriveTest
from ranpilot.errors import InputError
from ranpilot.storage.location import Location
from ranpilot.troubleshoot.options import Option, parse_option, split_ids

MAX_FILE_BYTES = 1 << 30
MAX_OPTIONS = 500
READ_TOGETHER = 500
MAX_LABEL_CHARACTERS = 1000
PLACEHOLDER = "Please use the API to access the cloud server to retrieve data"
UNLABELLED = "To be determined"
TABLES: dict[str, TableKind] = {
    "user_plane_data": "drive",
    "network_configuration_data": "cells",
    "signaling_plane_data": "signaling",
    "traffic_data": "traffic",
    "mr_data": "mr",
}
REQUIRED_TABLES = ("user_plane_data", "network_configuration_data")


@dataclass
class Scenario:
    id: str
    question: str = ""
    multiple: bool | None = None
    """Whether several answers are wanted; None where neither the tag nor the question says."""
    labels: dict[str, str] = field(default_factory=dict)
    """Each option's text by its id."""
    tables: dict[str, str] = field(default_factory=dict)
    error: str | None = None
    """Why the scenario cannot be scored, if it cannot."""

    def options(self) -> list[Option]:
        return [parse_option(option_id, label) for option_id, label in self.labels.items()]

    def placeholders(self) -> list[str]:
        return [] if self.error else [name for name, text in self.tables.items() if is_placeholder(text)]

    def drive_test(self, read: Mapping[str, Sheet] | None = None) -> DriveTest:
        """Return the scenario's tables.

        `read` holds those that `read_tables` has parsed already. Raise InputError if they cannot be read.
        """
        if self.error:
            raise InputError(self.error)
        if waiting := self.placeholders():
            raise InputError(f"{waiting[0]} is a placeholder; the tables themselves are needed")
        if "user_plane_data" not in self.tables:
            raise InputError("data.user_plane_data is missing")
        sheets = {}
        for name, text in self.tables.items():
            try:
                sheets[TABLES[name]] = [
                    read[name] if read and name in read else sheet_from_text(text, TABLES[name], name)
                ]
            except NoHeaderError:
                # A table that has lost all its useful columns is as good as absent; other text is no table at all.
                if name == "user_plane_data" or "\n" not in text:
                    raise
        table = CellTable.of(sheets.pop("cells", []), is_strict=False)
        return assemble(sheets, table)


@dataclass
class ScenarioFile:
    scenarios: list[Scenario]
    answers: dict[str, frozenset[str]]
    """The option ids of each labelled scenario."""


def read_tables(scenarios: Sequence[Scenario]) -> Iterator[tuple[Scenario, dict[str, Sheet]]]:
    """Yield each scenario with those of its tables that could be parsed in a batch with others, which is much
    faster.
    """
    for first in range(0, len(scenarios), READ_TOGETHER):
        batch = scenarios[first : first + READ_TOGETHER]
        sheets = {
            name: read_together([item.tables.get(name, "") for item in batch], kind, name)
            for name, kind in TABLES.items()
        }
        for index, scenario in enumerate(batch):
            yield scenario, {name: sheet for name, found in sheets.items() if (sheet := found[index]) is not None}


def is_placeholder(text: str) -> bool:
    return len(text) < 200 and " ".join(text.split()).casefold().startswith(PLACEHOLDER.casefold()[:18])


def _text(value: object) -> str:
    """Return a string or a whole number as printable text, and anything else as empty text."""
    return str(value).strip().encode(errors="replace").decode() if type(value) in (str, int) else ""


def _wants_several(tag: str, question: str) -> bool | None:
    if tag.casefold().startswith(("single", "multi")):
        return tag.casefold().startswith("multi")
    if re.search(r"two to four|several|two or more|2 to 4", question, re.IGNORECASE):
        return True
    return False if "the most appropriate" in question.casefold() else None


def _fill(scenario: Scenario, entry: Any) -> None:
    task, data = (entry.get(key) if isinstance(entry, dict) else None for key in ("task", "data"))
    if not isinstance(task, dict) or not isinstance(options := task.get("options"), list) or not options:
        raise InputError("task.options must be a list of options")
    if len(options) > MAX_OPTIONS:
        raise InputError(f"task.options has more than {MAX_OPTIONS} entries")
    scenario.question = _text(task.get("description"))
    scenario.multiple = _wants_several(_text(entry.get("tag")), scenario.question)
    for number, option in enumerate(options):
        option_id, label = (_text(option.get(key)) if isinstance(option, dict) else "" for key in ("id", "label"))
        if (
            split_ids(option_id) != [option_id]
            or option_id in scenario.labels
            or not 0 < len(label) <= MAX_LABEL_CHARACTERS
        ):
            scenario.error = f"task.options.{number} needs an id of its own and a label"
        else:
            scenario.labels[option_id] = label
    if not isinstance(data, dict):
        raise InputError("data must hold the scenario's tables")
    for name in TABLES:
        if not isinstance(table := data.get(name), str | None):
            raise InputError(f"data.{name} must be text")
        if table and table.strip() not in ("", "-"):
            scenario.tables[name] = table


def parse_scenarios(entries: object, source: str) -> ScenarioFile:
    """Parse a file's entries.

    A malformed scenario keeps its place, with an error. Raise InputError if the whole file is wrong.
    """
    if isinstance(entries, dict) and "scenario_id" in entries:
        entries = [entries]
    if entries == []:
        raise InputError(f"{source}: the list of scenarios is empty")
    if not isinstance(entries, list) or not any(isinstance(e, dict) and {"task", "data"} & set(e) for e in entries):
        raise InputError(
            f"{source}: not a scenario file; expected a JSON list of objects with scenario_id, task and data"
        )
    scenarios, answers = [], {}
    for number, entry in enumerate(entries, 1):
        scenario_id = _text(entry.get("scenario_id")) if isinstance(entry, dict) else ""
        scenario = Scenario(scenario_id or f"entry-{number}", error=None if scenario_id else "scenario_id is missing")
        try:
            _fill(scenario, entry)
        except InputError as error:
            scenario.error = str(error)
        scenarios.append(scenario)
        answer = entry.get("answer") if scenario_id else None
        text = "|".join(map(_text, answer)) if isinstance(answer, list) else _text(answer)
        if text and text.casefold() != UNLABELLED.casefold():
            by_case = {option_id.casefold(): option_id for option_id in scenario.labels}
            answers[scenario.id] = frozenset(by_case.get(part.casefold(), part) for part in split_ids(text))
    (repeated, count), *_ = Counter(scenario.id for scenario in scenarios).most_common(1)
    if count > 1:
        raise InputError(f"{source}: scenario_id {repeated!r} appears {count} times; give each scenario its own")
    return ScenarioFile(scenarios, answers)


def load_scenarios(location: Location) -> ScenarioFile:
    try:
        entries = json.loads(location.read_input(MAX_FILE_BYTES))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{location}: not a JSON scenario file ({error})") from None
    return parse_scenarios(entries, str(location))
