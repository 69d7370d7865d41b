"""The random part of a run: Sionna's channel and the estimation noise."""

import math
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from array_api_compat import array_namespace

from ranpilot.link.arrays import Array, like, one_blas_thread
from ranpilot.link.engine import Device, engine_name, simulation_threads
from ranpilot.link.noise import LegacyNormals, fast_normals, gpu_normals
from ranpilot.link.settings import LinkSettings, Seeds

# Sionna's seed is process-wide, so draws take turns.
_SEED_LOCK, _IMPORT_LOCK = threading.Lock(), threading.Lock()


@dataclass(frozen=True)
class Draw:
    """The true channel and the estimation noise of one run. No policy sees them."""

    channel: Array
    """The channel's coefficients, as complex64 [trajectory, symbol, tone]."""
    noise: Array
    """Standard normal numbers, as float32 [real or imaginary, trajectory, state, snapshot, tone]."""


def draw(settings: LinkSettings, seeds: Seeds, device: Device, threads: int | None = None) -> Draw:
    """Return one run's channel and noise.

    They stay on the GPU for torch with CUDA. Otherwise they are NumPy arrays, which sort faster on a CPU.
    """
    shape = (2, settings.trajectories, settings.allocation_states, settings.csi_history_length, settings.fft_size)
    threads = threads or simulation_threads()
    if engine_name() == "torch":
        channel = draw_channel(settings, seeds.channel, device)
        on_gpu = device == "cuda"
        return Draw(channel, gpu_normals(shape, seeds.csi) if on_gpu else fast_normals(shape, seeds.csi, threads))
    noise = LegacyNormals(shape, seeds.csi)
    with ThreadPoolExecutor(threads) as pool:
        helpers = [pool.submit(noise.fill) for _ in range(threads - 1)]
        channel = draw_channel(settings, seeds.channel, device)
        noise.fill()
        for helper in helpers:
            helper.result()
    return Draw(channel, noise.values)


def draw_channel(settings: LinkSettings, seed: int, device: Device) -> Array:
    """Return the channel's coefficients on each tone.

    Sionna draws the taps in one batch, as splitting it would change the realisations. A TDL's delays are fixed, so one
    matrix product takes the taps to the tones, which is far faster than Sionna's general method.
    """
    config, size = load_sionna().config, (settings.trajectories, settings.grid_symbols, settings.subcarrier_spacing_hz)
    model = settings.tdl_model, settings.delay_spread_s, settings.carrier_frequency_hz, settings.speed_kmh / 3.6
    with _SEED_LOCK:
        if engine_name() == "torch":
            tdl = _tdl(*model, device=(where := "cuda:0" if device == "cuda" else "cpu"))
            with _torch_seeded(config, seed, where):
                taps, delays_s = (x if device == "cuda" else x.numpy() for x in tdl(*size))
        else:
            import tensorflow as tf

            with tf.device("/GPU:0" if device == "cuda" else "/CPU:0"):
                graph = _tdl_graph(_tdl(*model), size, device)
                with _tensorflow_seeded(config, seed):
                    taps, delays_s = map(np.asarray, graph())
    xp = array_namespace(taps)
    tones_hz = like((np.arange(settings.fft_size) - settings.fft_size // 2) * settings.subcarrier_spacing_hz, taps)
    phase = 2 * math.pi * xp.astype(delays_s[0, 0, 0, :, None], xp.float64) * tones_hz
    with one_blas_thread():
        return taps[:, 0, 0, 0, 0].mT @ xp.astype(xp.exp(-1j * phase), xp.complex64)


def load_sionna() -> Any:
    """Import and return `sionna.phy`, which takes seconds."""
    with _IMPORT_LOCK:
        import sionna.phy

    return sionna.phy


@contextmanager
def _tensorflow_seeded(config: Any, seed: int) -> Iterator[None]:
    """Seed Sionna's process-wide generator for one draw, and then give it the caller's state back."""
    state = config.tf_rng.state.numpy()
    config.tf_rng.reset_from_seed(seed)
    try:
        yield
    finally:
        config.tf_rng.reset(state)


@contextmanager
def _torch_seeded(config: Any, seed: int, device: str) -> Iterator[None]:
    """Set Sionna's process-wide seed for one draw, and then give the caller's generators their states back."""
    import torch

    previous, python_state, numpy_state = config.seed, config.py_rng.getstate(), config.np_rng.bit_generator.state
    with torch.random.fork_rng([] if device == "cpu" else None):
        torch_state = config.torch_rng(device).get_state()
        config.seed = seed
        try:
            yield
        finally:
            if previous is not None:
                config.seed = previous
            config.py_rng.setstate(python_state)
            config.np_rng.bit_generator.state = numpy_state
            config.torch_rng(device).set_state(torch_state)


@lru_cache(maxsize=64)
def _tdl(model: str, delay_spread_s: float, carrier_hz: float, speed_m_s: float, **placement: str) -> Any:
    """Return Sionna's TDL model. It is cached, since building one can cost more than a draw."""
    speeds = {"min_speed": speed_m_s, "max_speed": speed_m_s}
    return load_sionna().channel.tr38901.TDL(
        model, delay_spread_s, carrier_hz, **speeds, precision="single", **placement
    )


@lru_cache(maxsize=64)
def _tdl_graph(tdl: Any, size: tuple[int, int, float], device: Device) -> Any:
    """Return the draw as a TensorFlow graph, which gives the same digits in two thirds of the time.

    XLA would draw other numbers.
    """
    import tensorflow as tf

    return tf.function(lambda: tdl(*size), autograph=False).get_concrete_function()
