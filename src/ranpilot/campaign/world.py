"""The interface between a campaign and the world that an agent acts in."""

import inspect
import json
import reprlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

from pydantic import BaseModel, Field, JsonValue, ValidationError
from pydantic_core import to_jsonable_python

from ranpilot.agent.errors import CallError
from ranpilot.agent.judge import check_arguments
from ranpilot.agent.messages import ToolSpec
from ranpilot.agent.schemas import schema_of
from ranpilot.records import Record, explain

State = TypeVar("State")
Observation_co = TypeVar("Observation_co", covariant=True)
Action_contra = TypeVar("Action_contra", contravariant=True)


class ToolAction(Record):
    """An action as JSON data: the name of its tool, and the arguments."""

    tool: str
    arguments: dict[str, JsonValue] = Field(default_factory=dict)

    def __str__(self) -> str:
        return f"{self.tool}({', '.join(f'{name}={json.dumps(value)}' for name, value in self.arguments.items())})"


@dataclass(frozen=True)
class Tool:
    """Something that an agent can call in a world: an action, or a query that only reads.

    Args:
        name: The name by which the agent calls it.
        arguments: A Pydantic class of its arguments. Its docstring tells the agent what the tool does. For an action,
            the instance is what `World.step` receives.
        answer: For a query, a function from the arguments to an answer that can be written as JSON. It may raise
            ValueError, whose message the agent gets in place of the answer. Leave it out for an action.
        check: For an action, a function that raises ValueError if these arguments are not allowed in this state.

    Example:
        >>> class Move(BaseModel):
        ...     "Move one step left or right."
        ...     step: Literal[-1, 1]
        >>> Tool("move", Move).is_action
        True
    """

    name: str
    arguments: type[BaseModel]
    answer: Callable[[Any], object] | None = None
    check: Callable[[Any], object] | None = None

    @property
    def is_action(self) -> bool:
        """Whether a call ends the decision and goes to `World.step`."""
        return self.answer is None

    def spec(self) -> ToolSpec:
        """Return the tool as a model is told about it."""
        description = " ".join(inspect.cleandoc(self.arguments.__doc__ or "").split())
        return ToolSpec(name=self.name, description=description, parameters=schema_of(self.arguments))

    def parse(self, arguments: dict[str, Any]) -> Any:
        """Return JSON arguments as an instance of their class. Raise CallError if they are not allowed."""
        check_arguments(arguments, self.spec())
        try:
            parsed = self.arguments.model_validate_json(json.dumps(arguments))
            if self.check:
                self.check(parsed)
        except ValueError as error:
            raise CallError(
                "invalid_value", explain(error) if isinstance(error, ValidationError) else str(error)
            ) from None
        return parsed

    def query(self, parsed: Any) -> str:
        """Run a query with parsed arguments, and return its answer or its error as JSON text."""
        assert self.answer is not None
        try:
            answer = to_jsonable_python(self.answer(parsed), inf_nan_mode="null")
        except ValueError as error:
            answer = {"error": str(error)}
        return json.dumps(answer, separators=(",", ":"))


class World(Protocol[State, Observation_co, Action_contra]):
    """What a campaign needs of a world. Write a class with these four methods; it need not inherit from this one.

    A world must be deterministic: draw all randomness from the seed, and keep it in the state. Its docstring tells the
    model what the world is. It may also have `is_over(state)`, to end an episode early, and `features(observation)`,
    which gives Gymnasium a list of numbers.

    Example:
        See `examples/battery.py`, and test your own with `ranpilot.check_world`.
    """

    def reset(self, seed: int) -> State:
        """Return the first state of the episode with this seed."""

    def observe(self, state: State) -> Observation_co:
        """Return what the agent may see: a Pydantic object or a dictionary, with nothing hidden in it."""

    def tools(self, state: State) -> Sequence[Tool]:
        """Return the actions and the queries that are available in this state."""

    def step(self, state: State, action: Action_contra) -> tuple[State, Mapping[str, float] | BaseModel]:
        """Apply an action, and return the next state and this step's metrics by name."""


def is_over(world: World[Any, Any, Any], state: object) -> bool:
    """Return whether the world itself has ended the episode."""
    return bool(hasattr(world, "is_over") and world.is_over(state))


def find_tool(tools: Sequence[Tool], name: str, *, is_action: bool) -> Tool:
    """Return the action or the query with this name. Raise CallError if there is none."""
    by_name = {tool.name: tool for tool in tools if tool.is_action == is_action}
    if name not in by_name:
        kind = "action" if is_action else "query"
        raise CallError("unknown_tool", f"there is no {kind} {name!r}; use one of: {', '.join(by_name) or 'none'}")
    return by_name[name]


def legal_action(value: object, tools: Sequence[Tool]) -> ToolAction:
    """Return what a user's code chose as a `ToolAction`. Raise CallError if it is no legal action.

    The value is an instance of an action's class, or a `ToolAction`.
    """
    if not isinstance(value, ToolAction):
        name = next((tool.name for tool in tools if tool.is_action and isinstance(value, tool.arguments)), None)
        if name is None or not isinstance(value, BaseModel):
            raise CallError("invalid_value", f"{reprlib.repr(value)} is not one of the world's actions")
        value = ToolAction(tool=name, arguments=value.model_dump(mode="json", exclude_unset=True))
    find_tool(tools, value.tool, is_action=True).parse(value.arguments)
    return value
