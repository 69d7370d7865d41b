"""Sionna's 5G chain: LDPC encoder, QAM mapper, APP demapper and belief-propagation decoder, with exact receiver CSI."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ranpilot.link.channel import load_sionna
from ranpilot.link.engine import Device, engine_name, simulation_threads
from ranpilot.link.settings import LinkSettings

BATCH = 64
"""Every call has this shape, so that TensorFlow compiles the chain once."""
LEAST_SNR = 1e-6


@lru_cache(maxsize=4)
def _chain(k: int, n: int, bits_per_symbol: int, iterations: int, device: Device) -> Callable[..., Any]:
    """Return a function from bits, noise and each symbol's noise variance to the decoded bits, all as NumPy arrays."""
    phy, is_torch = load_sionna(), engine_name() == "torch"
    where = {"device": "cuda:0" if device == "cuda" else "cpu"} if is_torch else {}
    encoder = phy.fec.ldpc.LDPC5GEncoder(k, n, num_bits_per_symbol=bits_per_symbol, **where)
    decoder = phy.fec.ldpc.LDPC5GDecoder(encoder, num_iter=iterations, **where)
    mapper = phy.mapping.Mapper("qam", bits_per_symbol, **where)
    demapper = phy.mapping.Demapper("app", "qam", bits_per_symbol, **where)

    def transmit(bits: Any, noise: Any, variance: Any) -> Any:
        return decoder(demapper(mapper(encoder(bits)) + noise, variance))

    if is_torch:
        import torch

        return lambda *arrays: transmit(*(torch.as_tensor(x, **where) for x in arrays)).detach().cpu().numpy()
    import tensorflow as tf

    compiled = tf.function(transmit, jit_compile=True)

    def run(*arrays: Any) -> Any:
        with tf.device("/GPU:0" if device == "cuda" else "/CPU:0"):
            return compiled(*arrays).numpy()

    return run


def block_errors(
    snr: NDArray[np.float32], settings: LinkSettings, seed: int, device: Device = "cpu"
) -> NDArray[np.bool_]:
    """Return whether each row of linear SNRs [codeword, tone] loses its codeword.

    One seed always gives the same bits and noise.
    """
    (k, n), rng = settings.code, np.random.default_rng(seed)
    chain = _chain(k, n, settings.bits_per_symbol, settings.decoder_iterations, device)
    # Symbols go on the tones in a fixed random order, so that a fade does not hit one part of the codeword.
    variance = 1 / np.maximum(snr[:, np.random.default_rng(0).permutation(snr.shape[1])], LEAST_SNR, dtype=np.float32)

    def batch(first: int) -> tuple[NDArray[Any], ...]:
        part = np.resize(variance[first : first + BATCH], (BATCH, snr.shape[1]))
        bits = rng.integers(2, size=(BATCH, k)).astype(np.float32)
        noise = rng.standard_normal((*part.shape, 2), np.float32).view(np.complex64)[..., 0] * np.sqrt(part / 2)
        return bits, noise, part

    def decode(sent: tuple[NDArray[Any], ...]) -> Any:
        return (chain(*sent) != sent[0]).any(axis=1)

    # XLA keeps little more than one core busy, whereas torch fills them all. The first call compiles, so it is alone.
    threads = simulation_threads() if (engine_name(), device) == ("tensorflow", "cpu") else 1
    batches = map(batch, range(0, len(snr), BATCH))
    lost = [decode(next(batches))]
    with ThreadPoolExecutor(threads) as pool:
        while wave := list(islice(batches, 64)):
            lost += pool.map(decode, wave)
    return np.concatenate(lost)[: len(snr)]
