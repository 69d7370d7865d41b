"""A real S3 server, a relay that can cut it off, and a separately started Dask cluster."""

import os
import socket
import sys
import threading
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import s3fs

from ranpilot.runtime.worker_process import MONITORS
from support.commands import ROOT, free_port, program, wait_until
from support.servers import running

BUCKET = "ranpilot-tests"
CREDENTIALS = {"key": "test-key", "secret": "test-secret"}
KEYS = {"AWS_ACCESS_KEY_ID": CREDENTIALS["key"], "AWS_SECRET_ACCESS_KEY": CREDENTIALS["secret"]}
BIN_PATH = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
# At their default rates, the monitors that feed Dask's dashboard keep an idle cluster busy.
NO_MONITORS = {
    f"DASK_{name.upper().replace('.', '__').replace('-', '_')}": str(value)
    for name, value in (MONITORS | {"distributed.admin.system-monitor.gil.enabled": False}).items()
}


class Relay:
    """Forwards a loopback port, until `down` is set."""

    def __init__(self, target_port):
        self.down, self._target = threading.Event(), target_port
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{self.listener.getsockname()[1]}"
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        with suppress(OSError):
            while True:
                near, far = self.listener.accept()[0], socket.create_connection(("127.0.0.1", self._target))
                for pair in ((near, far), (far, near)):
                    pair[0].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    threading.Thread(target=self._pump, args=pair, daemon=True).start()

    def _pump(self, source, sink):
        with source, suppress(OSError):
            while (data := source.recv(1 << 16)) and not self.down.is_set():
                sink.sendall(data)
        with suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)


@contextmanager
def seaweed(folder):
    """Yields a relay to a SeaweedFS S3 endpoint that holds `BUCKET`."""
    ports = {name: free_port() for name in ("master", "volume", "filer", "s3")}
    flags = [f"-{name}.port={port}" for name, port in ports.items()]
    flags += [f"-{name}.port.grpc={free_port()}" for name in ports]
    command = [program("weed"), "server", f"-dir={folder}", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-s3", *flags]
    command += ["-master.volumeSizeLimitMB=64", "-volume.max=50", "-master.telemetry=false", "-s3.port.iceberg=0"]
    with running(command, folder / "weed.log", KEYS, ports["s3"]):
        store = s3fs.S3FileSystem(endpoint_url=f"http://127.0.0.1:{ports['s3']}", **CREDENTIALS)

        def is_ready():
            with suppress(OSError):
                store.mkdirs(BUCKET, exist_ok=True)
                return store.pipe_file(f"{BUCKET}/ready", bytes(5000))

        wait_until(is_ready, what="the bucket")
        relay = Relay(ports["s3"])
        with relay.listener:
            yield relay


class Cluster:
    """Workers start from the scripts in deployments/, each with a home and a working folder of its own."""

    def __init__(self, folder, stack):
        self.folder, self._stack, port = folder, stack, free_port()
        self.address = f"tcp://127.0.0.1:{port}"
        command = [sys.executable, "-m", "dask", "scheduler", "--host", "127.0.0.1", "--port", port, "--no-dashboard"]
        stack.enter_context(
            running([*command, "--dashboard-address", "127.0.0.1:0"], folder / "scheduler.log", NO_MONITORS, port)
        )

    def add_worker(self, name, script="dask-workers.sh", **env):
        home = self.folder / name
        home.mkdir()
        env |= BIN_PATH | NO_MONITORS | {"RANPILOT_HOME": str(home / "ranpilot")}
        command = ["bash", ROOT / "deployments" / script, self.address, "--name", name]
        process = self._stack.enter_context(running(command, home / "worker.log", env))
        wait_until(lambda: "Registered to" in self.log(name), what=f"worker {name}")
        return process

    def log(self, name):
        return (self.folder / name / "worker.log").read_text()


@contextmanager
def dask_cluster(folder):
    with ExitStack() as stack:
        yield Cluster(folder, stack)
