"""The time for a city's true KPIs after one change, beside a step of mobile-env. It needs the extra `benchmarks`."""

import statistics
import time
from collections.abc import Callable

import gymnasium
import mobile_env  # noqa: F401
import numpy as np

import ranpilot
from ranpilot.link.engine import cpu_name

ROUNDS, CALLS = 9, 40


def milliseconds(call: Callable[[], object]) -> float:
    started = time.perf_counter()
    for _ in range(CALLS):
        call()
    return 1000 * (time.perf_counter() - started) / CALLS


def main() -> None:
    rng, network = np.random.default_rng(0), ranpilot.drive_city("munich-dense", seed=1).network
    peer = gymnasium.make("mobile-large-central-v0")
    peer.reset(seed=0)

    def change() -> object:
        # No azimuth is used twice, so the changed antenna's gain never comes from the cache.
        return network.with_antenna(int(rng.integers(len(network.antennas))), azimuth_deg=rng.uniform(0, 360)).kpis()

    def step() -> None:
        if any(peer.step(peer.action_space.sample())[2:4]):
            peer.reset()

    ours, theirs = map(
        statistics.median, zip(*((milliseconds(change), milliseconds(step)) for _ in range(ROUNDS)), strict=True)
    )
    print(cpu_name())
    print(f"{len(network.cells)} cells and {len(network.subscribers)} subscribers: {ours:.2f} ms after one change")
    print(f"mobile-env's largest scenario: {theirs:.2f} ms a step; the ratio is {ours / theirs:.3f}")


if __name__ == "__main__":
    main()
