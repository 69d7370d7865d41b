from contextlib import suppress

import pytest
from pydantic import SecretStr

from ranpilot.storage.cache import Cache
from ranpilot.storage.location import Location
from ranpilot.troubleshoot.ranker.prior import score_scenarios
from ranpilot.troubleshoot.sandbox.client import PassingFaultError, Sandbox
from ranpilot.troubleshoot.sandbox.server import as_placeholders
from ranpilot.troubleshoot.sandbox.settings import SandboxSettings
from ranpilot.troubleshoot.scenarios import PLACEHOLDER, parse_scenarios
from support.scenarios import sandbox_server, scored, shipped_ranker, simulated

ENTRIES = simulated(30)


def client(server, token=None, **changes):
    return Sandbox.of(SandboxSettings(**{"url": server.url, "backoff_s": 0.01} | changes), token)


def hydrate(sandbox, folder, entries=ENTRIES):
    scenarios, cache = parse_scenarios(as_placeholders(entries), "").scenarios, Cache(Location.of(folder))
    progress = sandbox.cached(scenarios, cache)
    for _ in [None, *sandbox.retry_waits_s()]:  # as Prefect retries the task
        with suppress(PassingFaultError):
            sandbox.hydrate(scenarios, progress, cache)
    results = list(progress.values())
    for scenario, result in zip(scenarios, results, strict=True):
        result.apply(scenario)
    return scenarios, results


def test_placeholders_over_self_signed_https_give_the_same_answers_and_are_fetched_once(tmp_path):
    with sandbox_server(ENTRIES) as server:
        scenarios, results = hydrate(client(server), tmp_path)
        hydrate(client(server), tmp_path)
    assert [item.prior for item in score_scenarios(scenarios, shipped_ranker())] == [
        item.prior for item in scored(ENTRIES)
    ]
    assert len(server.calls) == len(set(server.calls)) == 150
    assert 404 in {call.status for result in results for call in result.calls}, "some scenarios lack a table"


@pytest.mark.parametrize(
    ("path", "reply", "calls", "error"),
    [
        ("user-plane-data", (404, {}), 1, "HTTP 404"),
        ("config-data", (503, {}), 4, "HTTP 503"),
        ("get_kpi_data", (429, {}), 4, "HTTP 429"),
        ("get_mr_data", (401, {}), 1, "HTTP 401"),
        ("config-data", (200, {"other": 1}), 1, "not the table"),
        ("config-data", (200, {"Network Configuration Data": PLACEHOLDER}), 1, "not the table"),
    ],
)
def test_a_failed_hydration_is_flagged_and_not_cached(tmp_path, path, reply, calls, error):
    victim = ENTRIES[0]["scenario_id"]
    with sandbox_server(ENTRIES) as server:
        server.spoil = lambda *call: reply if call == (victim, path) else None
        (failed, fine), _ = hydrate(client(server), tmp_path, ENTRIES[:2])
        assert server.calls.count((victim, path)) == calls
        assert error in failed.error
        assert fine.error is None
        server.spoil, server.calls = lambda *call: None, []
        assert hydrate(client(server), tmp_path, ENTRIES[:2])[0][0].error is None
        assert [scenario_id for scenario_id, _ in server.calls] == [victim] * 5


def test_a_passing_fault_is_retried(tmp_path):
    with sandbox_server(ENTRIES, tls=False) as server:
        server.spoil = lambda *call: (500, {}) if len(server.calls) <= 2 else None
        _, (result,) = hydrate(client(server, SecretStr("token")), tmp_path, ENTRIES[:1])
    assert (result.error, result.calls[0].attempts, server.tokens) == (None, 3, {"token"})


def outage(sandbox):
    return sandbox.outage(parse_scenarios(ENTRIES, "test").scenarios[0])


def test_the_health_check_names_a_wrong_prefix_and_a_certificate_file_is_enforced(tmp_path):
    with sandbox_server(ENTRIES) as server, sandbox_server(ENTRIES) as other:
        assert "path prefix" in outage(client(server, url=server.url.removesuffix("/prefix")))
        (tmp_path / "ca.pem").write_bytes(server.certificate)
        assert outage(client(server, ca_file=str(tmp_path / "ca.pem"))) is None
        assert "CERTIFICATE_VERIFY_FAILED" in outage(client(other, ca_file=str(tmp_path / "ca.pem"), attempts=1))


def test_a_failed_health_check_stops_nothing_where_the_tables_are_served():
    with sandbox_server(ENTRIES) as server:
        server.spoil = lambda scenario_id, path: (503, {}) if path == "health" else None
        assert outage(client(server)) is None


def test_a_certificate_is_verified_beyond_loopback(monkeypatch):
    monkeypatch.setattr("ranpilot.troubleshoot.sandbox.client.is_loopback", lambda url: False)
    monkeypatch.setenv("no_proxy", "localhost")
    with sandbox_server(ENTRIES) as server:
        assert "CERTIFICATE_VERIFY_FAILED" in outage(client(server, attempts=1))
