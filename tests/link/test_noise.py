from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy.stats import kstest

from ranpilot.link.noise import LegacyNormals, fast_normals


@pytest.mark.parametrize("threads", [1, 5])
@pytest.mark.parametrize("shape", [(1,), (7, 3), (2, 900_001)])
def test_vectorised_noise_is_the_legacy_stream(shape, threads):
    noise = LegacyNormals(shape, 5)
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(LegacyNormals.fill, [noise] * threads))
    np.testing.assert_allclose(noise.values, np.random.RandomState(5).standard_normal(shape), atol=2e-6)


def test_the_fast_noise_is_white_and_normal():
    noise = fast_normals((2, 300_000), 5)
    assert kstest(noise.ravel(), "norm").pvalue > 0.01
    assert abs(np.corrcoef([*noise[:, 1:], *noise[:, :-1]]) - np.eye(4)).max() < 0.01
