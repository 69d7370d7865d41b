"""A user's own supervisors and agents, named by import path or given as objects."""

import copy
import inspect
from collections.abc import Callable, Mapping
from types import SimpleNamespace
from typing import Any, TypeAlias, cast

from ranpilot.agent.messages import ModelIdentity
from ranpilot.campaign.adapter import Supervisor
from ranpilot.errors import InputError
from ranpilot.plugins import OBJECTS, load_plugin, plugin_digest

SupervisorLike: TypeAlias = Any
"""An object with a method `decide`, a class of such objects, or the deciding function itself."""


def new_supervisor(path: str, brief: Any, params: Mapping[str, Any]) -> Supervisor:
    """Call a user's factory, with the brief if it takes an argument. It may return an object or a function."""
    factory = load_plugin(path)
    arguments = [copy.deepcopy(brief)] if inspect.signature(factory).parameters else []
    made = factory(*arguments, **copy.deepcopy(params))
    if callable(getattr(made, "decide", None)):
        return cast(Supervisor, made)
    if callable(made):
        return cast(Supervisor, SimpleNamespace(decide=made))
    raise TypeError("it must return an object with a method decide(observation), or such a function")


def check_supervisor(path: str, brief: Any, params: Mapping[str, Any], place: str) -> None:
    """Raise InputError, naming the place, unless the factory gives a supervisor."""
    try:
        new_supervisor(path, brief, params)
    except Exception as error:
        raise InputError(f"{place}: {path}(brief, **params): {error}") from None


def as_factory(given: SupervisorLike, place: str) -> Callable[..., Any]:
    """Return a factory for an object. Each episode gets a new instance or a copy, so that no memory outlives it."""
    if inspect.isclass(given):
        return given
    if hasattr(given, "decide"):
        return lambda: copy.deepcopy(given)
    if callable(given):
        return lambda: given
    raise InputError(f"{place}: give a function of the observation, or an object with a method decide")


def agent_identity(path: str, model: ModelIdentity) -> ModelIdentity:
    """Return the identity of a user's agent, with the model that it may ask. An object's code has no digest."""
    name = path.removeprefix(f"{OBJECTS}:agent_") + (f" with {model.model}" if model.provider != "scripted" else "")
    return ModelIdentity(
        provider="agent", model=name, revision=None if path.startswith(OBJECTS) else plugin_digest(path)
    )
