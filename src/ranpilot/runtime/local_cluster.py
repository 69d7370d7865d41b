"""The Dask cluster that a flow starts for itself: a scheduler in this process, and a process for each worker."""

import json
import logging
import os
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, cast

from ranpilot.errors import RanpilotError
from ranpilot.runtime.workers import LocalWorkers
from ranpilot.storage.location import home

if TYPE_CHECKING:
    from distributed import SpecCluster

START_TIMEOUT_S = 180
LOG = "dask-workers.log"
ENVIRONMENT = {
    # By default, large arrays go back to the system when they are freed, and must be paged in again.
    "MALLOC_TRIM_THRESHOLD_": str(1 << 28),
    "MALLOC_MMAP_THRESHOLD_": str(1 << 25),
    # Sionna's largest arrays exceed that threshold and are paged in at each draw. Huge pages halve the draw's time.
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1",
    "TF_FORCE_GPU_ALLOW_GROWTH": "true",
}


class LocalCluster:
    """Listens on loopback with temporary TLS certificates, because whoever reaches a scheduler can run code on it."""

    cluster: "SpecCluster"

    def __init__(self, workers: LocalWorkers, log: Path) -> None:
        self._workers, self._log, self._settings = workers, log, b""
        self._reviving = threading.Lock()
        self._processes = [self._spawn(index) for index in range(workers.count)]

    def _spawn(self, index: int) -> subprocess.Popen[bytes]:
        workers, threads = self._workers, str(self._workers.cores_each)
        environment = ENVIRONMENT | dict(os.environ) | {"OMP_NUM_THREADS": threads, "MKL_NUM_THREADS": threads}
        if workers.one_gpu_each:
            visible = [name for name in os.environ.get("CUDA_VISIBLE_DEVICES", "").split(",") if name]
            environment["CUDA_VISIBLE_DEVICES"] = visible[index] if visible else str(index)
        command = [sys.executable, "-P", "-m", "ranpilot.runtime.worker_process", workers.tasks_module]
        # In a session of its own, a worker does not get the terminal's Ctrl-C. The flow then stops it in order.
        with self._log.open("ab") as log:
            return subprocess.Popen(command, env=environment, stdin=subprocess.PIPE, stderr=log, start_new_session=True)

    def _configure(self, process: subprocess.Popen[bytes]) -> None:
        assert process.stdin is not None
        with suppress(BrokenPipeError):
            process.stdin.write(self._settings)
            process.stdin.flush()

    def start(self) -> None:
        """Start the scheduler, and wait until every worker has joined it."""
        import dask.config
        from distributed import Scheduler, SpecCluster
        from distributed.security import Security

        security = Security.temporary()
        options = {"security": security, "protocol": "tls://", "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
        with dask.config.set({"distributed.scheduler.http.routes": []}):
            scheduler = {"cls": Scheduler, "options": options | {"dashboard": False}}
            self.cluster = SpecCluster({}, scheduler, security=security, silence_logs=logging.CRITICAL)
        tls = {name: getattr(security, name) for name in ("tls_ca_file", "tls_worker_key", "tls_worker_cert")}
        settings = {"scheduler": self.cluster.scheduler_address, "threads": self._workers.threads, "tls": tls}
        self._settings = json.dumps(settings | {"path": list(map(str, sys.path))}).encode() + b"\n"
        for process in self._processes:
            self._configure(process)
        give_up = time.monotonic() + START_TIMEOUT_S
        while len(cast(Scheduler, self.cluster.scheduler).workers) < len(self._processes):
            if time.monotonic() > give_up or any(process.poll() is not None for process in self._processes):
                raise RanpilotError(f"a local Dask worker did not start; see {self._log}")
            time.sleep(0.02)

    def revive(self) -> None:
        """Start a new process for each worker that has died."""
        with self._reviving:
            for index, process in enumerate(self._processes):
                if process.poll() is not None:
                    _stop(process)
                    self._processes[index] = self._spawn(index)
                    self._configure(self._processes[index])

    def close(self) -> None:
        for process in self._processes:
            _stop(process)
        if hasattr(self, "cluster"):
            self.cluster.close()


def _stop(process: subprocess.Popen[bytes]) -> None:
    """Kill a worker's process, which holds nothing that must be saved."""
    process.kill()
    with suppress(BrokenPipeError), process:
        pass


@contextmanager
def local_cluster(workers: LocalWorkers) -> Iterator[LocalCluster]:
    """Start a cluster, and stop it on the way out. The workers load their libraries while this process loads Dask."""
    log = home() / LOG
    log.write_bytes(b"")
    cluster = LocalCluster(workers, log)
    try:
        cluster.start()
        yield cluster
    finally:
        cluster.close()
