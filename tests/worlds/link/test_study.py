import json
import sys
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linprog
from scipy.stats import norm

from ranpilot.agent.settings import ModelSettings
from ranpilot.campaign.analysis.compare import compare
from ranpilot.campaign.analysis.intervals import mean_interval, paired_interval
from ranpilot.errors import InputError
from ranpilot.link.engine import engine_name
from ranpilot.link.policies import POLICIES
from ranpilot.link.settings import DEFAULT_BUDGETS, LinkSettings, Seeds
from ranpilot.link.simulation import simulate
from ranpilot.report.campaigns import present
from ranpilot.storage.location import Location
from ranpilot.storage.workspace import Workspace
from ranpilot.worlds.link.landscape import METRICS, Landscape
from ranpilot.worlds.link.references import hindsight_optimum
from ranpilot.worlds.link.slots import plan_slots
from ranpilot.worlds.link.supervisors import check_comparators, recipe
from ranpilot.worlds.loading import load_contract
from ranpilot.worlds.registry import verify
from support.campaigns import contract_data, events, play, small_contract
from support.commands import invoke, invoke_json, ranpilot, ranpilot_json

STUDY = load_contract("study", Workspace()).contract
COMPARATORS = contract_data("study")["comparators"]
COMPARATORS[-1]["params"]["training_seeds"]["count"] = 10
SMALL = {"schedule": {"episode_seeds": {"first": 1, "count": 10}}, "comparators": COMPARATORS}


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    return folder, play(small_contract("study", **SMALL), folder, ModelSettings(model="always-fail"), report=True)


def test_the_wiener_policy_beats_the_published_network_and_the_classical_policies():
    """Noema's trained CNN at paired seed 95101, to four places. Only TensorFlow draws those channels."""
    table = simulate(LinkSettings(), Seeds(channel=195101, csi=295101), POLICIES, DEFAULT_BUDGETS)
    *classical, wiener, _ = np.reshape([item.metrics.predicted_bler for item in table.outcomes], (-1, 5))
    assert (wiener < np.min(classical, axis=0) - 0.01).all()
    if engine_name() == "tensorflow":
        assert (wiener < [0.8742, 0.6664, 0.4870, 0.3522, 0.1898]).all()


def test_contexts_are_stratified_and_the_hidden_gain_has_its_law():
    slots = plan_slots(STUDY)
    assert set(Counter(slot.public for episode in slots for slot in episode).values()) == {12, 13}
    assert sorted(int(32 * norm.cdf(episode[0].hidden.path_gain_db / 2)) for episode in slots) == list(range(32))
    many = plan_slots(small_contract("study", schedule={"episode_seeds": {"first": 0, "count": 1500}}))
    gains = np.array([[slot.hidden.path_gain_db for slot in episode] for episode in many])
    np.testing.assert_allclose(gains.std(axis=0), 2, rtol=0.06)
    assert np.corrcoef(gains[:, :-1].ravel(), gains[:, 1:].ravel())[0, 1] == pytest.approx(0.9, abs=0.015)


@given(st.integers(0, 2**32 - 1), st.floats(0.05, 0.9))
def test_the_hindsight_optimum_is_the_linear_programmes(seed, ceiling):
    values = np.random.default_rng(seed).random((2, 3, 4, len(METRICS)))
    objective = STUDY.objective.replace(constraint=STUDY.objective.constraint.replace(threshold=ceiling))
    power, bler = values[..., 0].ravel() / 6, values[..., 1].ravel() / 6
    solved = linprog(power, [bler], [ceiling], np.kron(np.eye(6), np.ones(4)), np.ones(6))
    found = hindsight_optimum(objective, Landscape(STUDY.actions.grid()[:4], values))
    assert found == (pytest.approx(solved.fun, abs=1e-7) if solved.success else None)


def test_intervals_cover_at_about_their_stated_rate():
    """Episodes like the study's: eight runs that share a drifting gain, under two paired controllers."""
    rng = np.random.default_rng(0)
    gain = np.empty((2000, 32, 8))
    gain[..., 0] = rng.normal(size=gain.shape[:2])
    for run in range(1, 8):
        gain[..., run] = 0.9 * gain[..., run - 1] + np.sqrt(0.19) * rng.normal(size=gain.shape[:2])
    snr_db = 2 * gain + rng.choice([-3, -1, 0, 2, 4], gain.shape)
    first, second = (norm.sf((snr_db + offset) / 2.5).mean(axis=-1) for offset in (2, 3))
    single = np.mean([mean_interval(values).covers(first.mean()) for values in first.tolist()])
    truth = (first - second).mean()
    paired = np.mean(
        [paired_interval(a, b).covers(truth) for a, b in zip(first.tolist(), second.tolist(), strict=True)]
    )
    assert (single, paired) == pytest.approx((0.95, 0.95), abs=0.02)


def test_the_study_tells_supervisors_apart_and_verifies(study):
    folder, summary = study
    arms = {arm.name: arm for arm in summary.arms}
    assert (
        summary.hindsight_optimum < arms["lightgbm"].mean_power_budget < 0.92 * arms["best_constant"].mean_power_budget
    )
    assert arms["agent"].regret == pytest.approx(1.4 / summary.hindsight_optimum - 1)
    assert all(arm.regret is None for arm in summary.arms if not arm.feasible)
    pair = next(item for item in summary.comparisons if (item.arm, item.against) == ("agent", "lightgbm"))
    assert pair.distinguishable
    assert pair.power_difference.low > 0
    assert (arms["agent"].rank, "that of the fallback" in present(summary).alerts()[0]) == (None, True)
    assert verify(Location.of(folder)).summary == summary
    assert (folder / "report.html").read_text().count("data:image/png") == 2


def test_adaptive_comparators_never_read_the_campaigns_own_outcomes(study):
    contract, asked = small_contract("study", **SMALL), []
    own = {slot.seeds for episode in plan_slots(contract) for slot in episode}

    class EnoughError(Exception):
        pass

    def tables(slot):
        asked.append(slot.seeds)
        raise EnoughError

    recipe(contract.comparators[1]).prepare(contract, tables)
    with pytest.raises(EnoughError):
        recipe(contract.comparators[2]).prepare(contract, tables)
    assert len(asked) == 1
    assert not own & set(asked)
    overlapping = small_contract("study", schedule={"episode_seeds": [700_005]})
    with pytest.raises(InputError, match="train on other seeds"):
        check_comparators(overlapping, "c.yaml")


PLUGIN = """
from ranpilot.link.outcomes import Action
from ranpilot.link.policies import water_fill

SEEN = []

def oldest(csi, budgets):
    '''Water-filling on
    the oldest snapshot.'''
    return water_fill(csi.gains[:, 0], csi.settings.noise_variance, budgets)

class Spy:
    def __init__(self, brief, budget):
        self.budget, self.calls = budget, 0
        SEEN.append(brief.model_dump_json())

    def decide(self, observation):
        SEEN.append(observation.model_dump_json())
        self.calls += 1
        return Action(policy="oldest", power_budget=[self.budget, 9.0][self.calls - 1])  # off the grid, then an error
"""


@pytest.fixture
def custom(tmp_path, monkeypatch):
    (tmp_path / "mine.py").write_text(PLUGIN)
    monkeypatch.syspath_prepend(tmp_path)
    yield {
        "actions": {"policies": ["fixed", "oldest"], "custom_policies": {"oldest": "mine:oldest"}},
        "schedule": {"episode_seeds": [5, 6], "decisions": 3},
        "comparators": [{"name": "spy", "supervisor": "mine:Spy", "params": {"budget": 0.6}}],
    }
    sys.modules.pop("mine", None)


def test_no_hidden_context_or_unchosen_outcome_reaches_a_users_supervisor(custom, tmp_path):
    summary, numbers = play(small_contract("study", **custom), tmp_path / "out"), set()
    for text in sys.modules["mine"].SEEN:
        json.loads(text, parse_float=lambda x: numbers.add(float(x)), parse_int=lambda x: numbers.add(int(x)))
    runs = events(tmp_path / "out", "run", "spy")
    revealed = {run["metrics"]["predicted_bler"] for run in runs if run["decision"] < 2}
    adapter = verify(Location.of(tmp_path / "out")).adapter
    stored = [(slot, adapter.files.table(slot)) for episode in adapter.slots for slot in episode]
    blers = {outcome.metrics.predicted_bler for _, table in stored for outcome in table.outcomes}
    hidden = {
        x for slot, table in stored for x in (slot.hidden.path_gain_db, slot.seeds.channel, table.csi_quality.nmse)
    }
    assert numbers & blers == revealed
    assert not numbers & hidden
    assert [run["action"]["power_budget"] for run in runs] == [0.6, 1.4, 1.4] * 2, "its memory is reset each episode"
    assert summary.arms[1].failure_classes == {"invalid_value": 2, "provider_error": 2}


def test_a_custom_policys_docstring_describes_it_to_the_model(custom, tmp_path):
    play(small_contract("study", **custom), tmp_path / "out")
    request = events(tmp_path / "out", "decision", "agent")[0]["attempt"]["request"]
    assert "- `oldest`: Water-filling on the oldest snapshot.\n" in request["messages"][0]["content"]


@pytest.mark.slow
def test_verify_and_replay_run_no_code_that_the_user_has_not_named(custom, tmp_path, prefect_server):
    play(small_contract("study", **custom), tmp_path / "out")
    (tmp_path / "mine.py").write_text(PLUGIN + "\nopen('imported', 'w').close()")
    ranpilot("campaign", "verify", "out", cwd=tmp_path)
    assert "--policy mine:oldest" in ranpilot("campaign", "replay", "out", cwd=tmp_path, status=2).stderr
    assert not (tmp_path / "imported").exists()
    assert ranpilot_json("campaign", "replay", "out", "--policy", "mine:oldest", cwd=tmp_path, env=prefect_server.env)[
        "passed"
    ]


def test_a_second_model_needs_no_simulation_and_compare_ranks_the_models(study, tmp_path, monkeypatch):
    play(small_contract(), tmp_path / "unpaired")
    monkeypatch.setattr("ranpilot.link.simulation.simulate", lambda *args, **options: pytest.fail("it simulated"))
    play(small_contract("study", **SMALL), tmp_path / "second", ModelSettings(model="seeded"))
    found = invoke_json("campaign", "compare", study[0], tmp_path / "second", "--report", tmp_path / "page.html")
    assert [(arm["name"], arm["fallback_rate"]) for arm in found["arms"]] == [("always-fail", 1), ("seeded", 0)]
    assert found["comparisons"][0]["power_difference"]["low"] > 0
    assert "Models compared on study" in (tmp_path / "page.html").read_text()
    assert "contracts differ" in invoke("campaign", "compare", study[0], tmp_path / "unpaired", status=2).stderr
    with pytest.raises(InputError, match="different campaigns"):
        compare([verify(Location.of(study[0]))] * 2)
