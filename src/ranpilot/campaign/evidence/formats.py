"""The versions of the evidence format. Whatever is read, hashed or compared goes through the one it was stored in."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

from pydantic import ValidationError

from ranpilot.agent.messages import Request
from ranpilot.campaign.evidence import format_1, format_2
from ranpilot.campaign.evidence.differences import MISSING, differences
from ranpilot.campaign.slots import Slot
from ranpilot.errors import VerificationError
from ranpilot.link.metrics import Metrics
from ranpilot.link.outcomes import Action
from ranpilot.link.settings import LinkSettings
from ranpilot.records import Record, explain
from ranpilot.storage.digests import digest

R = TypeVar("R", bound=Record)


def read_json(content: bytes, place: str) -> Any:
    try:
        return json.loads(content)
    except (ValueError, RecursionError):
        raise VerificationError(place, "not JSON") from None


@dataclass(frozen=True)
class Format:
    version: int
    header_files: tuple[str, ...]
    csv_columns: tuple[str, ...] | None = None
    fields: Mapping[str, str] | None = None
    """Each record's stored fields. The format that is being written has no list: it stores all of today's."""
    constants: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)

    def dump(self, value: Any) -> Any:
        """Today's record as the JSON data that this format holds for it."""
        if isinstance(value, list):
            return [self.dump(item) for item in value]
        if isinstance(value, dict):
            return {key: self.dump(item) for key, item in value.items()}
        if not isinstance(value, Record):
            return value
        if self.fields is None:
            return value.plain()
        kind = type(value).__name__
        kept = {name: self.dump(getattr(value, name)) for name in self.fields[kind].split()}
        return {**self.constants.get(kind, {}), **kept}

    def load(self, model: type[R], data: object, place: str) -> R:
        """Return stored data as today's record, and refuse a field that this format did not have.

        A field may be absent, because a campaign that was begun in an earlier format keeps some of its first files.
        """
        try:
            record = model.model_validate(data)
        except ValidationError as error:
            raise VerificationError(place, explain(error)) from None
        if self.fields is not None and data != (expected := self.dump(record)):
            for difference in differences(data, expected):
                if not difference.endswith(MISSING):
                    raise VerificationError(place, difference)
        return record

    def read(self, model: type[R], content: bytes, place: str) -> R:
        return self.load(model, read_json(content, place), place)

    def digest(self, record: Record) -> str:
        return digest(self.dump(record))

    def request_digest(self, request: Request) -> str:
        """Format 1 hashed the messages and the tool, before they were put in the server's form."""
        return digest(self.dump([request.messages, request.tool]) if self.version == 1 else self.dump(request))

    def run_record(
        self, run_id: str, slot: Slot, base: LinkSettings, action: Action, metrics: Metrics
    ) -> dict[str, object]:
        """All that it takes to simulate one run again, and its result."""
        link, measured = self.dump(slot.link(base)), self.dump(metrics)
        return {
            "run_id": run_id,
            "seeds": self.dump(slot.seeds),
            "hidden": self.dump(slot.hidden),
            "link": link,
            "link_sha256": digest(link),
            "action": self.dump(action),
            "metrics": measured,
            "metrics_sha256": digest(measured),
        }


FORMAT_1 = Format(1, format_1.HEADER_FILES, format_1.CSV_COLUMNS, format_1.FIELDS, format_1.CONSTANTS)
FORMAT_2 = Format(2, format_2.HEADER_FILES, format_2.CSV_COLUMNS, format_2.FIELDS, format_2.CONSTANTS)
CURRENT = Format(3, FORMAT_2.header_files)
FORMATS = {item.version: item for item in (FORMAT_1, FORMAT_2, CURRENT)}
