import json
import sys

import gymnasium
import pytest
from gymnasium.utils.env_checker import check_env

import ranpilot
from ranpilot.plugins import providing
from ranpilot.worlds.objects import with_objects
from support.battery import EXAMPLES, battery_contract
from support.campaigns import contract_data, events, play, write_contract
from support.commands import finish, start


@pytest.fixture(scope="module")
def link():
    return gymnasium.make("ranpilot/Link-v0", contract=contract_data("study"), seeds=range(700_001, 700_005))


@pytest.mark.filterwarnings("error")
def test_the_link_passes_gymnasiums_checker(link):
    check_env(link.unwrapped)


def test_the_reward_is_the_stated_lagrangian_and_an_episode_has_the_contracts_length(link):
    link.reset(seed=0)
    for decision in range(8):
        _, reward, terminated, truncated, info = link.step(decision)
        assert info["power_budget"] == link.unwrapped.actions[decision].arguments["power_budget"]
        threshold = contract_data("study")["objective"]["constraint"]["threshold"]
        excess = info["predicted_bler"] - threshold
        assert reward == pytest.approx(-info["power_budget"] - link.unwrapped.price * excess)
        assert (terminated, truncated) == (False, decision == 7)


def test_scored_seeds_are_refused_for_training():
    with pytest.raises(ranpilot.InputError, match="none of the contract's episode_seeds"):
        ranpilot.make_env(contract_data(), seeds=[95101])


def test_a_policy_scores_in_a_campaign_what_it_earns_in_the_environment(battery, tmp_path):
    def policy(features):
        return 1 if features[0] < 0.25 else 2

    contract = battery_contract(comparators=[], schedule={"decisions": 24})
    env = ranpilot.make_env(contract)
    data, objects = with_objects(contract, {}, {"trained": env.as_agent(policy)})
    with providing(objects):
        play(data, tmp_path)
    features, total, ended = env.reset(options={"episode_seed": 1})[0], 0.0, False
    while not ended:
        features, reward, ended, _, _ = env.step(policy(features))
        total += reward
    runs = [run for run in events(tmp_path, "run", "trained") if run["episode"] == 0]
    assert -total == pytest.approx(sum(run["metrics"]["cost"] for run in runs))
    assert len({run["action"]["arguments"]["mode"] for run in runs}) == 2


def test_a_world_without_features_speaks_json_and_has_its_queries(battery):
    world = type(
        "Plain", (), {name: vars(battery.Battery)[name] for name in ("__init__", "reset", "observe", "tools", "step")}
    )
    env = ranpilot.make_env(battery_contract(), world=world)
    check_env(env, skip_render_check=True)
    assert json.loads(env.reset(options={"episode_seed": 5})[0])["hour"] == 0
    answer, reward, *_ = env.step('{"tool": "forecast", "arguments": {"hours": 2}}')
    assert (json.loads(answer), reward) == (list(world().reset(5).prices[1:3]), 0)
    for _ in range(battery_contract()["limits"]["tool_calls"] - 2):
        assert list(json.loads(env.step("charge it")[0])) == ["error"]
    observation, reward, _, _, info = env.step("charge it")
    assert (json.loads(observation)["hour"], info["grid_kwh"], "error" in info) == (1, 2.0, True)


@pytest.mark.slow
def test_the_example_learner_beats_the_best_constant_action(prefect_server, tmp_path):
    pytest.importorskip("stable_baselines3")
    # On the study's own seeds it ends so near the limit that a processor's rounding could decide.
    schedule = {"episode_seeds": {"first": 110001, "count": 32}}
    arguments = [EXAMPLES / "train_agent.py", "out", write_contract(tmp_path / "c.yaml", "study", schedule=schedule)]
    finish(start(*arguments, command=[sys.executable], cwd=tmp_path, env=prefect_server.env))
    arms = ranpilot.read_campaign(tmp_path / "out").arms.set_index("name")
    assert arms.feasible["agent"]
    assert arms.mean_power_budget["agent"] < 0.95 * arms.mean_power_budget["best_constant"]
