"""The life cycle of the private Prefect API that a flow starts when none is configured.

Prefect's temporary server is no substitute: every Dask worker starts another, it drops task records at exit and it
hangs on Ctrl-C. Prefect is imported late here, so that the server starts up meanwhile.
"""

import os
import secrets
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

import httpx2

from ranpilot.agent.gate import in_background
from ranpilot.errors import InputError, RanpilotError
from ranpilot.runtime.dashboard import Server, running_dashboard
from ranpilot.runtime.history import History, database_limit_bytes
from ranpilot.storage.location import home

START_TIMEOUT_S = 180
SETTLE_TIMEOUT_S, SETTLE_POLL_S = 5, 0.2
LOG = "server.log"
UNUSED_SERVICES = (
    "SCHEDULER",
    "LATE_RUNS",
    "FOREMAN",
    "PAUSE_EXPIRATIONS",
    "REPOSSESSOR",
    "CLEANUP_RECONCILER",
    "TRIGGERS",
)


def configured_api() -> str | None:
    """Return the URL of the user's own Prefect API, or None. Raise InputError if it does not answer."""
    from prefect.settings import get_current_settings

    url = get_current_settings().api.url
    if url:
        from prefect.client.orchestration import get_client

        with get_client(sync_client=True, httpx_settings={"timeout": 10}) as client:
            try:
                client.hello()
            except Exception as error:
                raise InputError(
                    f"the Prefect API at {url} does not answer ({type(error).__name__}); start it, check "
                    "PREFECT_API_AUTH_STRING, or unset PREFECT_API_URL to let ranpilot run its own"
                ) from None
    return url


@contextmanager
def prefect_api(announce: Callable[[str], None], preload: Callable[[], object]) -> Iterator[None]:
    """Point flows at the configured API, or else at this home's dashboard, or else at a server of their own.

    Args:
        announce: Receives the dashboard's address, whose fragment holds any password.
        preload: Runs while a server of their own is starting.
    """
    with ExitStack() as local:

        @cache
        def local_server() -> tuple[Server, bool]:
            """Return the local server, and whether it is the dashboard."""
            dashboard = local.enter_context(running_dashboard())
            return dashboard or local.enter_context(_server_process()), bool(dashboard)

        # Only Prefect can tell whether a profile names an API. The likely server starts while that is imported.
        if not os.environ.get("PREFECT_API_URL") and "prefect" not in sys.modules:
            local_server()
        if url := configured_api():
            from prefect.settings import get_current_settings

            local.close()
            announce(get_current_settings().ui_url or url.removesuffix("/api"))
        else:
            local.enter_context(_loopback_without_proxy())
            server, is_dashboard = local_server()
            if not is_dashboard:
                preload()
                _wait_for(server)
                local.callback(_wait_for_records, server)
            local.enter_context(_pointed_at(server))
            announce(server.sign_in_link)
        yield


@contextmanager
def private_api(port: int = 0) -> Iterator[Server]:
    with _loopback_without_proxy(), _server_process(port) as server, _pointed_at(server):
        _wait_for(server)
        yield server


@contextmanager
def _loopback_without_proxy() -> Iterator[None]:
    """Exempt loopback from any proxy for now. Prefect's client would otherwise send it the server's password."""
    before = {name: os.environ.get(name) for name in ("no_proxy", "NO_PROXY")}
    exempt = before["no_proxy"] or before["NO_PROXY"] or ""
    if "127.0.0.1" not in exempt.split(",") and exempt != "*":
        os.environ.update(dict.fromkeys(before, f"127.0.0.1,{exempt}".rstrip(",")))
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value


def _wait_for_records(server: Server) -> None:
    """Wait until the server has stored the last task runs, which it would drop if it were stopped at once."""
    history, give_up, counts = History(server.origin, server.password), time.monotonic() + SETTLE_TIMEOUT_S, None
    with suppress(httpx2.HTTPError):
        while time.monotonic() < give_up and counts != (counts := history.post("/ui/task_runs/count")):
            time.sleep(SETTLE_POLL_S)


def _wait_for(server: Server) -> None:
    user, _, secret = server.password.partition(":")
    with httpx2.Client(auth=(user, secret), timeout=START_TIMEOUT_S, trust_env=False) as client:
        try:
            client.get(f"{server.origin}/api/health").raise_for_status()
        except httpx2.HTTPError:
            raise RanpilotError(f"the local Prefect server did not start; see {home() / 'prefect' / LOG}") from None


@contextmanager
def _server_process(port: int = 0) -> Iterator[Server]:
    """Start the server's process. Its socket accepts connections at once, and they are answered when it is ready."""
    folder, password = home() / "prefect", f"ranpilot:{secrets.token_urlsafe(18)}"
    folder.mkdir(mode=0o700, exist_ok=True)
    database_limit_bytes()  # A wrong value is reported here, and not in the server's log.
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise InputError(f"cannot listen on port {port}: {error.strerror}; choose another") from None
    origin, log = f"http://127.0.0.1:{listener.getsockname()[1]}", folder / LOG
    with listener, log.open("wb") as output:
        server = subprocess.Popen(
            [sys.executable, "-P", "-m", "ranpilot.runtime.api_server", str(listener.fileno())],
            env=_server_environment(folder, origin, password),
            pass_fds=[listener.fileno()],
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            cwd=folder,
            start_new_session=True,
        )
    try:
        yield Server.of(origin, password, server.pid)
    finally:
        try:
            server.communicate(timeout=15)
        finally:
            server.kill()


def _server_environment(folder: Path, origin: str, password: str) -> dict[str, str]:
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("PREFECT_")}
    return {
        **inherited,
        **{f"PREFECT_SERVER_SERVICES_{service}_ENABLED": "false" for service in UNUSED_SERVICES},
        "PREFECT_HOME": str(folder),
        "RANPILOT_HOME": str(folder.parent),
        "PREFECT_SERVER_API_AUTH_STRING": password,
        "PREFECT_SERVER_API_CORS_ALLOWED_ORIGINS": origin,
        "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
        "PREFECT_SERVER_UI_API_URL": "/api",
        "PREFECT_SERVER_UI_STATIC_DIRECTORY": str(folder / "ui"),
        "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
        "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_BATCH_SIZE": "200",
        "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_FLUSH_INTERVAL": "1",
        "DO_NOT_TRACK": "1",
    }


@contextmanager
def _pointed_at(server: Server) -> Iterator[Server]:
    from prefect import settings

    origin, password = server.origin, server.password
    updates: dict[Any, object] = {
        settings.PREFECT_API_URL: f"{origin}/api",
        settings.PREFECT_API_AUTH_STRING: password,
        settings.PREFECT_API_KEY: None,
        settings.PREFECT_UI_URL: origin,
    }
    with settings.temporary_settings(updates):
        try:
            yield server
        finally:
            # Prefect would hand back something to await on a thread that runs an event loop, as a notebook's does.
            in_background(_send_what_is_queued).result()


def _send_what_is_queued() -> None:
    from prefect.events.worker import EventsWorker
    from prefect.logging.handlers import APILogWorker

    for worker in (APILogWorker, EventsWorker):
        worker.drain_all(timeout=SETTLE_TIMEOUT_S)
