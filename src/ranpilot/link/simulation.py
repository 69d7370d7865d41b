"""One run of the link under every action."""

import math
import operator
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial

from array_api_compat import array_namespace, is_numpy_array

from ranpilot.errors import InputError
from ranpilot.link.arrays import Array, gain, like, one_blas_thread, quantiles, raise_to, tone_sum
from ranpilot.link.channel import Draw, draw
from ranpilot.link.constellation import mean_information
from ranpilot.link.csi import GAIN_FLOOR, ObservedCsi, Realisation
from ranpilot.link.engine import Device, simulation_threads
from ranpilot.link.metrics import STATISTICS, Metrics, run_statistics, state_statistics
from ranpilot.link.outcomes import Action, ActionResult, Calibration, CsiQuality, CsiSummary, OutcomeTable
from ranpilot.link.policies import POLICIES, Policy
from ranpilot.link.settings import LinkSettings, Seeds

POWER_TOLERANCE = 1e-3
CPU_BLOCK_TONES = 3 << 15
"""A block of this many tones keeps a policy's arrays in the processor's cache."""


def simulate(
    settings: LinkSettings,
    seeds: Seeds,
    policies: Mapping[str, Policy],
    budgets: Sequence[float],
    *,
    device: Device = "cpu",
    path_gain_db: float = 0.0,
    calibration: Calibration | None = None,
    threads: int | None = None,
) -> OutcomeTable:
    drawn = draw(settings, seeds, device, threads)
    return evaluate(
        drawn, settings, policies, budgets, path_gain_db=path_gain_db, calibration=calibration, threads=threads
    )


def evaluate(
    drawn: Draw,
    settings: LinkSettings,
    policies: Mapping[str, Policy],
    budgets: Sequence[float],
    *,
    path_gain_db: float = 0.0,
    calibration: Calibration | None = None,
    threads: int | None = None,
) -> OutcomeTable:
    """Score every policy at every budget, and with a calibration estimate the decoder's BLER too.

    Arrays stay on their device; one vector of results is copied back. The number of threads changes no digit.
    """
    xp = array_namespace(drawn.channel)
    budget_array = like(list(budgets), drawn.channel)
    on_cpu = is_numpy_array(drawn.channel)
    built_in = all(policy in POLICIES.values() for policy in policies.values())

    def block(part: tuple[slice, range]) -> tuple[Array, Array, Array]:
        csi, truth = realisation.observed(*part), realisation.truth(*part)
        true_gain = raise_to(gain(truth), GAIN_FLOOR)
        noise_over_gain = settings.noise_variance / true_gain
        statistics = []
        for name, policy in policies.items():
            power = allocate(name, policy, csi, budget_array)
            rows = state_statistics(power, noise_over_gain)
            if calibration:
                rows = xp.concat([rows, mean_information(power / noise_over_gain, settings.bits_per_symbol)[None]])
            statistics.append(rows)
        return xp.stack(statistics), csi.newest_gain, _csi_moments(csi, truth, true_gain)

    with ExitStack() as stack:
        stack.enter_context(one_blas_thread())
        realisation = Realisation(drawn, settings, path_gain_db)
        threads = (threads or simulation_threads()) if on_cpu and built_in else 1
        run = stack.enter_context(ThreadPoolExecutor(threads)).map if threads > 1 else map
        statistics, observed_gains, moments = zip(*run(block, _blocks(settings, on_cpu, built_in)), strict=True)
        by_policy = xp.concat(statistics, axis=-1)
        summaries = [partial(run_statistics, item[:4], budget_array, settings) for item in by_policy]
        spread, *results = run(operator.call, [partial(_spread, observed_gains), *summaries])

    means = xp.mean(xp.astype(xp.concat(moments, axis=-1), xp.float64), axis=-1)
    values = xp.concat([xp.astype(spread, xp.float64), means, xp.reshape(xp.stack(results), (-1,))]).tolist()
    table = _table(values, settings, [Action(policy=name, power_budget=b) for name in policies for b in budgets])
    return _with_estimates(table, by_policy[:, 4], calibration) if calibration else table


def _spread(gains: Sequence[Array]) -> Array:
    """Return the 10th, 50th and 90th percentiles of the gains of all blocks."""
    xp = array_namespace(gains[0])
    return xp.stack(quantiles(xp.reshape(xp.concat(gains), (-1,)), (0.1, 0.5, 0.9)))


def _with_estimates(table: OutcomeTable, information: Array, calibration: Calibration) -> OutcomeTable:
    """Return the table with the decoder's estimated BLER. `information` is [policy, budget, state]."""
    xp = array_namespace(information)
    margin = calibration.slope * (xp.astype(information, xp.float64) - calibration.midpoint_bits)
    estimates = xp.reshape(xp.mean(0.5 - 0.5 * xp.tanh(margin / 2), axis=-1), (-1,)).tolist()
    outcomes = [
        item.replace(metrics=item.metrics.replace(estimated_bler=bler))
        for item, bler in zip(table.outcomes, estimates, strict=True)
    ]
    return table.replace(outcomes=outcomes, calibration=calibration)


def _blocks(settings: LinkSettings, on_cpu: bool, built_in: bool) -> list[tuple[slice, range]]:
    """Return the trajectories and states of each call to a policy."""
    states = range(settings.allocation_states)
    if not built_in:
        # Later states observe the symbols that earlier ones transmit on, so a user's policy gets them in order.
        return [(slice(None), range(state, state + 1)) for state in states]
    step = max(1, CPU_BLOCK_TONES // (len(states) * settings.fft_size)) if on_cpu else settings.trajectories
    return [(slice(first, first + step), states) for first in range(0, settings.trajectories, step)]


def allocate(name: str, policy: Policy, csi: ObservedCsi, budgets: Array) -> Array:
    power = policy(csi, budgets)
    wanted = (budgets.shape[0], *csi.newest_gain.shape)
    if tuple(getattr(power, "shape", ())) != wanted:
        raise InputError(f"policy {name} must return an array [budget, state, tone] of shape {wanted}")
    xp = array_namespace(budgets)
    return xp.astype(power, xp.float32, copy=False)


def _csi_moments(csi: ObservedCsi, truth: Array, true_gain: Array) -> Array:
    xp, observed = array_namespace(truth), csi.newest_gain
    change = tone_sum(abs(csi.gains[:, 1:] - csi.gains[:, :-1]))
    error = gain(csi.history[:, -1] - truth)
    products = [tone_sum(observed, observed), tone_sum(true_gain, true_gain), tone_sum(observed, true_gain)]
    sums = [tone_sum(observed), tone_sum(true_gain), *products, xp.mean(change, axis=1), tone_sum(error)]
    return xp.stack(sums) / truth.shape[-1]


def _table(values: list[float], settings: LinkSettings, actions: list[Action]) -> OutcomeTable:
    p10, p50, p90, observed, true, observed_square, true_square, product, change, error, *rest = values
    newest = settings.allocation_states + settings.csi_history_length - 2
    scale = math.sqrt(max((observed_square - observed**2) * (true_square - true**2), GAIN_FLOOR**4))
    width = len(STATISTICS)
    outcomes = []
    for index, action in enumerate(actions):
        row = dict(zip(STATISTICS, rest[index * width : (index + 1) * width], strict=True))
        power_error = row["max_relative_power_error"]
        if math.isnan(power_error) or power_error > POWER_TOLERANCE or row["max_negative_power"] != 0:
            raise InputError(
                f"policy {action} breaks the power constraint (relative error {row['max_relative_power_error']:.2g}, "
                f"negative power {row['max_negative_power']:.2g}); each state's powers must be >= 0 with mean = budget"
            )
        outcomes.append(ActionResult(action=action, metrics=Metrics(**row)))
    return OutcomeTable(
        outcomes=outcomes,
        observed_csi=CsiSummary(
            oldest_symbol_index=0,
            newest_symbol_index=newest,
            newest_nominal_time_s=newest / settings.subcarrier_spacing_hz,
            mean_gain=observed,
            p10_gain=p10,
            p50_gain=p50,
            p90_gain=p90,
            mean_gain_change=change,
        ),
        csi_quality=CsiQuality(gain_correlation=(product - observed * true) / scale, nmse=error / true),
    )
