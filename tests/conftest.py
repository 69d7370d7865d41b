import gc
import importlib
import os
import signal
import tempfile
from collections import Counter

import pytest
from hypothesis import HealthCheck, settings

from ranpilot.runtime.local_cluster import ENVIRONMENT as WORKER_ENVIRONMENT

_HOME = tempfile.TemporaryDirectory(prefix="ranpilot-tests-")
for _name in [name for name in os.environ if name.startswith(("PREFECT_", "AWS_", "RANPILOT_AGENT_", "DASK_"))]:
    del os.environ[_name]
# With this set, each of the hundreds of processes that the tests start would compile ranpilot again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
os.environ.update(
    WORKER_ENVIRONMENT,  # Its settings for memory speed the tests' own processes up too.
    RANPILOT_HOME=f"{_HOME.name}/ranpilot",
    PREFECT_HOME=f"{_HOME.name}/prefect",
    PREFECT_SERVER_ANALYTICS_ENABLED="false",
    DO_NOT_TRACK="1",
    AWS_EC2_METADATA_DISABLED="true",
    HF_HUB_DISABLE_TELEMETRY="1",
    # Idle OpenMP and BLAS threads would otherwise spin, on cores that other tests need.
    OMP_WAIT_POLICY="passive",
    OPENBLAS_THREAD_TIMEOUT="4",
)
# At the default threshold, the collector searches TensorFlow's and Prefect's modules again and again.
gc.set_threshold(50_000)
# A suite started in the background ignores these, and the commands that it interrupts would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGHUP, signal.SIG_DFL)
settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=60, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

pytest_plugins = ["support.servers"]


@pytest.fixture
def quick_retries(monkeypatch):
    monkeypatch.setattr("ranpilot.agent.blame.FIRST_BACKOFF_S", 0.002)


@pytest.fixture
def model_server():
    from support.model_server import ModelServer

    with ModelServer() as server:
        yield server


@pytest.fixture
def battery(monkeypatch):
    """The module of the example world."""
    from support.battery import EXAMPLES

    monkeypatch.syspath_prepend(EXAMPLES)
    return importlib.import_module("battery")


def pytest_collection_modifyitems(items):
    """Start the slowest files first, so that no worker is left alone with one at the end."""
    slow = Counter(item.path for item in items if item.get_closest_marker("slow"))
    items.sort(key=lambda item: (item.path.name != "test_remote.py", -min(slow[item.path], 2)))
