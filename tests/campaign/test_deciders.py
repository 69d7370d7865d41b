"""A user's own agent as the arm under test."""

import threading

import pytest

import ranpilot
from ranpilot.agent.settings import ModelSettings
from ranpilot.errors import StorageError
from ranpilot.plugins import providing
from ranpilot.worlds.objects import named_agents
from support.battery import battery_contract, forecast_then_charge
from support.campaigns import events, fill_disk_after, play, run_metrics, small_contract

pytestmark = pytest.mark.usefixtures("battery")


def enter(agent, folder, model=None, contract=None, **limits):
    paths, objects = named_agents({"mine": agent})
    with providing(objects):
        settings = (model or ModelSettings()).replace(agent=paths["mine"])
        return play(contract or battery_contract(comparators=[], limits=limits), folder, settings).arms[0]


def test_an_agent_plays_the_link(tmp_path):
    arm = enter(lambda seen: ranpilot.Action(policy="fixed", power_budget=0.6), tmp_path, contract=small_contract())
    assert (arm.mean_power_budget, arm.fallbacks) == (0.6, 0)
    assert ranpilot.read_campaign(tmp_path).model.identity.model == "mine"


def test_its_queries_and_model_calls_are_in_the_evidence(model_server, tmp_path):
    def agent(observation, toolkit):
        advice = toolkit.ask(f"The prices are {toolkit.query('forecast', hours=1)}. What now?")
        return toolkit.action("set_battery", mode=advice)

    model_server.trial_behaviour = forecast_then_charge
    model_server.behaviour = lambda exchange: exchange.answer(text="charge")
    arm = enter(agent, tmp_path, model_server.settings())
    campaign = ranpilot.read_campaign(tmp_path)
    assert (arm.fallbacks, arm.model_calls, len(campaign.calls), len(campaign.queries)) == (0, 6, 6, 6)
    assert {run["action"]["arguments"]["mode"] for run in events(tmp_path, "run")} == {"charge"}


@pytest.mark.parametrize(
    ("agent", "failure_class"),
    [
        (lambda observation: 1 / 0, "agent_error"),
        (lambda observation: "charge", "invalid_value"),
        (lambda observation, toolkit: toolkit.action("set_battery", mode="explode"), "invalid_value"),
        (lambda observation, toolkit: [toolkit.query("forecast", hours=1) for _ in range(9)], "call_budget"),
        (lambda observation, toolkit: toolkit.ask("Anyone there?"), "call_budget"),
    ],
)
def test_a_failure_takes_the_fallback_and_is_classified(tmp_path, agent, failure_class):
    assert enter(agent, tmp_path).failure_classes == {failure_class: 6}
    ranpilot.read_campaign(tmp_path)


def test_an_agent_that_hangs_misses_its_deadline(tmp_path):
    release = threading.Event()
    arm = enter(lambda observation: release.wait(), tmp_path, decision_timeout_s=0.05)
    release.set()
    assert arm.failure_classes == {"timeout": 2, "quarantined": 4}


class Remembering:
    def __init__(self):
        self.prices = []

    def decide(self, observation, toolkit):
        self.prices += toolkit.query("forecast", hours=1)
        return toolkit.action("set_battery", mode=["charge", "idle", "discharge"][len(self.prices) - 1])


def test_its_memory_is_restored_when_a_campaign_is_continued(tmp_path, monkeypatch):
    enter(Remembering, tmp_path / "whole")
    with monkeypatch.context() as patch, pytest.raises((StorageError, OSError)):
        fill_disk_after(patch, 8)
        enter(Remembering, tmp_path / "broken")
    assert enter(Remembering, tmp_path / "broken").fallbacks == 0
    assert run_metrics(tmp_path / "broken") == run_metrics(tmp_path / "whole")
