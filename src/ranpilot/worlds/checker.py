"""A checker for people who write their own world."""

import json
import random
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from pydantic import BaseModel, ValidationError

from ranpilot.agent.errors import CallError
from ranpilot.agent.schemas import example_values
from ranpilot.campaign.evidence.differences import differences
from ranpilot.campaign.world import Tool, ToolAction, World, is_over, legal_action
from ranpilot.errors import InputError
from ranpilot.worlds.tool_world import as_json, as_metrics

METHODS = ("reset", "observe", "tools", "step")


def check_world(
    world: World[Any, Any, Any], seeds: Iterable[int] = (1, 2, 3), steps: int = 10, fallback: ToolAction | None = None
) -> list[str]:
    """Play a world with random legal actions, and raise an error at the first thing that would break a campaign.

    It checks that the same seed and actions give the same episode, that episodes do not disturb each other, that a
    query changes nothing, that every state has a legal action which `step` accepts, that the metrics are finite
    numbers, and that an observation is the same after it has been stored.

    Args:
        world: An instance of your world.
        seeds: The episodes to play.
        steps: The most steps to take in each.
        fallback: An action that must be legal in every state.

    Returns:
        The names of the metrics that every step gave.

    Raises:
        InputError: The message names the seed, the step and what is wrong.

    Example:
        >>> from battery import Battery
        >>> ranpilot.check_world(Battery())
        ['cost', 'grid_kwh']
    """
    if missing := [name for name in METHODS if not callable(getattr(world, name, None))]:
        raise InputError(f"{type(world).__name__} has no method {missing[0]}; a world needs {', '.join(METHODS)}")
    names: list[set[str]] = []
    for seed in seeds:
        place = f"{type(world).__name__}, seed {seed}"
        try:
            plain = list(_play(world, seed, steps, fallback, asks=False))
            # Two more plays advance in turns, as a campaign's arms may, and one of them also makes queries.
            others = zip(*(_play(world, seed, steps, fallback, asks) for asks in (False, True)), strict=False)
            for step, (first, (again, asking)) in enumerate(zip(plain, others, strict=False)):
                for difference in differences(again, first):
                    raise InputError(
                        f"step {step} differs when it is played again ({difference}); draw all randomness from the "
                        "seed, and keep all that changes in the state"
                    )
                for difference in differences(asking, first):
                    raise InputError(
                        f"step {step} differs after a query or beside another episode ({difference}); a query must "
                        "not change the state, and episodes must share nothing that changes"
                    )
        except Exception as error:
            problem = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
            raise InputError(f"{place}: {problem}") from error
        names += [set(step["metrics"]) for step in plain]
    return sorted(set.intersection(*names)) if names else []


def _play(
    world: World[Any, Any, Any], seed: int, steps: int, fallback: ToolAction | None, asks: bool
) -> Iterator[dict[str, Any]]:
    """Yield the observation and the metrics of each step."""
    state, rng = world.reset(seed), random.Random(seed)
    for step in range(steps):
        tools = _checked_tools(world.tools(state))
        for tool in tools if asks else ():
            if not tool.is_action and (calls := _legal_calls(tool)):
                tool.query(calls[0])
        observation = _stored(world.observe(state))
        actions = [action for tool in tools if tool.is_action for action in _legal_calls(tool)]
        if fallback:
            try:
                legal_action(fallback, tools)
            except CallError as error:
                raise InputError(f"the fallback {fallback} is not legal at step {step} ({error})") from None
            actions.append(next(tool for tool in tools if tool.name == fallback.tool).parse(fallback.arguments))
        if not actions:
            raise InputError(f"no legal action was found at step {step}; offer one, and give free text a default")
        state, metrics = world.step(state, rng.choice(actions))
        yield {"observation": observation, "metrics": as_metrics(metrics)}
        if is_over(world, state):
            return


def _checked_tools(tools: Sequence[Tool]) -> Sequence[Tool]:
    if not all(isinstance(tool, Tool) for tool in tools):
        raise InputError("tools must return a list of ranpilot.Tool")
    classes = [tool.arguments for tool in tools if tool.is_action]
    if len({tool.name for tool in tools}) < len(tools) or len(set(classes)) < len(classes):
        raise InputError("each tool needs a name of its own, and each action a class of its own")
    return tools


def _legal_calls(tool: Tool) -> list[Any]:
    calls = []
    for arguments in example_values(tool.spec().parameters):
        try:
            calls.append(tool.parse(arguments))
        except CallError:
            continue
    return calls


def _stored(observation: object) -> Any:
    """Return an observation as JSON data. Raise InputError if reading that back gives something else."""
    data = as_json(observation)
    if isinstance(observation, BaseModel):
        try:
            is_same = type(observation).model_validate_json(json.dumps(data)) == observation
        except ValidationError:
            is_same = False
    else:
        is_same = isinstance(observation, dict) and data == observation
    if not is_same:
        raise InputError(
            "the observation is not the same after it has been stored; use a Pydantic class with no excluded or "
            "private fields, or a dictionary of text, numbers and lists"
        )
    return data
