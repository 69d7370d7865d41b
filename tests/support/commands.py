"""Running ranpilot as a user does."""

import io
import json
import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, chdir, contextmanager, redirect_stderr, redirect_stdout, suppress
from pathlib import Path
from unittest.mock import patch

import psutil
import pytest

from ranpilot.cli import run_command

ROOT = Path(__file__).parents[2]
RANPILOT = [sys.executable, "-m", "ranpilot"]
_PORTS = iter(range(12_000 + os.getpid() % 100 * 200, 32_768))


def start(*arguments, env=None, cwd=None, command=RANPILOT):
    return subprocess.Popen(
        [*command, *map(str, arguments)],
        env=os.environ | (env or {}),
        cwd=cwd,
        text=True,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        start_new_session=True,
    )


def finish(process, status=0):
    try:
        out, err = process.communicate(timeout=400)
    finally:
        process.kill()
    return _checked(subprocess.CompletedProcess(process.args, process.returncode, out, err), status)


def _checked(result, status):
    assert status is None or result.returncode == status, f"{result.stdout}\n{result.stderr}"
    assert "Traceback" not in result.stderr, result.stderr
    return result


def ranpilot(*arguments, status=0, **options):
    return finish(start(*arguments, **options), status)


def ranpilot_json(*arguments, **options):
    return json.loads(ranpilot(*arguments, "--json", **options).stdout)


def invoke(*arguments, status=0, env=None, cwd=None):
    """Run a command in this process, which has its libraries loaded already.

    Use `ranpilot` where the process itself matters: for signals, imports, a user's modules or leaks.
    """
    with ExitStack() as stack:
        stack.enter_context(patch.dict(os.environ, env or {}))
        stack.enter_context(chdir(cwd or "."))
        if "PREFECT_API_URL" in os.environ:
            stack.enter_context(_reporting_to(os.environ["PREFECT_API_URL"]))
        out, err = (stack.enter_context(redirect(io.StringIO())) for redirect in (redirect_stdout, redirect_stderr))
        with pytest.raises(SystemExit) as ended:
            run_command(list(map(str, arguments)))
    return _checked(subprocess.CompletedProcess(arguments, ended.value.code, out.getvalue(), err.getvalue()), status)


def invoke_json(*arguments, **options):
    return json.loads(invoke(*arguments, "--json", **options).stdout)


@contextmanager
def _reporting_to(url):
    """Point Prefect at a server. At the end, send the queued logs and events, as a process does when it exits."""
    from prefect.events.worker import EventsWorker
    from prefect.logging.configuration import ensure_logging_setup
    from prefect.logging.handlers import APILogWorker
    from prefect.settings import PREFECT_API_URL, temporary_settings

    ensure_logging_setup()  # While standard error is redirected, this would make TensorFlow's handler close pytest's.
    with temporary_settings({PREFECT_API_URL: url}):
        try:
            yield
        finally:
            APILogWorker.drain_all()
            EventsWorker.drain_all()


def wait_until(condition, timeout_s=120, what="the condition"):
    """Poll until a condition holds. A costly one, such as a request to a server, is asked less often."""
    give_up = time.monotonic() + timeout_s
    while True:
        asked = time.monotonic()
        if result := condition():
            return result
        assert time.monotonic() < give_up, f"gave up waiting for {what}"
        time.sleep(min(0.05 + 20 * (time.monotonic() - asked), 1))


def free_port():
    """Never the same twice, and below the ports that the system hands out, so that it is still free when used."""
    for port in _PORTS:
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port
    raise AssertionError("no port is free")


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def alive(processes):
    def is_alive(process):
        try:
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return [process for process in processes if is_alive(process)]


def program(name):
    """A program's path. Without it the test is skipped, but in CI it fails."""
    path = shutil.which(name)
    if path is None:
        (pytest.fail if os.environ.get("RANPILOT_TEST_ALL") else pytest.skip)(f"{name} is not installed")
    return path
