"""What an allocation achieves on the true channel."""

import math

from array_api_compat import array_namespace

from ranpilot.link.arrays import Array, divide_in_place, erfc, log_sum, quantiles, tone_sum
from ranpilot.link.settings import PublicSettings
from ranpilot.records import Record

LOG2_E = math.log2(math.e)
STATISTICS = (
    "predicted_bler",
    "expected_goodput_bps_hz",
    "p5_goodput_bps_hz",
    "mean_capacity_bps_hz",
    "max_power_error",
    "max_relative_power_error",
    "max_negative_power",
)


class Metrics(Record):
    """One run's result under one action. Means are over all states."""

    predicted_bler: float
    """The BLER by the finite-blocklength normal approximation. It is not a decoder's error rate."""
    expected_goodput_bps_hz: float
    p5_goodput_bps_hz: float
    mean_capacity_bps_hz: float
    max_power_error: float
    """The largest gap between a state's total power and its budget."""
    max_relative_power_error: float
    max_negative_power: float
    """The size of the most negative power given to any tone; zero where there is none."""
    estimated_bler: float | None = None
    """The 5G decoder's BLER as estimated from mutual information. It is null unless the contract asks for it."""


def state_statistics(power: Array, noise_over_gain: Array) -> Array:
    """Return the capacity, dispersion, total power and least power as [4, budget, state], for power [budget,
    state, tone].
    """
    xp, tones = array_namespace(power), power.shape[-1]
    # One buffer holds 1 / (1 + SNR) for both statistics, since memory traffic is most of the cost.
    buffer = divide_in_place(noise_over_gain, power + noise_over_gain)
    dispersion = (1 - tone_sum(buffer, buffer) / tones) * LOG2_E**2
    capacity = log_sum(buffer) * (-LOG2_E / tones)
    least_power = xp.broadcast_to(xp.min(power, axis=(1, 2))[:, None], capacity.shape)
    return xp.stack([capacity, dispersion, tone_sum(power), least_power])


def run_statistics(statistics: Array, budgets: Array, settings: PublicSettings) -> Array:
    """Return the metrics of `STATISTICS` as [budget, metric], by the normal approximation of Polyanskiy, Poor
    and Verdu.
    """
    xp = array_namespace(statistics)
    capacity, dispersion, total_power, least_power = xp.astype(statistics, xp.float64)
    n, rate = settings.blocklength, settings.rate_bps_hz
    margin = (capacity - rate + math.log2(n) / (2 * n)) * xp.sqrt(n / dispersion.clip(min=1e-12))
    bler = 0.5 * erfc(margin / math.sqrt(2))
    mean_bler = xp.mean(bler, axis=-1)
    wanted_power = settings.fft_size * xp.astype(budgets, xp.float64)
    power_error = xp.max(xp.abs(total_power - wanted_power[:, None]), axis=-1)
    columns = [
        mean_bler,
        rate * (1 - mean_bler),
        *quantiles(rate * (1 - bler), (0.05,)),
        xp.mean(capacity, axis=-1),
        power_error,
        power_error / wanted_power,
        xp.abs(xp.min(least_power, axis=-1).clip(max=0)),
    ]
    return xp.stack(columns, axis=-1)
