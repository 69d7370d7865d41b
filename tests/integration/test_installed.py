"""ranpilot installed outside the checkout."""

import shutil
import subprocess
import sys
import sysconfig

import pytest

from support.campaigns import play, small_contract, write_contract
from support.commands import ROOT, program, ranpilot, ranpilot_json

pytestmark = pytest.mark.slow
SOURCES = ("src", "flows", "tasks", "blocks", "pyproject.toml", "README.md", "prefect.yaml")


def run(*command, cwd=None):
    result = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_commands_work_in_an_empty_folder(prefect_server, tmp_path, source):
    checkout, venv, empty = tmp_path / "checkout", tmp_path / "venv", tmp_path / "empty"
    checkout.mkdir()
    empty.mkdir()
    run("cp", "-RP", *(ROOT / name for name in SOURCES), checkout)
    # The new environment borrows this one's dependencies, so that nothing is downloaded.
    run(sys.executable, "-m", "venv", "--without-pip", venv)
    (next(venv.glob("lib/*/site-packages")) / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    pip, offline = [venv / "bin/python", "-m", "pip"], ["--no-deps", "--no-build-isolation", "--no-index"]
    if source == "wheel":
        run(*pip, "wheel", *offline, "--wheel-dir", tmp_path, checkout)
        (target,) = tmp_path.glob("*.whl")
    else:
        git = [program("git"), "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        for arguments in (["init"], ["add", "."], ["commit", "-m", "test"]):
            run(*git, *arguments, cwd=checkout)
        target = f"git+file://{checkout}"
    run(*pip, "install", *offline, "--ignore-installed", target)
    shutil.rmtree(checkout)
    where = "from ranpilot.tasks import deploy; print(deploy.__file__, len(deploy.read_deployments(None)))"
    assert run(venv / "bin/python", "-c", where, cwd=empty).startswith(str(venv))

    play(small_contract(), tmp_path / "fills-the-cache")
    options = {"command": [str(venv / "bin/ranpilot")], "cwd": empty, "env": prefect_server.env}
    assert ranpilot_json("campaign", "run", write_contract(tmp_path / "c.yaml"), **options)["runs"] == 24
    ranpilot("troubleshoot", "run", "--input", ROOT / "examples/scenarios.json", "--no-llm", **options)
    assert len((empty / "result/results.csv").read_text().splitlines()) == 9
