import json
import sys
import threading
from functools import partial

import httpx2
import pytest

from ranpilot.troubleshoot.sandbox.server import as_placeholders
from support.commands import ROOT, finish, free_port, invoke, invoke_json, ranpilot, start, wait_until
from support.scenarios import reviewing, sandbox_server, scored, simulated, write
from support.servers import kill_group

pytestmark = pytest.mark.slow
RUN = ["troubleshoot", "run"]
RUN_PY = [sys.executable, str(ROOT / "run.py")]


def expected_csv(entries):
    rows = (f"{item.scenario_id},{'|'.join(item.prior.prediction)}\n" for item in scored(entries))
    return "scenario_id,prediction\n" + "".join(rows)


def test_run_py_with_no_model_and_one_malformed_scenario(prefect_server, tmp_path):
    entries = json.loads((ROOT / "examples/scenarios.json").read_text())
    broken = entries[0] | {"scenario_id": "=broken", "data": {}}
    insufficient = next(option["id"] for option in broken["task"]["options"] if "Insufficient" in option["label"])
    flags = [
        "--input",
        write(tmp_path / "in.json", [*entries, broken]),
        "--model_url",
        f"http://127.0.0.1:{free_port()}",
    ]
    result = ranpilot(*flags, "--output", "result", command=RUN_PY, cwd=tmp_path, env=prefect_server.env, status=1)

    out = tmp_path / "result"
    assert sorted(path.name for path in out.iterdir()) == ["results.csv", "runtime.json", "traces.json"]
    assert (out / "results.csv").read_text() == expected_csv(entries) + f"'=broken,{insufficient}\n"
    assert "stands unreviewed in 8 scenarios" in result.stderr
    assert "scenario =broken: data.user_plane_data is missing" in result.stderr
    traces, runtimes = (json.loads((out / name).read_text()) for name in ("traces.json", "runtime.json"))
    assert [item["fallback_reason"] for item in traces] == ["model_unavailable"] * len(entries) + ["malformed_scenario"]
    assert all("Mbps" in item["completion"] and item["prediction"] in item["completion"] for item in traces[:-1])
    assert [item["scenario_id"] for item in runtimes if item["runtime_seconds"] > 0] == [
        t["scenario_id"] for t in traces
    ]
    run = prefect_server.last_flow_run()
    assert run["state_type"] == "FAILED"
    assert {f"troubleshoot-{key}" for key in ("answers", "fallbacks", "agent-changes", "iou")} <= set(
        prefect_server.artifacts(run)
    )
    assert invoke_json("troubleshoot", "score", out / "results.csv", tmp_path / "in.json")["unanswered"] == 0


def test_killed_twice_it_repeats_no_finished_call(prefect_server, model_server, tmp_path):
    entries, release = simulated(20), threading.Event()
    agree = reviewing(lambda output: output["prediction"])
    with sandbox_server(entries) as sandbox:
        flags = ["--input", write(tmp_path / "in.json", as_placeholders(entries)), "--output", tmp_path / "out"]
        flags += ["--server_url", sandbox.url, "--model-url", f"{model_server.url}/v1", "--model_name", "m"]
        flags += ["--server-option", "concurrency=1", "--limit", "concurrency=1"]

        def table_calls():
            return [call for call in sandbox.calls if call[0]]

        def kill_when(condition):
            process = start(*flags, command=RUN_PY, env=prefect_server.env)
            wait_until(lambda: condition() or process.poll() is not None)
            kill_group(process)
            finish(process, -9)

        sandbox.spoil = lambda *call: release.wait(60) and None if len(table_calls()) == 53 and call[0] else None
        kill_when(lambda: len(table_calls()) == 53)
        release.set()
        model_server.behaviour = lambda x: x.hang() if len(model_server.requests) == 22 else agree(x)
        kill_when(lambda: len(model_server.requests) == 22)
        invoke(*RUN, *flags, env=prefect_server.env)

    assert (len(table_calls()), len(set(table_calls()))) == (101, 100), "only the call in flight is made again"
    assert (len(model_server.requests), model_server.requests[21]) == (41, model_server.requests[22])
    assert (tmp_path / "out/results.csv").read_text() == expected_csv(entries)
    trace = json.loads((tmp_path / "out/traces.json").read_text())[0]
    assert (len(trace["completions"]), trace["tool_calls"], len(trace["hydration_calls"])) == (2, 1, 5)
    assert trace["completion"].startswith("My view.")


def test_bad_input_is_refused_before_any_server_starts(tmp_path):
    placeholders = write(tmp_path / "in.json", as_placeholders(simulated(1)))
    for flags, message in [
        (["--input", write(tmp_path / "empty.json", [])], "is empty"),
        (["--input", placeholders, "--bundle", tmp_path], "no bundle.json"),
    ]:
        result = ranpilot(*flags, command=RUN_PY, cwd=tmp_path, status=2)
        assert message in result.stderr
        assert not result.stdout
    train = [sys.executable, str(ROOT / "train.py")]
    assert "training needs 10" in ranpilot("--train_path", placeholders, command=train, status=2).stderr


def test_the_sandbox_command_serves_what_simulate_writes(tmp_path):
    invoke("troubleshoot", "simulate", "--count", 2, "--seed", 11, "--out", tmp_path / "s.json")
    assert json.loads((tmp_path / "s.json").read_text()) == simulated(2)
    process = start("troubleshoot", "sandbox", tmp_path / "s.json", "--port", 0)
    try:
        url, entry = process.stdout.readline().split()[-1], simulated(2)[1]
        with httpx2.Client(verify=False, trust_env=False, headers={"X-Scenario-Id": entry["scenario_id"]}) as client:
            assert client.get(f"{url}/user-plane-data").json() == {"User Plane Data": entry["data"]["user_plane_data"]}
            assert client.get(f"{url}/scenario").status_code == 404
    finally:
        kill_group(process)


@pytest.mark.parametrize("status", [500, 401])
def test_a_dead_model_leaves_every_answer_and_status_1(model_server, prefect_server, tmp_path, status):
    model_server.imitate(lambda exchange: exchange.send(status, "Their words"))
    flags = ["--input", write(tmp_path / "in.json", entries := simulated(2)), "--model-option", "max_wait_s=1"]
    flags += ["--model_url", f"{model_server.url}/v1", "--model_name", "m"]
    result = invoke(*RUN, *flags, cwd=tmp_path, env=prefect_server.env, status=1)
    assert f"HTTP {status}: Their words" in result.stderr
    assert (tmp_path / "result/results.csv").read_text() == expected_csv(entries)


def test_after_an_outage_the_same_command_asks_only_for_the_missing_reviews(model_server, prefect_server, tmp_path):
    agree, entries = reviewing(lambda output: output["prediction"]), simulated(3)
    model_server.behaviour = lambda x: x.send(402, "no credit") if len(model_server.requests) == 4 else agree(x)
    flags = ["--input", write(tmp_path / "in.json", entries), "--limit", "concurrency=1"]
    flags += ["--model_url", f"{model_server.url}/v1", "--model_name", "m"]
    invoke(*RUN, *flags, cwd=tmp_path, env=prefect_server.env, status=1)
    assert (tmp_path / "result/results.csv").read_text() == expected_csv(entries)
    result = invoke(*RUN, *flags, cwd=tmp_path, env=prefect_server.env)
    assert (len(model_server.requests), "had a choice in" in result.stdout) == (7, True)
    run, name = prefect_server.last_flow_run(), f"review {entries[2]['scenario_id']}, call 2"
    wait_until(lambda: name in {task["name"] for task in prefect_server.of_run("task_runs", run)}, 30)


def test_a_new_run_asks_the_sandbox_and_the_model_again(prefect_server, model_server, tmp_path):
    entries = simulated(2)
    model_server.behaviour = reviewing(lambda output: output["prediction"])
    flags = ["--input", write(tmp_path / "in.json", as_placeholders(entries))]
    flags += ["--model-url", f"{model_server.url}/v1", "--model_name", "m"]
    with sandbox_server(entries) as sandbox:
        for runs in (1, 2):
            invoke(*RUN, *flags, "--server_url", sandbox.url, cwd=tmp_path, env=prefect_server.env)
            table_calls = [call for call in sandbox.calls if call[0]]
            assert (len(table_calls), len(model_server.requests)) == (10 * runs, 4 * runs)


def test_a_dead_sandbox_leaves_every_answer_and_loses_no_earlier_results(prefect_server, tmp_path):
    entries, out = simulated(2), tmp_path / "result"
    run = partial(invoke, *RUN, "--no-llm", cwd=tmp_path, env=prefect_server.env)
    run("--input", write(tmp_path / "first.json", entries))
    second = write(tmp_path / "second.json", [*as_placeholders(simulated(2, seed=12)), entries[0]])
    unreachable = ["--server_url", f"http://127.0.0.1:{free_port()}", "--server-option", "attempts=1"]
    for _ in range(2):
        assert "start it, or correct --server_url" in run("--input", second, *unreachable, status=1).stderr
        assert (out / "results.csv").read_text().splitlines()[3:] == expected_csv(entries).splitlines()[1:2]
        assert (out / "earlier-results/results.csv").read_text() == expected_csv(entries)
    run("--input", "first.json")
    assert sorted(path.name for path in out.iterdir()) == ["results.csv", "runtime.json", "traces.json"]
