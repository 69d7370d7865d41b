"""A model with tools and a memory."""

import json

import pytest

import ranpilot
from ranpilot.errors import VerificationError
from ranpilot.storage.location import Location
from ranpilot.worlds.registry import verify
from support.battery import battery_contract, call, forecast_then_charge
from support.campaigns import events, play, reseal

pytestmark = pytest.mark.usefixtures("battery")


def contract(**limits):
    return battery_contract(comparators=[], limits=limits, schedule={"episode_seeds": [1]})


@pytest.fixture
def server(model_server):
    model_server.imitate(forecast_then_charge)
    return model_server


@pytest.mark.parametrize("form", ["tool", "json_schema"])
def test_every_call_and_answer_is_in_the_evidence(server, battery, tmp_path, form):
    agent = play(contract(), tmp_path, server.settings(call=form)).arms[0]
    assert (agent.fallbacks, agent.model_calls, len(server.requests)) == (0, 6, 6)
    campaign, prices = ranpilot.read_campaign(tmp_path), battery.Battery().reset(1).prices
    assert list(map(json.loads, campaign.queries.answer)) == [list(prices[hour + 1 : hour + 3]) for hour in range(3)]
    assert len(campaign.calls) == 6
    assert campaign.queries.answer[2] in json.loads(server.requests[-1])["messages"][-1]["content"]
    stored = [event["observation"]["stored_kwh"] for event in events(tmp_path, "decision")]
    assert stored == [0, 1.8, 3.6]


@pytest.mark.parametrize(("memory", "lengths"), [(True, [1, 3, 5, 7, 9, 11]), (False, [1, 3] * 3)])
def test_a_memory_lasts_for_one_episode(server, tmp_path, memory, lengths):
    play(contract(memory=memory) | {"schedule": {"episode_seeds": [1, 2], "decisions": 3}}, tmp_path, server.settings())
    assert [len(json.loads(request)["messages"]) for request in server.requests] == lengths * 2
    verify(Location.of(tmp_path))


def test_a_model_that_only_queries_takes_the_fallback_within_its_budget(server, tmp_path):
    server.behaviour = lambda exchange: call(exchange, "forecast", hours=1)
    agent = play(contract(model_calls=4, tool_calls=4), tmp_path, server.settings()).arms[0]
    assert (agent.fallbacks, agent.model_calls) == (3, 12)
    assert {run["action"]["arguments"]["mode"] for run in events(tmp_path, "run")} == {"idle"}
    verify(Location.of(tmp_path))


def test_an_invalid_call_is_explained_and_may_be_corrected(server, tmp_path):
    def corrects_itself(exchange):
        was_told = "was refused" in exchange.body["messages"][-1]["content"]
        call(exchange, "set_battery", mode="charge" if was_told else "explode")

    server.behaviour = corrects_itself
    agent = play(contract(), tmp_path, server.settings()).arms[0]
    assert (agent.fallbacks, agent.model_calls) == (0, 6)
    assert b"explode" in server.requests[1]
    verify(Location.of(tmp_path))


@pytest.mark.parametrize(
    "forge",
    [
        lambda decision: decision["queries"].clear(),
        lambda decision: decision["earlier_attempts"].clear(),
        lambda decision: decision["queries"][0]["arguments"].update(hours=5),
        lambda decision: decision["queries"][0].update(answer="[9]"),
    ],
)
def test_a_hidden_or_altered_call_fails_verification(server, tmp_path, forge):
    play(contract(), tmp_path, server.settings())
    reseal(tmp_path, lambda found: forge(found[1]))
    with pytest.raises(VerificationError, match="agent-e0-d0"):
        verify(Location.of(tmp_path))
