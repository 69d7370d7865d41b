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
from ranpilot.campaign.world import Tool, ToolAction, World
from ranpilot.errors import InputError
from ranpilot.worlds.session import Session
from ranpilot.worlds.tool_world import as_json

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
    `{"tool": ..., "arguments": {...}}`; a query then returns its answer as the observation, with no reward. As in a
    campaign, an illegal call is refused with the reason while the decision has calls left, and then takes the fallback.
    """

    def __init__(
        self, adapter: WorldAdapter[Any], world: World[Any, Any, Any], seeds: Sequence[int], price: float
    ) -> None:
        self.world, self.seeds, self.price = world, seeds, price
        self._adapter, self._contract = adapter, adapter.contract
        first = world.reset(seeds[0]) if hasattr(world, "features") else None
        self.actions = None if first is None else _listed_actions(world.tools(first))
        """The action for each index, or None if actions are text."""
        text = spaces.Text(MAX_ACTION_CHARACTERS, charset=string.printable)
        self.action_space = spaces.Discrete(len(self.actions)) if self.actions else text
        self._features = getattr(world, "features", None) if self.actions else None
        if self._features:
            shape = self.encode(world.observe(first)).shape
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
        calls = 1 if self.actions else self._contract.limits.tool_calls
        self._session = Session(self._adapter, self.world, episode_seed, calls)
        return self.encode(self._session.observation), {"episode_seed": episode_seed}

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
        """Make a call. `info` holds the metrics of the world's step if it took one, and `error` if it was refused."""
        session = self._session
        try:
            call = self._call(action)
        except CallError as error:
            turn = session.refuse(str(error))
        else:
            turn = session.call(call.tool, call.arguments)
        info: dict[str, Any] = {"error": turn.error} if turn.error else {}
        if turn.metrics is None:
            return turn.answer or json.dumps(info), 0.0, False, False, info
        ends, reward = session.has_ended, self._reward(turn.metrics)
        return self.encode(session.observation), reward, ends, session.is_over and not ends, turn.metrics | info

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
