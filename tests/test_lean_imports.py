import sys

import pytest

from ranpilot.link.engine import engine_name
from support.commands import ranpilot

LIGHTGBM = """
from ranpilot.lean_imports import lightgbm_core
from concurrent.futures import ThreadPoolExecutor
import numpy as np, sys

assert len(set(ThreadPoolExecutor(8).map(lambda _: lightgbm_core().Booster, range(8)))) == 1
x = np.arange(200.0)[:, None]
lean = lightgbm_core().train({"verbose": -1}, lightgbm_core().Dataset(x, x[:, 0]))
assert not {"sklearn", "pandas"} & set(sys.modules)

import lightgbm, pandas
frame = pandas.DataFrame({"x": x[:, 0]})
whole = lightgbm.LGBMRegressor(verbose=-1).fit(frame, x[:, 0])
assert np.array_equal(whole.predict(frame), lean.predict(x))
"""
KERAS = """
from ranpilot.link.channel import load_sionna
import sys

load_sionna()
assert "keras" not in sys.modules

import tensorflow as tf
from tensorflow.keras import layers
assert layers.Dense(3)(tf.ones((1, 2))).shape == (1, 3) and tf.keras.optimizers.Adam()
"""


def test_a_users_own_lightgbm_is_whole_after_ours():
    ranpilot(command=[sys.executable, "-c", LIGHTGBM])


@pytest.mark.skipif(engine_name() != "tensorflow", reason="only TensorFlow loads Keras")
def test_keras_loads_on_use_and_not_before():
    ranpilot(command=[sys.executable, "-c", KERAS])
