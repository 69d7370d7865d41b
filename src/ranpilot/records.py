"""The base of every validated setting and stored record, and readable errors for them."""

import re
import reprlib
from functools import cache
from typing import Annotated, Any, Self, TypeVar

import yaml
from pydantic import BaseModel, ConfigDict, Field, Strict, ValidationError, model_validator
from pydantic_core import PydanticCustomError

from ranpilot.errors import InputError, suggest

M = TypeVar("M", bound=BaseModel)
MAX_YAML_BYTES = 1 << 20
MAX_YAML_NODES = 200_000
Seed = Annotated[int, Field(ge=0, lt=2**32)]
Span = Annotated[tuple[float, float], Strict(False)]
"""A range as its low and high ends. JSON holds it as a list."""


@cache
def _field_names(record: type[BaseModel]) -> frozenset[str]:
    return frozenset(record.model_fields)


class Record(BaseModel):
    """An immutable record.

    It refuses unknown keys and NaN, and does not convert between strings, booleans and numbers.
    """

    model_config = ConfigDict(
        hide_input_in_errors=True,
        frozen=True,
        extra="forbid",
        strict=True,
        allow_inf_nan=False,
        use_attribute_docstrings=True,
        defer_build=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _name_unknown_key(cls, data: Any) -> Any:
        if isinstance(data, dict) and not data.keys() <= _field_names(cls):
            key = next(key for key in data if key not in cls.model_fields)
            context = {"key": str(key)[:80], "fix": suggest(key, cls.model_fields)}
            raise PydanticCustomError("unknown_key", "unknown key; {fix}", context)
        return data

    def plain(self) -> dict[str, Any]:
        """Return the record as JSON data."""
        return self.model_dump(mode="json")

    def replace(self, **changes: Any) -> Self:
        """Return a validated copy with some fields changed."""
        return self.model_validate({**dict(self), **changes})


def explain(error: ValidationError) -> str:
    """Return the first validation error as `field.path: what is wrong (found value)`."""
    first = error.errors(include_url=False)[0]
    path = [str(part) for part in first["loc"]]
    message = first["msg"].removeprefix("Value error, ")
    if first["type"] == "unknown_key":
        path.append(first["ctx"]["key"])
    elif first["type"] == "missing":
        message = "is missing; add it"
    elif first["type"] == "model_type":
        message = f"should hold keys with their values (found {reprlib.repr(first['input'])})"
    elif first["type"] != "value_error":
        message += f" (found {reprlib.repr(first['input'])})"
    return f"{'.'.join(path)}: {message}" if path else message


def parse(model: type[M], data: object, source: str) -> M:
    """Validate a user's data, naming its source and field on failure."""
    try:
        return model.model_validate(data)
    except ValidationError as error:
        raise InputError(f"{source}: {explain(error)}") from None


class _Loader(yaml.SafeLoader):
    """A YAML loader that reads `1e-6` as a number and refuses repeated keys."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise yaml.MarkedYAMLError(problem=f"key {key.value!r} appears twice", problem_mark=key.start_mark)
                seen.add(key.value)
        return super().construct_mapping(node, deep)

    def construct_document(self, node: yaml.Node) -> Any:
        pending = [node]
        for _ in range(MAX_YAML_NODES):
            if not pending:
                return super().construct_document(node)
            current = pending.pop()
            if isinstance(current, yaml.MappingNode):
                pending.extend(part for pair in current.value for part in pair)
            elif isinstance(current, yaml.SequenceNode):
                pending.extend(current.value)
        raise yaml.YAMLError(f"it holds more than {MAX_YAML_NODES} values, counting aliases")


_Loader.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"^[-+]?(\d+\.?\d*|\.\d+)[eE][-+]?\d+$"), list("-+.0123456789")
)


def load_yaml(content: bytes | str, source: str) -> Any:
    try:
        return yaml.load(content, Loader=_Loader)
    except yaml.MarkedYAMLError as error:
        line = f" line {error.problem_mark.line + 1}:" if error.problem_mark else ""
        raise InputError(f"{source}:{line} not valid YAML: {error.problem}") from None
    except (yaml.YAMLError, ValueError) as error:
        raise InputError(f"{source}: not valid UTF-8 YAML: {' '.join(str(error).split())}") from None
    except RecursionError:
        raise InputError(f"{source}: nested too deeply to be a settings file") from None
