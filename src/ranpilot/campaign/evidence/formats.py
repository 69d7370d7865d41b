"""The versions of the evidence format. Whatever is read, hashed or compared goes through the one it was stored in."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

from pydantic import ValidationError

from ranpilot.agent.messages import Request
from ranpilot.campaign.evidence import format_1, format_2
from ranpilot.campaign.evidence.differences import MISSING, differences
from ranpilot.errors import VerificationError
from ranpilot.records import Record, explain
from ranpilot.storage.digests import digest

R = TypeVar("R", bound=Record)


def read_json(content: bytes, place: str) -> Any:
    """Parse stored JSON. Raise VerificationError, naming the place, if it is none."""
    try:
        return json.loads(content)
    except (ValueError, RecursionError):
        raise VerificationError(place, "not JSON") from None


@dataclass(frozen=True)
class Format:
    """One version of the evidence format."""

    version: int
    csv_columns: tuple[str, ...] | None = None
    fields: Mapping[str, str] | None = None
    """The stored fields of each class of record. The current format has no list, since it stores them all."""
    constants: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)

    def dump(self, value: Any) -> Any:
        """Return a record as the JSON data that this format stores for it."""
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
        self.require_known_fields(data, record, place)
        return record

    def require_known_fields(self, data: object, record: Record, place: str) -> None:
        """Raise VerificationError if the data that a record was read from has a field that this format lacks."""
        if self.fields is None:
            return
        if type(record).__name__ not in self.fields:
            raise VerificationError(place, f"is not of format {self.version}")
        if data != (expected := self.dump(record)):
            for difference in differences(data, expected):
                if not difference.endswith(MISSING):
                    raise VerificationError(place, difference)

    def read(self, model: type[R], content: bytes, place: str) -> R:
        return self.load(model, read_json(content, place), place)

    def digest(self, record: Record) -> str:
        return digest(self.dump(record))

    def request_digest(self, request: Request) -> str:
        """Return a request's digest. Format 1 hashed the messages and the tool, before they were put in a form."""
        return digest(self.dump([request.messages, request.tool]) if self.version == 1 else self.dump(request))


FORMAT_1 = Format(1, format_1.CSV_COLUMNS, format_1.FIELDS, format_1.CONSTANTS)
FORMAT_2 = Format(2, format_2.CSV_COLUMNS, format_2.FIELDS, format_2.CONSTANTS)
CURRENT = Format(3)
FORMATS = {item.version: item for item in (FORMAT_1, FORMAT_2, CURRENT)}
