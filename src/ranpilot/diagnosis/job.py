"""Turning the paths that a user gives into the drives that are to be diagnosed."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import NoReturn

from ranpilot.diagnosis.settings import DiagnosisSettings
from ranpilot.drivetest.readers.columns import TableKind
from ranpilot.drivetest.readers.documents import Document
from ranpilot.drivetest.readers.renames import load_renames
from ranpilot.drivetest.readers.sources import DriveSource, Reader
from ranpilot.drivetest.tables import DriveTest
from ranpilot.errors import InputError
from ranpilot.storage.location import Location
from ranpilot.storage.workspace import Workspace
from ranpilot.troubleshoot.scenarios import Scenario, load_scenarios


@dataclass(frozen=True)
class DiagnosisJob:
    sources: list[DriveSource]
    earlier: dict[str, DriveSource] | None
    """With `--before`, the earlier drive of each of the sources, by the source's name."""
    settings: DiagnosisSettings
    unused_files: dict[str, str]
    """The files that were not used, each with the reason."""
    is_one_network: bool
    """This is false for a scenario file, whose drives have nothing to do with each other."""
    name: str = ""

    @classmethod
    def of(
        cls,
        workspace: Workspace,
        drives: str,
        tables: Mapping[TableKind, str | None],
        columns: str | None,
        before: str | None,
        settings: DiagnosisSettings,
    ) -> "DiagnosisJob":
        reader = Reader(load_renames(workspace.locate(columns)) if columns else {})
        given = {kind: workspace.locate(path) for kind, path in tables.items() if path}

        def sources_of(path: str, shared: Mapping[TableKind, Location]) -> tuple[list[DriveSource], dict[str, str]]:
            if path.lower().endswith(".json"):
                return _scenario_sources(workspace.locate(path)), {}
            survey = reader.survey(workspace.locate(path), shared)
            return reader.sources(survey), survey.unused

        sources, unused = sources_of(drives, given)
        earlier = _earlier_sources(reader, workspace.locate(before), given, sources) if before else None
        return cls(
            sources, earlier, settings, unused, not drives.lower().endswith(".json"), workspace.locate(drives).name
        )

    def part(self, sources: list[DriveSource], *, read_here: bool) -> "DiagnosisJob":
        """Return the job for some of the drives.

        With `read_here` it holds their tables, for a worker that has no files.
        """
        names = {source.name for source in sources}
        earlier = self.earlier and {name: item for name, item in self.earlier.items() if name in names}
        if read_here:
            sources = list(map(_already_read, sources))
            earlier = earlier and {name: _already_read(item) for name, item in earlier.items()}
        return replace(self, sources=sources, earlier=earlier)


def _earlier_sources(
    reader: Reader, before: Location, given: Mapping[TableKind, Location], sources: list[DriveSource]
) -> dict[str, DriveSource]:
    """Return each drive's earlier one: the only one there is, or the one of the same name.

    An earlier drive keeps its own cell table if it has one, and otherwise gets today's.
    """
    if before.name.lower().endswith(".json"):
        found = _scenario_sources(before)
    else:
        survey = reader.survey(before, {})
        for drive in survey.drives if "cells" in given else ():
            drive.files.setdefault("cells", [Document(given["cells"])])
        found = reader.sources(survey)
    return {item.name: found[0] for item in sources} if len(found) == 1 else {item.name: item for item in found}


def _fail(message: str) -> NoReturn:
    raise InputError(message)


def _already_read(source: DriveSource) -> DriveSource:
    try:
        return replace(source, load=partial(list, source.load()))
    except InputError as error:
        return replace(source, load=partial(_fail, str(error)))


def _scenario_drive(scenario: Scenario) -> list[tuple[str, DriveTest]]:
    return [(scenario.id, scenario.drive_test())]


def _scenario_sources(location: Location) -> list[DriveSource]:
    """Return a Track A file's scenarios, with their options ignored."""
    return [
        DriveSource(item.id, partial(_scenario_drive, Scenario(item.id, tables=item.tables)))
        for item in load_scenarios(location).scenarios
    ]
