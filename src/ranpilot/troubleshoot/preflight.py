"""The checks that a run can fail before any server starts."""

from ranpilot.errors import InputError
from ranpilot.storage.workspace import Workspace
from ranpilot.troubleshoot.bundle import load_bundle
from ranpilot.troubleshoot.sandbox import Sandbox
from ranpilot.troubleshoot.scenarios import load_scenarios


def check_run(
    workspace: Workspace, input_path: str, output: str, bundle: str | None, sandbox: Sandbox | None, refresh: bool
) -> None:
    scenarios = load_scenarios(workspace.locate(input_path)).scenarios
    if workspace.locate(output).kind() == "file":
        raise InputError(f"{output} is a file; give a folder for --output")
    if bundle:
        load_bundle(workspace.locate(bundle))
    if sandbox:
        waiting = [scenario for scenario in scenarios if scenario.placeholders()]
        cached = sandbox.cached(waiting, workspace.cache("sandbox", refresh))
        if not all(cached[scenario.id].covers(scenario) for scenario in waiting):
            sandbox.check()
