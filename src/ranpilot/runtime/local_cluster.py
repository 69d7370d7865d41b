"""The Dask process cluster that a flow starts for itself."""

import atexit
import gc
import logging
import os
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from importlib import import_module
from multiprocessing import resource_tracker

import dask
from distributed import Nanny, Scheduler, SpecCluster, Worker, WorkerPlugin
from distributed.security import Security

from ranpilot.runtime.workers import HeadStart, LocalWorkers


@contextmanager
def _main_script_hidden() -> Iterator[None]:
    """A spawned process runs its parent's script again, which would start a script with no `__main__` guard over.

    Workers need nothing from it: what the script defines travels with the tasks.
    """
    main = vars(sys.modules["__main__"])
    hidden: dict[str, object] = {name: main.pop(name) for name in ("__file__", "__spec__") if name in main}
    main["__spec__"] = None
    try:
        yield
    finally:
        main.update(hidden)


@dataclass(eq=False)
class _WorkerStart(WorkerPlugin):
    flow_module: str | None = None
    warm_up: Callable[[], object] | None = None

    def setup(self, worker: Worker) -> None:
        # Searching the modules of Prefect and an engine for garbage would cost a second at the start and at the end.
        gc.set_threshold(500_000)
        atexit.register(gc.freeze)
        if self.flow_module:
            # Before any task is unpacked, since two threads that import one package can meet half way.
            import_module(self.flow_module)
        if self.warm_up:
            worker.executor.submit(self.warm_up)


_EARLY: ContextVar[dict[LocalWorkers, tuple[SpecCluster, ExitStack]]] = ContextVar("early_clusters")


@contextmanager
def started_early(head_start: HeadStart, flow_module: str) -> Iterator[None]:
    """Start a cluster before the flow that will ask for it, so that its workers load while Prefect's server does."""
    with ExitStack() as stack:
        stack.callback(_EARLY.reset, _EARLY.set(early := {}))
        own = stack.enter_context(ExitStack())
        cluster = own.enter_context(_new_cluster(head_start.workers, _WorkerStart(flow_module, head_start.warm_up)))
        early[head_start.workers] = cluster, own
        yield


@contextmanager
def local_cluster(workers: LocalWorkers) -> Iterator[SpecCluster]:
    """One that was started early with these workers, or else a new one. Either stops on the way out."""
    cluster, stack = _EARLY.get({}).pop(workers, (None, ExitStack()))
    with stack:
        yield cluster or stack.enter_context(_new_cluster(workers, _WorkerStart()))


@contextmanager
def _new_cluster(workers: LocalWorkers, start: _WorkerStart) -> Iterator[SpecCluster]:
    """On loopback, with throwaway TLS certificates: whoever can reach a scheduler can run code on it."""
    security = Security.temporary()
    shared = {"security": security, "protocol": "tls://", "host": "127.0.0.1"}
    visible = [name for name in os.environ.get("CUDA_VISIBLE_DEVICES", "").split(",") if name]
    nannies = {}
    for index in range(workers.count):
        gpu = {"CUDA_VISIBLE_DEVICES": visible[index] if visible else str(index)} if workers.one_gpu_each else {}
        options = {"nthreads": workers.threads, "memory_limit": 0, "env": gpu, "silence_logs": logging.CRITICAL}
        options |= {"dashboard_address": "127.0.0.1:0", "plugins": [start]}
        nannies[index] = {"cls": Nanny, "options": shared | options}
    config = {
        "distributed.scheduler.http.routes": [],
        "distributed.worker.http.routes": [],
        "distributed.worker.profile.enabled": False,
        # Both only feed Dask's dashboard, and each beat interrupts the threads that compute.
        "distributed.admin.tick.interval": "1s",
        "distributed.admin.system-monitor.interval": "5s",
        "distributed.nanny.pre-spawn-environ": {
            # Dask's default returns freed memory at once, so every large array would be paged in afresh.
            "MALLOC_TRIM_THRESHOLD_": 1 << 28,
            "MALLOC_MMAP_THRESHOLD_": 1 << 25,
            # Otherwise each thread that comes and goes leaves a heap of its own behind.
            "MALLOC_ARENA_MAX": 1,
            "OMP_NUM_THREADS": workers.cores_each,
            "MKL_NUM_THREADS": workers.cores_each,
        },
    }
    scheduler = {"cls": Scheduler, "options": shared | {"dashboard": False, "dashboard_address": "127.0.0.1:0"}}
    with dask.config.set(config), _main_script_hidden(), ExitStack() as stack:
        # Workers inherit the blocked signal, so Ctrl-C reaches the flow alone and it stops them in order.
        # Starting multiprocessing's tracker unblocks it, so that has to come first.
        resource_tracker.ensure_running()
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
        try:
            cluster = stack.enter_context(
                SpecCluster(nannies, scheduler, security=security, silence_logs=logging.CRITICAL)
            )
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        yield cluster
