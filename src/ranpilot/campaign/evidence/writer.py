"""The one writer of evidence. It saves as the campaign goes, so that a killed campaign can continue."""

import json
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from typing import Any

from ranpilot.campaign.analysis.rows import rows_by_arm, runs_csv
from ranpilot.campaign.analysis.summary import Summary, summarise
from ranpilot.campaign.contract import Contract
from ranpilot.campaign.decoding import DecodedRuns
from ranpilot.campaign.evidence import folder as files
from ranpilot.campaign.evidence.chain import Chain
from ranpilot.campaign.evidence.events import Finished, SlotOutcomes, Started
from ranpilot.campaign.evidence.formats import CURRENT
from ranpilot.campaign.evidence.header import Header, stored_provider
from ranpilot.campaign.evidence.journal import Journal
from ranpilot.campaign.evidence.ledger import Ledger
from ranpilot.campaign.evidence.migration import migrate_header, other_campaign
from ranpilot.campaign.outcome_tables import Landscape, TableSource
from ranpilot.campaign.slots import Position, Slot
from ranpilot.errors import InputError
from ranpilot.link.engine import Engine
from ranpilot.link.outcomes import OutcomeTable
from ranpilot.storage.digests import canonical_json, deterministic_gzip, readable_json, sha256
from ranpilot.storage.location import Location
from ranpilot.storage.lock import contents

EPISODES_IN_MEMORY = 64


def check_output(folder: Location, contract: Contract) -> None:
    """Refuse any folder but an empty one or an unfinished campaign on the same contract."""
    if folder.kind() == "file":
        raise InputError(f"{folder} is a file; give a folder for --out")
    found = contents(folder)
    if files.MANIFEST in found:
        raise InputError(f"{folder} holds a finished campaign, which is never overwritten; choose another --out")
    if files.CONTRACT in found and not _holds(folder / files.CONTRACT, contract):
        raise InputError(f"{folder} holds an unfinished campaign with another contract; choose another --out")
    ours = set(files.expected_files(contract))
    foreign = [name for name in found if name not in ours and not name.startswith(f"{files.SEGMENTS}/")]
    if foreign or (found and files.CONTRACT not in found):
        raise InputError(f"{folder} is not empty (it holds {(foreign or found)[0]}); choose a new folder for --out")


def _holds(file: Location, contract: Contract) -> bool:
    try:
        return Contract.model_validate(json.loads(file.read())) == contract
    except (ValueError, RecursionError):
        return False


def _settle_header(folder: Location, header: Header) -> Header:
    """Write the header, or make sure that an interrupted run's is for the same campaign and return that one."""
    present, wanted = set(contents(folder)), header.files()
    if files.PROMPT in present and (folder / files.PROMPT).read() != wanted[files.PROMPT]:
        raise other_campaign(folder, files.PROMPT)
    provider = stored_provider(folder)
    if provider and not (
        provider.has_settings(header.provider.settings) and provider.identity == header.provider.identity
    ):
        raise other_campaign(folder, files.PROVIDER)
    if files.ENGINE in present and (folder / files.ENGINE).read() != wanted[files.ENGINE]:
        if not CURRENT.read(Engine, (folder / files.ENGINE).read(), files.ENGINE).draws_like(header.engine):
            raise other_campaign(folder, files.ENGINE)
        outcomes = set(map(files.outcomes_file, range(header.contract.episodes)))
        if not outcomes <= present:
            # No decision precedes the last outcome, so nothing is lost, and the folder never mixes two engines.
            for name in [*outcomes & present, files.ENGINE]:
                (folder / name).remove()
            present.remove(files.ENGINE)
    for name, content in wanted.items():
        if name not in present:
            (folder / name).write(content)
    return Header.read(folder)


class EvidenceWriter:
    """Use inside `sole_writer(folder)`, whose check is `still_mine`. Events go to `journal`."""

    def __init__(self, folder: Location, header: Header, still_mine: Callable[[], None]) -> None:
        check_output(folder, header.contract)
        migrate_header(folder, header)
        self.folder, self.contract, self._still_mine = folder, header.contract, still_mine
        self.header = _settle_header(folder, header)
        self.ledger = Ledger(self.header)
        self._present = set(contents(folder))
        self.journal = Journal(folder, self.ledger)
        self._outcomes = lru_cache(maxsize=EPISODES_IN_MEMORY)(lambda episode: files.read_outcomes(folder, episode))

    def slots_to_store(self) -> list[list[Slot]]:
        """The episodes whose outcomes the folder does not hold yet."""
        return [slots for slots in self.ledger.slots if files.outcomes_file(slots[0].episode) not in self._present]

    def store_outcomes(self, tables: TableSource) -> None:
        for slots in self.slots_to_store():
            name = files.outcomes_file(slots[0].episode)
            self._write_lines(name, (SlotOutcomes(slot=slot, table=tables(slot)).plain() for slot in slots))
            self._present.add(name)

    def table(self, slot: Slot) -> OutcomeTable:
        return self._outcomes(slot.episode)[slot.decision].table

    def store_decoded(self, decoded: DecodedRuns) -> None:
        (self.folder / files.DECODED).write(canonical_json(decoded.plain()))

    def summarise(self) -> tuple[Summary, Landscape]:
        landscape = Landscape.of(self.contract, (map(self.table, slots) for slots in self.ledger.slots))
        decoded = files.read_decoded(self.folder, self.contract)
        return summarise(self.contract, rows_by_arm(self.ledger.rows), landscape, decoded=decoded), landscape

    def finish(self, summary: Summary, report_html: str) -> str:
        """Assemble the folder, the manifest last, and return the manifest's digest."""
        folder, summary_bytes = self.folder, readable_json(summary.plain())
        self._still_mine()
        for episode in range(self.contract.episodes):
            self._write_lines(files.runs_file(episode), self._run_records(episode))
        (folder / files.SUMMARY).write(summary_bytes)
        (folder / files.RUNS_CSV).write(runs_csv(self.ledger.rows))
        (folder / files.REPORT).write(report_html.encode())
        (folder / files.EVENTS).write(map(Chain().extend, self._events(sha256(summary_bytes))))
        (folder / files.SEGMENTS).remove()
        hashes = {name: (folder / name).sha256() for name in files.expected_files(self.contract)}
        manifest = readable_json(files.Manifest(format_version=CURRENT.version, files=hashes).plain())
        self._still_mine()
        (folder / files.MANIFEST).write(manifest)
        return sha256(manifest)

    def _run_records(self, episode: int) -> Iterator[dict[str, object]]:
        for arm in self.contract.arms:
            for row in self.ledger.tracks[episode, arm].rows:
                position, action = Position(arm, episode, row.slot.decision), row.action
                yield self.ledger.run_record(position, action, self.table(row.slot).metrics(action))

    def _events(self, summary_sha256: str) -> Iterator[dict[str, Any]]:
        hashes = {name: (self.folder / name).sha256() for name in CURRENT.header_files}
        yield Started(format_version=CURRENT.version, files=hashes).plain()
        yield from self.journal.steps()
        yield Finished(summary_sha256=summary_sha256).plain()

    def _write_lines(self, name: str, records: Iterable[object]) -> None:
        (self.folder / name).write(deterministic_gzip(b"".join(canonical_json(item) + b"\n" for item in records)))
