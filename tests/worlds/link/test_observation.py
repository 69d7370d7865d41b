import json

import pytest

from ranpilot.campaign.dialogue import DecisionDialogue
from ranpilot.campaign.evidence.events import Position
from ranpilot.link.outcomes import Action
from ranpilot.storage.workspace import Workspace
from ranpilot.worlds.link.adapter import LinkAdapter
from ranpilot.worlds.link.slots import plan_slots
from ranpilot.worlds.link.world import LinkWorld
from ranpilot.worlds.loading import load_prompt
from support.campaigns import events, play, small_contract, tables_of


@pytest.fixture(scope="module")
def tables():
    contract = small_contract(schedule={"episode_seeds": [1], "decisions": 3})
    return [table for _, table in tables_of(contract, plan_slots(contract)[0])]


def observed_bytes(contract, tables):
    """Every observation of the first episode and its request, with these outcomes."""
    adapter, seen = LinkAdapter(contract), []
    world = LinkWorld(contract, adapter.slots, lambda slot: tables[slot.decision])
    state, prompt = world.reset(contract.schedule.episode_seeds[0]), load_prompt(None, Workspace(), adapter)
    for decision in range(contract.schedule.decisions):
        observation = world.observe(state)
        dialogue = DecisionDialogue(adapter, prompt, Position("agent", 0, decision), observation, world.tools(state))
        seen.append(observation.model_dump_json() + repr(dialogue.first_request()))
        state, _ = world.step(state, Action(policy="fixed", power_budget=0.8))
    return seen


def test_seeds_hidden_truth_and_the_coming_outcome_change_no_byte(tables):
    baseline = observed_bytes(small_contract(), tables[:2])
    others = [
        small_contract(schedule={"episode_seeds": [7, 8]}),
        small_contract(contexts={"hidden": {"path_gain_std_db": 6.0}}),
        small_contract(link={"delay_spread_s": 3e-7, "tdl_model": "A"}),
    ]
    for contract in others:
        assert observed_bytes(contract, tables[:2]) == baseline
    assert observed_bytes(small_contract(), [tables[0], tables[2]]) == baseline
    assert observed_bytes(small_contract(), [tables[2], tables[1]])[1] != baseline[1]


def test_unchosen_outcomes_change_no_byte(tables):
    first = tables[0]
    spoiled = [
        item if (item.action.policy, item.action.power_budget) == ("fixed", 0.8) else other
        for item, other in zip(first.outcomes, tables[2].outcomes, strict=True)
    ]
    changed = first.replace(outcomes=spoiled, csi_quality=tables[2].csi_quality)
    assert observed_bytes(small_contract(), [changed, tables[1]]) == observed_bytes(small_contract(), tables[:2])


def test_the_allowlist_the_window_and_the_reset(tmp_path):
    contract = small_contract(schedule={"decisions": 4}, observation={"history_window": 2})
    play(contract, tmp_path)
    seen = [event["observation"] for event in events(tmp_path, "decision", "rule")]
    assert [len(item["history"]) for item in seen] == [0, 1, 2, 2] * 2
    assert [item["observed_csi"] is None for item in seen] == [True, False, False, False] * 2
    assert seen[3]["available_after_run"] == "rule-e0-d2"
    assert set(seen[3]) == {
        "timestamp",
        "episode",
        "decision",
        "available_after_run",
        "next_run",
        "history",
        "observed_csi",
        "notices",
        "advice",
    }
    secrets = [95101, *(seed for slot in plan_slots(contract)[0] for seed in slot.seeds.plain().values())]
    numbers = []
    json.loads(json.dumps(seen), parse_int=lambda text: numbers.append(int(text)))
    assert not set(secrets) & set(numbers)
