"""Simulating and decoding slots, in chunks that a Dask worker takes."""

import math
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from ranpilot.errors import InputError
from ranpilot.link.arrays import one_blas_thread
from ranpilot.link.engine import Device, simulation_threads
from ranpilot.link.outcomes import Action, Calibration, Decoded, OutcomeTable
from ranpilot.link.policies import Policy
from ranpilot.link.settings import LinkSettings
from ranpilot.plugins import pack_objects, plugin_digest
from ranpilot.records import Record
from ranpilot.worlds.link.contract import Actions, LinkContract
from ranpilot.worlds.link.policies import plugin_digests, policies_of
from ranpilot.worlds.link.slots import Slot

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
    """The packed code of policies that were given as objects, which no worker can import."""
    slots: list[Slot]
    estimates: bool = False
    calibration: Calibration | None = None
    """The curve for `estimated_bler`. If it is not given, the worker measures it."""

    def _policies(self) -> dict[str, Policy]:
        if any(plugin_digest(path) != own for path, own in self.plugin_digests.items() if path not in self.carried):
            raise InputError("a worker has another version of a custom policy; install the same code on every worker")
        return policies_of(self.actions, self.carried)

    def run(self) -> list[OutcomeTable]:
        """Return each slot's table of outcomes."""
        from ranpilot.link.measurement import calibrate
        from ranpilot.link.simulation import simulate

        budgets = self.actions.power_budgets
        # Parallel runs use the cores better than threads within a run, but a user's policy may not be thread-safe.
        # Nor is torch's linear algebra on a GPU, the first time that it is called.
        is_small = self.link.trajectories * self.link.allocation_states * self.link.fft_size <= SMALL_RUN_TONES
        is_thread_safe = self.device == "cpu" and not self.actions.custom_policies
        parallel = min(simulation_threads(), len(self.slots)) if is_small and is_thread_safe else 1

        def table(slot: Slot) -> OutcomeTable:
            link, gain_db, threads = slot.link(self.link), slot.hidden.path_gain_db, 1 if parallel > 1 else None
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

        with _ONE_JOB_AT_A_TIME, one_blas_thread(), ThreadPoolExecutor(parallel) as pool:
            policies = self._policies()
            calibration = (self.calibration or calibrate(self.link, self.device)) if self.estimates else None
            return list(pool.map(table, self.slots))

    def decode(self, chosen: Sequence[Sequence[Action]], codewords: int) -> list[list[Decoded]]:
        """Return the 5G decoder's errors for the chosen actions at each slot."""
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


def plan_jobs(
    contract: LinkContract, slots: Sequence[Slot], device: Device, workers: int, calibration: Calibration | None = None
) -> list[SimulationJob]:
    """Split slots into jobs of a few seconds: long compared with Dask's overhead, and little to lose in a crash."""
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
