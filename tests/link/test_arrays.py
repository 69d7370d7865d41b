import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from ranpilot.link.arrays import log_sum, quantiles, running_sum, whole_power

LEVELS = (0.0, 0.1, 0.5, 0.9, 1.0)


@given(arrays(np.float32, st.integers(1, 300), elements=st.floats(0, 2.0**60, width=32)))
def test_the_quantiles_of_any_gains_are_those_of_numpy(gains):
    np.testing.assert_allclose(quantiles(gains, LEVELS), np.quantile(gains, LEVELS), rtol=1e-5, atol=1e-30)


def test_selecting_gives_the_same_digits_as_sorting():
    gains = np.random.default_rng(0).exponential(size=100_003).astype(np.float32)
    assert quantiles(gains, LEVELS) == [row[0] for row in quantiles(gains[None], LEVELS)]


@given(st.integers(1, 3), st.integers(1, 40), st.sampled_from([1, 2, 16, 256]))
def test_the_running_sum_is_that_of_numpy_for_any_number_of_tones(states, groups, size):
    values = np.random.default_rng(0).integers(100, size=(states, groups * size)).astype(np.float32)
    np.testing.assert_array_equal(running_sum(values.copy()), values.cumsum(axis=-1))


@given(st.integers(1, 24), st.sampled_from([0.5, 1e-8, 1e-12, 1e-30]))
def test_the_sum_of_logarithms_is_exact_however_small_the_values(tones, least):
    values = (least ** np.random.default_rng(0).uniform(0.9, 1, (2, 3, tones))).astype(np.float32)
    np.testing.assert_allclose(log_sum(values.copy()), np.log(values.astype(float)).sum(axis=-1), rtol=1e-6)


@given(st.integers(0, 2048))
def test_a_whole_power_is_that_of_numpy(exponent):
    values = np.linspace(0, 1, 50)
    np.testing.assert_allclose(whole_power(values, exponent), values**exponent, rtol=1e-11, atol=1e-300)
