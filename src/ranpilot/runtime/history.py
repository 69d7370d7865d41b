"""Housekeeping of the local Prefect database: killed runs end as Crashed, and old runs go when it is too large."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import httpx2

from ranpilot.retrying import backoff_s, retry
from ranpilot.storage.location import home
from ranpilot.storage.trimming import limit_bytes

HEARTBEAT_S, CRASHED_AFTER_S = 30, 120
"""The time between a flow's heartbeats, which is the shortest that Prefect allows, and the silence that counts as a
crash.
"""
CRASH_MESSAGE = "It stopped sending heartbeats, so its process has died."
LIMIT_VARIABLE, DEFAULT_LIMIT_MB = "RANPILOT_DATABASE_MB", 200
FIRST_ROUND_AFTER_S = 2
_BUSY_WAITS_S = [backoff_s(failures, 0.05, 4) for failures in range(1, 9)]
_ENDED = ["COMPLETED", "FAILED", "CRASHED", "CANCELLED"]


def database_file() -> Path:
    return home() / "prefect/prefect.db"


def database_limit_bytes() -> int:
    return limit_bytes(LIMIT_VARIABLE, DEFAULT_LIMIT_MB)


@contextmanager
def _database() -> Iterator[sqlite3.Connection]:
    with closing(sqlite3.connect(database_file(), timeout=10, isolation_level=None)) as database:
        yield database


def used_bytes() -> int:
    """Return the size of the database without its free pages, which SQLite fills before the file grows."""
    with _database() as database:
        pages, free, size = (
            database.execute(f"PRAGMA {name}").fetchone()[0] for name in ("page_count", "freelist_count", "page_size")
        )
    return int((pages - free) * size)


def shrink() -> None:
    """Give the free pages back to the disk. This does nothing while another server is writing."""
    with suppress(sqlite3.OperationalError), _database() as database:
        database.execute("VACUUM")
        database.execute("PRAGMA wal_checkpoint(TRUNCATE)")


class History:
    """The flow runs that a local Prefect server has stored."""

    def __init__(self, origin: str, password: str) -> None:
        user, _, secret = password.partition(":")
        self._client = httpx2.Client(base_url=f"{origin}/api", auth=(user, secret), trust_env=False, timeout=60)

    def _send(self, method: str, path: str, body: object = None) -> httpx2.Response:
        """Make a request. The server answers 503 if another write to SQLite came first, so that is retried."""
        return retry(
            lambda: self._client.request(method, path, json=body), lambda reply: reply.status_code == 503, _BUSY_WAITS_S
        )

    def post(self, path: str, **body: object) -> Any:
        return self._send("POST", path, body).raise_for_status().json()

    def _runs(self, states: list[str]) -> Any:
        return self.post("/flow_runs/filter", flow_runs={"state": {"type": {"any_": states}}}, sort="START_TIME_ASC")

    def end_dead_runs(self, silent_s: float = CRASHED_AFTER_S) -> None:
        """Mark runs with no recent heartbeat as Crashed. Their own server died with them, and so could not."""
        since = datetime.now(UTC) - timedelta(seconds=silent_s)
        for run in self._runs(["RUNNING"]):
            beats = {"resource": {"id": [f"prefect.flow-run.{run['id']}"]}, "occurred": {"since": since.isoformat()}}
            if (
                datetime.fromisoformat(run["start_time"]) < since
                and not self.post("/events/filter", filter=beats)["total"]
            ):
                self.post(f"/flow_runs/{run['id']}/set_state", state={"type": "CRASHED", "message": CRASH_MESSAGE})

    def forget(self, limit_bytes: int, keep: int = 1) -> int:
        """Delete the oldest ended runs until the database fits the limit or only `keep` are left. Return how many."""
        count = 0
        while used_bytes() > limit_bytes and len(runs := self._runs(_ENDED)) > keep:
            run = runs[0]["id"]
            for artifact in self.post("/artifacts/filter", artifacts={"flow_run_id": {"any_": [run]}}):
                self._send("DELETE", f"/artifacts/{artifact['id']}")
            self._send("DELETE", f"/flow_runs/{run}").raise_for_status()
            _delete_old_events()
            count += 1
        return count


def _delete_old_events() -> None:
    """Delete the events from before the oldest run. They are most of the database, and the API cannot delete any."""
    with _database() as database:
        for table in ("events", "event_resources"):
            database.execute(
                f"DELETE FROM {table} WHERE occurred < (SELECT ifnull(min(created), '9999') FROM flow_run)"
            )


def keep_house(origin: str, password: str) -> None:
    """Tidy the database at intervals, on a thread of the server's process.

    A step that fails is tried again next time.
    """
    history = History(origin, password)
    time.sleep(FIRST_ROUND_AFTER_S)
    while True:
        with suppress(httpx2.HTTPError, sqlite3.OperationalError):
            history.end_dead_runs()
            history.forget(database_limit_bytes())
        time.sleep(HEARTBEAT_S)
