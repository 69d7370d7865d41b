"""The library leaves its caller's process as it found it."""

import sys

import pytest

from support.campaigns import write_contract
from support.commands import ROOT, finish, start

CALLER = """
import contextlib, gc, inspect, logging, os, sys, threading
import pandas, ranpilot
from battery import Battery

logging.basicConfig(level=logging.DEBUG, handlers=[logging.NullHandler()])
logging.getLogger("mine").setLevel(logging.ERROR)
logging.getLogger("mine").addHandler(logging.FileHandler("mine.log", "w"))
logging.getLogger("mine").error("before")


def state():
    root, mine = logging.getLogger(), logging.getLogger("mine")
    return {
        "logging": (root.level, list(root.handlers), root.manager.disable, mine.level, mine.disabled),
        "standard error": (sys.stderr, os.fstat(2).st_ino, sys.stdout),
        "collector": (gc.isenabled(), gc.get_threshold(), gc.get_freeze_count()),
    }


def watch():
    "Look while each call runs, too: a change that is undone afterwards still harms the caller's other threads."
    while not done.wait(0.005):
        during.update(name for name in ("standard error", "collector") if state()[name] != first[name])
        during.update(name for name in ("sklearn", "keras", "scipy", "pandas") if sys.modules.get(name, True) is None)


def trace():
    "Sionna RT runs in workers alone, and this environment may not have it."
    with contextlib.suppress(ranpilot.InputError):
        ranpilot.trace_city("empty", sites=1, settings={"places": 10, "route_samples": 10}, out="empty.npz")


drive, scenarios = sys.argv[1] + "/drive", sys.argv[1] + "/scenarios.json"
calls = {
    "run_campaign": lambda: [ranpilot.run_campaign("c.yaml", out=name, model=name) for name in ("rotate", "seeded")],
    "read_campaign": lambda: ranpilot.read_campaign("rotate").runs,
    "replay_campaign": lambda: ranpilot.replay_campaign("rotate"),
    "compare_campaigns": lambda: ranpilot.compare_campaigns("rotate", "seeded", report="page.html"),
    "run_suite": lambda: ranpilot.run_suite("suite.yaml", out="board"),
    "export_campaigns": lambda: ranpilot.export_campaigns("board", out="paper"),
    "simulate_link": lambda: ranpilot.simulate_link(trajectories=8),
    "make_env": lambda: ranpilot.make_env("c.yaml", seeds=[1]).reset(),
    "check_world": lambda: ranpilot.check_world(Battery()),
    "water_fill": lambda: ranpilot.water_fill(pandas.DataFrame([[1.0, 2.0]]).to_numpy(), 0.1, [1.0]),
    "troubleshoot_scenarios": lambda: ranpilot.troubleshoot_scenarios(scenarios, out="answers"),
    "train_ranker": lambda: ranpilot.train_ranker(simulated=40, folds=2, n_jobs=1, out="ranker"),
    "drive_city": lambda: ranpilot.drive_city("etoile-dense", out="city"),
    "trace_city": trace,
    "diagnose": lambda: ranpilot.diagnose(drive, out="diagnosis"),
    "whatif": lambda: ranpilot.whatif(drive, changes="diagnosis/changes.csv"),
}
first, during, done = state(), set(), threading.Event()
assert set(calls) == {name for name in ranpilot.__all__ if inspect.isfunction(getattr(ranpilot, name))}
threading.Thread(target=watch, daemon=True).start()
for name, call in calls.items():
    modules = dict(sys.modules)
    call()
    assert state() == first, (name, state(), first)
    assert not during, (name, during)
    assert not [key for key, module in modules.items() if sys.modules.get(key) is not module], name
    assert not [key for key, module in sys.modules.items() if module is None], name
done.set()
logging.getLogger("mine").error("after")
import sklearn.linear_model
"""


@pytest.mark.slow
def test_no_function_changes_the_callers_modules_logging_standard_error_or_collector(prefect_server, tmp_path):
    write_contract(tmp_path / "c.yaml")
    (tmp_path / "suite.yaml").write_text("{contract: c.yaml, controls: false, models: [{model: rotate}]}")
    (tmp_path / "caller.py").write_text(CALLER)
    env = prefect_server.env | {"PYTHONPATH": str(ROOT / "examples")}
    finish(start("caller.py", ROOT / "examples", command=[sys.executable], cwd=tmp_path, env=env))
    assert (tmp_path / "mine.log").read_text() == "before\nafter\n"
