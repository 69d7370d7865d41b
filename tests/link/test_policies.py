import dataclasses

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from ranpilot.link.csi import ObservedCsi, RunStart
from ranpilot.link.policies import POLICIES, water_fill
from ranpilot.link.settings import PublicSettings

BUDGETS = np.array([0.01, 0.4, 1.4, 100], np.float32)
ANY_GAIN = st.floats(min_value=0, width=32) | st.sampled_from([0.0, 2.0**-40, 2.0**-100, float("nan")])


def assert_meets_budgets(power):
    assert (power >= 0).all()
    np.testing.assert_allclose(
        power.mean(axis=-1, dtype=float), np.broadcast_to(BUDGETS[:, None], power.shape[:2]), 1e-4
    )


@given(arrays(np.float32, st.tuples(st.integers(1, 4), st.integers(1, 200)), elements=ANY_GAIN), st.floats(1e-6, 1e3))
def test_water_filling_spends_exactly_its_budget_for_any_gains(gains, noise_variance):
    assert_meets_budgets(water_fill(gains, noise_variance, BUDGETS))


@given(arrays(np.float32, (2, 16), elements=st.floats(2**-6, 64, width=32)))
def test_water_filling_meets_the_optimality_conditions(gains):
    floors = 0.2 / gains
    for by_state in water_fill(gains, 0.2, BUDGETS):
        for power, floor in zip(by_state, floors, strict=True):
            levels = (power + floor)[power > 0]
            np.testing.assert_allclose(levels, levels[0], rtol=1e-4)
            assert (floor[power == 0] >= levels[0] * (1 - 1e-4)).all()


def test_water_filling_takes_a_transposed_array_and_leaves_it_unchanged():
    gains = np.random.default_rng(0).exponential(size=(32, 5)).astype(np.float32).T
    before = gains.copy()
    np.testing.assert_array_equal(water_fill(gains, 0.2, BUDGETS), water_fill(before, 0.2, BUDGETS))
    np.testing.assert_array_equal(gains, before)


@pytest.mark.parametrize("name", POLICIES)
@given(seed=st.integers(0, 2**32 - 1), exponent=st.integers(-20, 6), dead=st.floats(0, 1), speed=st.floats(0, 500))
def test_every_policy_meets_its_budget_at_any_scale(name, seed, exponent, dead, speed):
    rng = np.random.default_rng(seed)
    history = (rng.normal(size=(3, 4, 16, 2)) @ [1, 1j]) * 10.0**exponent * (rng.random((3, 4, 16)) >= dead)
    history = history.astype(np.complex64)
    csi = ObservedCsi(history, RunStart(PublicSettings(fft_size=16, speed_kmh=speed), history))
    assert_meets_budgets(POLICIES[name](csi, BUDGETS))


def test_what_a_policy_receives_has_no_field_for_truth_or_seeds():
    assert [field.name for field in dataclasses.fields(ObservedCsi)] == ["history", "start"]
    assert [field.name for field in dataclasses.fields(RunStart)] == ["settings", "first_window"]
    assert not {"delay_spread_s", "tdl_model", "trajectories"} & set(PublicSettings.model_fields)
