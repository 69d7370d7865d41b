"""The adapter for worlds whose observations, actions and metrics are stored as plain JSON."""

import json
import math
from collections.abc import Mapping, Sequence
from types import SimpleNamespace
from typing import Any, TypeVar

from pydantic import JsonValue
from pydantic_core import PydanticSerializationError, to_jsonable_python

from ranpilot.agent.messages import ToolSpec
from ranpilot.campaign.adapter import NewSupervisor, WorldAdapter
from ranpilot.campaign.analysis.rows import RunRow
from ranpilot.campaign.contract import Comparator, Contract
from ranpilot.campaign.evidence.differences import require_same
from ranpilot.campaign.evidence.events import Decision, Run
from ranpilot.campaign.supervisors import check_supervisor
from ranpilot.campaign.world import ToolAction
from ranpilot.errors import InputError, VerificationError, suggest
from ranpilot.records import parse
from ranpilot.storage.digests import canonical_json

STATIC = "static"


class ToolContract(Contract):
    """A contract whose fallback is a call to one of the world's tools."""

    fallback: ToolAction


C = TypeVar("C", bound=ToolContract)


class ToolDecision(Decision):
    """A decision whose observation is JSON data."""

    observation: JsonValue
    requested_action: ToolAction | None
    effective_action: ToolAction


class ToolRun(Run):
    """A step with its metrics by name."""

    action: ToolAction
    metrics: dict[str, float]


def as_json(observation: object) -> Any:
    """Return an observation as JSON data with sorted keys. Raise InputError if it cannot be stored."""
    try:
        return json.loads(canonical_json(to_jsonable_python(observation)))
    except (PydanticSerializationError, ValueError) as error:
        raise InputError(f"the world's observation cannot be stored as JSON: {error}") from None


def as_metrics(metrics: Any) -> dict[str, float]:
    """Return a step's metrics as floats by lower-case name. Raise InputError unless all are finite numbers."""
    try:
        values = {str(name).lower(): float(value) for name, value in dict(metrics).items()}
    except (TypeError, ValueError):
        raise InputError("the world's step must return the next state, and its metrics as numbers by name") from None
    for name, value in values.items():
        if not math.isfinite(value):
            raise InputError(f"the world's metric {name} is {value}; metrics must be finite")
    return values


class ToolWorldAdapter(WorldAdapter[C]):
    """A world with any tools. Its one built-in comparator, `static`, always takes the action in its `params`."""

    decision_type, run_type = ToolDecision, ToolRun
    supervisor_names: tuple[str, ...] = (STATIC,)

    def check(self, source: str) -> None:
        for index, item in enumerate(self.contract.comparators):
            place = f"{source}: comparators.{index}"
            if item.is_custom:
                check_supervisor(item.supervisor, self.brief(), item.params, f"{place}.supervisor")
            elif item.supervisor not in self.supervisor_names:
                fix = suggest(item.supervisor, [*self.supervisor_names, "module:factory"])
                raise InputError(f"{place}.supervisor: unknown supervisor {item.supervisor!r}; {fix}")
            elif item.supervisor == STATIC:
                parse(ToolAction, item.params, f"{place}.params")

    def built_in_supervisor(self, comparator: Comparator) -> NewSupervisor:
        static: Any = SimpleNamespace(decide=lambda observation: ToolAction.model_validate(comparator.params))
        return lambda: static

    def check_decision(self, decision: Decision, place: str) -> None:
        for item in self.contract.comparators:
            if (item.name, item.supervisor) == (decision.arm, STATIC) and decision.requested_action:
                require_same(place, "requested_action", decision.requested_action, {"arguments": {}} | item.params)

    def stored_observation(self, observation: Any) -> Any:
        return as_json(observation)

    def prompt_values(self, observation: Any, tools: Sequence[ToolSpec]) -> dict[str, str]:
        decisions = self.contract.schedule.decisions
        return {
            "objective": f"{self.contract.objective.describe()} An episode has at most {decisions} decisions.",
            "actions": "\n".join(f"- `{tool.name}`: {tool.description}" for tool in tools),
            "observation": json.dumps(observation),
        }

    def fallback(self) -> ToolAction:
        return self.contract.fallback

    def _missing_metric(self, metrics: Mapping[str, float]) -> str | None:
        for measure in self.contract.objective.measures:
            if measure.metric not in metrics:
                fix = suggest(measure.metric, metrics)
                return f"the objective needs the metric {measure.metric!r} at every step; {fix}"
        return None

    def run_event(self, decision: Decision, metrics: Any, state: Any, ends_episode: bool) -> ToolRun:
        position, values = decision.position, as_metrics(metrics)
        if problem := self._missing_metric(values):
            raise InputError(problem)
        action = decision.effective_action
        return ToolRun(
            **vars(position), run_id=position.run_id, action=action, metrics=values, ends_episode=ends_episode
        )

    def check_files(self, rows: Sequence[RunRow]) -> None:
        for row in rows:
            if problem := self._missing_metric(row.metrics):
                raise VerificationError(f"events.jsonl ({row.run_id})", problem)
