"""The tutorial's 20-action table of one run, draw included, beside the latest release, and the decoder's rate."""

import sys
import time
from collections.abc import Callable
from functools import partial
from statistics import median

import numpy as np
from measure import python, released, scratch

from ranpilot.link.channel import draw_channel
from ranpilot.link.decoder import block_errors
from ranpilot.link.engine import describe_engine
from ranpilot.link.policies import POLICIES
from ranpilot.link.settings import DEFAULT_BUDGETS, LinkSettings, Seeds
from ranpilot.link.simulation import simulate

REPEATS, TURNS = 15, 5


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def draw_and_table_s() -> list[float]:
    """Return the median times of the channel's draw alone and of the whole table."""
    engine, settings = describe_engine(), LinkSettings()
    policies = {name: policy for name, policy in POLICIES.items() if not name.startswith(("wiener", "mercury"))}

    def draw(seed: int) -> complex:
        # Reading one value waits for a GPU to finish.
        return complex(draw_channel(settings, seed, engine.device)[0, 0, 0])

    def table(seed: int) -> object:
        return simulate(settings, Seeds(channel=seed, csi=seed), policies, DEFAULT_BUDGETS, device=engine.device)

    # Alternating them spreads a busy machine's noise over both. The first pair only warms up.
    pairs = [(seconds(partial(draw, seed)), seconds(partial(table, seed))) for seed in range(REPEATS + 1)][1:]
    return [median(times) for times in zip(*pairs, strict=True)]


def main() -> None:
    print(engine := describe_engine())
    with scratch():
        runs = [python(__file__, "table", site=site) for site in [None, released()] * TURNS]
    times_ms = 1e3 * np.array([run.output.split() for run in runs], float)
    (draw_ms, table_ms), released_ms = np.median(times_ms[::2], axis=0), np.median(times_ms[1::2, 1])
    print(f"draw {draw_ms:.0f} ms, table {table_ms:.0f} ms; the release's table {released_ms:.0f} ms")
    # A shared machine's speed drifts, so each process is compared with the release's process that follows it.
    for name, values in (("time", times_ms[:, 1]), ("memory", np.array([run.gigabytes for run in runs]))):
        ratios = values[::2] / values[1::2]
        print(f"{np.median(ratios):.2f} of the release's {name} ({ratios.min():.2f} to {ratios.max():.2f})")
    settings = LinkSettings()
    decode = partial(block_errors, np.full((1024, settings.fft_size), 4, np.float32), settings, 0, engine.device)
    decode()
    print(f"the decoder: {1024 / seconds(decode):.0f} codewords a second")


if __name__ == "__main__":
    if sys.argv[1:]:
        print(*draw_and_table_s())
    else:
        main()
