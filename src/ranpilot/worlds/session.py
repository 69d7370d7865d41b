"""One episode that is played call by call from outside a campaign, under the same limits and with the same score."""

from dataclasses import dataclass
from typing import Any

from ranpilot.agent.errors import CallError
from ranpilot.campaign.adapter import WorldAdapter
from ranpilot.campaign.contract import AGENT
from ranpilot.campaign.dialogue import DecisionDialogue
from ranpilot.campaign.evidence.events import Position
from ranpilot.campaign.world import World, find_tool, is_over
from ranpilot.worlds.tool_world import as_metrics


@dataclass(frozen=True)
class Turn:
    """What came of one call."""

    answer: str | None = None
    """A query's answer, as JSON text."""
    error: str | None = None
    """Why the call was refused. If there are metrics too, it was the decision's last and the fallback was taken."""
    metrics: dict[str, float] | None = None
    """The metrics of the step, if the world took one."""


class Session:
    """Gymnasium, MCP and Inspect all play through this. Each decision may have `calls` calls, valid or not."""

    def __init__(self, adapter: WorldAdapter[Any], world: World[Any, Any, Any], seed: int, calls: int) -> None:
        self._adapter, self._world, self._calls = adapter, world, calls
        self._state, self._decisions, self._calls_left = world.reset(seed), 0, calls
        self.tools = world.tools(self._state)

    @property
    def observation(self) -> Any:
        """What the agent may see now."""
        return self._world.observe(self._state)

    @property
    def has_ended(self) -> bool:
        """Whether the world has ended the episode."""
        return is_over(self._world, self._state)

    @property
    def is_over(self) -> bool:
        """Whether the episode has ended, or has had all of its decisions."""
        return self.has_ended or self._decisions >= self._adapter.contract.schedule.decisions

    def opening(self, prompt: str) -> str:
        """Return the prompt as a campaign's model would get it now."""
        stored = self._adapter.stored_observation(self.observation)
        return DecisionDialogue(self._adapter, prompt, Position(AGENT, 0, 0), stored, self.tools).opening()[0].content

    def _step(self, action: Any, error: str | None = None) -> Turn:
        self._state, metrics = self._world.step(self._state, self._adapter.world_action(action, error is not None))
        self._decisions, self._calls_left, self.tools = self._decisions + 1, self._calls, self._world.tools(self._state)
        return Turn(error=error, metrics=as_metrics(metrics))

    def refuse(self, reason: str) -> Turn:
        """Count a reply that is no valid call. If it was the decision's last, take the fallback."""
        self._calls_left -= 1
        if self._calls_left > 0:
            return Turn(error=reason)
        fallback = self._adapter.fallback()
        return self._step(find_tool(self.tools, fallback.tool, is_action=True).parse(fallback.arguments), reason)

    def call(self, name: str, arguments: dict[str, Any]) -> Turn:
        """Answer a query or take an action. A decision's last call must be an action."""
        is_query = self._calls_left > 1 and any(tool.name == name and not tool.is_action for tool in self.tools)
        try:
            tool = find_tool(self.tools, name, is_action=not is_query)
            parsed = tool.parse(arguments)
        except CallError as error:
            return self.refuse(str(error))
        if not is_query:
            return self._step(parsed)
        self._calls_left -= 1
        return Turn(answer=tool.query(parsed))

    @property
    def must_act(self) -> bool:
        """Whether the next call has to be an action."""
        return self._calls_left == 1
