"""BLER from the decoder: measured for chosen actions, and the calibration that lets a whole table estimate it."""

from collections.abc import Mapping, Sequence
from functools import lru_cache

import numpy as np
from array_api_compat import array_namespace, to_device
from numpy.typing import NDArray

from ranpilot.link.arrays import Array, gain, like
from ranpilot.link.channel import draw
from ranpilot.link.constellation import mean_information
from ranpilot.link.csi import Realisation
from ranpilot.link.decoder import block_errors
from ranpilot.link.engine import Device
from ranpilot.link.outcomes import Action, Calibration, Decoded
from ranpilot.link.policies import Policy
from ranpilot.link.settings import LinkSettings, Seeds
from ranpilot.link.simulation import allocate

CALIBRATION_SEEDS, CALIBRATION_CODEWORDS = Seeds(channel=4_000_000_001, csi=4_000_000_002), (256, 2048)
"""The first round finds the range in which the BLER falls, and the second measures within that range."""


def _host(x: Array) -> NDArray[np.float32]:
    return np.asarray(to_device(x, "cpu"))


def measure(
    settings: LinkSettings,
    seeds: Seeds,
    policies: Mapping[str, Policy],
    actions: Sequence[Action],
    codewords: int,
    *,
    device: Device = "cpu",
    path_gain_db: float = 0.0,
) -> list[Decoded]:
    """Return the decoder's BLER for each action.

    All actions meet the same states, bits and noise, and the states are spread evenly from the worst to the best.
    """
    realisation, every = Realisation(draw(settings, seeds, device), settings, path_gain_db), slice(None)
    states = [range(state, state + 1) for state in range(settings.allocation_states)]
    truth = [gain(realisation.truth(every, state)) / settings.noise_variance for state in states]
    snr_per_power = np.concatenate(list(map(_host, truth)))
    order = np.argsort(np.log1p(snr_per_power).mean(axis=1), kind="stable")
    chosen, found = order[((np.arange(codewords) + 0.5) * len(order) / codewords).astype(int)], []
    for action in actions:
        budget = like([action.power_budget], truth[0])
        power = [
            allocate(action.policy, policies[action.policy], realisation.observed(every, state), budget)[0]
            for state in states
        ]
        snr = _host(array_namespace(budget).concat(power))[chosen] * snr_per_power[chosen]
        found.append(
            Decoded(
                action=action, errors=int(block_errors(snr, settings, seeds.csi, device).sum()), codewords=codewords
            )
        )
    return found


def _scaled_to(gains: NDArray[np.float32], bits: NDArray[np.float64], bits_per_symbol: int) -> NDArray[np.float32]:
    """Return each row of gains scaled to the SNR that gives it this much mutual information."""
    level = np.zeros((len(gains), 1), np.float32)
    for step in 8 * 0.5 ** np.arange(14):
        is_short = mean_information(gains * np.exp(level), bits_per_symbol) < bits
        level += np.where(is_short, step, -step)[:, None].astype(np.float32)
    return gains * np.exp(level)


@lru_cache(maxsize=4)
def calibrate(settings: LinkSettings, device: Device) -> Calibration:
    """Return the curve from mutual information to the decoder's BLER, measured with equal power on this
    link's channel and code, at separate seeds.
    """
    from scipy.optimize import minimize

    small = settings.model_copy(update={"trajectories": 256})
    gains = _host(gain(draw(small, CALIBRATION_SEEDS, device).channel)).reshape(-1, settings.fft_size)
    modulation, rate, rng = settings.bits_per_symbol, settings.rate_bps_hz, np.random.default_rng(0)
    low, high, bits, lost = 0.9 * rate, min(1.5 * rate, 0.999 * modulation), np.empty(0), np.empty(0, dtype=bool)
    for turn, count in enumerate(CALIBRATION_CODEWORDS):
        snr = _scaled_to(rng.choice(gains, count), np.linspace(low, high, count), modulation)
        bits, lost = (
            np.append(bits, mean_information(snr, modulation)),
            np.append(lost, block_errors(snr, settings, turn, device)),
        )

        def unlikeliness(
            curve: NDArray[np.float64], bits: NDArray[np.float64] = bits, lost: NDArray[np.bool_] = lost
        ) -> float:
            return float(np.logaddexp(0, np.where(lost, 1, -1) * np.exp(curve[1]) * (bits - curve[0])).mean())

        midpoint, log_slope = minimize(unlikeliness, [1.1 * rate, 2.5], bounds=[(0, modulation), (0, 6)]).x
        low, high = midpoint - 3 / np.exp(log_slope), min(midpoint + 3 / np.exp(log_slope), 0.999 * modulation)
    return Calibration(midpoint_bits=round(midpoint, 4), slope=round(np.exp(log_slope), 2))
