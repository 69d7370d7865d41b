"""Runs that die, the local database, a card that the engine cannot see, and the Compose file's services."""

import os
import re
import shlex
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from datetime import UTC, datetime
from functools import partial
from uuid import uuid4

import httpx2
import psutil
import pytest
import yaml

from ranpilot.runtime.history import History, database_file, used_bytes
from ranpilot.runtime.local_api import private_api
from ranpilot.storage.location import Location
from ranpilot.worlds.registry import verify
from support.campaigns import write_contract
from support.commands import ROOT, alive, free_port, listening, ranpilot, wait_until
from support.model_server import Exchange, ModelServer
from support.remote import BIN_PATH, NO_MONITORS
from support.servers import kill_group, running

pytestmark = pytest.mark.slow
PREFECT = [sys.executable, "-m", "prefect"]


@pytest.fixture
def home(tmp_path, monkeypatch, prefect_home):
    monkeypatch.setenv("RANPILOT_HOME", str(tmp_path))
    prefect_home(tmp_path / "prefect")


def test_the_local_database_ends_dead_runs_and_forgets_old_ones_while_others_write(home):
    with private_api() as server, ThreadPoolExecutor(3) as others:
        history = History(server.origin, server.password)
        flow = history.post("/flows/", name="f")["id"]
        for name, state in (("old", "COMPLETED"), ("dead", "RUNNING")):
            history.post("/flow_runs/", flow_id=flow, name=name, state={"type": state})

        def states():
            return {run["name"]: run["state_type"] for run in history.post("/flow_runs/filter")}

        history.end_dead_runs()
        assert states()["dead"] == "RUNNING"
        history.end_dead_runs(silent_s=0)
        assert (history.forget(0), states()) == (1, {"dead": "CRASHED"})

        def add_run(state):
            history.post("/flow_runs/", flow_id=flow, state={"type": state})

        list(map(add_run, ["COMPLETED"] * 20))
        added = others.map(add_run, ["PENDING"] * 40)
        assert (history.forget(0, keep=0), len(list(added))) == (21, 40)


def test_the_local_database_is_held_to_its_limit_in_bytes(home, monkeypatch):
    with private_api() as server:
        history, empty = History(server.origin, server.password), used_bytes()
        flow = history.post("/flows/", name="f")["id"]
        for number in range(6):
            history.post("/flow_runs/", flow_id=flow, name=str(number), state={"type": "COMPLETED"})
            event = {"event": "large", "resource": {"prefect.resource.id": "x"}, "payload": {"text": "x" * 10**6}}
            history._send("POST", "/events", [event | {"id": str(uuid4()), "occurred": datetime.now(UTC).isoformat()}])
        wait_until(lambda: used_bytes() > empty + 6 * 10**6, 60)
        assert history.forget(empty + 2_900_000) == 4
        assert {run["name"] for run in history.post("/flow_runs/filter")} == {"4", "5"}
    before = database_file().stat().st_size
    monkeypatch.setenv("RANPILOT_DATABASE_MB", "1")
    with private_api():
        pass
    assert database_file().stat().st_size < before - 3 * 10**6


def test_a_card_that_the_engine_cannot_see_is_named(tmp_path):
    (tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho NVIDIA H100\n")
    (tmp_path / "nvidia-smi").chmod(0o755)
    code = "import ranpilot.link.engine as e; e._GPU_PROBES[e.engine_name()] = ''; e.describe_engine()"
    env = {"PATH": f"{tmp_path}:{os.environ['PATH']}", "CUDA_VISIBLE_DEVICES": "0"}
    assert "has a GPU, NVIDIA H100, but" in ranpilot(command=[sys.executable, "-c", code], env=env).stderr


def test_the_vllm_script_fits_the_model_to_the_cards(tmp_path):
    (tmp_path / "vllm").write_text('#!/bin/sh\necho "$@"\n')
    (tmp_path / "vllm").chmod(0o755)
    env = {"PATH": f"{tmp_path}:{os.environ['PATH']}", "BASE_MODEL_PATH": "weights", "CUDA_VISIBLE_DEVICES": "0,1,2"}
    flags = ranpilot(command=["bash", ROOT / "deployments/vllm.sh"], env=env).stdout
    assert "--tensor-parallel-size 2 --max-model-len 16384 --max-num-seqs 32 --language-model-only" in flags


def test_the_block_types_register_with_prefect_s_own_command(prefect_server):
    result = ranpilot("block", "register", "-m", "ranpilot.blocks", command=PREFECT, env=prefect_server.env)
    assert "registered 4 blocks" in result.stdout


def test_a_server_that_refuses_a_process_pool_gets_a_clear_message(tmp_path):
    class FreePlan(Exchange):
        def do_GET(self):
            self.send(*((200, '"hello"') if self.path.endswith("/hello") else (404, "{}")))

        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send(403, '{"detail": "Your plan does not support hybrid or push work pools."}')

    with ModelServer() as server:
        server.RequestHandlerClass = FreePlan
        env = {"PREFECT_API_URL": f"{server.url}/api", "PREFECT_CLIENT_CSRF_SUPPORT_ENABLED": "false"}
        result = ranpilot("deploy", env=env, cwd=tmp_path, status=2)
    assert "refuses a process work pool (HTTP 403" in result.stderr
    assert "Your plan does not" in result.stderr


def test_the_compose_services_finish_a_campaign_and_outlive_a_killed_run(tmp_path, prefect_home):
    """Each service's own command and environment, as local processes. Only hosts, ports and volumes are moved."""
    api_port, dask_port = free_port(), free_port()
    text = re.sub(r"\$\{PREFECT_PASSWORD[^}]*}", "secret", (ROOT / "deployments/compose.yaml").read_text())
    text = re.sub(r"\$\{\w+:-([^}]*)}", r"\1", text)
    text = re.sub(r"0\.0\.0\.0|(?<=//)(prefect|scheduler)(?=:)", "127.0.0.1", text)
    services = yaml.safe_load(text.replace("4200", str(api_port)).replace("8786", str(dask_port)))["services"]
    image_env = NO_MONITORS | {"PATH": f"{ROOT}/deployments:{BIN_PATH['PATH']}", "PREFECT_WORKER_QUERY_SECONDS": "1"}
    client_env = services["flows"]["environment"]
    api = httpx2.Client(base_url=client_env["PREFECT_API_URL"], auth=("admin", "secret"), timeout=30)

    def up(name, *more):
        (data := tmp_path / name).mkdir(exist_ok=True)
        env = {key: value.replace("/data", str(data)) for key, value in services[name].get("environment", {}).items()}
        command = shlex.split(services[name]["command"].replace("/data", str(data)))
        own = {"HOME": str(data), "RANPILOT_HOME": f"{data}/home", "PREFECT_HOME": f"{data}/prefect"}
        return stack.enter_context(running([*command, *more], data / "log", image_env | own | env))

    def start_run(deployment, **parameters):
        found = wait_until(lambda: api.get(f"/deployments/name/{deployment}").json().get("id"))
        # While the worker is deploying, SQLite may be busy. Prefect's own client tries again too.
        create = partial(api.post, f"/deployments/{found}/create_flow_run", json={"parameters": parameters})
        run = wait_until(lambda: create().json().get("id"), 30)
        return lambda: api.get(f"/flow_runs/{run}").json().get("state_type")

    with api, ExitStack() as stack:
        prefect_home(tmp_path / "prefect")
        for name in ("prefect", "scheduler", "workers"):
            up(name)
        wait_until(lambda: listening(api_port))
        ranpilot(*services["prefect"]["healthcheck"]["test"][2:], command=[sys.executable])
        worker = up("flows", "--paused", "--crashed-after", "35")
        wait_until((tmp_path / "flows/inbox").exists)
        block = "/block_types/slug/ranpilot-model-endpoint/block_documents/name/troubleshoot"
        assert "host.docker.internal" in wait_until(lambda: api.get(block).json().get("data"))["settings"]["base_url"]
        (tmp_path / "flows/inbox/notes.txt").write_text("Something to wait for.")
        killed = start_run("inbox/inbox", settle_s=600)
        beats = {"filter": {"event": {"name": ["prefect.flow-run.heartbeat"]}}}
        wait_until(lambda: api.post("/events/filter", json=beats).json().get("total"))
        flows = psutil.Process(worker.pid).children(recursive=True)
        kill_group(worker)
        for process in alive(flows):
            process.kill()

        up("flows", "--paused", "--crashed-after", "35")
        write_contract(tmp_path / "flows/contract.yaml")
        campaign = start_run("campaign/campaign", contract="contract.yaml", out="evidence")
        wait_until(lambda: campaign() in ("COMPLETED", "FAILED", "CRASHED"), 180)
        assert campaign() == "COMPLETED", (tmp_path / "flows/log").read_text()[-3000:]
        assert verify(Location.of(tmp_path / "flows/evidence")).summary.runs == 24
        wait_until(lambda: killed() == "CRASHED", what="the killed run to end")
        next_poll = start_run("inbox/inbox", settle_s=0)
        wait_until(lambda: next_poll() in ("COMPLETED", "FAILED", "CRASHED", "CANCELLED"))
        assert next_poll() == "COMPLETED", "the deployment's one slot is free again"
