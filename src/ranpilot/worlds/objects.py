"""Policies and supervisors that a notebook or a script defines, as parts of a contract."""

import copy
from collections.abc import Mapping
from typing import Any

from ranpilot.campaign.supervisors import SupervisorLike, as_factory
from ranpilot.errors import InputError
from ranpilot.link.policies import Policy
from ranpilot.plugins import object_path


def with_objects(
    contract: Mapping[str, Any], policies: Mapping[str, Policy], supervisors: Mapping[str, SupervisorLike]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the contract with these added to its actions and its comparators, and each object by its path."""
    data, objects = copy.deepcopy(dict(contract)), dict[str, Any]()
    try:
        for name, policy in policies.items():
            if not callable(policy):
                raise InputError(f"policies.{name}: give a function of the observed CSI and the budgets")
            actions, path = data["actions"], object_path("policy", name)
            actions["policies"] = list(dict.fromkeys([*actions["policies"], name]))
            actions.setdefault("custom_policies", {})[name], objects[path] = path, policy
        for name, supervisor in supervisors.items():
            path = object_path("supervisor", name)
            data.setdefault("comparators", []).append({"name": name, "supervisor": path})
            objects[path] = as_factory(supervisor, f"supervisors.{name}")
    except (KeyError, TypeError, AttributeError):
        raise InputError("the contract needs a list in actions.policies, and one in comparators") from None
    return data, objects


def named_agents(agents: Mapping[str, SupervisorLike | str]) -> tuple[dict[str, str], dict[str, Any]]:
    """Return each agent's import path by its name, and the factories of those that are objects by their paths."""
    paths = {
        name: agent if isinstance(agent, str) else object_path("agent", name.strip("<>"))
        for name, agent in agents.items()
    }
    given = {paths[name]: as_factory(agent, "agent") for name, agent in agents.items() if not isinstance(agent, str)}
    return paths, given


def named_world(world: Any) -> tuple[str, dict[str, Any]]:
    """Return the import path of a world that is a path, a class or an instance, and any object's factory by it."""
    if isinstance(world, str):
        return world, {}
    kind = world if isinstance(world, type) else type(world)
    path = object_path("world", kind.__name__)
    return path, {path: world if world is kind else lambda: world}
