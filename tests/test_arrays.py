"""Array helpers against NumPy's own functions."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from ranpilot.arrays import row_of_greatest


@given(st.integers(0, 2**32), st.sampled_from([1, 2, 30, 256, 257, 600]), st.sampled_from([2, 1000]))
def test_the_row_of_the_greatest_value_is_the_first_such_row(seed, rows, distinct):
    values = np.random.default_rng(seed).integers(-distinct, distinct, (2, rows, 7)).astype(np.float32)
    assert np.array_equal(row_of_greatest(values), values.argmax(axis=1))
    assert np.array_equal(row_of_greatest(values[0]), values[0].argmax(axis=0))
