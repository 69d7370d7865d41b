"""A user's own world, whose actions change its state."""

import json
import shutil

import pytest
import yaml

import ranpilot as api
from ranpilot.errors import InputError, StorageError, VerificationError
from ranpilot.storage.location import Location
from ranpilot.storage.workspace import Workspace
from ranpilot.worlds.loading import load_contract
from ranpilot.worlds.registry import verify
from ranpilot.worlds.replay import replay_custom_world
from support.battery import EXAMPLES, battery_contract
from support.campaigns import events, fill_disk_after, play, reseal, run_metrics
from support.commands import ranpilot, ranpilot_json

pytestmark = pytest.mark.usefixtures("battery")


def test_the_example_is_short():
    assert len((EXAMPLES / "battery.py").read_text().splitlines()) < 100


def test_the_score_is_what_the_world_gives_by_hand(battery, tmp_path):
    summary = play(battery_contract(schedule={"decisions": 30}), tmp_path)
    arms, world = {arm.name: arm for arm in summary.arms}, battery.Battery()
    always_idle = [2 * sum(world.reset(seed).prices[:24]) for seed in (1, 2)]
    assert arms["idle"].objective_value == pytest.approx(sum(always_idle) / 2)
    assert arms["trader"].objective_value < 0.9 * arms["idle"].objective_value
    assert len(events(tmp_path, "run", "idle")) == 48, "the world ends an episode before the contract does"
    assert verify(Location.of(tmp_path)).summary == summary


def test_replay_finds_a_forged_metric_observation_or_answer(tmp_path):
    play(battery_contract(), tmp_path / "true")
    assert replay_custom_world(verify(Location.of(tmp_path / "true"))).passed

    def first(found, kind):
        return next(event for event in found if event["kind"] == kind and event.get("arm") == "trader")

    forgeries = {
        "observation.price_per_kwh": lambda found: first(found, "decision")["observation"].update(price_per_kwh=9.0),
        "answer": lambda found: first(found, "decision")["queries"][0].update(answer="[0]"),
    }
    for field, forge in forgeries.items():
        reseal(folder := shutil.copytree(tmp_path / "true", tmp_path / field), forge)
        (mismatch,) = replay_custom_world(verify(Location.of(folder))).mismatches
        assert field in mismatch
    reseal(tmp_path / "true", lambda found: first(found, "run")["metrics"].update(cost=0.0))
    with pytest.raises(VerificationError, match=r"summary\.json"):
        verify(Location.of(tmp_path / "true"))


@pytest.mark.parametrize("writes", [7, 12, 25])
def test_an_interrupted_campaign_continues_from_the_right_state(tmp_path, monkeypatch, writes):
    play(battery_contract(), tmp_path / "whole")
    with monkeypatch.context() as patch, pytest.raises((StorageError, OSError)):
        fill_disk_after(patch, writes)
        play(battery_contract(), tmp_path / "broken")
    play(battery_contract(), tmp_path / "broken")
    assert run_metrics(tmp_path / "broken") == run_metrics(tmp_path / "whole")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"world": "nowhere:World"}, "cannot import nowhere:World"),
        ({"world": "lnik"}, "unknown world 'lnik'.*link"),
        ({"settings": {"capacity": 3}}, r"world: battery:Battery\(\*\*settings\).*capacity"),
        ({"objective": {"metric": "cots"}}, "needs the metric 'cots'.*cost"),
        ({"fallback": {"arguments": {"mode": "explode"}}}, "the fallback .* is not legal"),
        ({"comparators": [{"name": "x", "supervisor": "static", "params": {"tool": "forecast"}}]}, "comparators.0"),
    ],
)
def test_a_contract_that_does_not_fit_its_world_is_refused(changes, message):
    with pytest.raises(InputError, match=message):
        load_contract(battery_contract(**changes), Workspace())


@pytest.mark.slow
def test_the_example_runs_verifies_replays_and_joins_a_suite(prefect_server, tmp_path):
    shutil.copy(EXAMPLES / "battery.py", tmp_path)
    (tmp_path / "battery.yaml").write_text(yaml.safe_dump(battery_contract(schedule={"decisions": 24})))
    here = {"cwd": tmp_path, "env": prefect_server.env}
    ranpilot("campaign", "run", "battery.yaml", "--out", "out", "--agent", "battery:Trader", **here)
    arms = api.read_campaign(tmp_path / "out").arms.set_index("name")
    assert arms["rank"].to_dict() == {"agent": 1, "idle": 3, "trader": 1}
    assert "total cost" in (tmp_path / "out/report.html").read_text()

    source = (tmp_path / "battery.py").read_text()
    (tmp_path / "battery.py").write_text(source + "\nopen('imported', 'w').close()")
    assert "Verified 144 runs" in ranpilot("campaign", "verify", "out", **here).stdout
    assert "--world battery:Battery" in ranpilot("campaign", "replay", "out", status=2, **here).stderr
    assert not (tmp_path / "imported").exists()
    assert ranpilot_json("campaign", "replay", "out", "--world", "battery:Battery", **here)["passed"]
    (tmp_path / "battery.py").write_text(source.replace("0.9 * bought", "0.8 * bought"))
    ranpilot("campaign", "replay", "out", "--world", "battery:Battery", status=1, **here)

    models = [{"name": "trader", "agent": "battery:Trader"}, {"model": "always-fail"}]
    (tmp_path / "suite.yaml").write_text(yaml.safe_dump({"contract": "battery.yaml", "models": models}))
    ranpilot("campaign", "suite", "suite.yaml", "--out", "board", **here)
    board = json.loads((tmp_path / "board/leaderboard.json").read_text())
    assert [item["name"] for item in board["standings"]] == ["trader", "always-fail"]
