"""Running Prefect tasks on Dask: which workers get them, how many at once, and what happens when a worker is lost."""

import time
import uuid
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from contextvars import copy_context
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self, TypeVar

from prefect import Task

from ranpilot.blocks.dask_cluster import DaskCluster
from ranpilot.errors import InputError, RanpilotError
from ranpilot.link.engine import DeviceRequest, Engine, describe_engine
from ranpilot.link.settings import LinkSettings, machine_memory_bytes
from ranpilot.runtime.local_cluster import LocalCluster, local_cluster
from ranpilot.runtime.workers import LocalWorkers
from ranpilot.storage.cache import Cache
from ranpilot.storage.location import Location

if TYPE_CHECKING:
    from prefect_dask.task_runners import DaskTaskRunner

T = TypeVar("T")
POLL_S = 0.02
WORKER_CHECK_S = 2.0
MAX_RESUBMISSIONS = 3


@dataclass(frozen=True)
class _InFlight:
    index: int
    parameters: dict[str, Any]
    future: Any
    pinned_to: frozenset[str]
    resubmissions: int = 0


def _kills_workers(task: Task[..., Any]) -> RanpilotError:
    return RanpilotError(f"{task.name} killed its Dask worker repeatedly, probably for lack of memory")


def _can_rewrite(marker: Location) -> bool:
    marker.write(marker.read())
    return True


class Compute:
    """Runs tasks on a Dask cluster. Dask is imported, and a local cluster started, only when there is work for it."""

    def __init__(self, cluster: DaskCluster) -> None:
        self._cluster, self._stack = cluster, ExitStack()
        self._runner: DaskTaskRunner | None = None
        self._on_gpu_workers = False
        self._planned = LocalWorkers("ranpilot.tasks", 1)
        self._local: LocalCluster | None = None
        # Prefect ships the submitting task's arguments along with each of its children, so the flow submits them.
        self._flow_context = copy_context()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: Any) -> None:
        self.close()

    def close(self) -> None:
        self._stack.close()
        self._runner = self._local = None

    @property
    def is_local(self) -> bool:
        return not self._cluster.address

    def start(self, local: LocalWorkers | None = None) -> "DaskTaskRunner":
        """Connect to the existing cluster, or start `local`, unless that has been done."""
        if self._runner is None:
            if self.is_local:
                self._local = self._stack.enter_context(local_cluster(local or self._planned))
            from prefect_dask.task_runners import DaskTaskRunner

            if self._local:
                runner = DaskTaskRunner(cluster=self._local.cluster)
            else:
                runner = DaskTaskRunner(address=self._cluster.address, client_kwargs={"timeout": 10})
            self._runner = self._stack.enter_context(runner)
            try:
                _ = runner.client
            except (OSError, ValueError) as error:
                raise InputError(f"no Dask scheduler answers at {self._cluster.address}: {error}") from None
        return self._runner

    def _workers(self) -> dict[str, Any]:
        client = self.start().client
        scheduler: Any = client.scheduler
        try:
            return dict(client.sync(scheduler.identity, n_workers=-1, callback_timeout=30)["workers"])
        except (OSError, AttributeError) as error:
            raise RanpilotError(f"the Dask scheduler stopped answering ({error}); run again when it is back") from None

    def _is_tagged(self, info: dict[str, Any]) -> bool:
        return bool(info["resources"].get(self._cluster.gpu_resource, 0) >= 1)

    def eligible(self) -> dict[str, Any]:
        """Return the workers to use: those with GPUs for simulation, and the others, if there are any, for
        other work.
        """
        workers = self._workers()
        chosen = {address: info for address, info in workers.items() if self._is_tagged(info) == self._on_gpu_workers}
        return chosen if chosen or self._on_gpu_workers else workers

    def check(self, *packages: str) -> None:
        """Refuse an existing cluster that has no workers for this run, or workers with other code."""
        if self.is_local:
            return
        from ranpilot.runtime.remote_cluster import check_workers

        if not (workers := self.eligible()):
            raise InputError(f"the Dask scheduler at {self._cluster.address} has no workers; start some")
        check_workers(self.start().client, list(workers), packages)

    def plan(self, workers: LocalWorkers, *packages: str) -> None:
        """Prepare for work other than simulation: choose the size of the local cluster, or check the existing one."""
        self._planned = workers
        self.check(*packages)

    def shared(self, cache: Cache) -> Cache | None:
        """Return the cache if every worker can reach it.

        Otherwise return None, and the flow saves the workers' results.
        """
        if self.is_local:
            return cache
        marker = cache.root / f"{uuid.uuid4().hex}.probe"
        marker.write(b"probe")
        try:
            answers = self.start().client.run(_can_rewrite, marker, workers=list(self.eligible()), on_error="return")
        finally:
            marker.remove()
        return cache if all(answer is True for answer in answers.values()) else None

    def prefer_gpu_workers(self, request: DeviceRequest) -> bool:
        """Send the coming tasks to an existing cluster's GPU workers if they may go there, and return whether so."""
        has_gpu = any(map(self._is_tagged, self._workers().values()))
        if request == "gpu" and not has_gpu:
            raise InputError(
                f"a GPU was asked for, but no worker at {self._cluster.address} has the resource "
                f"{self._cluster.gpu_resource}; start one with deployments/dask-gpu-workers.sh, or use --sim-device cpu"
            )
        self._on_gpu_workers = has_gpu and request != "cpu"
        return self._on_gpu_workers

    def simulation_engine(self, request: DeviceRequest, link: LinkSettings) -> Engine:
        """Choose the workers that will simulate, check them, and describe their engine."""
        if self.is_local:
            link.require_fit(machine_memory_bytes(), "link.")
            return describe_engine(request)
        from ranpilot.runtime.remote_cluster import cluster_engine

        self.prefer_gpu_workers(request)
        self.check("ranpilot.link")
        workers, client = self.eligible(), self.start().client
        memory = client.run(machine_memory_bytes, workers=list(workers))
        link.require_fit(min(info["memory_limit"] or memory[address] for address, info in workers.items()), "link.")
        return cluster_engine(client, list(workers), "auto" if self._on_gpu_workers else "cpu")

    def start_simulating(self, engine: Engine, link: LinkSettings) -> int:
        """Start the workers for simulation, and return their number."""
        self.start(LocalWorkers.for_simulation(engine, link) if self.is_local else None)
        return max(1, len(self.eligible()))

    def _submit(
        self, task: Task[..., Any], index: int, parameters: dict[str, Any], beside: list[_InFlight] | None
    ) -> _InFlight:
        """Submit a call. Given the calls that are in flight `beside` it, pin it to the worker that has the fewest."""
        from dask.base import annotate

        routing: dict[str, Any] = {"resources": {self._cluster.gpu_resource: 1}} if self._on_gpu_workers else {}
        if beside is not None and len(eligible := self.eligible()) > 1:
            routing["workers"] = [min(eligible, key=lambda worker: sum(worker in item.pinned_to for item in beside))]
        elif not (self.is_local or routing) and len(eligible := self.eligible()) < len(self._workers()):
            routing["workers"] = list(eligible)
        runner = self.start()

        def submit() -> Any:
            with annotate(**routing):
                return runner.submit(task, parameters)

        future = self._flow_context.copy().run(submit)
        return _InFlight(index, parameters, future, frozenset(routing.get("workers", ())))

    def map(
        self,
        task: Task[..., T],
        calls: Iterable[dict[str, Any]],
        at_once: int | None = None,
        spread: bool = False,
    ) -> Iterator[tuple[int, T]]:
        """Yield each call's index and result as it finishes. Any failure raises, so no flow ends Completed over one.

        `spread` is for calls that each fill a worker. Dask would otherwise put several on one worker that has free
        threads, and leave other workers idle.
        """
        from distributed import KilledWorker
        from distributed.client import FutureCancelledError

        waiting, flying = enumerate(calls), list[_InFlight]()
        at_once = at_once or 1 + sum(2 if spread else info["nthreads"] for info in self.eligible().values())
        beside = flying if spread else None
        worker_seen = checked = time.monotonic()
        try:
            while True:
                while len(flying) < at_once and (call := next(waiting, None)):
                    flying.append(self._submit(task, *call, beside))
                if not flying:
                    return
                time.sleep(POLL_S)
                if time.monotonic() - checked > WORKER_CHECK_S:
                    checked = time.monotonic()
                    if self._reroute(task, flying, beside):
                        worker_seen = checked
                    elif checked - worker_seen > self._cluster.worker_wait_s:
                        raise RanpilotError(f"no Dask worker is left for {task.name}; start one and run again")
                for item in [item for item in flying if item.future.wrapped_future.done()]:
                    flying.remove(item)
                    result = item.future.result()
                    # A finished task whose future is held would be run again after a worker's death.
                    item.future.wrapped_future.release()
                    yield item.index, result
        except KilledWorker:
            raise _kills_workers(task) from None
        except FutureCancelledError as error:
            raise RanpilotError(f"Dask cancelled {task.name} ({error.reason}); run again") from None

    def run(self, task: Task[..., T], **parameters: Any) -> T:
        """Run one task and return its result. After `start`, several threads may call this at once."""
        ((_, result),) = self.map(task, [parameters], at_once=1)
        return result

    def map_chunks(self, task: Task[..., T], calls: Iterable[dict[str, Any]], count: int) -> Iterator[tuple[int, T]]:
        """Run CPU-bound tasks like `map`, with two in flight for each worker so that none is idle.

        A single task runs in this process, because it takes less time than a local cluster needs to start.
        """
        if self.is_local and self._runner is None and count == 1:
            return enumerate(task(**call) for call in calls)
        return self.map(task, calls, at_once=2 * len(self.eligible()))

    def _reroute(self, task: Task[..., Any], flying: list[_InFlight], beside: list[_InFlight] | None) -> bool:
        """Resubmit tasks whose workers have all gone, and return whether any worker is left."""
        if self._local:
            self._local.revive()
        alive = self.eligible().keys()
        for place, item in enumerate(flying):
            if alive and item.pinned_to and not item.pinned_to & alive:
                item.future.wrapped_future.cancel()
                if item.resubmissions == MAX_RESUBMISSIONS:
                    raise _kills_workers(task)
                again = self._submit(task, item.index, item.parameters, beside)
                flying[place] = replace(again, resubmissions=item.resubmissions + 1)
        return bool(alive)
