"""Power allocation from observed CSI. To add a policy, write a `Policy` and list it in `POLICIES`."""

from collections.abc import Callable
from typing import TypeAlias

from array_api_compat import array_namespace, device

from ranpilot.link.arrays import Array, leading_true, raise_to, running_sum, steps, tone_sum, whole_power
from ranpilot.link.constellation import mercury_fill
from ranpilot.link.csi import GAIN_FLOOR, ObservedCsi
from ranpilot.link.wiener import predict

Policy: TypeAlias = Callable[[ObservedCsi, Array], Array]
"""A function of the observed CSI and the mean powers per tone [budget], which returns linear power [budget,
state, tone].
"""


def water_fill(gains: Array, noise_variance: float, budgets: Array) -> Array:
    """Return the power allocation that maximises capacity, for several power budgets at once.

    Args:
        gains: Linear power gains as [state, subcarrier], in a NumPy array or a torch tensor.
        noise_variance: The linear noise power on one subcarrier.
        budgets: The mean linear power per subcarrier, as [budget].

    Returns:
        Linear power as [budget, state, subcarrier], in the same kind of array as `gains`. This raises no error of
        its own: a gain that is zero, negative or missing is treated as very small.

    Example:
        >>> ranpilot.water_fill(numpy.array([[1.0, 0.5]]), 0.2, [1.0]).round(2)
        array([[[1.1, 0.9]]])
    """
    xp = array_namespace(gains)
    budgets = xp.asarray(budgets, dtype=gains.dtype, device=device(gains))
    tones = gains.shape[-1]
    floor = noise_variance / xp.fmax(gains, xp.full_like(gains[:1], GAIN_FLOOR))
    ordered = xp.sort(floor, axis=-1, stable=False)
    # To reach the floor of tone m, the level must rise by one step on each of the m lower tones.
    needed = steps(ordered)
    needed *= xp.arange(tones, dtype=gains.dtype, device=device(gains))
    needed = running_sum(needed)
    totals = tones * budgets[:, None, None]
    active = leading_true(needed < totals)
    last = xp.arange(len(gains), device=device(gains))[:, None], active - 1
    # In float32 a level far above zero would swallow the budget, so measure it from the lowest floor.
    floor -= ordered[:, :1]
    level = ordered[last] - ordered[:, :1] + (totals - needed[last]) / xp.astype(active, gains.dtype)
    return raise_to(level - floor, 0)


def blend(gains: Array, weight: float) -> Array:
    """Shrink each state's gains towards their mean."""
    blended = weight * gains
    blended += (1 - weight) / gains.shape[-1] * tone_sum(gains)[:, None]
    return blended


def fixed(csi: ObservedCsi, budgets: Array) -> Array:
    """Equal power on every subcarrier; ignores CSI."""
    xp, (states, _, tones) = array_namespace(budgets), csi.history.shape
    one_state = budgets[:, None, None] * xp.ones(tones, dtype=budgets.dtype, device=device(budgets))
    return xp.broadcast_to(one_state, (budgets.shape[0], states, tones))


def observed_csi_water_filling(csi: ObservedCsi, budgets: Array) -> Array:
    """Water-filling on the newest observed gains; best when CSI is fresh, harmful when it is stale."""
    return water_fill(csi.newest_gain, csi.settings.noise_variance, budgets)


def robust_csi_water_filling(csi: ObservedCsi, budgets: Array) -> Array:
    """Water-filling on observed gains shrunk towards their mean; tolerates stale CSI."""
    return water_fill(blend(csi.newest_gain, csi.settings.csi_gain_shrinkage), csi.settings.noise_variance, budgets)


def causal_ar_water_filling(csi: ObservedCsi, budgets: Array) -> Array:
    """Water-filling on gains predicted by a first-order autoregression, shrunk towards their mean."""
    xp, settings, y = array_namespace(budgets), csi.settings, csi.history
    products = xp.conj(y[:, :-1])
    products *= y[:, 1:]
    energy = xp.sum(csi.gains[:, :-1], axis=1) + GAIN_FLOOR
    decay = (abs(xp.sum(products, axis=1)) / energy).clip(0, 1)
    predicted = csi.newest_gain * whole_power(decay, 2 * settings.csi_age_symbols)
    return water_fill(blend(predicted, settings.csi_prediction_gain_confidence), settings.noise_variance, budgets)


def wiener_water_filling(csi: ObservedCsi, budgets: Array) -> Array:
    """Water-filling on the gains that a Wiener filter expects at transmission; it adapts to the speed."""
    predicted, error_variance = predict(csi)
    return water_fill(predicted + error_variance, csi.settings.noise_variance, budgets)


def mercury_water_filling(csi: ObservedCsi, budgets: Array) -> Array:
    """On the Wiener forecast, but for a real constellation, which cannot use a very good tone; best for a decoder."""
    return mercury_fill(*predict(csi), csi.settings.noise_variance, budgets, csi.settings.bits_per_symbol)


POLICIES: dict[str, Policy] = {
    "fixed": fixed,
    "observed_csi_water_filling": observed_csi_water_filling,
    "robust_csi_water_filling": robust_csi_water_filling,
    "causal_ar_water_filling": causal_ar_water_filling,
    "wiener_water_filling": wiener_water_filling,
    "mercury_water_filling": mercury_water_filling,
}
