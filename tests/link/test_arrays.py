import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from ranpilot.link.arrays import quantiles

LEVELS = (0.0, 0.1, 0.5, 0.9, 1.0)


@given(arrays(np.float32, st.integers(1, 300), elements=st.floats(0, 2.0**60, width=32)))
def test_the_quantiles_of_any_gains_are_those_of_numpy(gains):
    np.testing.assert_allclose(quantiles(gains, LEVELS), np.quantile(gains, LEVELS), rtol=1e-5, atol=1e-30)


def test_selecting_gives_the_same_digits_as_sorting():
    gains = np.random.default_rng(0).exponential(size=100_003).astype(np.float32)
    assert quantiles(gains, LEVELS) == [row[0] for row in quantiles(gains[None], LEVELS)]
