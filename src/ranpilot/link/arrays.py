"""The few operations that NumPy and torch share but the array API lacks."""

import math
from collections.abc import Callable
from functools import cache
from typing import Any, TypeAlias

import numpy as np
from array_api_compat import array_namespace, device, is_torch_array
from threadpoolctl import ThreadpoolController

Array: TypeAlias = Any
"""A NumPy array or a torch tensor."""


def gain(x: Array) -> Array:
    """Return the squared modulus of complex values."""
    modulus = abs(x)
    modulus *= modulus
    return modulus


def tone_sum(x: Array, y: Array | None = None) -> Array:
    """Return the sum of `x`, or of `x * y`, along the last axis. NumPy's products are far faster than its sum."""
    if is_torch_array(x):
        return (x if y is None else x * y).sum(dim=-1)
    if y is None and x.flags.c_contiguous:
        return (x.reshape(-1, x.shape[-1]) @ np.ones(x.shape[-1], x.dtype)).reshape(x.shape[:-1])
    return np.vecdot(x, np.ones(x.shape[-1], x.dtype) if y is None else y)


def steps(x: Array) -> Array:
    """Return each value of [state, tone] minus the one before it, and zero for the first tone."""
    if is_torch_array(x):
        return x.diff(dim=-1, prepend=x[:, :1])
    flat, found = x.reshape(-1), np.empty(x.shape, x.dtype)
    np.subtract(flat[1:], flat[:-1], out=found.reshape(-1)[1:])
    found[:, 0] = 0
    return found


def running_sum(x: Array) -> Array:
    """Return the cumulative sum along the last axis of [state, tone]. This may overwrite `x`.

    NumPy adds one number at a time, so groups of tones go through BLAS.
    """
    if is_torch_array(x):
        return x.cumsum(dim=-1)
    size = math.gcd(x.shape[-1], 16)
    groups = x.reshape(len(x), -1, size)
    if (sums := tone_sum(groups)).shape[1] > 1:
        groups[:, 1:, 0] += (running_sum(sums) if size > 1 else sums.cumsum(axis=-1))[:, :-1]
    return (groups.reshape(-1, size) @ _upper_ones(size, x.dtype)).reshape(x.shape)


@cache
def _upper_ones(size: int, dtype: Any) -> Array:
    return np.triu(np.ones((size, size), dtype))


def raise_to(x: Array, floor: float) -> Array:
    """Lift values below a floor, in place. NumPy vectorises a clip between two scalars, but not a maximum."""
    return x.clamp_(min=floor) if is_torch_array(x) else x.clip(floor, np.inf, out=x)


def divide_in_place(x: Array, by: Array) -> Array:
    """Return `x / by`, which overwrites `by`."""
    return by.reciprocal_().mul_(x) if is_torch_array(by) else np.divide(x, by, out=by)


def log_sum(x: Array) -> Array:
    """Return the sum of the natural logarithms along the last axis, for values up to 1. This may overwrite `x`.

    In NumPy a product is far faster than a logarithm. Groups of four values are therefore multiplied first, unless
    that could underflow.
    """
    if is_torch_array(x):
        return x.log_().sum(dim=-1)
    if x.shape[-1] % 4 == 0 and x.min() > 1e-9:
        for _ in range(2):
            x = np.multiply(*np.split(x, 2, axis=-1))
    return tone_sum(np.log(x, out=x))


def whole_power(x: Array, exponent: int) -> Array:
    """Return `x ** exponent` by repeated squaring, which is many times as fast as the general power."""
    if exponent < 2:
        return x**exponent
    even = whole_power(x * x, exponent // 2)
    return even * x if exponent % 2 else even


def leading_true(mask: Array) -> Array:
    """Return the length of the run of true values that starts each row, as [..., 1]. Each run has at least one."""
    if is_torch_array(mask):
        return mask.sum(dim=-1, keepdim=True)
    first_false = mask.argmin(axis=-1, keepdims=True)
    return np.where(first_false > 0, first_false, mask.shape[-1])


def erfc(x: Array) -> Array:
    if is_torch_array(x):
        return x.erfc()
    from scipy.special import erfc as scipy_erfc

    return scipy_erfc(x)


def like(values: object, x: Array) -> Array:
    """Return some values as float32 on the device of `x`."""
    xp = array_namespace(x)
    return xp.asarray(values, dtype=xp.float32, device=device(x))


def _by_rank(x: Array) -> Callable[[int], Array]:
    """Return a function that gives the value of some rank along the last axis. No value may be negative.

    Sorting all the gains of a run would take a quarter of the time of its table. Positive floats have the order of
    their bits, so a long NumPy vector is grouped by its leading bits, and only the group of each rank is sorted.
    """
    if is_torch_array(x) or x.ndim > 1 or x.dtype != np.float32:
        ordered = array_namespace(x).sort(x, axis=-1, stable=False)
        return lambda rank: ordered[..., rank]
    group = (x.view(np.uint32) >> 16).astype(np.uint16)
    ends = np.bincount(group).cumsum()

    @cache
    def members(number: int) -> Array:
        return np.sort(x[np.flatnonzero(group == number)])

    def value(rank: int) -> Array:
        number = int(ends.searchsorted(rank, "right"))
        return members(number)[rank - ends[number]]

    return value


def quantiles(x: Array, levels: tuple[float, ...]) -> list[Array]:
    """Return some quantiles along the last axis of values that are not negative."""
    value, last = _by_rank(x), x.shape[-1] - 1
    places = [(math.floor(level * last), level * last % 1) for level in levels]
    return [(1 - part) * value(low) + part * value(min(low + 1, last)) for low, part in places]


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


def one_blas_thread() -> Any:
    """Return a context in which BLAS uses one thread.

    More would compete with ours, and would change the last digits.
    """
    return _thread_pools().limit(limits=1, user_api="blas")
