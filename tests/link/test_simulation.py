import math
import sys

import numpy as np
import pytest
from scipy.stats import norm

from ranpilot import simulate_link
from ranpilot.errors import InputError
from ranpilot.link.channel import Draw, draw
from ranpilot.link.csi import Realisation
from ranpilot.link.engine import engine_name
from ranpilot.link.outcomes import Action
from ranpilot.link.policies import POLICIES, fixed
from ranpilot.link.settings import LinkSettings, PublicSettings, Seeds
from ranpilot.link.simulation import evaluate, simulate
from support.commands import invoke, invoke_json

SMALL = LinkSettings(trajectories=8)
SEEDS = Seeds(channel=1, csi=2)
CLASSICAL = ("fixed", "observed_csi_water_filling", "robust_csi_water_filling")


@pytest.fixture(scope="module")
def drawn():
    return draw(SMALL, SEEDS, "cpu")


def reference_bler(drawn, policy, budget):
    """The link's formulas, state by state in double precision."""
    history = np.stack([drawn.channel[:, j : j + 4] for j in range(24)], axis=1).astype(complex)
    y = history + math.sqrt(np.mean(abs(history) ** 2) / 100 / 2) * (drawn.noise[0] + 1j * drawn.noise[1])
    blers = []
    for b, j in np.ndindex(y.shape[:2]):
        seen = y[b, j]
        a = (seen[1:] * seen[:-1].conj()).sum(0) / ((abs(seen[:-1]) ** 2).sum(0) + 1e-12)
        gains, weight = {
            "fixed": (abs(seen[3]) ** 2, 0),
            "observed_csi_water_filling": (abs(seen[3]) ** 2, 1),
            "robust_csi_water_filling": (abs(seen[3]) ** 2, 0.6),
            "causal_ar_water_filling": (abs(seen[3] * (a / np.maximum(abs(a), 1)) ** 5) ** 2, 0.4),
        }[policy]
        floor = 0.2 / (weight * gains + (1 - weight) * gains.mean())
        level = ((128 * budget + np.cumsum(np.sort(floor))) / np.arange(1, 129)).min()
        snr = abs(drawn.channel[b, j + 8]) ** 2 * np.maximum(level - floor, 0) / 0.2
        dispersion = np.mean(1 - (1 + snr) ** -2.0) * math.log2(math.e) ** 2
        blers.append(norm.sf((np.log2(1 + snr).mean() - 2 + 7 / 256) * math.sqrt(128 / dispersion)))
    return np.mean(blers)


@pytest.mark.parametrize("policy", [*CLASSICAL, "causal_ar_water_filling"])
def test_vectorised_table_matches_the_plain_formulas(drawn, policy):
    metrics = evaluate(drawn, SMALL, POLICIES, [0.4, 1.0]).metrics(Action(policy=policy, power_budget=1.0))
    assert metrics.predicted_bler == pytest.approx(reference_bler(drawn, policy, 1.0), abs=1e-5)
    assert metrics.expected_goodput_bps_hz == pytest.approx(2 * (1 - metrics.predicted_bler))
    assert 0 < metrics.max_power_error < 1e-3 or policy == "fixed"


def test_link_command_agrees_with_the_published_figures():
    """Noema's predicted BLER at budget 0.8 and paired seed 95101. Sionna 2 draws other channels."""
    rows = invoke_json("link", "--power", "0.8", "--channel_seed", "195101", "--csi-seed", "295101")
    assert [row["policy"] for row in rows] == list(POLICIES)
    found = np.array([row["predicted_bler"] for row in rows[:3]])
    published = np.array([0.536089, 0.552607, 0.527498])
    if engine_name() == "tensorflow":
        np.testing.assert_allclose(found, published, atol=1e-5, rtol=0)
    else:
        np.testing.assert_allclose(found, published, atol=0.05, rtol=0)
        np.testing.assert_allclose(found - found[0], published - published[0], atol=0.008, rtol=0)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--set", "delay_spread_s=1000"], "delay_spread_s: 1000 is outside"),
        (["--set", "sped_kmh=3"], "did you mean 'speed_kmh'"),
        (["--set", "trajectories=900000000"], "GiB of memory"),
        (["--policy", "fixd"], "did you mean 'fixed'"),
        (["--power", "-1"], "power_budgets"),
    ],
)
def test_link_command_refuses_bad_input(arguments, message):
    assert message in invoke("link", *arguments, status=2).stderr


def test_without_sionna_the_function_says_how_to_install_it(monkeypatch):
    monkeypatch.setattr("ranpilot.link.engine.sionna_version", lambda: None)
    monkeypatch.setitem(sys.modules, "sionna.phy", None)
    with pytest.raises(InputError, match="Sionna is not installed"):
        simulate_link()


def test_a_draw_depends_on_its_own_seeds_alone(drawn):
    other = draw(SMALL, Seeds(channel=9, csi=2), "cpu")
    again = draw(SMALL, SEEDS, "cpu")
    assert np.array_equal(again.channel, drawn.channel)
    assert np.array_equal(other.noise, drawn.noise)
    assert not np.array_equal(other.channel, drawn.channel)


def test_the_number_of_threads_changes_no_digit():
    settings = LinkSettings(trajectories=70)
    alone, together = (simulate(settings, SEEDS, POLICIES, [0.8], threads=threads) for threads in (1, 3))
    assert alone == together


@pytest.mark.parametrize("name", POLICIES)
def test_changing_the_truth_changes_no_allocation(drawn, name):
    changed = drawn.channel.copy()
    changed[:, 27:] *= 3  # symbols that are transmitted on but never observed
    worlds = [Realisation(Draw(channel, drawn.noise), SMALL) for channel in (drawn.channel, changed)]
    everything = (slice(None), range(24))
    first, second = (POLICIES[name](world.observed(*everything), np.float32([0.8])) for world in worlds)
    assert first.tobytes() == second.tobytes()
    assert not np.array_equal(*(world.truth(*everything) for world in worlds))


def test_a_custom_policy_sees_one_symbol_time_at_once_and_only_public_settings(drawn):
    seen = []

    def spy(csi, budgets):
        flags = csi.history.flags
        seen.append((csi.history.shape, type(csi.settings), flags.writeable, flags.c_contiguous))
        return fixed(csi, budgets)

    table = evaluate(drawn, SMALL, {"spy": spy, "fixed": fixed}, [0.8])
    assert seen == [((8, 4, 128), PublicSettings, False, True)] * 24
    assert table.outcomes[0].metrics == table.outcomes[1].metrics


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("spoil", [lambda p: 1.1 * p, lambda p: p * np.nan, lambda p: p[0], lambda p: -p])
def test_a_policy_that_breaks_the_power_constraint_is_refused(drawn, spoil):
    with pytest.raises(InputError, match="policy cheat"):
        evaluate(drawn, SMALL, {"cheat": lambda csi, budgets: spoil(fixed(csi, budgets))}, [0.8])


def test_path_gain_is_worth_the_same_as_power():
    louder = simulate(SMALL, SEEDS, POLICIES, [0.5], path_gain_db=10 * math.log10(2))
    for gained, powered in zip(louder.outcomes, simulate(SMALL, SEEDS, POLICIES, [1.0]).outcomes, strict=True):
        assert gained.metrics.predicted_bler == pytest.approx(powered.metrics.predicted_bler, abs=1e-4)


def test_tensors_give_the_same_table_with_one_copy_to_the_host(drawn):
    """The path that a GPU takes, on CPU tensors."""
    torch = pytest.importorskip("torch")
    copies = []

    class Watch(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            if function.__name__ in ("tolist", "item", "numpy", "cpu", "__array__", "__float__", "__bool__"):
                copies.append(function.__name__)
            return function(*args, **(kwargs or {}))

    tensors = Draw(torch.from_numpy(drawn.channel.copy()), torch.from_numpy(drawn.noise.copy()))
    with Watch():
        found = evaluate(tensors, SMALL, POLICIES, [0.4, 1.4], path_gain_db=1.0)
    expected = evaluate(drawn, SMALL, POLICIES, [0.4, 1.4], path_gain_db=1.0)
    assert copies == ["tolist"]
    assert found.observed_csi.plain() == pytest.approx(expected.observed_csi.plain(), rel=1e-4)
    for left, right in zip(found.outcomes, expected.outcomes, strict=True):
        assert left.metrics.plain() == pytest.approx(right.metrics.plain(), abs=5e-4)
