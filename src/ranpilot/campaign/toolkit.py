"""What a supervisor or a user's own agent can use while it decides. Every use is counted and recorded."""

import json
import time
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from pydantic_core import to_jsonable_python

from ranpilot.agent.attempts import Attempt, Budget
from ranpilot.agent.errors import CallError, OutageError, StoppedError
from ranpilot.agent.loop import Ask
from ranpilot.agent.messages import Message, Request
from ranpilot.campaign.contract import DecisionLimits
from ranpilot.campaign.evidence.events import Decision, Query
from ranpilot.campaign.world import Tool, ToolAction, find_tool
from ranpilot.records import parse


class Toolkit:
    """The world's queries and the campaign's model, within the contract's limits.

    An agent gets one as the second argument of `decide`. An error from one of its methods ends the decision with
    the fallback, unless the agent catches it.

    Attributes:
        specs: The name, description and JSON schema of each tool that is available.

    Example:
        >>> def decide(observation, toolkit):
        ...     forecast = toolkit.query("forecast", hours=2)
        ...     advice = toolkit.ask(f"Should I charge? Answer yes or no. {forecast}")
        ...     return toolkit.action("set_battery", mode="charge" if "yes" in advice else "idle")
    """

    def __init__(
        self, tools: Sequence[Tool], limits: DecisionLimits, ask: Ask | None, budget: Budget, turn: int
    ) -> None:
        self._tools, self._limits, self._ask, self._budget, self._turn = tools, limits, ask, budget, turn
        self._queries: list[Query] = []
        self._is_closed = False
        self._stop: OutageError | StoppedError | None = None
        self._started, self._paused_s = time.monotonic(), 0.0
        self._paused_at: float | None = None

    @property
    def specs(self) -> list[dict[str, Any]]:
        return [tool.spec().plain() for tool in self._tools]

    def query(self, tool: str, /, **arguments: Any) -> Any:
        """Call a tool that only reads.

        Args:
            tool: The tool's name.
            arguments: Its arguments.

        Returns:
            The answer as JSON data. If the world could not answer, that is `{"error": message}`.

        Raises:
            CallError: There is no such query, its arguments are not valid, or the tool calls are spent.
        """
        if self._is_closed or len(self._queries) + 1 >= self._limits.tool_calls:
            raise CallError("call_budget", f"limits.tool_calls is {self._limits.tool_calls}, and the action needs one")
        found, plain = find_tool(self._tools, tool, is_action=False), to_jsonable_python(arguments)
        with self._off_the_clock():
            self._queries.append(Query(tool=tool, arguments=plain, answer=found.query(found.parse(plain))))
        return json.loads(self._queries[-1].answer)

    def ask(self, messages: str | Sequence[Mapping[str, str]], schema: dict[str, Any] | None = None) -> str:
        """Call the campaign's model, which `--provider` and `--model` name.

        Args:
            messages: A question, or a conversation as dictionaries with `role` and `content`.
            schema: A JSON schema for the answer, which is enforced if the server can do that.

        Returns:
            The text of the reply.

        Raises:
            CallError: There is no model, the calls are spent, or the reply was late or cut off.
        """
        if self._is_closed or self._ask is None:
            raise CallError("call_budget", "there is no model to ask; name one with --provider and --model")
        turns = [{"role": "user", "content": messages}] if isinstance(messages, str) else messages
        request = Request(
            messages=[parse(Message, dict(turn), "messages") for turn in turns],
            max_output_tokens=self._limits.output_tokens,
            answer_schema=schema,
            temperature=self._limits.temperature,
            turn=self._turn,
        )
        if self._budget.calls_left <= 0:
            raise CallError("call_budget", f"all {self._limits.model_calls} model calls are spent")
        try:
            with self._off_the_clock():
                result = self._ask(request, self._budget, lambda reply: reply.text)
        except (OutageError, StoppedError) as error:
            self._stop = error
            raise
        return _text_of(result.attempt)

    @staticmethod
    def action(tool: str, /, **arguments: Any) -> ToolAction:
        """Return an action by its tool's name and its arguments, for `decide` to return."""
        return ToolAction(tool=tool, arguments=to_jsonable_python(arguments))

    @contextmanager
    def _off_the_clock(self) -> Iterator[None]:
        self._paused_at = paused_at = time.monotonic()
        try:
            yield
        finally:
            self._paused_s, self._paused_at = self._paused_s + time.monotonic() - paused_at, None


def _text_of(attempt: Attempt) -> str:
    if attempt.failure_class or attempt.reply is None:
        raise CallError(attempt.failure_class or "provider_error", attempt.detail or "")
    return attempt.reply.text


def own_time_s(toolkit: Toolkit) -> float:
    """Return how long the agent's own code has run, without the time in queries and model calls."""
    return (toolkit._paused_at or time.monotonic()) - toolkit._started - toolkit._paused_s


def close(toolkit: Toolkit) -> list[Query]:
    """End a toolkit's decision and return its queries. Raise an outage again, even if the agent caught it."""
    toolkit._is_closed = True
    if toolkit._stop:
        raise toolkit._stop
    return list(toolkit._queries)


class RecordedToolkit(Toolkit):
    """Gives an agent the answers of a recorded decision again, to restore its memory when a campaign is continued."""

    def __init__(self, decision: Decision, limits: DecisionLimits) -> None:
        super().__init__([], limits, None, Budget(0, 0), 0)
        self._answers, self._attempts = deque(decision.queries), deque(decision.earlier_attempts)

    def query(self, tool: str, /, **arguments: Any) -> Any:
        return json.loads(self._answers.popleft().answer)

    def ask(self, messages: str | Sequence[Mapping[str, str]], schema: dict[str, Any] | None = None) -> str:
        return _text_of(self._attempts.popleft())
