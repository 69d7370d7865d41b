"""Campaigns as a user runs them, when the model's server refuses, fails or leaks the key."""

import gzip
import json
import sys

import pytest

from support.campaigns import write_contract, write_simulated_contract
from support.commands import finish, free_port, invoke, invoke_json, ranpilot, start, wait_until
from support.model_server import VALID
from support.servers import kill_group

pytestmark = pytest.mark.slow


def test_a_server_that_refuses_everything_stops_the_campaign_before_sionna_loads(
    model_server, prefect_server, tmp_path
):
    model_server.imitate(lambda exchange: exchange.send(400, '{"error": "your region is not served"}'))
    env = prefect_server.env | {"PYTHONPROFILEIMPORTTIME": "1", "RANPILOT_HOME": str(tmp_path / "home")}
    result = ranpilot("campaign", "run", *model_server.flags, cwd=tmp_path, env=env, status=2)
    assert "your region is not served" in result.stderr
    assert not {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()} & {"sionna", "distributed"}
    assert not (tmp_path / "results").exists()


def test_with_no_reply_at_all_the_evidence_is_complete_and_the_status_is_1(model_server, prefect_server, tmp_path):
    model_server.behaviour = lambda exchange: exchange.send(500, "out of <b>memory</b>")
    flags = [write_simulated_contract(tmp_path / "c.yaml"), *model_server.flags, "--out", tmp_path / "out"]
    flags += ["--model-option", "on_server_error=fall_back"]
    result = invoke("campaign", "run", *flags, env=prefect_server.env, status=1)
    lead = result.stdout.splitlines()[1]
    assert lead.startswith("agent fell back in 100%")
    assert lead.endswith("http_error: HTTP 500: out of <b>memory</b>")
    page = (tmp_path / "out/report.html").read_text()
    assert page.index("out of &lt;b&gt;memory") < page.index("Ranking")
    assert invoke_json("campaign", "verify", tmp_path / "out")["runs"] == 24


def test_after_kill_9_only_the_calls_in_flight_are_repeated(model_server, prefect_server, tmp_path):
    def hang_after_40(exchange):
        return exchange.hang() if model_server.requests.index(exchange.raw) >= 40 else exchange.answer(VALID)

    model_server.behaviour = hang_after_40
    contract = write_simulated_contract(
        tmp_path / "c.yaml", schedule={"episode_seeds": {"first": 1, "count": 16}, "decisions": 4}, comparators=[]
    )
    command = [
        "campaign",
        "run",
        contract,
        *model_server.flags,
        "--model-option",
        "concurrency=8",
        "--out",
        tmp_path / "out",
    ]
    process = start(*command, env=prefect_server.env)
    wait_until(lambda: len(list(tmp_path.glob("out/segments/*-a00-v*-000[0-3].jsonl"))) == 40)
    wait_until(lambda: len(model_server.requests) == 48)
    kill_group(process)
    finish(process, -9)
    model_server.behaviour = lambda exchange: exchange.answer(VALID)
    assert invoke_json(*command, env=prefect_server.env)["arms"][0]["fallbacks"] == 0
    assert (len(model_server.requests), len(set(model_server.requests))) == (64 + 8, 64)
    invoke("campaign", "verify", tmp_path / "out")


def test_an_outage_stops_with_status_1_and_each_call_is_a_task_run_with_its_retries(
    model_server, prefect_server, tmp_path
):
    def overloaded_and_then_out_of_credit(exchange):
        status = {2: 529, 3: 502, 7: 402}.get(len(model_server.requests))
        return exchange.send(status, "Their words") if status else exchange.answer(VALID)

    model_server.behaviour = overloaded_and_then_out_of_credit
    schedule = {"episode_seeds": [1, 2, 3], "decisions": 6}
    contract = write_simulated_contract(tmp_path / "c.yaml", schedule=schedule, comparators=[])
    command = ["campaign", "run", contract, *model_server.flags, "--model-option", "concurrency=1", "--out", "out"]
    stopped = invoke(*command, cwd=tmp_path, env=prefect_server.env, status=1)
    assert "no credit (HTTP 402: Their words)" in stopped.stderr
    run = prefect_server.last_flow_run()

    def calls():
        tasks = prefect_server.of_run("task_runs", run)
        found = {task["name"]: task for task in tasks if task["name"].startswith("decide") and task["end_time"]}
        return found if len(found) == 5 else None

    tasks = wait_until(calls, 30)
    assert [tasks[f"decide agent-e0-d{n}"]["run_count"] for n in range(5)] == [1, 3, 1, 1, 1]
    assert [tasks[f"decide agent-e0-d{n}"]["state_name"] for n in range(5)] == [*["Completed"] * 4, "Failed"]
    logs = prefect_server.post("/logs/filter", logs={"task_run_id": {"any_": [tasks["decide agent-e0-d1"]["id"]]}})
    text = "\n".join(item["message"] for item in logs)
    assert "HTTP 529: Their words" in text
    assert 'policy="robust_csi_water_filling", power_budget=1.0). Verdict: accepted' in text

    agent = invoke_json(*command, cwd=tmp_path, env=prefect_server.env)["arms"][0]
    assert (agent["fallbacks"], agent["retries"], len(model_server.requests)) == (0, 2, 18 + 3)
    ranking = json.loads(prefect_server.artifacts(prefect_server.last_flow_run())["campaign-ranking"])
    assert "agent" in [row["arm"] for row in ranking]


def test_an_unreachable_model_stops_the_campaign_before_it_starts(tmp_path):
    flags = ["--provider", "ollama", "--model", "m", "--base-url", f"http://127.0.0.1:{free_port()}"]
    result = invoke("campaign", "run", *flags, cwd=tmp_path, status=2)
    assert "start the server" in result.stderr
    assert not result.stdout
    assert not list(tmp_path.iterdir())


SAVE_BLOCK = """
import os, sys
from ranpilot.blocks.model_endpoint import ModelEndpoint
settings = {"provider": "openai_compatible", "model": "m", "base_url": sys.argv[1]}
ModelEndpoint(settings=settings, api_key=os.environ["RANPILOT_AGENT_KEY"]).save("planted")
"""


@pytest.mark.parametrize("source", ["variable", "block"])
def test_a_planted_key_is_nowhere_even_when_the_server_echoes_it(model_server, prefect_server, tmp_path, source):
    key = model_server.key = f"sk-planted-{source}-7f3a9c1d"
    escaped = "".join(f"\\u{ord(char):04x}" for char in key)
    echoes = [
        lambda x: x.send(503, f"busy {key}"),
        lambda x: x.send(500, f"bad key {key}", X_Echo=key),
        lambda x: x.answer(VALID, text=f"your key is {key}"),
        lambda x: x.answer(f'{{"policy": "{escaped}", "power_budget": 1.4}}'),
        lambda x: x.answer(VALID, tool=key),
        lambda x: x.answer(VALID),
    ]
    model_server.behaviour = lambda x: echoes[len(model_server.requests) - 1](x)
    env, path = prefect_server.env | {"RANPILOT_HOME": str(tmp_path / "home")}, tmp_path / "c.yaml"
    if source == "block":
        save = [sys.executable, "-c", SAVE_BLOCK]
        ranpilot(f"{model_server.url}/v1", command=save, env=env | {"RANPILOT_AGENT_KEY": key})
        flags, contract = ["--model-block", "planted"], write_simulated_contract(path, tmp_path / "home/cache")
    else:
        contract = write_contract(path)  # The Dask worker that simulates it inherits the variable.
        flags, env = [*model_server.flags, "--api-key-env", "RANPILOT_AGENT_KEY"], env | {"RANPILOT_AGENT_KEY": key}
    result = ranpilot("campaign", "run", contract, *flags, cwd=tmp_path, env=env)

    assert {headers["Authorization"] for headers in model_server.headers_seen} == {f"Bearer {key}"}
    artifacts = prefect_server.artifacts(prefect_server.last_flow_run())
    assert r"unknown\_tool\: 1" in artifacts["campaign-costs"]
    assert "unknown_tool: 1" in result.stdout
    stored = [path for root in (tmp_path, prefect_server.home) for path in root.rglob("*") if path.is_file()]
    assert {"prefect.db", "events.jsonl"} <= {path.name for path in stored}
    contents = [gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes() for path in stored]
    for content in [*contents, result.stdout.encode(), result.stderr.encode()]:
        assert key.encode() not in content
        assert b"u0073" not in content
