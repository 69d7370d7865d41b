"""The two kinds of decider that play an arm: a language model, and code."""

import copy
import inspect
from collections.abc import Callable
from concurrent.futures import wait
from contextlib import suppress
from typing import Any, TypeAlias

from ranpilot.agent.attempts import FAILURE_STATUS, MAX_DETAIL_CHARACTERS, Attempt, Budget, CallResult, Cost
from ranpilot.agent.client import ModelClient
from ranpilot.agent.errors import CallError
from ranpilot.agent.gate import in_background
from ranpilot.agent.loop import Ask
from ranpilot.agent.messages import Reply, Request
from ranpilot.campaign.adapter import Supervisor
from ranpilot.campaign.dialogue import Choice
from ranpilot.campaign.evidence.ledger import Track
from ranpilot.campaign.toolkit import RecordedToolkit, Toolkit, close, own_time_s
from ranpilot.campaign.world import legal_action

Decide: TypeAlias = Callable[[Track, Any], Choice]
"""Makes a track's next decision, given its observation."""


def _asking(client: ModelClient, track: Track) -> Ask:
    adapter, run_id = track.ledger.adapter, track.next_position.run_id

    def ask(request: Request, budget: Budget, judge: Callable[[Reply], Any]) -> CallResult[Any]:
        name = f"decide {run_id}" + (f", call {len(budget.attempts) + 1}" if budget.attempts else "")
        fallback = f"none; the fallback is {adapter.stored_action(adapter.fallback())}"
        return client.ask(name, request.in_form(client.form), budget, judge, fallback=fallback)

    return ask


def model_decider(client: ModelClient) -> Decide:
    """Return a decider that asks a language model."""

    def decide(track: Track, observation: Any) -> Choice:
        stored = track.ledger.adapter.stored_observation(observation)
        return track.dialogue(stored, track.tools()).play(_asking(client, track), track.ledger.deadline_s)

    return decide


class CodeDecider:
    """Plays one episode with a supervisor. If that raises an error or chooses an illegal action, the fallback applies.

    Args:
        supervisor: A new supervisor.
        track: The episode. If some of its decisions are recorded, the supervisor sees them again first.
        is_under_test: Whether this is a user's own agent, which is held to the contract's deadline.
        client: The model that it may ask.
    """

    def __init__(
        self, supervisor: Supervisor, track: Track, is_under_test: bool = False, client: ModelClient | None = None
    ) -> None:
        self._supervisor, self._is_under_test, self._client = supervisor, is_under_test, client
        parameters = inspect.signature(supervisor.decide).parameters.values()
        self._takes_toolkit = (
            sum(item.default is item.empty and item.kind != item.VAR_KEYWORD for item in parameters) > 1
        )
        self._is_stuck = False
        for observation, decision in track.seen:
            self._is_stuck |= is_under_test and decision.attempt.status == "timed_out"
            if not self._is_stuck:
                with suppress(Exception):
                    self._choose(observation, RecordedToolkit(decision, track.ledger.contract.limits))

    def _choose(self, observation: Any, toolkit: Toolkit) -> Any:
        return self._supervisor.decide(copy.deepcopy(observation), *[toolkit] * self._takes_toolkit)

    def _choose_in_time(self, observation: Any, toolkit: Toolkit, budget: Budget) -> Any:
        """A thread cannot be killed, so an agent that is late is not called again in this episode."""
        if self._is_stuck:
            raise CallError("quarantined", "the agent missed an earlier deadline in this episode")
        call = in_background(lambda: self._choose(observation, toolkit))
        while (left_s := budget.seconds_left - own_time_s(toolkit)) > 0 and not call.done():
            wait([call], left_s)
        if left_s <= 0:
            self._is_stuck = True
            raise CallError("timeout", f"the agent gave no action within {budget.seconds:g} s")
        return call.result()

    def __call__(self, track: Track, observation: Any) -> Choice:
        contract, position, tools = track.ledger.contract, track.next_position, track.tools()
        budget = Budget(track.ledger.deadline_s, contract.limits.model_calls)
        turn = position.episode * contract.schedule.decisions + position.decision
        toolkit = Toolkit(tools, contract.limits, _asking(self._client, track) if self._client else None, budget, turn)
        action, failure_class, detail = None, None, None
        try:
            if self._is_under_test:
                action = legal_action(self._choose_in_time(observation, toolkit, budget), tools)
            else:
                action = legal_action(self._choose(observation, toolkit), tools)
        except CallError as error:
            failure_class, detail = error.failure_class, str(error)
        except Exception as error:
            failure_class = "agent_error" if self._is_under_test else "provider_error"
            detail = f"{type(error).__name__}: {error}"
        latency_s, queries = own_time_s(toolkit), close(toolkit)
        verdict = Attempt(
            status=FAILURE_STATUS[failure_class] if failure_class else "accepted",
            failure_class=failure_class,
            detail=detail and detail.encode(errors="replace").decode()[:MAX_DETAIL_CHARACTERS],
            cost=Cost(latency_s=round(latency_s, 6), tool_calls=len(queries)),
        )
        return Choice(action, [*budget.attempts, verdict], queries)
