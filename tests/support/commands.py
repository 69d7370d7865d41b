"""Running ranpilot as a user does."""

import json
import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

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
    assert status is None or process.returncode == status, f"{out}\n{err}"
    assert "Traceback" not in err, err
    return subprocess.CompletedProcess(process.args, process.returncode, out, err)


def ranpilot(*arguments, status=0, **options):
    return finish(start(*arguments, **options), status)


def ranpilot_json(*arguments, **options):
    return json.loads(ranpilot(*arguments, "--json", **options).stdout)


def wait_until(condition, timeout_s=120, what="the condition"):
    give_up = time.monotonic() + timeout_s
    while not (result := condition()):
        assert time.monotonic() < give_up, f"gave up waiting for {what}"
        time.sleep(0.05)
    return result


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
