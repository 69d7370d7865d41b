"""How many workers a local cluster has. Nothing here imports Dask."""

import math
from dataclasses import dataclass

from ranpilot.link.engine import Engine, gpus
from ranpilot.link.settings import LinkSettings, machine_memory_bytes
from ranpilot.threads import cores

_SIMULATION = "ranpilot.tasks.simulation"
CORES_PER_SIMULATION = 4
SCORING_CHUNK = 500
"""The number of scenarios in one scoring task. Scoring them takes less time than starting a cluster."""


@dataclass(frozen=True)
class LocalWorkers:
    """The size of a local cluster."""

    tasks_module: str
    """The module of the tasks that the workers will run."""
    count: int
    threads: int = 1
    """The number of tasks that each worker runs at once."""
    cores_each: int = 1
    one_gpu_each: bool = False

    @classmethod
    def for_simulation(cls, engine: Engine, link: LinkSettings) -> "LocalWorkers":
        """Return a cluster size for simulation: one worker for each GPU, or as many as the cores and the memory allow.

        A worker simulates one job at a time, while its second thread reports the next one to Prefect.
        """
        if engine.device == "cuda":
            return cls(_SIMULATION, len(gpus()), 2, cores_each=max(1, cores() // len(gpus())), one_gpu_each=True)
        fit = int(0.6 * machine_memory_bytes() / link.peak_memory_bytes())
        count = max(1, min(cores() // CORES_PER_SIMULATION, fit, 8))
        return cls(_SIMULATION, count, 2, cores_each=max(1, cores() // count))

    @classmethod
    def for_tracing(cls, cards: int) -> "LocalWorkers":
        """Return a cluster size for ray tracing: one worker for each GPU, or for every few cores."""
        count = cards or max(1, min(cores() // CORES_PER_SIMULATION, 8))
        return cls("ranpilot.tasks.city", count, cores_each=max(1, cores() // count), one_gpu_each=cards > 0)

    @classmethod
    def for_chunks(cls, tasks_module: str, chunks: int, threads: int = 1) -> "LocalWorkers":
        """Return a cluster size for single-threaded tasks. More `threads` suit tasks that wait on a network."""
        return cls(tasks_module, max(1, min(chunks, cores(), 16)), threads)

    @classmethod
    def for_scenarios(cls, count: int, fetches_at_once: int) -> "LocalWorkers":
        return cls.for_chunks("ranpilot.flows.troubleshoot", math.ceil(count / SCORING_CHUNK), fetches_at_once)

    @classmethod
    def for_training(cls, folds: int, n_jobs: int | None) -> "LocalWorkers":
        return cls.for_chunks("ranpilot.tasks.training", n_jobs or folds + 1)
