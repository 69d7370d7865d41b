"""The writer of evidence. It saves as the campaign goes, so that a killed campaign can be continued."""

import json
from collections.abc import Callable, Iterator
from typing import Any

from ranpilot.campaign.adapter import WorldAdapter
from ranpilot.campaign.analysis.rows import rows_by_arm, runs_csv
from ranpilot.campaign.analysis.summary import Summary
from ranpilot.campaign.contract import Contract
from ranpilot.campaign.evidence import folder as files
from ranpilot.campaign.evidence.chain import Chain
from ranpilot.campaign.evidence.events import Finished, Started
from ranpilot.campaign.evidence.formats import CURRENT, Format
from ranpilot.campaign.evidence.header import Header, stored_provider
from ranpilot.campaign.evidence.journal import Journal
from ranpilot.campaign.evidence.ledger import Ledger
from ranpilot.campaign.evidence.migration import migrate_header
from ranpilot.errors import InputError
from ranpilot.storage.digests import readable_json, sha256
from ranpilot.storage.location import Location
from ranpilot.storage.lock import contents


def header_files(adapter: WorldAdapter[Any], stored_as: Format = CURRENT) -> list[str]:
    """Return the names of all the files that are fixed before the first run."""
    return [*files.HEADER_FILES, *adapter.file_names(stored_as)[0]]


def expected_files(adapter: WorldAdapter[Any], stored_as: Format = CURRENT) -> list[str]:
    """Return the names of all the files of a finished campaign, except the manifest."""
    return sorted([*header_files(adapter, stored_as), *files.RESULT_FILES, *adapter.file_names(stored_as)[1]])


def check_output(folder: Location, adapter: WorldAdapter[Any]) -> None:
    """Raise InputError unless the folder is empty, or holds an unfinished campaign on the same contract."""
    if folder.kind() == "file":
        raise InputError(f"{folder} is a file; give a folder for --out")
    found = contents(folder)
    if files.MANIFEST in found:
        raise InputError(f"{folder} holds a finished campaign, which is never overwritten; choose another --out")
    if files.CONTRACT in found and not _holds(folder / files.CONTRACT, adapter.contract):
        raise InputError(f"{folder} holds an unfinished campaign with another contract; choose another --out")
    ours = set(expected_files(adapter))
    foreign = [name for name in found if name not in ours and not name.startswith(f"{files.SEGMENTS}/")]
    if foreign or (found and files.CONTRACT not in found):
        raise InputError(f"{folder} is not empty (it holds {(foreign or found)[0]}); choose a new folder for --out")


def _holds(file: Location, contract: Contract) -> bool:
    try:
        return contract.model_validate(json.loads(file.read())) == contract
    except (ValueError, RecursionError):
        return False


def _settle_header(folder: Location, header: Header) -> Header:
    """Write the header, or make sure that an interrupted run's is for the same campaign. Return the stored one."""
    present, wanted = set(contents(folder)), header.files()
    if files.PROMPT in present and (folder / files.PROMPT).read() != wanted[files.PROMPT]:
        raise files.other_campaign(folder, files.PROMPT)
    earlier, now = stored_provider(folder), header.provider
    if earlier and not (earlier.has_settings(now.settings) and earlier.identity == now.identity):
        raise files.other_campaign(folder, files.PROVIDER)
    for name, content in wanted.items():
        if name not in present:
            (folder / name).write(content)
    return Header.read(folder, header.contract)


class EvidenceWriter:
    """Opens a new or unfinished folder. Use it inside `sole_writer(folder)`, whose check is `still_mine`."""

    def __init__(
        self, folder: Location, header: Header, adapter: WorldAdapter[Any], still_mine: Callable[[], None]
    ) -> None:
        check_output(folder, adapter)
        migrate_header(folder, header, adapter)
        self.folder, self.adapter, self._still_mine = folder, adapter, still_mine
        self.header = _settle_header(folder, header)
        adapter.settle_header(folder)
        adapter.attach(folder)
        self.ledger = Ledger(self.header, adapter)
        self.journal = Journal(folder, self.ledger)

    def summarise(self) -> Summary:
        return self.adapter.summarise(rows_by_arm(self.ledger.rows))

    def finish(self, summary: Summary, report_html: str) -> str:
        """Assemble the folder, with the manifest last, and return the manifest's SHA-256."""
        folder, summary_bytes = self.folder, readable_json(summary.plain())
        self._still_mine()
        self.adapter.write_files(self.ledger.rows)
        (folder / files.SUMMARY).write(summary_bytes)
        (folder / files.RUNS_CSV).write(runs_csv(self.ledger.rows))
        (folder / files.REPORT).write(report_html.encode())
        (folder / files.EVENTS).write(map(Chain().extend, self._events(sha256(summary_bytes))))
        (folder / files.SEGMENTS).remove()
        hashes = {name: (folder / name).sha256() for name in expected_files(self.adapter)}
        manifest = readable_json(files.Manifest(format_version=CURRENT.version, files=hashes).plain())
        self._still_mine()
        (folder / files.MANIFEST).write(manifest)
        return sha256(manifest)

    def _events(self, summary_sha256: str) -> Iterator[dict[str, Any]]:
        hashes = {name: (self.folder / name).sha256() for name in header_files(self.adapter)}
        yield Started(format_version=CURRENT.version, files=hashes).plain()
        yield from self.journal.steps()
        yield Finished(summary_sha256=summary_sha256).plain()
