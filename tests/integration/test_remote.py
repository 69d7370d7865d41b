"""S3, an existing Dask cluster, and recovery from their faults."""

import json
import os
import signal
import subprocess

import psutil
import pytest

from ranpilot.campaign.evidence.folder import RUNS_CSV
from ranpilot.errors import InputError, VerificationError
from ranpilot.storage.location import Location
from ranpilot.storage.lock import sole_writer
from ranpilot.troubleshoot.sandbox.server import as_placeholders
from ranpilot.worlds.registry import verify
from support.campaigns import contract_data, play, write_contract
from support.commands import finish, invoke, invoke_json, start, wait_until
from support.model_server import VALID
from support.remote import BUCKET, CREDENTIALS, KEYS, dask_cluster, seaweed
from support.scenarios import sandbox_server, simulated

pytestmark = pytest.mark.slow
S3 = f"s3://{BUCKET}"


@pytest.fixture(scope="module")
def s3(tmp_path_factory):
    with seaweed(tmp_path_factory.mktemp("seaweed")) as relay:
        relay.at = lambda path: Location.of(f"{S3}/{path}", {"endpoint_url": relay.url, **CREDENTIALS})
        yield relay


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with dask_cluster(tmp_path_factory.mktemp("cluster")) as started:
        started.add_worker("plain")
        started.gpu = started.add_worker("tagged", "dask-gpu-workers.sh", CUDA_VISIBLE_DEVICES="0")
        yield started


@pytest.fixture
def env(s3, prefect_server):
    return prefect_server.env | KEYS | {"AWS_ENDPOINT_URL": s3.url}


def metrics(folder):
    return [(row.run_id, row.action, row.metrics) for row in verify(folder).rows]


def undisturbed(tmp_path, model=None, **changes):
    play(contract_data(**changes), tmp_path / "undisturbed", model)
    return metrics(Location.of(tmp_path / "undisturbed"))


def test_everything_works_from_and_to_s3_and_only_simulation_goes_to_the_gpu_worker(s3, cluster, env, tmp_path):
    remote, options = ["--cluster", cluster.address], {"env": env, "cwd": tmp_path}
    s3.at("in/contract.yaml").write(json.dumps(contract_data()).encode())
    s3.at("in/train.json").write(json.dumps(simulated(150, "1")).encode())
    s3.at("in/test.json").write(json.dumps(as_placeholders(tests := simulated(12, "1", seed=12))).encode())

    flags = ["--out", f"{S3}/campaign", "--cache", f"{S3}/cache", "--sim-device", "gpu"]
    ran = invoke_json("campaign", "run", f"{S3}/in/contract.yaml", *flags, *remote, **options)
    assert invoke_json("campaign", "verify", f"{S3}/campaign", **options)["manifest_sha256"] == ran["manifest_sha256"]
    assert ("simulate chunk" in cluster.log("tagged"), "simulate chunk" in cluster.log("plain")) == (True, False)
    assert invoke_json("campaign", "replay", f"{S3}/campaign", "--out", f"{S3}/replay", *remote, **options)["passed"]

    flags = ["--train_path", f"{S3}/in/train.json", "--out", f"{S3}/bundle", "--experiment_name", "x", "--folds", 2]
    flags += ["--simulated", 0]
    assert invoke_json("troubleshoot", "train", *flags, *remote, **options)["overall"]["scenarios"] == 150
    with sandbox_server(tests) as sandbox:
        flags = ["--input", f"{S3}/in/test.json", "--output", f"{S3}/result", "--bundle", f"{S3}/bundle", "--no-llm"]
        flags += ["--server_url", sandbox.url, "--cache", f"{S3}/cache"]
        assert invoke_json("troubleshoot", "run", *flags, *remote, **options)["score"]["iou"] > 0.6
    for task in ("hydrate chunk", "score chunk", "fit fold"):
        assert (task in cluster.log("tagged"), task in cluster.log("plain")) == (False, True)

    assert s3.at("result").files() == ["results.csv", "runtime.json", "traces.json"]
    assert s3.at("replay").files() == ["replay.json"]
    assert "oof_predictions.csv" in s3.at("bundle/experiments/x").files()
    assert (len(s3.at("cache/slots").files()), len(s3.at("cache/sandbox").files())) == (4, 0)
    assert metrics(s3.at("campaign")) == undisturbed(tmp_path)
    assert not list(cluster.folder.glob("*/ranpilot/*")), "workers keep nothing on their own disks"


def test_the_tutorial_s_simulation_spreads_over_every_worker(prefect_server, tmp_path):
    with dask_cluster(tmp_path) as cluster:
        names = ("first", "second")
        for name in names:
            cluster.add_worker(name)
        flags = [write_contract(tmp_path / "c.yaml"), "--cluster", cluster.address, "--cache", "cache"]
        invoke("campaign", "run", *flags, env=prefect_server.env, cwd=tmp_path)
        assert all("simulate chunk" in cluster.log(name) for name in names)


def test_a_mistyped_bucket_is_an_error_and_is_not_created(s3, env):
    assert (
        "bucket 'ranpilot-tsets' does not exist"
        in invoke("campaign", "run", "--out", "s3://ranpilot-tsets/x", env=env, status=2).stderr
    )
    assert s3.at("").fs.ls("") == [BUCKET]


def test_two_runs_cannot_write_one_s3_folder(s3):
    with (
        sole_writer(s3.at("held")),
        pytest.raises(InputError, match="another run is writing"),
        sole_writer(s3.at("held")),
    ):
        pytest.fail("the second writer got in")
    assert s3.at("held").files() == []


def test_a_missing_gpu_and_other_versions_are_immediate_errors(prefect_server, tmp_path):
    metadata = tmp_path / "site/sionna_no_rt-0.1.dist-info/METADATA"
    metadata.parent.mkdir(parents=True)
    metadata.write_text("Metadata-Version: 2.1\nName: sionna-no-rt\nVersion: 0.1\n")
    with dask_cluster(tmp_path) as cluster:
        cluster.add_worker("old", PYTHONPATH=str(tmp_path / "site"))

        def refusal(*flags):
            return invoke(
                "campaign", "run", "--cluster", cluster.address, *flags, env=prefect_server.env, cwd=tmp_path, status=2
            ).stderr

        assert "has the resource GPU" in refusal("--sim-device", "gpu")
        assert "has Sionna 0.1" in refusal()
        metadata.write_text("Metadata-Version: 2.1\nName: ranpilot\nVersion: 0.0.1\n")
        metadata.parent.rename(tmp_path / "site/ranpilot-0.0.1.dist-info")
        assert "has ranpilot 0.0.1" in refusal()
    assert not (tmp_path / "results").exists()


def test_kill_9_of_a_dask_worker_changes_no_metric(cluster, prefect_server, tmp_path):
    changes = {
        "schedule": {"episode_seeds": {"first": 5, "count": 50}},
        "comparators": [],
        "link": {"trajectories": 4},
    }
    flags = ["--out", tmp_path / "out", "--cache", tmp_path / "cache", "--cluster", cluster.address]
    (worker,) = [
        child for child in psutil.Process(cluster.gpu.pid).children(True) if "spawn_main" in str(child.cmdline())
    ]
    process = start("campaign", "run", write_contract(tmp_path / "c.yaml", **changes), *flags, env=prefect_server.env)
    wait_until(lambda: any((tmp_path / "cache").rglob("*.json")) or process.poll() is not None)
    worker.kill()
    finish(process)
    assert "simulate chunk" in cluster.log("tagged").partition("Restarting worker")[2], "no work was left to lose"
    assert metrics(Location.of(tmp_path / "out")) == undisturbed(tmp_path, **changes)


def test_after_kill_9_and_an_s3_outage_a_campaign_continues(s3, cluster, env, prefect_server, model_server, tmp_path):
    def behave(exchange):
        if len(model_server.requests) == 2:
            os.killpg(process.pid, signal.SIGKILL)
        if len(model_server.requests) == 4:
            s3.down.set()
        exchange.answer(VALID)

    model_server.behaviour = behave
    command = [
        "campaign",
        "run",
        write_contract(tmp_path / "c.yaml"),
        "--out",
        f"{S3}/resumed",
        "--cluster",
        cluster.address,
    ]
    process = start(*command, *model_server.flags, env=env)
    finish(process, -9)
    try:
        assert "error: cannot write" in invoke(*command, *model_server.flags, env=env, status=1).stderr
    finally:
        s3.down.clear()
    assert prefect_server.last_flow_run()["state_type"] == "FAILED"
    with pytest.raises(VerificationError, match=r"manifest\.json: is missing"):
        verify(s3.at("resumed"))
    invoke(*command, *model_server.flags, env=env)
    assert len(model_server.requests) == 6, "only the two decisions that were never recorded are asked again"
    assert metrics(s3.at("resumed")) == undisturbed(tmp_path, model_server.settings())


def test_a_full_disk_fails_visibly_and_a_rerun_finishes(prefect_server, tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    expected = undisturbed(tmp_path)
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=80k", "tmpfs", disk], capture_output=True).returncode:
        pytest.skip("mounting a small file system needs root")
    try:
        command = ["campaign", "run", write_contract(tmp_path / "c.yaml"), "--out", disk / "out"]
        assert "No space left on device" in invoke(*command, env=prefect_server.env, status=1).stderr
        assert prefect_server.last_flow_run()["state_type"] == "FAILED"
        assert any((disk / "out/segments").iterdir())
        assert not (disk / "out" / RUNS_CSV).exists()
        subprocess.run(["mount", "-o", "remount,size=5m", disk], check=True)
        invoke(*command, env=prefect_server.env)
        assert metrics(Location.of(disk / "out")) == expected
    finally:
        subprocess.run(["umount", disk], check=True)
