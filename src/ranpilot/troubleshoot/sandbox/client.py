"""The client that replaces a scenario's placeholders with its tables."""

import json
import ssl
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import httpx2
from pydantic import Field, SecretStr

from ranpilot.errors import InputError, RanpilotError
from ranpilot.records import Record
from ranpilot.retrying import is_transient, retry, retry_after_s
from ranpilot.storage.cache import Cache
from ranpilot.storage.digests import digest
from ranpilot.storage.location import Location
from ranpilot.troubleshoot.sandbox.settings import MAX_WAIT_S, SandboxSettings
from ranpilot.troubleshoot.scenarios import REQUIRED_TABLES, Scenario, is_placeholder
from ranpilot.urls import (
    check_key_route,
    is_loopback,
    key_from_environment,
    redact,
)

ENDPOINTS: dict[str, tuple[str, str | None]] = {
    "user_plane_data": ("/user-plane-data", "User Plane Data"),
    "network_configuration_data": ("/config-data", "Network Configuration Data"),
    "signaling_plane_data": ("/signaling-plane-event-log", None),
    "traffic_data": ("/get_kpi_data", "Traffic Data"),
    "mr_data": ("/get_mr_data", "MR Data"),
}
# The log holds events up to the time asked for, and they can follow the drive's last sample.
AFTER_EVERY_EVENT = "2099-12-31 23:59:59"
MAX_REPLY_BYTES = 1 << 25


class PassingFaultError(RanpilotError):
    """Some requests failed with a transient error, and have attempts left."""


class SandboxCall(Record):
    path: str
    status: int | None
    attempts: int
    seconds: float

    @property
    def may_pass(self) -> bool:
        """Whether the call failed with a transient error."""
        return self.status is None or is_transient(self.status)


class Hydration(Record):
    tables: dict[str, str | None] = Field(default_factory=dict)
    """What has been fetched so far; null for a table that the scenario does not have."""
    calls: list[SandboxCall] = Field(default_factory=list)
    error: str | None = None
    unfinished: SandboxCall | None = None
    """The call that is to be tried again."""

    def covers(self, scenario: Scenario) -> bool:
        return set(scenario.placeholders()) <= set(self.tables)

    def apply(self, scenario: Scenario) -> None:
        merged = scenario.tables | self.tables
        scenario.tables = {name: text for name, text in merged.items() if text}
        scenario.error = self.error and f"hydration failed: {self.error}"


@dataclass(frozen=True)
class Sandbox:
    settings: SandboxSettings
    token: SecretStr | None = field(default=None, repr=False)
    ca_certificates: str | None = field(default=None, repr=False)

    @classmethod
    def of(cls, settings: SandboxSettings, token: SecretStr | None = None) -> "Sandbox":
        """Read the token and the certificates here, so that workers need neither the variable nor the file."""
        token = token or (key_from_environment(settings.token_env) if settings.token_env else None)
        check_key_route(token, settings.url)
        certificates = Location.of(settings.ca_file).read_input(1 << 22) if settings.ca_file else b""
        return cls(settings, token, certificates.decode("ascii", "ignore") if settings.ca_file else None)

    def _cache_key(self, scenario: Scenario) -> str:
        return digest([self.settings.url, scenario.id, sorted(scenario.labels.values())])

    def cached(self, scenarios: Sequence[Scenario], cache: Cache) -> dict[str, Hydration]:
        """Return what earlier runs fetched for each scenario, by its id."""
        return {item.id: Hydration.model_validate(cache.get(self._cache_key(item)) or {}) for item in scenarios}

    def remember(self, scenario: Scenario, hydration: Hydration, cache: Cache) -> None:
        """Save a scenario's fetched tables in the cache, or remove them from it if fetching failed."""
        cache.put(self._cache_key(scenario), None if hydration.error else hydration.plain())

    def _client(self) -> httpx2.Client:
        local = is_loopback(self.settings.url)
        verify: ssl.SSLContext | bool = not local
        if self.ca_certificates is not None:
            try:
                verify = ssl.create_default_context(cadata=self.ca_certificates or "none")
            except ssl.SSLError:
                raise InputError(f"{self.settings.ca_file}: holds no PEM certificate") from None
        headers = {"Accept-Encoding": "identity"} | (
            {"X-API-Token": self.token.get_secret_value()} if self.token else {}
        )
        return httpx2.Client(headers=headers, verify=verify, trust_env=not local, timeout=self.settings.timeout_s)

    def _get_once(self, client: httpx2.Client, path: str, headers: dict[bytes, bytes]) -> tuple[httpx2.Response, bytes]:
        params = {"time": AFTER_EVERY_EVENT} if "signaling" in path else None
        body, give_up = bytearray(), time.monotonic() + self.settings.timeout_s
        with client.stream("GET", self.settings.url + path, params=params, headers=headers) as response:
            for piece in response.iter_bytes():
                body += piece
                if len(body) > MAX_REPLY_BYTES or time.monotonic() > give_up:
                    raise httpx2.ReadError(f"the reply is too slow, or larger than {MAX_REPLY_BYTES >> 20} MiB")
        return response, bytes(body)

    def _get(
        self, client: httpx2.Client, path: str, scenario_id: str = "", earlier: SandboxCall | None = None
    ) -> tuple[SandboxCall, bytes, str]:
        """Make one attempt at a request.

        Return the call with its `earlier` attempts counted, the body, and any error message.
        """
        started, headers = time.monotonic(), {b"X-Scenario-Id": scenario_id.encode()} if scenario_id else {}
        attempts = earlier.attempts + 1 if earlier else 1
        try:
            response, body = self._get_once(client, path, headers)
        except httpx2.HTTPError as error:
            status, body, problem = None, b"", redact(str(error) or type(error).__name__, self.token)
        else:
            status, problem = response.status_code, f"HTTP {response.status_code}"
            if status in (429, 503) and attempts < self.settings.attempts:
                time.sleep(min(retry_after_s(response.headers), MAX_WAIT_S))
        seconds = time.monotonic() - started + (earlier.seconds if earlier else 0)
        return SandboxCall(path=path, status=status, attempts=attempts, seconds=seconds), body, problem

    def outage(self, scenario: Scenario) -> str | None:
        """Return why the sandbox cannot be used, or None if it can.

        If `/health` fails, one of this scenario's tables is asked for too, since only the tables matter.
        """
        with self._client() as client:

            def get(path: str, scenario_id: str = "") -> tuple[SandboxCall, bytes, str]:
                work = partial(self._get, client, path, scenario_id)
                return retry(work, lambda found: found[0].may_pass, self.settings.waits_s)

            call, _, problem = get("/health")
            if call.status == 200 or get(ENDPOINTS[REQUIRED_TABLES[0]][0], scenario.id)[0].status == 200:
                return None
        fixes: dict[int | None, str] = {
            None: "start it, or correct --server_url or --ca-file",
            404: "check the path prefix in --server_url",
            401: "name the variable that holds a valid token with --server-token-env",
            403: "check the token",
        }
        fix = fixes.get(call.status, "run again when it is back")
        return f"the sandbox {self.settings.url}/health gave: {problem}; {fix}"

    def retry_waits_s(self) -> list[float]:
        """Return the wait before each retry of `hydrate`. Every table of a scenario has its own number of attempts."""
        return self.settings.waits_s * len(ENDPOINTS)

    def hydrate(self, scenarios: Sequence[Scenario], progress: dict[str, Hydration], cache: Cache | None) -> None:
        """Fetch what `progress` lacks, saving after every call. After PassingFaultError, call it again."""
        with self._client() as client:
            for scenario in scenarios:
                for name in scenario.placeholders():
                    if name in progress[scenario.id].tables or progress[scenario.id].error:
                        continue
                    found = progress[scenario.id] = self._fetch(client, scenario.id, name, progress[scenario.id])
                    if found.unfinished:
                        break
                    if cache:
                        self.remember(scenario, found, cache)
        if failed := [call for scenario in scenarios if (call := progress[scenario.id].unfinished)]:
            first = f"{failed[0].path}, with {f'HTTP {failed[0].status}' if failed[0].status else 'no reply'}"
            raise PassingFaultError(f"{len(failed)} requests failed for now; the first was {first}")

    def _fetch(self, client: httpx2.Client, scenario_id: str, name: str, so_far: Hydration) -> Hydration:
        path, key = ENDPOINTS[name]
        call, body, problem = self._get(client, path, scenario_id, so_far.unfinished)
        if call.may_pass and call.attempts < self.settings.attempts:
            return so_far.replace(unfinished=call)
        so_far, text = so_far.replace(calls=[*so_far.calls, call], unfinished=None), None
        if call.status == 200:
            try:
                data: Any = json.loads(body)
                text = data[key] if key else data
                if not isinstance(text, str | None) or (text and is_placeholder(text)):
                    raise TypeError
            except (ValueError, LookupError, TypeError, RecursionError):
                return so_far.replace(error=f"{path}: the reply is not the table")
        elif call.status != 404 or name in REQUIRED_TABLES:
            return so_far.replace(error=f"{path}: {problem}")
        # A server says in a sentence that it has no events or rows; a table has separators.
        text = redact(text, self.token).encode(errors="replace").decode() if text and "|" in text[:5000] else None
        if text is None and name in REQUIRED_TABLES:
            return so_far.replace(error=f"{path}: the reply holds no table")
        return so_far.replace(tables=so_far.tables | {name: text})
