"""The JSON schemas of tools: making one from a Pydantic class, listing its values, and reversing its options."""

import itertools
import json
import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from pydantic import BaseModel

from ranpilot.agent.messages import ToolSpec

MAX_LISTED_VALUES = 4096
MAX_EXAMPLES = 4


@lru_cache(maxsize=256)
def schema_of(arguments: type[BaseModel]) -> dict[str, Any]:
    """Return the schema of a class, with no references and no titles.

    Its keys are sorted, as they are in stored evidence, so that a stored request can be rebuilt to the letter.
    """
    whole = arguments.model_json_schema()
    definitions = whole.pop("$defs", {})
    whole.pop("description", None)

    def plain(part: Any) -> Any:
        if isinstance(part, list):
            return list(map(plain, part))
        if not isinstance(part, dict):
            return part
        if "$ref" in part:
            part = definitions[part["$ref"].rpartition("/")[2]] | {k: v for k, v in part.items() if k != "$ref"}
        return {key: plain(value) for key, value in part.items() if not (key == "title" and isinstance(value, str))}

    return dict(
        json.loads(json.dumps({"required": []} | plain(whole) | {"additionalProperties": False}, sort_keys=True))
    )


def finite_values(schema: dict[str, Any]) -> list[Any] | None:
    """Return every value that a schema allows, or None if there are too many to list."""
    if "enum" in schema or "const" in schema:
        return list(schema.get("enum") or [schema["const"]])
    kind = schema.get("type")
    if kind == "boolean":
        return [False, True]
    if kind == "integer" and "minimum" in schema and "maximum" in schema:
        values = range(math.ceil(schema["minimum"]), math.floor(schema["maximum"]) + 1)
        return list(values) if len(values) <= MAX_LISTED_VALUES else None
    if kind == "object" and "properties" in schema:
        parts = {name: finite_values(part) or [] for name, part in schema["properties"].items()}
        if 0 < math.prod(map(len, parts.values())) <= MAX_LISTED_VALUES:
            return [dict(zip(parts, values, strict=True)) for values in itertools.product(*parts.values())]
    return None


def example_values(schema: dict[str, Any]) -> list[Any]:
    """Return some values that probably fit a schema: all of them if they can be listed, and otherwise a few."""
    if values := finite_values(schema):
        return values
    if "default" in schema:
        return [schema["default"]]
    if "anyOf" in schema:
        return [value for option in schema["anyOf"] for value in example_values(option)]
    kind = schema.get("type")
    if kind in ("number", "integer"):
        ends = [schema[key] for key in ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum") if key in schema]
        return [*ends, sum(ends) / 2 if kind == "number" else sum(ends) // 2, 1] if ends else [0, 1]
    if kind == "object":
        parts = {name: example_values(part)[:MAX_EXAMPLES] for name, part in schema.get("properties", {}).items()}
        combinations = itertools.islice(itertools.product(*parts.values()), MAX_LISTED_VALUES)
        return [dict(zip(parts, values, strict=True)) for values in combinations]
    if kind == "array":
        return [example_values(schema.get("items", {}))[:1] * schema.get("minItems", 0)]
    return ["a" * schema.get("minLength", 0)] if kind == "string" else [None]


def reverse_options(tools: Sequence[ToolSpec]) -> list[ToolSpec]:
    """Return the tools in reverse order, with the options of every argument reversed too."""

    def reverse(part: Any) -> Any:
        if not isinstance(part, dict):
            return list(map(reverse, part)) if isinstance(part, list) else part
        return {
            key: value[::-1] if key == "enum" and isinstance(value, list) else reverse(value)
            for key, value in part.items()
        }

    return [tool.replace(parameters=reverse(tool.parameters)) for tool in reversed(tools)]
