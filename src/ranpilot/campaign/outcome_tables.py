"""Outcome tables of slots: how they are simulated, cached and read as arrays."""

import math
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import TypeAlias, get_args

import numpy as np
from numpy.typing import NDArray

from ranpilot.campaign.contract import Actions, Contract, Metric
from ranpilot.campaign.slots import Slot
from ranpilot.errors import InputError, StorageError
from ranpilot.link.arrays import one_blas_thread
from ranpilot.link.channel import load_sionna
from ranpilot.link.engine import MAX_THREADS, Device, Engine, cores
from ranpilot.link.metrics import Metrics
from ranpilot.link.outcomes import Action, Calibration, Decoded, OutcomeTable
from ranpilot.link.policies import POLICIES, Policy
from ranpilot.link.settings import LinkSettings
from ranpilot.plugins import load_plugin, pack_objects, plugin_digest
from ranpilot.records import Record
from ranpilot.storage.cache import Cache
from ranpilot.storage.digests import digest

TableSource: TypeAlias = Callable[[Slot], OutcomeTable]
METRICS: tuple[Metric, ...] = get_args(Metric)
SMALL_RUN_TONES = 1 << 19
# A job fills the worker's cores and much of its memory, however many threads Dask gives it.
_ONE_JOB_AT_A_TIME = threading.Lock()


class SimulationJob(Record):
    """All that a worker needs to simulate a chunk of slots."""

    link: LinkSettings
    actions: Actions
    device: Device
    plugin_digests: dict[str, str]
    carried: dict[str, str]
    """Policies that no worker can import, since they were given as objects."""
    slots: list[Slot]
    estimates: bool = False
    calibration: Calibration | None = None
    """For `estimated_bler`. Without one the worker makes it."""

    def _policies(self) -> dict[str, Policy]:
        if any(plugin_digest(path) != own for path, own in self.plugin_digests.items() if path not in self.carried):
            raise InputError("a worker has another version of a custom policy; install the same code on every worker")
        return policies_of(self.actions, self.carried)

    def run(self) -> list[OutcomeTable]:
        from ranpilot.link.measurement import calibrate
        from ranpilot.link.simulation import simulate

        budgets = self.actions.power_budgets
        # Runs side by side keep cores busier than threads within each, but a user's policy need not be safe so.
        is_small = self.link.trajectories * self.link.allocation_states * self.link.fft_size <= SMALL_RUN_TONES
        abreast = min(cores(), MAX_THREADS, len(self.slots)) if is_small and not self.actions.custom_policies else 1

        def table(slot: Slot) -> OutcomeTable:
            link, gain_db, threads = slot.link(self.link), slot.hidden.path_gain_db, 1 if abreast > 1 else None
            return simulate(
                link,
                slot.seeds,
                policies,
                budgets,
                device=self.device,
                path_gain_db=gain_db,
                calibration=calibration,
                threads=threads,
            )

        with _ONE_JOB_AT_A_TIME, one_blas_thread(), ThreadPoolExecutor(abreast) as pool:
            policies = self._policies()
            calibration = (self.calibration or calibrate(self.link, self.device)) if self.estimates else None
            return list(pool.map(table, self.slots))

    def decode(self, chosen: Sequence[Sequence[Action]], codewords: int) -> list[list[Decoded]]:
        """Those actions at each slot, through the decoder."""
        from ranpilot.link.measurement import measure

        with _ONE_JOB_AT_A_TIME, one_blas_thread():
            policies = self._policies()
            return [
                measure(
                    slot.link(self.link),
                    slot.seeds,
                    policies,
                    actions,
                    codewords,
                    device=self.device,
                    path_gain_db=slot.hidden.path_gain_db,
                )
                for slot, actions in zip(self.slots, chosen, strict=True)
            ]


def load_engine() -> None:
    """For a worker that awaits its first job."""
    with _ONE_JOB_AT_A_TIME:
        load_sionna()


def policies_of(actions: Actions, carried: Mapping[str, str] | None = None) -> dict[str, Policy]:
    custom = {name: load_plugin(path, carried) for name, path in actions.custom_policies.items()}
    return {name: custom[name] if name in custom else POLICIES[name] for name in actions.policies}


def plugin_digests(actions: Actions) -> dict[str, str]:
    return {path: plugin_digest(path) for path in actions.custom_policies.values()}


def plan_jobs(
    contract: Contract, slots: Sequence[Slot], device: Device, workers: int, calibration: Calibration | None = None
) -> list[SimulationJob]:
    """Chunks of a few seconds' work: long beside Dask's cost per task, short enough that a kill loses little."""
    link = contract.link
    tones_per_chunk = 2**27 if device == "cuda" else 2**25
    size = tones_per_chunk // (link.trajectories * link.allocation_states * link.fft_size)
    count = min(len(slots), max(workers, math.ceil(len(slots) / max(1, min(size, 64)))))
    digests, carried = plugin_digests(contract.actions), pack_objects(contract.actions.custom_policies.values())
    return [
        SimulationJob(
            link=link,
            actions=contract.actions,
            device=device,
            plugin_digests=digests,
            carried=carried,
            slots=list(slots[len(slots) * index // count : len(slots) * (index + 1) // count]),
            estimates=contract.uses_decoder,
            calibration=calibration,
        )
        for index in range(count)
    ]


class SlotCache:
    """One entry a slot, whatever the chunking, the model, the arms or the number of cores."""

    def __init__(self, cache: Cache, contract: Contract, engine: Engine) -> None:
        self._cache, self._link, self._engine = cache, contract.link, engine
        machine = engine.replace(processor=engine.kind_of_processor)
        calibrated = contract.uses_decoder and contract.link.plain()
        self._shared = digest([contract.actions.plain(), plugin_digests(contract.actions), machine.plain(), calibrated])

    def _key(self, slot: Slot) -> str:
        return digest([self._shared, slot.link(self._link).plain(), slot.seeds.plain(), slot.hidden.plain()])

    def missing(self, slots: Iterable[Slot]) -> list[Slot]:
        by_key = {self._key(slot): slot for slot in slots}
        return [slot for key, slot in by_key.items() if self._cache.get(key) is None]

    def engine_of(self, slots: Iterable[Slot]) -> Engine:
        """The engine that has simulated these slots or will. Replay demands equal digits of that one alone."""
        entries = (self._cache.get(self._key(slot)) for slot in slots)
        return self._engine.on(entry["processor"] if entry else self._engine.processor for entry in entries)

    def put(self, slot: Slot, table: OutcomeTable) -> None:
        self._cache.put(self._key(slot), {"processor": self._engine.processor, "table": table.plain()})

    def get(self, slot: Slot) -> OutcomeTable:
        entry = self._cache.get(self._key(slot))
        if entry is None:
            raise StorageError(f"the cache {self._cache.root} lost an entry during the run; run it again")
        return OutcomeTable.model_validate(entry["table"])


def metric_value(metric: Metric, action: Action, metrics: Metrics) -> float:
    value = action.power_budget if metric == "power_budget" else getattr(metrics, metric)
    return np.nan if value is None else float(value)


@dataclass(frozen=True)
class Landscape:
    """Every action's outcome at every slot. For evaluation and for training on other seeds only."""

    actions: list[Action]
    values: NDArray[np.float64]
    """[episode, decision, action, metric], in the order of `METRICS`."""

    @classmethod
    def of(cls, contract: Contract, episodes: Iterable[Iterable[OutcomeTable]]) -> "Landscape":
        return cls(contract.actions.grid(), np.stack([cls.episode_values(tables) for tables in episodes]))

    @staticmethod
    def episode_values(tables: Iterable[OutcomeTable]) -> NDArray[np.float64]:
        return np.array(
            [
                [[metric_value(metric, item.action, item.metrics) for metric in METRICS] for item in table.outcomes]
                for table in tables
            ]
        )

    def metric(self, metric: Metric) -> NDArray[np.float64]:
        """[episode, decision, action]."""
        return self.values[..., METRICS.index(metric)]
