"""Events as lines of JSON, in which each line's hash covers the line before it."""

from collections.abc import Iterable, Iterator
from typing import Any

from ranpilot.campaign.adapter import WorldAdapter
from ranpilot.campaign.evidence.events import Event, Finished, Started
from ranpilot.campaign.evidence.formats import CURRENT, Format, read_json
from ranpilot.errors import VerificationError
from ranpilot.storage.digests import canonical_json, digest

GENESIS = "0" * 64
LINE_KEYS = {"sequence", "previous_sha256", "event", "sha256"}


class Chain:
    """A hash chain that is being written or read."""

    def __init__(self) -> None:
        self.length, self.head = 0, GENESIS

    def extend(self, event: dict[str, Any]) -> bytes:
        """Add an event, and return its line."""
        body = {"sequence": self.length, "previous_sha256": self.head, "event": event}
        self.length, self.head = self.length + 1, digest(body)
        return canonical_json({**body, "sha256": self.head}) + b"\n"

    def read(
        self, lines: Iterable[bytes], filename: str, adapter: WorldAdapter[Any], stored_as: Format = CURRENT
    ) -> Iterator[tuple[str, Event]]:
        """Check each line's hash, and yield its place in the file with its event."""
        types: list[type[Event]] = [Started, adapter.decision_type, adapter.run_type, Finished]
        kinds = {kind.model_fields["kind"].default: kind for kind in types}
        for number, line in enumerate(lines, 1):
            place = f"{filename} line {number}"
            data = read_json(line, place)
            if not isinstance(data, dict) or set(data) != LINE_KEYS or not isinstance(data["event"], dict):
                raise VerificationError(place, f"must hold exactly {', '.join(sorted(LINE_KEYS))}")
            if (data["sequence"], data["previous_sha256"]) != (self.length, self.head):
                raise VerificationError(place, "previous_sha256: does not continue the chain")
            if (kind := kinds.get(str(data["event"].get("kind")))) is None:
                raise VerificationError(place, f"kind: must be one of {', '.join(kinds)}")
            event, sha256 = stored_as.load(kind, data["event"], place), data.pop("sha256")
            if sha256 != digest(data):
                raise VerificationError(place, "sha256: does not match the event")
            self.length, self.head = self.length + 1, sha256
            yield place, event
