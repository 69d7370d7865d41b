"""The command line. Commands import what they need when they run, so that the light ones start at once."""

import atexit
import gc
import logging
import os
import re
import signal
import sys
from pathlib import Path
from types import FrameType
from typing import NoReturn

QUIET_LIBRARIES = {
    "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "CRITICAL",  # Prefect's log still reaches its UI.
    "DASK_LOGGING__DISTRIBUTED": "critical",
    "TF_CPP_MIN_LOG_LEVEL": "3",
    "TF_FORCE_GPU_ALLOW_GROWTH": "true",
    "TRANSFORMERS_VERBOSITY": "error",
    "HF_HUB_DISABLE_PROGRESS_BARS": "1",
}
"""The command owns its process, so it configures the libraries in it. The user's own variables come first."""


def _terminate(number: int, frame: FrameType | None) -> NoReturn:
    raise SystemExit(128 + number)


def _interruption_status(error: BaseException) -> int | None:
    """Return the exit status of the signal that caused an error, if one did.

    Pydantic wraps whatever is raised while it runs, and when it is serialising it keeps only the name.
    """
    cause = error.__cause__
    if cause is None:
        wrapped = re.match(r"Error calling function .*: (KeyboardInterrupt|TerminationSignal)\b", str(error))
        return 128 + (signal.SIGINT if wrapped[1] == "KeyboardInterrupt" else signal.SIGTERM) if wrapped else None
    if isinstance(cause, SystemExit) and isinstance(cause.code, int):
        return cause.code
    # Inside a flow, Prefect raises its own exception for SIGTERM, which holds the number.
    number = signal.SIGINT if isinstance(cause, KeyboardInterrupt) else getattr(cause, "signal", None)
    return 128 + number if number else _interruption_status(cause)


def main(*command: str) -> NoReturn:
    """Set this process up, and run `command`, followed by the process's own arguments."""
    # At the default threshold, the collector takes a fifth of the time that Prefect needs to import.
    gc.set_threshold(500_000)
    # A process that is ending has no need to search its modules for garbage.
    atexit.register(gc.freeze)
    logging.captureWarnings(True)
    for name, value in QUIET_LIBRARIES.items():
        os.environ.setdefault(name, value)
    sys.path.append(str(Path.cwd()))  # A user's own code in the working folder may import its neighbours at any time.
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, _terminate)
    run_command([*command, *sys.argv[1:]])


def run_command(arguments: list[str]) -> NoReturn:
    """Run a command, and raise SystemExit with its exit status. An error is reported as one message."""
    from ranpilot.cli.app import app
    from ranpilot.errors import RanpilotError

    try:
        app(arguments, prog_name="ranpilot")
    except Exception as error:
        if status := _interruption_status(error):
            sys.exit(status)
        if not isinstance(error, RanpilotError | OSError):
            raise
        from ranpilot.cli.terminal import printable

        print(f"error: {printable(str(error))}", file=sys.stderr)
        sys.exit(getattr(error, "exit_status", 1))
    sys.exit(0)
