"""The README's command, with its own Prefect server and Dask cluster."""

import json
import os
import pty
import re
import signal
import subprocess
import sys
from pathlib import Path

import httpx2
import psutil
import pytest

from support.campaigns import run_metrics, write_contract
from support.commands import (
    RANPILOT,
    ROOT,
    alive,
    finish,
    invoke_json,
    listening,
    ranpilot,
    ranpilot_json,
    start,
    wait_until,
)
from support.model_server import VALID

pytestmark = pytest.mark.slow
SCRIPT = [sys.executable, str(ROOT / "flows/campaign.py")]


@pytest.fixture(scope="module")
def tutorial(tmp_path_factory):
    root = tmp_path_factory.mktemp("tutorial")
    env = {"RANPILOT_HOME": str(root / "home")}
    result = ranpilot(command=SCRIPT, cwd=root, env=env)
    (folder,) = (root / "results/campaigns").iterdir()
    return folder, result, env


def dashboard_of(process, home):
    origin = re.fullmatch(r"Prefect dashboard: (http://127\.0\.0\.1:\d+)\n", process.stdout.readline())[1]
    address = Path(home, "dashboard.json")
    assert address.stat().st_mode & 0o777 == 0o600
    return origin, tuple(json.loads(address.read_text())["link"].partition("#")[2].split(":"))


def test_the_tutorial_ranks_verifies_and_replays(tutorial, tmp_path):
    folder, result, env = tutorial
    summary = json.loads((folder / "summary.json").read_text())
    assert [arm["runs"] for arm in summary["arms"]] == [4] * 6
    assert not any(arm["feasible"] for arm in summary["arms"] if arm["name"].startswith("static"))
    assert all(arm["name"] in result.stdout for arm in summary["arms"])
    assert len(result.stderr.splitlines()) == 2, "only the two progress bars"
    assert not listening(int(re.search(r"127\.0\.0\.1:(\d+)", result.stdout)[1]))
    assert invoke_json("campaign", "verify", folder)["manifest_sha256"] in result.stdout
    replay = ranpilot_json("campaign", "replay", folder, "--out", tmp_path / "replay", env=env)
    assert (replay["passed"], replay["tolerance"], len(replay["runs"])) == (True, 0, 24)


def test_a_second_run_imports_neither_sionna_nor_dask(tutorial, tmp_path):
    folder, _, env = tutorial
    result = ranpilot("campaign", "run", "--out", tmp_path, "--json", env=env | {"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "prefect" in imported
    assert not imported & {"sionna", "tensorflow", "torch", "distributed"}
    assert json.loads(result.stdout)["runs"] == 24
    assert run_metrics(tmp_path) == run_metrics(folder)


def test_the_dashboard_shows_past_runs_to_its_owner_alone(tutorial):
    process = start("dashboard", env=tutorial[2])
    try:
        origin, auth = dashboard_of(process, tutorial[2]["RANPILOT_HOME"])

        def post(path, body, **options):
            return httpx2.post(f"{origin}/api/{path}", json=body, trust_env=False, **options)

        assert post("flow_runs/filter", {}).status_code == 401
        assert post("flow_runs/filter", {}, auth=auth, headers={"Origin": "http://site.example"}).status_code == 403
        assert post("flow_runs/filter", {}, auth=auth, headers={"Host": "site.example"}).status_code == 403
        first_run = post("flow_runs/filter", {"sort": "START_TIME_ASC"}, auth=auth).json()[0]
        of_run = {"flow_runs": {"id": {"any_": [first_run["id"]]}}}
        task_runs = post("task_runs/filter", of_run, auth=auth).json()
        tasks = {task["name"]: task["state_type"] for task in task_runs}
        artifacts = {item["key"] for item in post("artifacts/filter", of_run, auth=auth).json()}
    finally:
        process.send_signal(signal.SIGINT)
        finish(process)
    assert {f"run {run_id}" for run_id, *_ in run_metrics(tutorial[0])} <= set(tasks)
    assert "simulate chunk 0" in tasks
    assert (first_run["tags"], [task["name"] for task in task_runs if task["tags"]]) == (["ranpilot"], [])
    assert set(tasks.values()) == {"COMPLETED"}
    assert {"campaign-episodes", "campaign-ranking", "campaign-power-against-bler"} <= artifacts


def test_flows_use_a_running_dashboard_which_waits_for_them(tutorial, model_server, tmp_path):
    def stop_the_dashboard(exchange):
        if len(model_server.requests) == 1:
            names.extend(
                run["name"] for run in httpx2.post(f"{origin}/api/flow_runs/filter", json={}, auth=auth).json()
            )
            dashboard.send_signal(signal.SIGINT)
            wait_until(lambda: not Path(env["RANPILOT_HOME"], "dashboard.json").exists())
        exchange.answer(VALID)

    env, names, model_server.behaviour = tutorial[2], [], stop_the_dashboard
    dashboard = start("dashboard", env=env)
    try:
        origin, auth = dashboard_of(dashboard, env["RANPILOT_HOME"])
        terminal, screen = pty.openpty()
        subprocess.run([*RANPILOT, "dashboard"], stdout=screen, env=os.environ | env, check=True)
        assert auth[1] in os.read(terminal, 4096).decode(), "a terminal gets the password"
        result = ranpilot("campaign", "run", *model_server.flags, "--out", tmp_path, env=env)
        assert "Waiting for the runs" in finish(dashboard).stdout
    finally:
        dashboard.kill()
    assert result.stdout.startswith(f"Prefect dashboard: {origin}\n")
    assert auth[1] not in result.stdout + result.stderr
    assert "sign-in" not in tutorial[1].stdout
    assert {"tutorial with a script", "tutorial with m"} <= set(names)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_only_loopback_listens_and_no_process_outlives_the_flow(tutorial, tmp_path, stop):
    contract = write_contract(tmp_path / "c.yaml", schedule={"episode_seeds": {"first": 1, "count": 500}})
    process = start(contract, "--cache", tmp_path / "cache", command=SCRIPT, cwd=tmp_path, env=tutorial[2])
    try:
        wait_until(lambda: any((tmp_path / "cache").rglob("*.json")) or process.poll() is not None)
        family = [psutil.Process(process.pid), *psutil.Process(process.pid).children(recursive=True)]
        sockets = [item for member in family for item in member.net_connections()]
        assert len(family) >= 3
        assert {item.laddr.ip for item in sockets} | {item.raddr.ip for item in sockets if item.raddr} == {"127.0.0.1"}
    finally:
        (os.killpg if stop == signal.SIGINT else os.kill)(process.pid, stop)
    assert finish(process, status=None).returncode != 0
    wait_until(lambda: not alive(family), 30, "every process to end")
    assert not list(tmp_path.rglob("manifest.json"))


SIGNAL_INSIDE_PYDANTIC = """
import signal, sys
from prefect.utilities.engine import capture_sigterm
from pydantic import BaseModel, model_serializer
from ranpilot.cli import main
from ranpilot.cli.app import app

class Interrupted(BaseModel):
    @model_serializer
    def serialise(self):
        signal.raise_signal(int(sys.argv[1]))

@app.command()
def work(number: int):
    with capture_sigterm():
        Interrupted().model_dump()

main("work")
"""


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_that_a_library_wraps_in_its_own_error_still_ends_quietly(stop):
    result = ranpilot(int(stop), command=[sys.executable, "-c", SIGNAL_INSIDE_PYDANTIC], status=128 + stop)
    assert not result.stderr


@pytest.mark.parametrize("arguments", [["--help"], ["campaign", "validate"], ["campaign", "verify", "nowhere"]])
def test_light_commands_import_neither_prefect_nor_sionna(arguments):
    result = ranpilot(*arguments, env={"PYTHONPROFILEIMPORTTIME": "1"}, status=None)
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "ranpilot.cli.app" in imported
    assert not imported & {"prefect", "sionna", "distributed"}
