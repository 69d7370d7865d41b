"""Any world as a Gymnasium environment."""

import json
import string
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from ranpilot.agent.errors import CallError
from ranpilot.agent.judge import strict_object
from ranpilot.agent.schemas import finite_values
from ranpilot.campaign.adapter import WorldAdapter
from ranpilot.campaign.world import Tool, ToolAction, World, find_tool, is_over
from ranpilot.errors import InputError
from ranpilot.worlds.tool_world import as_json, as_metrics

MAX_TEXT_CHARACTERS = 1 << 20
MAX_ACTION_CHARACTERS = 1 << 12
LARGEST_FEATURE = 1e30


class WorldEnv(gymnasium.Env[Any, Any]):
    """A contract's world with Gymnasium's `reset` and `step`. Make one with `ranpilot.make_env`.

    The reward of a step is its objective metric, negated if that is minimised, minus `price` times the amount by
    which the constraint's metric exceeds its threshold. That amount is negative within the threshold, so the mean
    reward is the Lagrangian of the contract's problem.

    If the world has `features` and its actions can be listed, an observation is that vector, an action is an index
    into `actions`, and queries are left out. Otherwise both are JSON text, and an action has the form
    `{"tool": ..., "arguments": {...}}`; a query then returns its answer as the observation, with no reward. An
    illegal action takes the fallback, as in a campaign.
    """

    def __init__(
        self, adapter: WorldAdapter[Any], world: World[Any, Any, Any], seeds: Sequence[int], price: float
    ) -> None:
        self.world, self.seeds, self.price = world, seeds, price
        self._adapter, self._contract = adapter, adapter.contract
        self._state, self._decisions, self._queries = world.reset(seeds[0]), 0, 0
        self.actions = _listed_actions(world.tools(self._state)) if hasattr(world, "features") else None
        """The action for each index, or None if actions are text."""
        text = spaces.Text(MAX_ACTION_CHARACTERS, charset=string.printable)
        self.action_space = spaces.Discrete(len(self.actions)) if self.actions else text
        self._features = getattr(world, "features", None) if self.actions else None
        if self._features:
            shape = self.encode(world.observe(self._state)).shape
            self.observation_space = spaces.Box(-LARGEST_FEATURE, LARGEST_FEATURE, shape, np.float32)
        else:
            self.observation_space = spaces.Text(MAX_TEXT_CHARACTERS, charset=string.printable)

    def encode(self, observation: Any) -> Any:
        """Return one of the world's observations as this environment gives it."""
        return np.array(self._features(observation), np.float32) if self._features else json.dumps(as_json(observation))

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        """Start an episode that is drawn from `seeds`, or the one that `options={"episode_seed": N}` names."""
        super().reset(seed=seed)
        episode_seed = (options or {}).get("episode_seed", self.seeds[int(self.np_random.integers(len(self.seeds)))])
        self._state, self._decisions, self._queries = self.world.reset(episode_seed), 0, 0
        return self.encode(self.world.observe(self._state)), {"episode_seed": episode_seed}

    def _call(self, action: Any) -> ToolAction:
        if self.actions:
            if not 0 <= int(action) < len(self.actions):
                raise CallError("invalid_value", f"there is no action {action}")
            return self.actions[int(action)]
        call = strict_object(str(action), ("tool", "arguments"), ("tool",))
        if not (isinstance(call["tool"], str) and isinstance(call.get("arguments", {}), dict)):
            raise CallError("invalid_value", "tool must be a name, and arguments an object")
        return ToolAction(tool=call["tool"], arguments=dict(call.get("arguments", {})))

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        """Apply an action. `info` holds the step's metrics, and `error` if the fallback was taken."""
        tools, info = self.world.tools(self._state), dict[str, Any]()
        try:
            call = self._call(action)
            may_query = self._queries + 1 < self._contract.limits.tool_calls
            if may_query and (query := next((t for t in tools if t.name == call.tool and not t.is_action), None)):
                answer = query.query(query.parse(call.arguments))
                self._queries += 1
                return answer, 0.0, False, False, {}
            chosen = find_tool(tools, call.tool, is_action=True).parse(call.arguments)
        except CallError as error:
            fallback, info["error"] = self._adapter.fallback(), str(error)
            chosen = find_tool(tools, fallback.tool, is_action=True).parse(fallback.arguments)
        self._state, metrics = self.world.step(self._state, self._adapter.world_action(chosen, "error" in info))
        self._decisions, self._queries, values = self._decisions + 1, 0, as_metrics(metrics)
        ends = is_over(self.world, self._state)
        is_cut_off = not ends and self._decisions >= self._contract.schedule.decisions
        return self.encode(self.world.observe(self._state)), self._reward(values), ends, is_cut_off, values | info

    def _reward(self, metrics: Mapping[str, float]) -> float:
        objective = self._contract.objective
        excess = objective.constraint.excess(metrics[objective.constraint.metric]) if objective.constraint else 0.0
        return float(-objective.sign * metrics[objective.metric] - self.price * excess)

    def as_agent(self, policy: Callable[[Any], Any]) -> Any:
        """Return a trained policy as an agent for `run_campaign`. `policy` maps an observation to an action's index."""
        if not self.actions:
            raise InputError("as_agent needs a world with features, and actions that can be listed")
        return lambda observation: self._call(policy(self.encode(observation)))


def _listed_actions(tools: Sequence[Tool]) -> list[ToolAction] | None:
    values = {tool.name: finite_values(tool.spec().parameters) for tool in tools if tool.is_action}
    if not all(values.values()):
        return None
    return [
        ToolAction(tool=name, arguments=arguments) for name, options in values.items() for arguments in options or ()
    ]
