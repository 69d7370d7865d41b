"""How many workers a local cluster has. Nothing here imports Dask."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from ranpilot.link.engine import Engine, cores, gpus
from ranpilot.link.settings import LinkSettings, machine_memory_bytes

CORES_PER_SIMULATION = 4
SCORING_CHUNK = 500
"""One chunk is scored sooner than a cluster starts."""


@dataclass(frozen=True)
class LocalWorkers:
    count: int
    threads: int = 1
    """Tasks that each worker runs at once."""
    cores_each: int = 1
    one_gpu_each: bool = False

    @classmethod
    def for_simulation(cls, engine: Engine, link: LinkSettings) -> "LocalWorkers":
        """One worker a GPU, else as many as cores and memory justify.

        Jobs take turns in a worker. Its second thread does Prefect's paperwork for the next one meanwhile.
        """
        if engine.device == "cuda":
            return cls(len(gpus()), 2, cores_each=max(1, cores() // len(gpus())), one_gpu_each=True)
        fit = int(0.6 * machine_memory_bytes() / link.peak_memory_bytes())
        count = max(1, min(cores() // CORES_PER_SIMULATION, fit, 8))
        return cls(count, 2, cores_each=max(1, cores() // count))

    @classmethod
    def for_chunks(cls, chunks: int, threads: int = 1) -> "LocalWorkers":
        """For single-threaded work, and threads for tasks that wait on a network."""
        return cls(max(1, min(chunks, cores(), 16)), threads)

    @classmethod
    def for_scenarios(cls, count: int, fetches_at_once: int) -> "LocalWorkers":
        return cls.for_chunks(math.ceil(count / SCORING_CHUNK), fetches_at_once)

    @classmethod
    def for_training(cls, folds: int, n_jobs: int | None) -> "LocalWorkers":
        return cls.for_chunks(n_jobs or folds + 1)


@dataclass(frozen=True)
class HeadStart:
    """A cluster that a flow is known to need, and what each worker does until it has a task."""

    workers: LocalWorkers
    warm_up: Callable[[], object] | None = None

    @classmethod
    def for_simulation(cls, engine: Engine, link: LinkSettings) -> "HeadStart":
        from ranpilot.campaign.outcome_tables import load_engine

        return cls(LocalWorkers.for_simulation(engine, link), load_engine)
