"""How many workers a local cluster has. Nothing here imports Dask."""

import math
from dataclasses import dataclass

from ranpilot.link.engine import Engine, cores, gpus
from ranpilot.link.settings import LinkSettings, machine_memory_bytes

_SIMULATION = "ranpilot.tasks.simulation"
CORES_PER_SIMULATION = 4
SCORING_CHUNK = 500
"""One chunk is scored sooner than a cluster starts."""


@dataclass(frozen=True)
class LocalWorkers:
    """The size of a local cluster."""

    tasks_module: str
    """The module of the tasks that the workers will run."""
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
            return cls(_SIMULATION, len(gpus()), 2, cores_each=max(1, cores() // len(gpus())), one_gpu_each=True)
        fit = int(0.6 * machine_memory_bytes() / link.peak_memory_bytes())
        count = max(1, min(cores() // CORES_PER_SIMULATION, fit, 8))
        return cls(_SIMULATION, count, 2, cores_each=max(1, cores() // count))

    @classmethod
    def for_chunks(cls, tasks_module: str, chunks: int, threads: int = 1) -> "LocalWorkers":
        """For single-threaded work, and threads for tasks that wait on a network."""
        return cls(tasks_module, max(1, min(chunks, cores(), 16)), threads)

    @classmethod
    def for_scenarios(cls, count: int, fetches_at_once: int) -> "LocalWorkers":
        return cls.for_chunks("ranpilot.flows.troubleshoot", math.ceil(count / SCORING_CHUNK), fetches_at_once)

    @classmethod
    def for_training(cls, folds: int, n_jobs: int | None) -> "LocalWorkers":
        return cls.for_chunks("ranpilot.tasks.training", n_jobs or folds + 1)
