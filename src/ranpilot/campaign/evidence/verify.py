"""Checking evidence against itself, with no simulation and none of a user's code."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

from pydantic import ValidationError

from ranpilot.campaign.adapter import AdapterFor, WorldAdapter
from ranpilot.campaign.analysis.rows import RunRow, rows_by_arm, runs_csv
from ranpilot.campaign.analysis.summary import Summary, ranked
from ranpilot.campaign.evidence import folder as files
from ranpilot.campaign.evidence.chain import Chain
from ranpilot.campaign.evidence.differences import require_same
from ranpilot.campaign.evidence.events import Decision, Event
from ranpilot.campaign.evidence.formats import CURRENT, FORMATS, Format, read_json
from ranpilot.campaign.evidence.header import Header
from ranpilot.campaign.evidence.ledger import Ledger
from ranpilot.campaign.evidence.writer import expected_files, header_files
from ranpilot.errors import InputError, VerificationError
from ranpilot.records import explain
from ranpilot.storage.digests import readable_json, sha256
from ranpilot.storage.location import Location
from ranpilot.storage.lock import LEASES, LOCK

SUMMARY_TOLERANCE = 1e-9


@dataclass(frozen=True)
class Evidence:
    """A campaign that has passed verification."""

    folder: Location
    format: Format
    header: Header
    adapter: WorldAdapter[Any]
    rows: list[RunRow]
    summary: Summary
    manifest_sha256: str

    def events(self) -> Iterator[tuple[str, Event]]:
        """Read the events again, each with its place in the file."""
        return _read_events(self.folder, self.adapter, self.format)

    def decisions(self) -> Iterator[Decision]:
        """Read every arm's decisions again."""
        return (event for _, event in self.events() if isinstance(event, Decision))


def _read_events(folder: Location, adapter: WorldAdapter[Any], stored_as: Format) -> Iterator[tuple[str, Event]]:
    with (folder / files.EVENTS).reader() as lines:
        yield from Chain().read(lines, files.EVENTS, adapter, stored_as)


def verify_with(adapter_for: AdapterFor, folder: Location, expected_manifest_sha256: str | None = None) -> Evidence:
    """Verify a finished campaign. Raise VerificationError at the first file and field that disagree."""
    manifest, manifest_sha256 = _check_files(folder)
    if expected_manifest_sha256 and expected_manifest_sha256.strip().lower() != manifest_sha256:
        raise VerificationError(files.MANIFEST, f"its digest is {manifest_sha256}, not the one given")
    stored_as, terms = FORMATS[manifest.format_version], read_json((folder / files.CONTRACT).read(), files.CONTRACT)
    try:
        adapter = adapter_for(terms)
    except ValidationError as error:
        raise VerificationError(files.CONTRACT, explain(error)) from None
    stored_as.require_known_fields(terms, adapter.contract, files.CONTRACT)
    _require_exactly(set(manifest.files), set(expected_files(adapter, stored_as)), "the contract calls for")
    header = Header.read(folder, adapter.contract, stored_as)
    adapter.attach(folder, stored_as)
    ledger = Ledger(header, adapter, stored_as)
    for place, event in _read_events(folder, adapter, stored_as):
        ledger.apply(event, place)
        if event is ledger.started:
            hashes = {name: manifest.files[name] for name in header_files(adapter, stored_as)}
            require_same(place, "files", ledger.started.files, hashes)
    if ledger.finished is None:
        raise VerificationError(files.EVENTS, "ends before the campaign does")
    rows = ledger.rows
    adapter.check_files(rows)
    summary = adapter.summarise(rows_by_arm(rows))
    stored = read_json((folder / files.SUMMARY).read(), files.SUMMARY)
    as_stored = ranked(summary, ranks_pure_fallback=stored_as.version < 3)
    require_same(files.SUMMARY, "", stored, stored_as.dump(as_stored), SUMMARY_TOLERANCE)
    if ledger.finished.summary_sha256 != manifest.files[files.SUMMARY]:
        raise VerificationError(files.SUMMARY, f"is not the one whose hash ends {files.EVENTS}")
    lines = zip_longest(
        (folder / files.RUNS_CSV).read().splitlines(), runs_csv(rows, stored_as.csv_columns).splitlines()
    )
    for number, (found, expected) in enumerate(lines, 1):
        if found != expected:
            raise VerificationError(f"{files.RUNS_CSV} line {number}", "does not follow from the events")
    return Evidence(folder, stored_as, header, adapter, rows, summary, manifest_sha256)


def _require_exactly(found: set[str], wanted: set[str], authority: str) -> None:
    for name in sorted(found ^ wanted):
        raise VerificationError(name, f"is missing, but {authority} it" if name in wanted else "is an extra file")


def _check_files(folder: Location) -> tuple[files.Manifest, str]:
    """Check every file against the manifest, and return the manifest with its own SHA-256."""
    if folder.kind() != "directory":
        raise InputError(f"{folder}: no such folder; give a campaign's output folder")
    present = {name for name in folder.files() if folder.is_local or not re.fullmatch(rf"{LEASES}/\d+", name)} - {LOCK}
    if files.MANIFEST not in present:
        fix = "; if the campaign was interrupted, run it again with this --out" if files.CONTRACT in present else ""
        raise VerificationError(files.MANIFEST, f"is missing{fix}")
    content = (folder / files.MANIFEST).read()
    data = read_json(content, files.MANIFEST)
    version = data.get("format_version") if isinstance(data, dict) else None
    if type(version) is not int or version not in FORMATS:
        is_newer = type(version) is int and version > CURRENT.version
        problem = f"{version} is newer than this ranpilot; upgrade it" if is_newer else "is none that ranpilot writes"
        raise VerificationError(files.MANIFEST, f"format_version: {problem}")
    stored_as = FORMATS[version]
    manifest = stored_as.load(files.Manifest, data, files.MANIFEST)
    _require_exactly(present - {files.MANIFEST}, set(manifest.files), "the manifest lists")
    for name, expected in manifest.files.items():
        if (folder / name).sha256() != expected:
            raise VerificationError(name, f"has changed: its SHA-256 is not the one in {files.MANIFEST}")
    _require_exactly(present & set(files.HEADER_FILES), set(files.HEADER_FILES), "every campaign has")
    if content != readable_json(stored_as.dump(manifest.replace(files=dict(sorted(manifest.files.items()))))):
        raise VerificationError(files.MANIFEST, "has changed: it is not laid out as ranpilot writes it")
    return manifest, sha256(content)
