"""Continuing an unfinished campaign that an earlier release began, with every recorded decision kept.

The old events are never rewritten in place. They are upgraded in memory each time that they are read, and are
replaced when the campaign finishes, so a kill at any moment loses nothing.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from ranpilot.campaign.adapter import WorldAdapter
from ranpilot.campaign.contract import AGENT
from ranpilot.campaign.evidence import folder as files
from ranpilot.campaign.evidence.chain import Chain
from ranpilot.campaign.evidence.events import Decision, Run
from ranpilot.campaign.evidence.folder import other_campaign
from ranpilot.campaign.evidence.formats import CURRENT, FORMAT_1, FORMAT_2, FORMATS, Format, read_json
from ranpilot.campaign.evidence.header import Header, stored_provider
from ranpilot.campaign.evidence.ledger import Ledger
from ranpilot.errors import VerificationError
from ranpilot.storage.location import Location
from ranpilot.storage.lock import contents

_FORMAT_1_SEGMENT = re.compile(rf"{files.SEGMENTS}/\d+\.jsonl")
_FORMAT_2_SEGMENT = re.compile(rf"{files.SEGMENTS}/(e\d+-a\d+)-\d+\.jsonl")


def migrate_header(folder: Location, header: Header, adapter: WorldAdapter[Any]) -> None:
    """Bring the header files of an unfinished campaign up to the current format.

    Args:
        folder: The campaign's folder. Nothing is written if it is empty or already current.
        header: This run's header, whose contract is the same as the folder's.
        adapter: The contract's world.
    """
    if not (folder / files.CONTRACT).exists():
        return
    version = read_json((folder / files.CONTRACT).read(), files.CONTRACT).get("format_version")
    if version == FORMAT_1.version and stored_provider(folder) is None:
        _add_request_form(folder, header, adapter)
    if version != CURRENT.version:
        (folder / files.CONTRACT).write(header.files()[files.CONTRACT])


def _add_request_form(folder: Location, header: Header, adapter: WorldAdapter[Any]) -> None:
    """Record this run's form of request, which format 1 did not store, and how many decisions came before it."""
    # If 0.2.0 was killed while it migrated the folder, these are an incomplete copy of the format 1 events.
    for name in filter(_FORMAT_2_SEGMENT.fullmatch, contents(folder)):
        (folder / name).remove()
    if not _chains(folder):
        (folder / files.PROVIDER).remove()
        return
    old = Header.read(folder, header.contract, FORMAT_1)
    if old.prompt != header.prompt:
        raise other_campaign(folder, files.PROMPT)
    was, now = old.provider.identity, header.provider.identity
    # Format 1 recorded a commit for a folder of weights, which is now identified by a longer digest.
    are_comparable = was.revision and now.revision and len(was.revision) == len(now.revision)
    if (was.provider, was.model) != (now.provider, now.model) or (are_comparable and was.revision != now.revision):
        raise other_campaign(folder, files.PROVIDER)
    asked = sum(isinstance(step, Decision) and step.arm == AGENT for _, _, step in _stored_steps(folder, adapter))
    new = replace(old, provider=header.provider.replace(carried_over=asked))
    (folder / files.PROVIDER).write(new.files()[files.PROVIDER])


def _chains(folder: Location) -> list[tuple[Format, list[str]]]:
    """Return the format and the files of each hash chain in the folder, apart from the current format's segments."""
    present = contents(folder)
    if files.EVENTS in present:
        with (folder / files.EVENTS).reader() as lines:
            first = read_json(next(iter(lines), b""), files.EVENTS)
        try:
            return [(FORMATS[first["event"]["format_version"]], [files.EVENTS])]
        except (KeyError, TypeError):
            raise VerificationError(f"{folder}/{files.EVENTS}", "does not begin with a known format") from None
    by_track = defaultdict(list)
    for segment in filter(None, map(_FORMAT_2_SEGMENT.fullmatch, present)):
        by_track[segment[1]].append(segment[0])
    if by_track:
        return [(FORMAT_2, names) for names in by_track.values()]
    names = list(filter(_FORMAT_1_SEGMENT.fullmatch, present))
    return [(FORMAT_1, names)] if names else []


def _stored_steps(folder: Location, adapter: WorldAdapter[Any]) -> Iterator[tuple[str, Format, Decision | Run]]:
    for stored_as, names in _chains(folder):
        chain = Chain()
        for name in names:
            with (folder / name).reader() as lines:
                for place, event in chain.read(lines, f"{folder}/{name}", adapter, stored_as):
                    if isinstance(event, Decision | Run):
                        yield place, stored_as, event


def inherited_steps(folder: Location, ledger: Ledger) -> Iterator[tuple[str, Decision | Run]]:
    """Yield the decisions and runs that are not in the current format's segments, each with its place in a file.

    They come from an earlier format's segments, or from the `events.jsonl` of a campaign that was killed while it
    was finishing. They are in the order of the finished evidence, with the digests of the current format.
    """
    for place, stored_as, step in _stored_steps(folder, ledger.adapter):
        if (step.episode, step.arm) not in ledger.tracks or not 0 <= step.decision < ledger.contract.schedule.decisions:
            raise VerificationError(place, "belongs to no episode and arm of the contract")
        if stored_as is CURRENT:
            yield place, step
        elif isinstance(step, Run):
            yield place, ledger.adapter.upgrade_run(step)
        else:
            request, reply = step.attempt.request, step.attempt.reply
            request_sha256 = CURRENT.request_digest(request) if request else step.request_sha256
            yield place, step.replace(request_sha256=request_sha256, reply_sha256=reply and CURRENT.digest(reply))
