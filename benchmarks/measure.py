"""Wall time and peak memory of a command with all its processes, in a scratch folder with its own ranpilot home."""

import atexit
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import chdir, contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import psutil

from ranpilot.link.engine import cpu_name
from ranpilot.runtime.local_api import private_api

RELEASE = "ffc8d76"
RELEASE_NEEDS = ("beautifulsoup4", "soupsieve")
"""The packages that the release needs and this version does not."""


@dataclass(frozen=True)
class Measured:
    seconds: float
    gigabytes: float
    """The peak sum of resident memory, which counts shared pages once for each process."""
    output: str

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s, {self.gigabytes:.2f} GB"


@contextmanager
def scratch() -> Iterator[Path]:
    print(cpu_name())
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        os.environ |= {"RANPILOT_HOME": f"{folder}/home", "PREFECT_API_URL": ""}
        yield Path(folder)


@cache
def released() -> Path:
    """Return a folder that holds the latest release, to give as `site`. It runs on this environment's libraries."""
    folder = Path(tempfile.mkdtemp())
    atexit.register(shutil.rmtree, folder)
    subprocess.run(
        ["git", "-C", Path(__file__).parents[1], "archive", RELEASE, "-o", folder / "source.tar"], check=True
    )
    shutil.unpack_archive(folder / "source.tar", folder / "source")
    install = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--no-build-isolation", "--target"]
    subprocess.run([*install, folder / "site", folder / "source", *RELEASE_NEEDS], check=True, capture_output=True)
    return folder / "site"


def _environment(site: Path | None) -> dict[str, str]:
    own_home = f"{os.environ['RANPILOT_HOME']}-released"
    return os.environ | ({"PYTHONPATH": str(site), "RANPILOT_HOME": own_home} if site else {})


@contextmanager
def dashboard(site: Path | None = None) -> Iterator[None]:
    command = [sys.executable, "-m", "ranpilot", "dashboard"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=_environment(site)) as process:
        try:
            assert process.stdout and process.stdout.readline()
            yield
        finally:
            process.terminate()


@contextmanager
def prefect_server() -> Iterator[dict[str, str]]:
    """Start a Prefect server, and yield the environment variables that send a flow to it."""
    with private_api() as server:
        yield {"PREFECT_API_URL": f"{server.origin}/api", "PREFECT_API_AUTH_STRING": server.password}


def ranpilot(*arguments: object, site: Path | None = None) -> Measured:
    return python("-m", "ranpilot", *arguments, site=site)


def python(*arguments: object, site: Path | None = None, env: dict[str, str] | None = None) -> Measured:
    env = _environment(site) | (env or {})
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as err:
        started, peak = time.perf_counter(), 0
        process = psutil.Popen([sys.executable, *map(str, arguments)], stdout=out, stderr=err, env=env)
        while process.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, sum(member.memory_info().rss for member in [process, *process.children(True)]))
            with suppress(psutil.TimeoutExpired, subprocess.TimeoutExpired):
                process.wait(0.1)
        seconds = time.perf_counter() - started
        out.seek(0)
        err.seek(0)
        if process.wait():
            raise SystemExit(err.read())
        return Measured(seconds, peak / 1e9, out.read())


def megabytes(folder: Path) -> float:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file()) / 1e6
