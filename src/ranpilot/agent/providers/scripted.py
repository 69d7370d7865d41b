"""A stand-in model that answers from a script, through the same validation as any other."""

import json

from ranpilot.agent.messages import ModelIdentity, Reply, Request, ToolCall
from ranpilot.agent.providers.base import Provider
from ranpilot.agent.settings import ModelSettings
from ranpilot.storage.digests import digest

DEFAULT_SCRIPT = "rotate"
FAILING_SCRIPT = "always-fail"


class ScriptedProvider(Provider):
    """The model name picks the script; none of them reads the observation.

    `rotate` takes each named choice in turn with the largest of each numeric one, `always-fail` never calls the
    tool, and any other name seeds a fixed pseudo-random sequence of valid calls.
    """

    def __init__(self, settings: ModelSettings) -> None:
        super().__init__(settings)
        self._script = settings.model or DEFAULT_SCRIPT

    def check(self) -> ModelIdentity:
        return ModelIdentity(provider="scripted", model=self._script)

    def complete(self, request: Request, timeout_s: float) -> Reply:
        if self._script == FAILING_SCRIPT or request.tool is None:
            return Reply(text="This script makes no call.")
        arguments = {}
        for name, schema in request.tool.parameters["properties"].items():
            choices = schema["enum"]
            if self._script != DEFAULT_SCRIPT:
                arguments[name] = choices[int(digest([self._script, name, request.turn]), 16) % len(choices)]
            elif schema["type"] == "number":
                arguments[name] = max(choices)
            else:
                arguments[name] = choices[request.turn % len(choices)]
        return Reply(tool_calls=[ToolCall(name=request.tool.name, arguments=json.dumps(arguments))])
