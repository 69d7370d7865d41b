"""Suites, their export and a campaign on the decoder, as a user runs them."""

import json

import pandas as pd
import pytest
import yaml

from ranpilot.storage.location import Location
from ranpilot.worlds.registry import verify
from support.campaigns import contract_data, small_notices, write_contract, write_simulated_contract
from support.commands import free_port, invoke, invoke_json, wait_until
from support.model_server import VALID
from support.released import link_mismatches

pytestmark = pytest.mark.slow


def follows_advice(exchange):
    seen = exchange.body["messages"][0]["content"]
    told = [json.loads(line) for line in seen.splitlines() if line.startswith('{"')]
    action = told[0]["advice"]["proposal"] if told else {"policy": "wiener_water_filling", "power_budget": 0.1}
    exchange.answer(json.dumps({"expected_shift_db": 0} | action))


def test_a_suite_goes_on_past_a_dead_model_resumes_exports_and_replays(prefect_server, model_server, tmp_path):
    model_server.behaviour, env, out = follows_advice, prefect_server.env, tmp_path / "out"
    served = {"provider": "openai_compatible", "model": "m", "concurrency": 2}
    models = [
        served | {"name": "dead", "base_url": f"http://127.0.0.1:{free_port()}/v1"},
        served | {"name": "follower", "base_url": f"{model_server.url}/v1"},
        {"model": "seeded"},
    ]
    contract = small_notices(advisor="lightgbm").plain()
    contract["comparators"] = [item for item in contract["comparators"] if item["name"] not in ("keywords", "regex")]
    contract["schedule"]["decisions"] = 3
    (tmp_path / "suite.yaml").write_text(yaml.safe_dump({"contract": contract, "models": models}))
    command = ["campaign", "suite", tmp_path / "suite.yaml", "--out", out]
    result = invoke(*command, status=None, env=env)
    board = json.loads((out / "leaderboard.json").read_text())
    follower, seeded = sorted(board["standings"], key=lambda standing: standing["name"])
    assert result.returncode == 1
    assert list(board["failed"]) == ["dead/repeat-1"]
    assert (follower["gap_closed"], follower["changed_by_order"]) == (0, 0)
    assert follower["against_blind"]["mean"] < 0 == seeded["against_blind"]["mean"]
    assert (seeded["beats_blind"], len(board["pairs"])) == (False, 1)
    assert board["pair_confidence"] == pytest.approx(1 - 0.05 / 3)
    assert "observation hidden" in result.stdout

    asked = len(model_server.requests)
    invoke(*command, status=1, env=env)
    assert (len(model_server.requests), json.loads((out / "leaderboard.json").read_text())) == (asked, board)

    invoke("campaign", "export", out, "--out", tmp_path / "paper")
    runs = pd.read_parquet(tmp_path / "paper/runs.parquet")
    assert (len(runs), runs["campaign"].nunique()) == (8 * 4 * 12, 8)
    assert list(pd.read_csv(tmp_path / "paper/runs.csv")) == list(runs)
    assert r"ideal\_" in (tmp_path / "paper/follower-repeat-1-ranking.tex").read_text()
    assert (tmp_path / "paper/follower-repeat-1-frontier.pdf").read_bytes().startswith(b"%PDF")
    example = json.loads((tmp_path / "paper/finetune.jsonl").read_text().splitlines()[0])
    reference = runs[runs["arm"] == "literal_reader"].iloc[0]
    call = json.loads(example["messages"][-1]["tool_calls"][0]["function"]["arguments"])
    assert call["power_budget"] == reference["power_budget"]
    assert link_mismatches(verify(Location.of(out / "follower/repeat-1"))) == []


def test_a_model_whose_server_dies_is_not_ranked_until_it_is_continued(prefect_server, model_server, tmp_path):
    model_server.behaviour = lambda x: x.send(502, "Their words") if len(model_server.requests) > 5 else x.answer(VALID)
    served = {"provider": "openai_compatible", "model": "m", "base_url": f"{model_server.url}/v1", "max_wait_s": 1}
    contract = str(write_simulated_contract(tmp_path / "c.yaml"))
    suite = {"contract": contract, "models": [served, {"model": "seeded"}], "repeats": 2, "controls": False}
    (tmp_path / "suite.yaml").write_text(yaml.safe_dump(suite))
    command, env = ["campaign", "suite", tmp_path / "suite.yaml", "--out", tmp_path / "out"], prefect_server.env
    board = invoke_json(*command, status=1, env=env)
    assert [item["name"] for item in board["standings"]] == ["seeded"]
    assert "Their words" in board["failed"]["m/repeat-2"]
    run = prefect_server.last_flow_run()
    assert {"campaign-ranking-m-repeat-1", "campaign-ranking-seeded-repeat-2"} <= set(prefect_server.artifacts(run))
    wanted = {"decide agent-e0-d0 (m/repeat-2)", "write evidence (seeded/repeat-1)"}
    wait_until(lambda: wanted <= {task["name"] for task in prefect_server.of_run("task_runs", run)}, 30)

    model_server.behaviour = lambda exchange: exchange.answer(VALID)
    assert [item["fallback_rate"] for item in invoke_json(*command, env=env)["standings"]] == [0, 0]


def test_a_campaign_on_the_estimate_is_checked_by_the_decoder_and_replays(prefect_server, tmp_path):
    limit = {"aggregation": "mean", "metric": "estimated_bler", "operator": "<=", "threshold": 0.5}
    schedule = {"episode_seeds": [95101], "decisions": 2}
    small = {"trajectories": 16, "fft_size": 64, "decoder_iterations": 8}
    changes = {"objective": {"constraint": limit}, "comparators": contract_data()["comparators"][-1:]}
    contract = write_contract(tmp_path / "c.yaml", schedule=schedule, link=small, **changes)
    out, env = tmp_path / "out", prefect_server.env
    invoke("campaign", "run", contract, "--out", out, env=env)
    for arm in json.loads((out / "summary.json").read_text())["arms"]:
        assert arm["measured_bler"] == pytest.approx(arm["constraint_value"], abs=0.04)
        assert arm["measured_bler"] > arm["mean_predicted_bler"]
    assert "measured BLER" in (out / "report.html").read_text()
    invoke("campaign", "verify", out)
    assert invoke_json("campaign", "replay", out, "--out", tmp_path / "replay", env=env)["passed"]
