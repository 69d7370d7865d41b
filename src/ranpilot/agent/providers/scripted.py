"""A stand-in model that answers from a script, through the same validation as any other."""

import json
from typing import Any

from ranpilot.agent.messages import ModelIdentity, Reply, Request, ToolCall
from ranpilot.agent.providers.base import Provider
from ranpilot.agent.schemas import example_values
from ranpilot.agent.settings import ModelSettings
from ranpilot.storage.digests import digest

DEFAULT_SCRIPT = "rotate"
FAILING_SCRIPT = "always-fail"


class ScriptedProvider(Provider):
    """The model name picks the script; none of them reads the observation.

    `rotate` takes each named choice in turn with the largest of each numeric one, `always-fail` never calls a
    tool, and any other name seeds a fixed pseudo-random sequence. A script always calls the first tool.
    """

    def __init__(self, settings: ModelSettings) -> None:
        super().__init__(settings)
        self._script = settings.model or DEFAULT_SCRIPT

    def check(self) -> ModelIdentity:
        return ModelIdentity(provider="scripted", model=self._script)

    def complete(self, request: Request, timeout_s: float) -> Reply:
        if self._script == FAILING_SCRIPT or request.tool is None:
            return Reply(text="This script makes no call.")
        schema = request.tool.parameters
        arguments = {
            name: self._value(name, schema["properties"][name], request.turn) for name in schema.get("required", ())
        }
        return Reply(tool_calls=[ToolCall(name=request.tool.name, arguments=json.dumps(arguments))])

    def _value(self, name: str, schema: dict[str, Any], turn: int) -> Any:
        choices = example_values(schema)
        if self._script != DEFAULT_SCRIPT:
            return choices[int(digest([self._script, name, turn]), 16) % len(choices)]
        return max(choices) if schema.get("type") == "number" else choices[turn % len(choices)]
