"""The standard normal numbers of the estimation noise, which are the same for any number of threads."""

import math
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from ranpilot.link.arrays import Array

UNIFORMS_AT_ONCE = 1 << 17
"""This many uniform numbers stay in the processor's cache."""


class LegacyNormals:
    """`RandomState(seed).standard_normal(shape)` as float32, which the published figures use.

    NumPy's own loop takes longer than Sionna's draw. This is the same polar method on the same uniform stream,
    vectorised. Any number of threads may call `fill`, and `values` is complete when all have returned.
    """

    def __init__(self, shape: tuple[int, ...], seed: int) -> None:
        size = math.prod(shape)
        self._pairs = np.empty(((size + 1) // 2, 2), np.float32)
        self.values = self._pairs.reshape(-1)[:size].reshape(shape)
        self._uniform, self._done = np.random.RandomState(seed).random_sample, 0
        self._drawing, self._placing = threading.Lock(), threading.Lock()

    def fill(self) -> None:
        while self._done < len(self._pairs):
            # The second lock is taken before the first is freed, so pieces are placed in the order of the stream.
            with self._drawing:
                points = self._uniform(UNIFORMS_AT_ONCE)
                self._placing.acquire()
            try:
                points -= 0.5
                square = points * points
                radius = square[::2] + square[1::2]
                kept = np.flatnonzero((radius < 0.25) & (radius > 0))[: len(self._pairs) - self._done]
                piece = self._pairs[self._done : self._done + len(kept)]
                self._done += len(kept)
            finally:
                self._placing.release()
            radius, inside = radius.take(kept), points.astype(np.float32).view(np.complex64).take(kept)
            radius *= 4
            scale = np.log(radius).astype(np.float32)
            scale /= radius.astype(np.float32)
            scale *= -8
            np.sqrt(scale, out=scale)
            np.multiply(inside.imag, scale, out=piece[:, 0])
            np.multiply(inside.real, scale, out=piece[:, 1])


def fast_normals(shape: tuple[int, ...], seed: int, threads: int = 1) -> Array:
    """Return standard normal numbers by the Box-Muller method.

    This is faster than torch on a CPU, and does not change with NumPy's version.
    """
    noise = np.empty((2, math.prod(shape) // 2), np.float32)
    pieces = np.array_split(noise, noise.size // 2**18 + 1, axis=1)

    def fill(index: int, piece: Array) -> None:
        bits = np.random.SFC64([seed, index]).random_raw(piece.shape[1]).view(np.int32)
        bits &= 0x7FFFFFFF
        uniform = bits.astype(np.float32).reshape(2, -1)
        radius, angle = np.sqrt(-2 * np.log((uniform[0] + 1) * 2.0**-31)), uniform[1] * (2 * math.pi * 2.0**-31)
        np.multiply(radius, np.cos(angle), out=piece[0])
        np.multiply(radius, np.sin(angle), out=piece[1])

    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(fill, range(len(pieces)), pieces))
    return noise.reshape(shape)


def gpu_normals(shape: tuple[int, ...], seed: int) -> Array:
    import torch

    return torch.randn(shape, generator=torch.Generator("cuda").manual_seed(seed), device="cuda", dtype=torch.float32)
