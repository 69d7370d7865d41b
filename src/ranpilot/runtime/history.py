"""Housekeeping of the local Prefect database: killed runs end as Crashed, and old runs go."""

import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any

import httpx2

HEARTBEAT_S, CRASHED_AFTER_S = 30, 120
"""The first is the least that Prefect allows."""
CRASH_MESSAGE = "It stopped sending heartbeats, so its process has died."
RUNS_KEPT = 500
FIRST_ROUND_AFTER_S = 2
_PAUSES_S = (0, 0.05, 0.1, 0.2, 0.5, 1, 2, 4)
_ENDED = ["COMPLETED", "FAILED", "CRASHED", "CANCELLED"]


class History:
    def __init__(self, origin: str, password: str) -> None:
        user, _, secret = password.partition(":")
        self._client = httpx2.Client(base_url=f"{origin}/api", auth=(user, secret), trust_env=False, timeout=60)

    def _send(self, method: str, path: str, body: object = None) -> httpx2.Response:
        """The server answers 503 where another write to SQLite came first."""
        for pause_s in _PAUSES_S:
            time.sleep(pause_s)
            response = self._client.request(method, path, json=body)
            if response.status_code != httpx2.codes.SERVICE_UNAVAILABLE:
                break
        return response

    def post(self, path: str, **body: object) -> Any:
        return self._send("POST", path, body).raise_for_status().json()

    def _runs(self, states: list[str], offset: int = 0) -> Any:
        wanted = {"state": {"type": {"any_": states}}}
        return self.post("/flow_runs/filter", flow_runs=wanted, sort="START_TIME_DESC", offset=offset)

    def end_dead_runs(self, silent_s: float = CRASHED_AFTER_S) -> None:
        """A private server dies with its flow, so no automation of its own can see that. The next one does."""
        since = datetime.now(UTC) - timedelta(seconds=silent_s)
        for run in self._runs(["RUNNING"]):
            beats = {"resource": {"id": [f"prefect.flow-run.{run['id']}"]}, "occurred": {"since": since.isoformat()}}
            if (
                datetime.fromisoformat(run["start_time"]) < since
                and not self.post("/events/filter", filter=beats)["total"]
            ):
                self.post(f"/flow_runs/{run['id']}/set_state", state={"type": "CRASHED", "message": CRASH_MESSAGE})

    def forget(self, keep: int = RUNS_KEPT) -> int:
        """Delete all ended runs but the newest. Returns how many went."""
        count = 0
        while runs := self._runs(_ENDED, offset=keep):
            for run in runs:
                for artifact in self.post("/artifacts/filter", artifacts={"flow_run_id": {"any_": [run["id"]]}}):
                    self._send("DELETE", f"/artifacts/{artifact['id']}")
                self._send("DELETE", f"/flow_runs/{run['id']}").raise_for_status()
            count += len(runs)
        return count


def keep_house(origin: str, password: str) -> None:
    """For a thread of the server's process. What fails in one round is tried in the next."""
    history = History(origin, password)
    time.sleep(FIRST_ROUND_AFTER_S)
    while True:
        with suppress(httpx2.HTTPError):
            history.end_dead_runs()
            history.forget()
        time.sleep(HEARTBEAT_S)
