"""ranpilot installed outside the checkout."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig

import pytest

from support.campaigns import write_simulated_contract
from support.commands import ROOT, program, ranpilot, ranpilot_json
from support.tutorials import TUTORIALS, follow

pytestmark = pytest.mark.slow
SOURCES = ("src", "flows", "tasks", "blocks", "pyproject.toml", "README.md", "prefect.yaml")


def run(*command, cwd=None):
    result = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def install(folder, source):
    """Return a new environment with ranpilot. It borrows this one's dependencies, so that nothing is downloaded."""
    checkout, venv = folder / "checkout", folder / "venv"
    checkout.mkdir()
    run("cp", "-RP", *(ROOT / name for name in SOURCES), checkout)
    run(sys.executable, "-m", "venv", "--without-pip", venv)
    (next(venv.glob("lib/*/site-packages")) / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    pip, offline = [venv / "bin/python", "-m", "pip"], ["--no-deps", "--no-build-isolation", "--no-index"]
    if source == "wheel":
        run(*pip, "wheel", *offline, "--wheel-dir", folder, checkout)
        (target,) = folder.glob("*.whl")
    else:
        git = [program("git"), "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        for arguments in (["init"], ["add", "."], ["commit", "-m", "test"]):
            run(*git, *arguments, cwd=checkout)
        target = f"git+file://{checkout}"
    run(*pip, "install", *offline, "--ignore-installed", target)
    shutil.rmtree(checkout)
    where = "from ranpilot.runtime import deploy; print(deploy.__file__, len(deploy.read_deployments(None)))"
    assert run(venv / "bin/python", "-c", where, cwd=folder).startswith(str(venv))
    return venv


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    return install(tmp_path_factory.mktemp("wheel"), "wheel")


@pytest.mark.parametrize("tutorial", TUTORIALS, ids=lambda path: path.stem)
def test_the_wheel_runs_each_tutorial(wheel, prefect_server, tmp_path, tutorial):
    path = {"PATH": f"{wheel / 'bin'}{os.pathsep}{os.environ['PATH']}"}
    follow(tutorial, tmp_path / "tutorial", os.environ | prefect_server.env | path)


def test_commands_work_in_an_empty_folder_after_an_install_from_git(prefect_server, tmp_path):
    venv, empty = install(tmp_path, "git"), tmp_path / "empty"
    empty.mkdir()
    options = {"command": [str(venv / "bin/ranpilot")], "cwd": empty, "env": prefect_server.env}
    assert ranpilot_json("campaign", "run", write_simulated_contract(tmp_path / "c.yaml"), **options)["runs"] == 24
    ranpilot("troubleshoot", "run", "--input", ROOT / "examples/scenarios.json", "--no-llm", **options)
    assert len((empty / "result/results.csv").read_text().splitlines()) == 9


SCRIPT = """
import sys
import ranpilot

print(len(ranpilot.diagnose("drives/", cells="cells.csv").problems))
print(len(ranpilot.troubleshoot_scenarios("test.json").predictions))
result = ranpilot.run_campaign("small.yaml", out="model", provider="ollama", model="m", base_url=sys.argv[1])
campaign = ranpilot.read_campaign("model")
print(*map(len, [result.runs, campaign.arms, campaign.decisions, campaign.outcomes]))
"""


def test_the_wheel_has_the_python_api(wheel, model_server, prefect_home, tmp_path, monkeypatch):
    """From a script with no `__main__` guard, and from the example notebook. Neither is given a Prefect server."""
    venv, folder = wheel, tmp_path
    monkeypatch.setenv("RANPILOT_HOME", str(prefect_home(folder / "home/prefect").parent))
    shutil.copytree(ROOT / "examples", folder, dirs_exist_ok=True)
    (folder / "drives").mkdir()
    (folder / "drive/cells.csv").rename(folder / "cells.csv")
    shutil.copy(folder / "drive/drive.csv", folder / "drives/monday.csv")
    shutil.copy(folder / "scenarios.json", folder / "test.json")
    write_simulated_contract(folder / "small.yaml", schedule={"episode_seeds": [31, 32]})
    (folder / "script.py").write_text(SCRIPT)
    problems, *others = run(venv / "bin/python", "script.py", model_server.url, cwd=folder).splitlines()
    assert (int(problems) > 0, others) == (True, ["8", "24 6 24 80"])

    shutil.copy(folder / "cells.csv", folder / "drive")
    execute = "import nbclient, nbformat; nbformat.write(nbclient.execute(nbformat.read('tour.ipynb', 4)), 'ran.ipynb')"
    kernels = folder / "jupyter/kernels/python3"
    kernels.mkdir(parents=True)
    kernel = [str(venv / "bin/python"), "-m", "ipykernel_launcher", "-f", "{connection_file}"]
    (kernels / "kernel.json").write_text(json.dumps({"argv": kernel, "display_name": "test", "language": "python"}))
    run("env", f"JUPYTER_PATH={folder / 'jupyter'}", venv / "bin/python", "-c", execute, cwd=folder)
    ran = (folder / "ran.ipynb").read_text()
    assert "runs replayed exactly" in ran
    assert "sign-in" not in ran
    assert "Warning" not in ran
