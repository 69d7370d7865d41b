"""The link's own files in an evidence folder."""

import gzip
import io
import zlib
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from ranpilot.campaign.analysis.rows import RunRow
from ranpilot.campaign.evidence import format_1
from ranpilot.campaign.evidence.differences import require_same
from ranpilot.campaign.evidence.events import Position
from ranpilot.campaign.evidence.folder import other_campaign
from ranpilot.campaign.evidence.formats import CURRENT, FORMAT_1, Format, read_json
from ranpilot.errors import VerificationError
from ranpilot.link.engine import Engine
from ranpilot.link.metrics import Metrics
from ranpilot.link.outcomes import Action, OutcomeTable
from ranpilot.storage.digests import canonical_json, deterministic_gzip, digest
from ranpilot.storage.location import Location
from ranpilot.storage.lock import contents
from ranpilot.worlds.link.contract import LinkContract
from ranpilot.worlds.link.decoding import DecodedRuns
from ranpilot.worlds.link.landscape import Landscape, TableSource
from ranpilot.worlds.link.records import SlotOutcomes
from ranpilot.worlds.link.slots import Slot

POLICIES, ENGINE, DECODED = "policies.json", "engine.json", "decoded.json"
MAX_UNPACKED_BYTES = 1 << 29
EPISODES_IN_MEMORY = 64


def outcomes_file(episode: int) -> str:
    return f"outcomes/episode-{episode:04d}.jsonl.gz"


def runs_file(episode: int) -> str:
    return f"runs/episode-{episode:04d}.jsonl.gz"


def file_names(contract: LinkContract, stored_as: Format) -> tuple[list[str], list[str]]:
    """Return the names of the link's header files, and those of its other files."""
    by_episode = [name(episode) for name in (outcomes_file, runs_file) for episode in range(contract.episodes)]
    return [POLICIES] * (stored_as is not FORMAT_1) + [ENGINE], by_episode + [DECODED] * contract.uses_decoder


def settle_engine(folder: Location, engine: Engine, episodes: int) -> None:
    """Make sure that an interrupted run drew the same channels, and that the folder never mixes two engines."""
    if not (folder / ENGINE).exists() or (stored := CURRENT.read(Engine, (folder / ENGINE).read(), ENGINE)) == engine:
        return
    if not stored.draws_like(engine):
        raise other_campaign(folder, ENGINE)
    present, outcomes = set(contents(folder)), set(map(outcomes_file, range(episodes)))
    if not outcomes <= present:
        # No decision is made before the last outcome is stored, so nothing is lost.
        for name in [*outcomes & present, ENGINE]:
            (folder / name).remove()


class LinkFiles:
    """Reads and writes the link's files of one folder."""

    def __init__(self, folder: Location, contract: LinkContract, slots: list[list[Slot]], stored_as: Format) -> None:
        self.folder, self._contract, self._slots, self.format = folder, contract, slots, stored_as
        self.engine = stored_as.read(Engine, (folder / ENGINE).read(), ENGINE)
        self.policies = self._read_policies()
        """What the model is told about each policy."""
        self._tables = lru_cache(maxsize=EPISODES_IN_MEMORY)(self._read_outcomes)
        self._values: dict[int, NDArray[np.float64]] = {}

    def _read_policies(self) -> dict[str, str]:
        names = self._contract.actions.policies
        if self.format is FORMAT_1:
            return {name: format_1.POLICIES.get(name, format_1.CUSTOM_POLICY) for name in names}
        policies = read_json((self.folder / POLICIES).read(), POLICIES)
        if not isinstance(policies, dict) or [n for n, text in policies.items() if isinstance(text, str)] != names:
            raise VerificationError(POLICIES, "must describe the contract's policies, in their order")
        return policies

    def _read_lines(self, name: str) -> list[bytes]:
        try:
            content = gzip.GzipFile(fileobj=io.BytesIO((self.folder / name).read())).read(MAX_UNPACKED_BYTES + 1)
        except (gzip.BadGzipFile, EOFError, zlib.error):
            raise VerificationError(name, "not a whole gzip file") from None
        if len(content) > MAX_UNPACKED_BYTES:
            raise VerificationError(name, f"unpacks to more than {MAX_UNPACKED_BYTES >> 20} MiB")
        return content.splitlines()

    def _write_lines(self, name: str, records: Iterable[object]) -> None:
        (self.folder / name).write(deterministic_gzip(b"".join(canonical_json(item) + b"\n" for item in records)))

    def _read_outcomes(self, episode: int) -> list[OutcomeTable]:
        name, grid, tables = outcomes_file(episode), self._contract.actions.grid(), []
        lines = self._read_lines(name)
        require_same(name, "lines", len(lines), len(self._slots[episode]))
        for number, (line, slot) in enumerate(zip(lines, self._slots[episode], strict=True), 1):
            item = self.format.read(SlotOutcomes, line, place := f"{name} line {number}")
            require_same(place, "slot", item.slot, slot)
            if [outcome.action for outcome in item.table.outcomes] != grid:
                raise VerificationError(place, "table.outcomes: are not the contract's actions")
            tables.append(item.table)
        self._values[episode] = Landscape.episode_values(tables)
        return tables

    def table(self, slot: Slot) -> OutcomeTable:
        """Return the stored outcomes of one of the contract's own slots."""
        return self._tables(slot.episode)[slot.decision]

    def landscape(self) -> Landscape:
        """Return all the stored outcomes."""
        episodes = range(self._contract.episodes)
        for episode in set(episodes) - set(self._values):
            self._tables(episode)
        return Landscape(self._contract.actions.grid(), np.stack([self._values[episode] for episode in episodes]))

    def episodes_to_store(self) -> list[list[Slot]]:
        """Return the slots of the episodes whose outcomes the folder does not hold yet."""
        present = set(contents(self.folder))
        return [slots for episode, slots in enumerate(self._slots) if outcomes_file(episode) not in present]

    def store_outcomes(self, tables: TableSource) -> None:
        for slots in self.episodes_to_store():
            lines = (SlotOutcomes(slot=slot, table=tables(slot)).plain() for slot in slots)
            self._write_lines(outcomes_file(slots[0].episode), lines)

    def store_decoded(self, decoded: DecodedRuns) -> None:
        (self.folder / DECODED).write(canonical_json(decoded.plain()))

    def decoded(self) -> DecodedRuns | None:
        """Return the decoder's results, if the contract uses it."""
        if not self._contract.uses_decoder:
            return None
        return self.format.read(DecodedRuns, (self.folder / DECODED).read(), DECODED)

    def run_record(self, position: Position, action: Action, metrics: Metrics) -> dict[str, object]:
        """Return all that is needed to simulate one run again, with its result."""
        slot, dump = self._slots[position.episode][position.decision], self.format.dump
        link, measured = dump(slot.link(self._contract.link)), dump(metrics)
        return {
            "run_id": position.run_id,
            "seeds": dump(slot.seeds),
            "hidden": dump(slot.hidden),
            "link": link,
            "link_sha256": digest(link),
            "action": dump(action),
            "metrics": measured,
            "metrics_sha256": digest(measured),
        }

    def _records_by_file(self, rows: Sequence[RunRow]) -> Iterable[tuple[str, list[dict[str, object]]]]:
        for episode, runs in groupby(rows, lambda row: row.episode):
            tables = self._tables(episode)
            yield (
                runs_file(episode),
                [
                    self.run_record(
                        Position(row.arm, episode, row.decision), row.action, tables[row.decision].metrics(row.action)
                    )
                    for row in runs
                ],
            )

    def write_run_records(self, rows: Sequence[RunRow]) -> None:
        for name, records in self._records_by_file(rows):
            self._write_lines(name, records)

    def check_run_records(self, rows: Sequence[RunRow]) -> None:
        """Raise VerificationError unless the files in `runs/` hold exactly these runs."""
        for name, records in self._records_by_file(rows):
            lines = self._read_lines(name)
            require_same(name, "lines", len(lines), len(records))
            for number, (line, expected) in enumerate(zip(lines, records, strict=True), 1):
                if (found := read_json(line, place := f"{name} line {number}")) != expected:
                    require_same(place, "", found, expected)
