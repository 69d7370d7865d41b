"""Checking a recorded decision, by playing its dialogue again with the recorded replies in place of a model."""

import json
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from ranpilot.agent.attempts import Attempt, Budget, CallResult
from ranpilot.agent.errors import CallError
from ranpilot.agent.judge import check_arguments, judged
from ranpilot.agent.messages import Reply, Request, ToolSpec
from ranpilot.agent.schemas import reverse_options
from ranpilot.campaign.contract import AGENT, DecisionLimits
from ranpilot.campaign.dialogue import Choice
from ranpilot.campaign.evidence.differences import require_same
from ranpilot.campaign.evidence.events import Decision
from ranpilot.campaign.evidence.formats import FORMAT_1, Format
from ranpilot.campaign.evidence.header import Header
from ranpilot.campaign.prompt import placeholders
from ranpilot.campaign.world import Tool, ToolAction, find_tool
from ranpilot.errors import VerificationError

DEADLINE_GRACE_S = 1.0


@dataclass(frozen=True, kw_only=True)
class _RecordedTool(Tool):
    """A tool that gives the recorded answers. Without the world's own tool, only the schema checks its arguments."""

    recorded: ToolSpec
    own: Tool | None
    next_answer: Callable[[], str]

    def spec(self) -> ToolSpec:
        return self.recorded

    def parse(self, arguments: dict[str, Any]) -> Any:
        return self.own.parse(arguments) if self.own else check_arguments(arguments, self.recorded)

    def query(self, parsed: Any) -> str:
        return self.next_answer()


def recorded_tools(decision: Decision, place: str, prompt: str, tools: Sequence[Tool] | None) -> list[Tool]:
    """Return the tools of a model's decision: the world's if it is known, and otherwise those of the first request."""
    answers = deque(decision.queries)

    def next_answer() -> str:
        if not answers:
            raise VerificationError(place, "queries: one that the model made is missing")
        return answers.popleft().answer

    def recorded(spec: ToolSpec, is_action: bool, own: Tool | None) -> Tool:
        answer = None if is_action else str
        return _RecordedTool(spec.name, ToolAction, answer, recorded=spec, own=own, next_answer=next_answer)

    if tools is not None:
        return [recorded(tool.spec(), tool.is_action, tool) for tool in tools]
    specs = request.tools if (request := decision.attempts[0].request) else []
    if all(spec.name in decision.query_tools for spec in specs):
        raise VerificationError(place, "attempt.request: offers no action")
    specs = reverse_options(specs) if "actions_reversed" in placeholders(prompt) else specs
    return [recorded(spec, spec.name not in decision.query_tools, None) for spec in specs]


class RecordedCalls:
    """Stands in for the model. Each request must be the recorded one, and each reply must get its recorded verdict."""

    def __init__(self, decision: Decision, place: str, header: Header, stored_as: Format, is_world_known: bool) -> None:
        self._decision, self._place, self._provider, self._format = decision, place, header.provider, stored_as
        self._is_world_known, self._attempts = is_world_known, deque(decision.attempts)

    def ask(self, question: Request, budget: Budget, judge: Callable[[Reply], Any]) -> CallResult[Any]:
        """Check the next recorded call, and return its result."""
        if not self._attempts:
            raise VerificationError(self._place, "attempt: is not the last call that the contract allows")
        attempt = self._attempts.popleft()
        self._check_request(question, attempt)
        if not 0 <= attempt.cost.model_calls <= min(1, budget.calls_left):
            raise VerificationError(self._place, f"attempt.cost.model_calls: the contract allows {budget.model_calls}")
        budget.attempts.append(attempt)
        if attempt.reply is None:
            if attempt.status not in ("timed_out", "server_error"):
                raise VerificationError(self._place, f"attempt.reply: is missing from a call that is {attempt.status}")
            return CallResult(attempt)
        require_same(self._place, "attempt.cost.model_calls", attempt.cost.model_calls, 1)
        if budget.seconds_left < -DEADLINE_GRACE_S and attempt.status == "accepted":
            raise VerificationError(self._place, "attempt.cost.latency_s: a call was accepted after the deadline")
        value, failure_class = None, None
        try:
            value = judged(attempt.reply, question.max_output_tokens, judge)
        except CallError as error:
            failure_class = error.failure_class
        if failure_class is None and attempt.failure_class == "invalid_value" and not self._is_world_known:
            return CallResult(attempt)  # Only the world can tell whether it refuses arguments that fit the schema.
        require_same(self._place, "attempt.failure_class", attempt.failure_class, failure_class)
        return CallResult(attempt, value)

    def _check_request(self, question: Request, attempt: Attempt) -> None:
        if self._format is FORMAT_1 or question.turn < self._provider.carried_over:
            request, request_sha256 = None, FORMAT_1.request_digest(question)
        else:
            request = question.in_form(self._provider.form)
            request_sha256 = self._format.request_digest(request)
        require_same(self._place, "attempt.request", attempt.request, request)
        if not self._attempts:
            require_same(self._place, "request_sha256", self._decision.request_sha256, request_sha256)

    def require_all_used(self, choice: Choice) -> None:
        """Raise VerificationError if the decision records calls or queries that the dialogue did not lead to."""
        if self._attempts:
            raise VerificationError(self._place, "earlier_attempts: a call follows the end of the decision")
        require_same(self._place, "queries", self._decision.queries, choice.queries)


def check_code_decision(decision: Decision, place: str, limits: DecisionLimits) -> None:
    """Raise VerificationError if a comparator or a user's own agent went past its limits."""
    if decision.request_sha256 or decision.attempt.request:
        raise VerificationError(place, "request_sha256: a comparator makes no request")
    allowed = limits.model_calls if decision.arm == AGENT else 0
    if sum(attempt.cost.model_calls for attempt in decision.attempts) > allowed:
        raise VerificationError(place, f"earlier_attempts: the contract allows this arm {allowed} model calls")
    if len(decision.queries) >= limits.tool_calls:
        raise VerificationError(place, f"queries: the contract allows {limits.tool_calls - 1}")


def check_queries(decision: Decision, place: str, tools: Sequence[Tool], tolerance: float) -> None:
    """Run a decision's queries again, and raise VerificationError if an answer differs."""
    for number, query in enumerate(decision.queries):
        try:
            tool = find_tool(tools, query.tool, is_action=False)
            answers = [json.loads(text) for text in (query.answer, tool.query(tool.parse(query.arguments)))]
        except (CallError, ValueError) as error:
            raise VerificationError(place, f"queries.{number}: {error}") from None
        require_same(place, f"queries.{number}.answer", answers[0], answers[1], tolerance)
