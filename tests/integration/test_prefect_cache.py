"""Prefect's own retries and cache, as its server records them."""

import json
import shutil
import sys
from functools import partial
from importlib.resources import files

import pytest

from ranpilot.troubleshoot.sandbox.server import as_placeholders
from support.commands import ROOT, invoke, ranpilot, wait_until
from support.scenarios import sandbox_server, simulated, write

pytestmark = pytest.mark.slow
TRAIN_PY = [sys.executable, str(ROOT / "train.py")]


def tasks_of_last_run(server, last):
    def recorded():
        tasks = {task["name"]: task for task in server.of_run("task_runs", run)}
        is_whole = all(task["state_type"] == "COMPLETED" for task in tasks.values())
        return is_whole and any(name.startswith(last) for name in tasks) and tasks

    run = server.last_flow_run()
    return wait_until(recorded, what="the task runs")


def test_hydration_is_retried_and_scoring_is_cached_until_something_changes(prefect_server, tmp_path):
    entries, env = simulated(3), prefect_server.env | {"RANPILOT_HOME": str(tmp_path / "home")}

    def scoring(*flags, **more_env):
        run = ranpilot if more_env else invoke
        run("troubleshoot", "run", "--input", "in.json", "--no-llm", *flags, cwd=tmp_path, env=env | more_env)
        tasks = tasks_of_last_run(prefect_server, "write outputs")
        return tasks, next(task["state_name"] for name, task in tasks.items() if name.startswith("scoring"))

    write(tmp_path / "in.json", as_placeholders(entries))
    with sandbox_server(entries) as sandbox:
        flaky = (entries[1]["scenario_id"], "config-data")
        sandbox.spoil = lambda *call: (503, {}) if call == flaky and sandbox.calls.count(flaky) <= 2 else None
        tasks, state = scoring("--server_url", sandbox.url)
        fetches, first = [call for call in sandbox.calls if call[0]], (tmp_path / "result/results.csv").read_text()
        assert (scoring("--server_url", sandbox.url)[1], (tmp_path / "result/results.csv").read_text()) == (
            "Cached",
            first,
        )
    assert (tasks["hydrate chunk 0"]["run_count"], len(fetches), len(set(fetches))) == (3, 17, 15)
    assert (prefect_server.last_flow_run()["name"], state) == ("in.json", "Completed")

    (stored,) = (tmp_path / "home/cache/scoring").iterdir()
    assert json.loads(stored.read_text())["metadata"]["serializer"]["type"] == "json"

    write(tmp_path / "in.json", entries)
    assert scoring()[1] == "Completed"
    package = shutil.copytree(files("ranpilot"), tmp_path / "site/ranpilot")
    with (package / "troubleshoot/ranker/features.py").open("a") as source:
        source.write("# A comment changes no result.\n")
    assert scoring(PYTHONPATH=str(package.parent))[1] == "Cached"
    with (package / "troubleshoot/ranker/features.py").open("a") as source:
        source.write("EDITED = True\n")
    assert scoring(PYTHONPATH=str(package.parent))[1] == "Completed"
    index = package / "troubleshoot/shipped/bundle.json"
    bundle = json.loads(index.read_text())
    index.write_text(json.dumps(bundle | {"templates": bundle["templates"][:-1]}))
    assert scoring("--bundle", index.parent)[1] == "Completed"
    entries[0]["data"]["user_plane_data"] += "\n"
    write(tmp_path / "in.json", entries)
    assert scoring()[1] == "Completed"


def test_train_py_caches_its_features_and_folds_and_run_py_finds_its_bundle_from_any_folder(prefect_server, tmp_path):
    run, usual = partial(ranpilot, cwd=tmp_path, env=prefect_server.env), "models/model_v4_bundle.pkl"
    script, command = partial(run, command=TRAIN_PY), partial(invoke, "troubleshoot", "train", **run.keywords)
    flags = ["--train_path", write(tmp_path / "train.json", simulated(40)), "--simulated", 0, "--n_jobs", 1]
    states, computed = [], []
    for train, out, folds in [(script, usual, 2), (command, "again", 2), (command, "other", 3)]:
        trained = train(*flags, "--folds", folds, "--out", out, "--cache", "cache").stdout
        tasks = tasks_of_last_run(prefect_server, "post results")
        states.append([tasks[task]["state_name"] for task in ("fold 0", "fold 1", "all data")])
        computed.append(sum(task.startswith("features chunk") for task in tasks))
        assert "worse than the shipped one on simulated Phase 2" in trained
    assert states == [["Completed"] * 3, ["Cached"] * 3, ["Completed", "Completed", "Cached"]]
    assert computed == [2, 0, 0]
    assert (tmp_path / usual / "bundle.json").read_text() == (tmp_path / "again/bundle.json").read_text()

    run_py = [sys.executable, shutil.copy(ROOT / "run.py", tmp_path)]
    (elsewhere := tmp_path / "elsewhere").mkdir()
    found = run("--input", "../train.json", "--no-llm", command=run_py, cwd=elsewhere).stdout
    assert f"Bundle: {tmp_path / usual}" in found
