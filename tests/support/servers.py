"""Real servers on loopback, as fixtures."""

import os
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress
from functools import partial

import httpx2
import pytest
from filelock import FileLock

from ranpilot.runtime.local_api import UNUSED_SERVICES
from support.commands import free_port, listening, program, wait_until

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
SMOL_REVISION = "12fd25f77366fa6b3b4b768ec3050bf629380bac"
CHATML = """{{- if .Tools }}<|im_start|>system
Tools: {{ range .Tools }}{{ . }}{{ end }}<|im_end|>
{{ end }}{{- range .Messages }}<|im_start|>{{ .Role }}
{{ .Content }}{{ range .ToolCalls }}<tool_call>{"name": "{{ .Function.Name }}", "arguments": {{ .Function.Arguments }}}\
</tool_call>{{ end }}<|im_end|>
{{ end }}<|im_start|>assistant
"""
# One thread: several would spin against each other while other tests load the machine.
PARAMETERS = 'PARAMETER stop "<|im_end|>"\nPARAMETER num_thread 1\n'


@contextmanager
def running(command, log, env=None, port=None, cwd=None):
    """A process and its children, killed on the way out."""
    with log.open("ab") as output:
        process = subprocess.Popen(
            list(map(str, command)),
            env=os.environ | (env or {}),
            cwd=cwd or log.parent,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    try:
        if port:
            wait_until(lambda: listening(port) or process.poll() is not None, what=f"{command} to listen")
            assert process.poll() is None, log.read_text()
        yield process
    finally:
        kill_group(process)


def kill_group(process):
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


class PrefectServer:
    def __init__(self, port, home):
        self.env = {"PREFECT_API_URL": f"http://127.0.0.1:{port}/api"}
        self.home = home
        # A new client takes 30 ms to load its certificates, which is too long for each turn of a poll.
        # It keeps no connection, because the server might close an idle one just as it is used again.
        limits = httpx2.Limits(max_keepalive_connections=0)
        self.client = httpx2.Client(base_url=self.env["PREFECT_API_URL"], timeout=30, limits=limits)

    def post(self, path, **body):
        return self.client.post(path, json=body).raise_for_status().json()

    def last_flow_run(self):
        started = {"start_time": {"is_null_": False}}
        return self.post("/flow_runs/filter", sort="START_TIME_DESC", limit=1, flow_runs=started)[0]

    def of_run(self, kind, run):
        return self.post(f"/{kind}/filter", flow_runs={"id": {"any_": [run["id"]]}})

    def artifacts(self, run):
        return {item["key"]: item["data"] for item in self.of_run("artifacts", run)}


@pytest.fixture(scope="session")
def prefect_home(tmp_path_factory):
    """Call it to make a folder into a Prefect home with an empty database. All workers share one migration."""
    base = tmp_path_factory.getbasetemp()
    template = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "prefect-template"
    with FileLock(template.with_suffix(".lock")):
        if not template.exists():
            upgrade = [sys.executable, "-m", "prefect", "server", "database", "upgrade", "--yes"]
            subprocess.run(upgrade, env=os.environ | {"PREFECT_HOME": str(template)}, check=True, capture_output=True)
    return partial(shutil.copytree, template, dirs_exist_ok=True)


@pytest.fixture(scope="session")
def prefect_server(tmp_path_factory, prefect_home):
    home, port = prefect_home(tmp_path_factory.mktemp("prefect-server")), free_port()
    env = {
        **{f"PREFECT_SERVER_SERVICES_{service}_ENABLED": "false" for service in UNUSED_SERVICES},
        "PREFECT_HOME": str(home),
        "PREFECT_SERVER_SERVICES_SCHEDULER_ENABLED": "true",
        "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_BATCH_SIZE": "200",
        "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_FLUSH_INTERVAL": "1",
    }
    command = [sys.executable, "-m", "prefect", "server", "start", "--host", "127.0.0.1", "--port", port, "--no-ui"]
    with running(command, home / "server.log", env, port):
        yield PrefectServer(port, home)


@pytest.fixture(scope="session")
def smol_folder():
    """The small model's files, which .ci/run downloads."""
    folder = os.environ.get("RANPILOT_TEST_MODEL")
    if not folder:
        (pytest.fail if os.environ.get("RANPILOT_TEST_ALL") else pytest.skip)("RANPILOT_TEST_MODEL is not set")
    return folder


@pytest.fixture(scope="session")
def ollama(tmp_path_factory, smol_folder):
    """Call it for a context in which a real Ollama serves the model `smol`, and which yields its URL."""
    binary, home = program("ollama"), tmp_path_factory.mktemp("ollama")

    @contextmanager
    def serve():
        port = free_port()
        env = {"OLLAMA_HOST": f"127.0.0.1:{port}", "OLLAMA_NO_CLOUD": "1", "OLLAMA_MODELS": f"{home}/models"}
        env["HOME"] = str(home)
        with running([binary, "serve"], home / "server.log", env, port):
            if not (modelfile := home / "Modelfile").exists():
                weights = home / "weights"
                subprocess.run(["cp", "-rL", smol_folder, weights], check=True)
                modelfile.write_text(f'FROM {weights}\nTEMPLATE """{CHATML}"""\n{PARAMETERS}')
                command = [binary, "create", "smol", "-f", modelfile, "--quantize", "q8_0"]
                subprocess.run(command, env=os.environ | env, check=True, capture_output=True)
            yield f"http://127.0.0.1:{port}"

    return serve


@contextmanager
def chromium():
    executable = program("chromium")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def browser():
    """Headless Chromium. Playwright holds this thread's event loop, so only a module of page tests may share one."""
    with chromium() as started:
        yield started


@pytest.fixture
def page(browser):
    """A page in a fresh context. A script error fails the test."""
    page, errors = browser.new_page(viewport={"width": 1300, "height": 900}), []
    page.on("pageerror", lambda error: errors.append(error))
    yield page
    page.close()
    assert not errors
