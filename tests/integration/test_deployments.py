"""Every deployment, on a real Prefect server with a process worker."""

import json
import shutil

import pytest
import yaml
from prefect.deployments import run_deployment
from prefect.settings import PREFECT_API_URL, temporary_settings

from ranpilot.storage.location import Location
from ranpilot.worlds.registry import verify
from support.campaigns import write_simulated_contract
from support.commands import ROOT, invoke, invoke_json, wait_until
from support.drives import write_short_drive
from support.remote import BIN_PATH
from support.scenarios import simulated, write
from support.servers import running

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def root(prefect_server, tmp_path_factory):
    root, logs = tmp_path_factory.mktemp("root"), tmp_path_factory.mktemp("worker")
    invoke("deploy", "--paused", env=prefect_server.env, cwd=root)
    env = prefect_server.env | BIN_PATH | {"PREFECT_WORKER_QUERY_SECONDS": "1"}
    with running(["bash", ROOT / "deployments/prefect-worker.sh", "--paused"], logs / "worker.log", env):
        wait_until(lambda: "started" in (logs / "worker.log").read_text(), what="the worker")
        yield root


def complete(server, name, **parameters):
    with temporary_settings({PREFECT_API_URL: server.env["PREFECT_API_URL"]}):
        run = run_deployment(name, parameters=parameters, timeout=400, poll_interval=1)
    assert run.state.is_completed(), run.state.message


def test_deploying_twice_leaves_one_of_each(prefect_server, root):
    deployments = {item["name"]: item for item in prefect_server.post("/deployments/filter")}
    assert sorted(deployments) == [
        "campaign",
        "diagnose",
        "inbox",
        "nightly",
        "replay",
        "suite",
        "trace",
        "train",
        "troubleshoot",
    ]
    assert [item["schedule"]["cron"] for item in deployments["nightly"]["schedules"]] == ["0 3 * * *"]
    for deployment in deployments.values():
        assert all(field.get("description") for field in deployment["parameter_openapi_schema"]["properties"].values())
    blocks = [item["data"] for item in prefect_server.post("/block_documents/filter") if item["name"] == "ranpilot"]
    assert len(blocks) == 3
    assert str(root) in [block.get("root") for block in blocks], "the second deploy ran elsewhere and kept the root"


def test_each_deployment_completes(prefect_server, root):
    write_simulated_contract(root / "contract.yaml", root / "cache")
    for name in ("campaign/campaign", "campaign/nightly"):
        complete(prefect_server, name, contract="contract.yaml")
    first, second = (root / "results/campaigns").iterdir()
    assert verify(Location.of(first)).summary.runs == verify(Location.of(second)).summary.runs == 24
    complete(prefect_server, "replay/replay", evidence=str(first))
    assert json.loads(next(root.glob("results/replays/*/replay.json")).read_text())["passed"]

    write(root / "train.json", simulated(40))
    small = {"folds": 2, "simulated": 0, "n_jobs": 1}
    complete(prefect_server, "train/train", train_path="train.json", out="bundle", **small)
    assert {"train-metrics", "train-confusion"} <= set(prefect_server.artifacts(prefect_server.last_flow_run()))
    complete(prefect_server, "troubleshoot/troubleshoot", input="train.json", bundle="bundle", use_llm=False)
    assert len(next(root.glob("results/troubleshoot/*/results.csv")).read_text().splitlines()) == 41


def test_many_drives_are_spread_over_dask(prefect_server, root):
    for number in range(12):
        shutil.copytree(ROOT / "examples/drive", root / f"drives/{number:02d}")
    complete(prefect_server, "diagnose/diagnose", drives="drives", out="diagnosed")
    run = prefect_server.last_flow_run()
    assert (run["name"], "diagnosis-drives" in prefect_server.artifacts(run)) == ("drives", True)
    wait_until(lambda: "diagnose chunk 1" in {task["name"] for task in prefect_server.of_run("task_runs", run)})
    assert json.loads((root / "diagnosed/diagnosis.json").read_text()) == invoke_json("diagnose", root / "drives")


def test_a_schedule_fires_by_itself_and_takes_new_or_changed_files_only(prefect_server, root, tmp_path):
    def handled():
        return sorted(path.name for path in root.glob("results/inbox/*/*"))

    write(root / "inbox/monday.json", simulated(3))
    write_short_drive(root / "inbox/route-7")
    complete(prefect_server, "inbox/inbox", use_llm=False, settle_s=0)
    assert handled() == ["monday.json", "route-7"]
    (root / "inbox/monday.json").touch()
    with (root / "inbox/route-7/drive.csv").open("a") as log:
        log.write("\n")

    # The schedule comes last, because Prefect leaves a run pending for ever if its deployment is deleted meanwhile.
    project = yaml.safe_load((ROOT / "prefect.yaml").read_text())
    (inbox,) = [item for item in project["deployments"] if item["name"] == "inbox"]
    quick = inbox | {
        "name": "quick",
        "schedules": [{"slug": "poll", "interval": 10}],
        "parameters": {"use_llm": False, "settle_s": 0},
    }
    (tmp_path / "prefect.yaml").write_text(yaml.safe_dump({"deployments": [quick]}))
    invoke("deploy", "--file", tmp_path / "prefect.yaml", env=prefect_server.env)
    (deployment,) = prefect_server.post("/deployments/filter", deployments={"name": {"any_": ["quick"]}})

    def completed():
        runs = {"deployment_id": {"any_": [deployment["id"]]}, "state": {"type": {"any_": ["COMPLETED"]}}}
        return prefect_server.post("/flow_runs/filter", flow_runs=runs, sort="START_TIME_ASC")

    try:
        (run, *_) = wait_until(completed, 180, "a scheduled run")
    finally:
        # A busy database refuses with 503, and a schedule left behind would add runs to later tests.
        url = f"/deployments/{deployment['id']}"
        wait_until(lambda: prefect_server.client.delete(url).is_success, what="the schedule's removal")
    assert run["auto_scheduled"]
    assert any(key.startswith("inbox-findings") for key in prefect_server.artifacts(run))
    assert handled() == ["monday.json", "route-7", "route-7"]
