"""The events of an unfinished campaign: immutable files in `segments/`, with a hash chain for each track.

A file is named for its track and its place in it, so tracks can be saved from several threads in any order, and the
sorted names give the one order of the finished evidence.
"""

import heapq
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from ranpilot.campaign.contract import AGENT
from ranpilot.campaign.evidence import folder as files
from ranpilot.campaign.evidence.chain import Chain
from ranpilot.campaign.evidence.events import Decision, Run
from ranpilot.campaign.evidence.formats import CURRENT
from ranpilot.campaign.evidence.ledger import Ledger, Track
from ranpilot.campaign.evidence.migration import inherited_steps
from ranpilot.errors import StorageError, VerificationError
from ranpilot.storage.location import Location
from ranpilot.storage.lock import contents

SEGMENT_NAME = re.compile(rf"{files.SEGMENTS}/(e\d+-a\d+-v{CURRENT.version})-\d+\.jsonl")


@dataclass
class _TrackFiles:
    track: Track
    prefix: str
    chain: Chain = field(default_factory=Chain)
    saved: list[str] = field(default_factory=list)
    unsaved: list[bytes] = field(default_factory=list)


class Journal:
    """Writes the events of a running campaign."""

    def __init__(self, folder: Location, ledger: Ledger) -> None:
        """Check the events that the folder already holds, and add them to the ledger."""
        self._folder, self._ledger, arms = folder, ledger, ledger.contract.arms
        self._costly_arms = {AGENT} | {item.name for item in ledger.contract.comparators if item.is_custom}
        self._tracks = {
            (episode, arm): _TrackFiles(track, f"e{episode:05d}-a{arms.index(arm):02d}-v{CURRENT.version}")
            for (episode, arm), track in ledger.tracks.items()
        }
        if (folder / files.EVENTS).exists():
            (folder / files.SEGMENTS).remove()  # The assembled file holds every event.
        for place, step in inherited_steps(folder, ledger):
            ledger.tracks[step.episode, step.arm].apply(step, place)
        by_prefix = {item.prefix: item for item in self._tracks.values()}
        for segment in filter(None, map(SEGMENT_NAME.fullmatch, contents(folder))):
            name = segment[0]
            if (item := by_prefix.get(segment[1])) is None:
                raise VerificationError(f"{folder}/{name}", "belongs to no episode and arm of the contract")
            for place, event in item.chain.read(
                (folder / name).read().splitlines(), f"{folder}/{name}", ledger.adapter
            ):
                item.track.apply(event, place)
            item.saved.append(name)

    def save(self, event: Decision | Run) -> None:
        """Store an event that its track has just taken.

        A decision of a model or of a user's code is written at once. Other events can be worked out again, so they
        are written with the next such decision or at the end of the episode.
        """
        item = self._tracks[event.episode, event.arm]
        item.unsaved.append(item.chain.extend(event.plain()))
        if item.track.position is None or (isinstance(event, Decision) and event.arm in self._costly_arms):
            self._write(item)

    def _write(self, item: _TrackFiles) -> None:
        name, content = f"{files.SEGMENTS}/{item.prefix}-{len(item.saved):04d}.jsonl", b"".join(item.unsaved)
        try:
            (self._folder / name).write(content, exclusive=True)
        except FileExistsError:
            raise StorageError(f"another run is writing {self._folder}; this one has stopped") from None
        item.saved.append(name)
        item.unsaved = []

    def steps(self) -> Iterator[dict[str, Any]]:
        """Yield every saved decision and run as JSON data, in the order of the finished evidence."""
        order = {track: number for number, track in enumerate(self._tracks)}
        inherited = (step.plain() for _, step in inherited_steps(self._folder, self._ledger))
        own = (
            json.loads(line)["event"]
            for item in self._tracks.values()
            for name in item.saved
            for line in (self._folder / name).read().splitlines()
        )
        return heapq.merge(inherited, own, key=lambda step: order[step["episode"], step["arm"]])
