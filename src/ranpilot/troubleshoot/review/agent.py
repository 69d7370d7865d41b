"""The bounded agent. It may only choose between options of one kind that the ranker scored almost equally."""

import json
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from pydantic import Field

from ranpilot.agent.attempts import Attempt, Budget, CallResult
from ranpilot.agent.checkpoint import Checkpoint
from ranpilot.agent.client import ModelClient
from ranpilot.agent.errors import CallError
from ranpilot.agent.form import ReasoningLimits
from ranpilot.agent.judge import single_call, strict_object, unfenced
from ranpilot.agent.loop import Lookup, converse
from ranpilot.agent.messages import Message, Reply, Request, ToolSpec
from ranpilot.agent.settings import MAX_CONCURRENCY
from ranpilot.agent.trial import ModelTask
from ranpilot.records import Record
from ranpilot.troubleshoot.options import join_ids, parse_option, split_ids
from ranpilot.troubleshoot.ranker.prior import Prior

TOOL = ToolSpec(
    name="run_trained_ml_model",
    description="Rank this scenario's options with the trained model, and return the evidence for each.",
    parameters={"type": "object", "properties": {}, "required": [], "additionalProperties": False},
)
SYSTEM = """You are a 5G optimisation engineer who reviews a ranker's fix for a throughput drop in a drive test.
First call run_trained_ml_model, once. Its prediction is strong. Keep it, unless the evidence shows a better target \
cell, amount, threshold subtype or symbol count among close_alternatives. Any other change is refused.
In the evidence, gap_left > 0 means that an amount is too small, and margin_left < 0 that it cannot be set.
Then answer with this JSON object and nothing else, joining several ids with |:
{"final_answer": "C13", "used_tool": true, "reason": "one or two sentences from the evidence"}"""
ANSWER_SCHEMA: dict[str, Any] = {
    "type": "object",
    "properties": {"final_answer": {"type": "string"}, "used_tool": {"type": "boolean"}, "reason": {"type": "string"}},
    "required": ["final_answer", "used_tool", "reason"],
    "additionalProperties": False,
}
MAX_QUESTION_CHARACTERS = 4000


class AgentLimits(ReasoningLimits):
    """The limits on the review of one scenario."""

    deadline_s: float = Field(default=60.0, gt=0, le=3600)
    model_calls: int = Field(default=4, ge=2, le=20)
    tool_calls: int = Field(default=2, ge=1, le=10)
    """The number of tool calls allowed. Only the first is run, and a repeat is refused."""
    output_tokens: int = Field(default=300, ge=16, le=65536)
    close_margin: float = Field(default=0.2, ge=0, le=1)
    """How far an option's score may be below that of the ranker's choice, and still replace it."""
    concurrency: int | None = Field(default=None, ge=1, le=MAX_CONCURRENCY)
    """The number of scenarios that are reviewed at once. By default it is as many as the server is found to serve."""

    def task(self) -> ModelTask:
        return ModelTask(
            [TOOL], self.output_tokens, self.deadline_s, self, answer_schema=ANSWER_SCHEMA, is_conversation=True
        )


class Review(Record):
    prediction: list[str]
    reason: str | None
    """The model's explanation, if its answer was accepted."""
    fallback_reason: str | None
    """Why the ranker's answer was kept instead."""
    tool_calls: int
    attempts: list[Attempt]
    seconds: float


def close_alternatives(prior: Prior, margin: float) -> dict[str, list[str]]:
    """Return, for each chosen option, the options of the same action that may replace it."""
    return {
        chosen.id: [
            other.id
            for other in prior.options
            if other.action == chosen.action
            and other.id not in prior.prediction
            and chosen.score - other.score <= margin
        ]
        for chosen in prior.options
        if chosen.id in prior.prediction
    }


def offers_a_choice(prior: Prior, margin: float) -> bool:
    """Return whether the model is allowed any answer other than the ranker's."""
    return any(
        refusal(prior, [new if item == old else item for item in prior.prediction], margin) is None
        for old, others in close_alternatives(prior, margin).items()
        for new in others
    )


def refusal(prior: Prior, answer: Sequence[str], margin: float) -> str | None:
    """Return why a well-formed answer may not replace the ranker's, or None if it may."""
    options = {option.id: option for option in prior.options}

    def ordered(ids: set[str]) -> list[str]:
        return sorted(ids, key=lambda option_id: (options[option_id].action, options[option_id].score))

    dropped, added = ordered(set(prior.prediction) - set(answer)), ordered(set(answer) - set(prior.prediction))
    if [options[option_id].action for option_id in dropped] != [options[option_id].action for option_id in added]:
        return "action_changed"
    allowed = close_alternatives(prior, margin)
    if any(new not in allowed[old] for old, new in zip(dropped, added, strict=True)):
        return "not_close"
    changes = {parse_option(option_id, options[option_id].label).change for option_id in answer}
    return "same_change_twice" if len(changes) < len(answer) else None


@dataclass(frozen=True)
class Case:
    """One scenario, as the model gets to see it."""

    scenario_id: str
    question: str
    prior: Prior

    def opening(self, limits: AgentLimits) -> Request:
        """Return the first request, before it is put in the server's form."""
        question = Message(role="user", content=self.question[:MAX_QUESTION_CHARACTERS] or "Find the fix.")
        messages = [Message(role="system", content=SYSTEM), question]
        return Request(messages=messages, max_output_tokens=limits.output_tokens, tool=TOOL)


@dataclass(frozen=True)
class _Answer:
    ids: list[str]
    reason: str
    refused: str | None
    """Why this answer may not replace the ranker's."""

    def __str__(self) -> str:
        return f"answer {join_ids(self.ids)}" + (f", which is refused as {self.refused}" if self.refused else "")


def _read_answer(reply: Reply, prior: Prior, margin: float) -> _Answer:
    if reply.tool_calls or re.match(rf'\s*(<tool_call>|\{{\s*"(name|tool)"\s*:\s*"{TOOL.name}")', reply.text):
        raise CallError("duplicate_call", "the tool has already run and its result stands")
    answer = strict_object(unfenced(reply.text), ANSWER_SCHEMA["required"])
    if not (
        isinstance(answer["final_answer"], str) and isinstance(answer["reason"], str) and answer["used_tool"] is True
    ):
        raise CallError("invalid_value", "final_answer and reason must be strings, and used_tool true")
    ids = split_ids(answer["final_answer"])
    if not set(ids) <= {option.id for option in prior.options}:
        raise CallError("unknown_option", "final_answer holds something that is not an option's id")
    if len(ids) != len(set(ids)) or len(ids) != len(prior.prediction):
        raise CallError("wrong_count", f"final_answer must hold exactly {len(prior.prediction)} different ids")
    return _Answer(ids, answer["reason"], refusal(prior, ids, margin))


@dataclass
class _ReviewDialogue:
    """The model must first call the ranker, and then answer in JSON."""

    prior: Prior
    limits: AgentLimits
    tool_has_run: bool = False

    def request(self, messages: list[Message], calls_left: int, tool_calls_left: int) -> Request | None:
        if tool_calls_left < 0:
            return None
        request = Request(messages=messages, max_output_tokens=self.limits.output_tokens)
        if self.tool_has_run:
            return request.replace(other_tools=[TOOL], answer_schema=ANSWER_SCHEMA)
        return request.replace(tool=TOOL)

    def judge(self, reply: Reply) -> _Answer | Lookup:
        if self.tool_has_run:
            return _read_answer(reply, self.prior, self.limits.close_margin)
        single_call(reply, [TOOL])
        return Lookup(TOOL.name, self._run_ranker)

    def _run_ranker(self) -> str:
        self.tool_has_run = True
        output = self.prior.plain() | {"close_alternatives": close_alternatives(self.prior, self.limits.close_margin)}
        return json.dumps(output, separators=(",", ":"))

    def reminder(self) -> str:
        return (
            "Answer with the JSON object alone." if self.tool_has_run else f"Call {TOOL.name} once, with no arguments."
        )


def review(client: ModelClient, case: Case, limits: AgentLimits, checkpoint: Checkpoint | None = None) -> Review:
    """Let the model review the ranker's answer to one scenario. After any failure the ranker's answer stands."""
    budget = Budget(limits.deadline_s + client.form.reasoning_timeout_s, limits.model_calls)
    fallback = f"none; the ranker's answer is {join_ids(case.prior.prediction)}"

    def ask(request: Request, budget: Budget, judge: Callable[[Reply], Any]) -> CallResult[Any]:
        name = f"review {case.scenario_id}, call {len(budget.attempts) + 1}"
        return client.ask(name, request.in_form(client.form), budget, judge, fallback=fallback, checkpoint=checkpoint)

    ended = converse(ask, _ReviewDialogue(case.prior, limits), case.opening(limits).messages, budget, limits.tool_calls)
    answer = ended.answer if ended.answer and not ended.answer.refused else None
    return Review(
        prediction=join_ids(answer.ids if answer else case.prior.prediction).split("|"),
        reason=client.provider.clean(answer.reason) if answer else None,
        fallback_reason=ended.answer.refused if ended.answer else ended.failure_class,
        tool_calls=ended.tool_calls,
        attempts=ended.attempts,
        seconds=budget.seconds - budget.seconds_left,
    )
