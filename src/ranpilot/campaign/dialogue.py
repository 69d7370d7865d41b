"""A model's decision as a dialogue. A running campaign and `verify` both go through this code.

Released evidence pins every byte of the requests that are built here.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from ranpilot.agent.attempts import Attempt, Budget
from ranpilot.agent.judge import single_call
from ranpilot.agent.loop import Ask, Lookup, converse, refused_turn
from ranpilot.agent.messages import Message, Reply, Request, ToolSpec
from ranpilot.agent.schemas import reverse_options
from ranpilot.campaign.adapter import WorldAdapter
from ranpilot.campaign.evidence.events import Position, Query
from ranpilot.campaign.prompt import fill, placeholders
from ranpilot.campaign.world import Tool, ToolAction

DONE = "Done."


def next_observation(text: str) -> str:
    """Return the words with which a conversation goes on to its next decision."""
    return f"The next observation: {text}"


@dataclass(frozen=True)
class Choice:
    """How one decision came about."""

    action: ToolAction | None
    """None if the fallback applies."""
    attempts: list[Attempt]
    queries: list[Query] = field(default_factory=list)
    messages: list[Message] = field(default_factory=list)
    """The model's last request, from which a conversation with memory goes on."""


@dataclass
class DecisionDialogue:
    """The model may make queries, and must end with one action."""

    adapter: WorldAdapter[Any]
    prompt: str
    position: Position
    observation: Any
    """The observation in its stored form."""
    tools: Sequence[Tool]
    previous: Choice | None = None
    """The episode's last decision, if the contract gives the model a memory."""

    def __post_init__(self) -> None:
        self._limits, self._used = self.adapter.contract.limits, placeholders(self.prompt)
        self._offered: list[ToolSpec] = []
        self._queries: list[Query] = []

    def _offer(self, calls_left: int) -> list[ToolSpec]:
        """Return the tools for a request, the actions first. The last call is offered only actions."""
        groups = [[tool.spec() for tool in self.tools if tool.is_action == wanted] for wanted in (True, False)]
        if "actions_reversed" in self._used:
            groups = list(map(reverse_options, groups))
        return groups[0] + groups[1] * (calls_left > 1)

    def opening(self) -> list[Message]:
        """Return the messages of the first request."""
        offered = self._offer(min(self._limits.model_calls, self._limits.tool_calls))
        values = self.adapter.prompt_values(self.observation, offered)
        if self.previous is None:
            return [Message(role="user", content=fill(self.prompt, values))]
        news = next_observation(values["observation"] if "observation" in self._used else "{}")
        last = self.previous.attempts[-1]
        if self.previous.action and last.reply:
            return [*self.previous.messages, last.reply.as_message(), last.reply.tool_result(f"{DONE} {news}")]
        failure = f"That failed ({last.failure_class}), so the fallback {self.adapter.fallback()} was applied. {news}"
        return [*self.previous.messages, refused_turn(last.reply), Message(role="user", content=failure)]

    def first_request(self) -> Request:
        """Return the first request, before it is put in the server's form."""
        request = self.request(self.opening(), self._limits.model_calls, self._limits.tool_calls)
        assert request is not None
        return request

    def request(self, messages: list[Message], calls_left: int, tool_calls_left: int) -> Request | None:
        if tool_calls_left <= 0:
            return None
        self._offered = self._offer(min(calls_left, tool_calls_left))
        return Request(
            messages=messages,
            tool=self._offered[0],
            other_tools=self._offered[1:],
            max_output_tokens=self._limits.output_tokens,
            temperature=self._limits.temperature,
            turn=self.position.episode * self.adapter.contract.schedule.decisions + self.position.decision,
        )

    def judge(self, reply: Reply) -> ToolAction | Lookup:
        name, arguments = single_call(reply, self._offered)
        tool = next(tool for tool in self.tools if tool.name == name)
        parsed, call = tool.parse(arguments), ToolAction(tool=name, arguments=arguments)
        if tool.is_action:
            return call

        def run() -> str:
            self._queries.append(Query(tool=name, arguments=arguments, answer=tool.query(parsed)))
            return self._queries[-1].answer

        return Lookup(str(call), run)

    def reminder(self) -> str:
        return "Call one tool, with valid arguments."

    def play(self, ask: Ask, deadline_s: float) -> Choice:
        """Hold the dialogue, with this much time for all of its model calls."""
        budget = Budget(deadline_s, self._limits.model_calls)
        ended = converse(ask, self, self.opening(), budget, self._limits.tool_calls)
        return Choice(ended.answer, ended.attempts, self._queries, ended.messages)
