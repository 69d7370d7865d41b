"""The tickets themselves, their limits, and what an agent can learn of them."""

import json
import re
from datetime import date
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from hypothesis import given
from hypothesis import strategies as st

import ranpilot
from ranpilot.city.changes import present_value
from ranpilot.drivetest.change_rows import SETTINGS
from ranpilot.worlds.network import comparators
from ranpilot.worlds.network.conversation import load_tickets
from ranpilot.worlds.network.drawing import KINDS, draw_ticket
from ranpilot.worlds.network.meaning import Restrictions
from ranpilot.worlds.network.store import told_to
from ranpilot.worlds.network.wording import messages_for, wordings
from ranpilot.worlds.network.world import NetworkWorld, PreparedTicket
from ranpilot.worlds.session import Session
from support.tickets import SEEDS, conversation


@pytest.fixture(scope="module")
def adapter():
    return load_tickets("tickets-quick")


def session_on(adapter, ticket, calls=8):
    prepared = PreparedTicket(ticket)
    return Session(adapter, NetworkWorld(adapter.contract.tickets, 8, lambda seed: prepared), ticket.seed, calls)


def net_gain(adapter, seed, supervisor):
    session = Session(adapter, adapter.world(), seed, 8)
    turns = [session.call(call.tool, call.arguments) for call, _ in adapter.store.calls(seed, supervisor)]
    assert not any(turn.error for turn in turns)
    return turns[-1].metrics["net_gain_pct"]


@pytest.mark.parametrize(("kind", "seed"), SEEDS.items())
def test_each_kind_can_be_won_with_the_agents_own_calls(adapter, kind, seed):
    ticket = adapter.store.prepared(seed).ticket
    informed, oracle = (net_gain(adapter, seed, name) for name in ("informed", "oracle"))
    assert (ticket.kind, oracle, net_gain(adapter, seed, "nothing")) == (kind, ticket.oracle_gain_pct, 0)
    assert (informed, oracle) == (0, 0) if kind == "healthy" else 0 < informed <= oracle + 1


def test_a_fifth_of_the_tickets_are_healthy_and_a_seed_always_gives_the_same_one(adapter):
    assert KINDS.count("healthy") / len(KINDS) == 0.2
    assert draw_ticket(1, adapter.contract.tickets) == adapter.store.prepared(1).ticket


@pytest.mark.parametrize("seed", SEEDS.values())
def test_informed_is_told_only_what_the_words_say(adapter, seed):
    ticket = adapter.store.prepared(seed).ticket
    text = " ".join(message.text for message in ticket.messages)
    (meaning,) = told_to("informed", ticket).values()

    def values(data):
        parts = data.values() if isinstance(data, dict) else data
        return [v for part in parts for v in (values(part) if isinstance(part, dict | list) else [part])]

    for value in values(meaning):
        if isinstance(value, float):
            assert f"{value:.10g}" in text
        elif isinstance(value, str) and value.startswith("2026"):
            assert value in text or f"{date.fromisoformat(value).day} March" in text
        elif isinstance(value, str):
            assert value.partition("_d")[0].replace("a3_", "A3 ") in text
    assert "worlds.network.ticket" not in Path(comparators.__file__).read_text()


def test_no_scoring_sentence_is_used_for_training(adapter):
    assert all(not set(lists["training"]) & set(lists["scoring"]) for lists in wordings().values())
    meaning = adapter.store.prepared(25).ticket.meaning.replace(restrictions=Restrictions(tower_visits=False))
    for seed in range(40):
        desk = messages_for(meaning, ["a", "b"], np.random.default_rng(seed), is_training=True)[0].text
        assert any(sentence in desk for sentence in wordings()["no_visits"]["training"])
        assert not any(sentence in desk for sentence in wordings()["stale_visits"]["training"])


def test_no_hidden_value_reaches_an_answer(adapter):
    """Without its measurements, a ticket with a wiring fault cannot be told from the same one with no fault."""
    ticket = adapter.store.prepared(SEEDS["wrong_table"]).ticket
    sound = ticket.replace(fault=None, truth="", truth_cells=[], kind="healthy", oracle_actions=[], oracle_gain_pct=0.0)
    cell, other = ticket.truth_cells[0], next(item.cell for item in ticket.meaning.log)
    calls = [
        ("cells", {"near": cell}),
        ("whatif", {"without": [cell]}),
        ("apply", {"changes": [{"cell": cell, "parameter": "tilt_deg", "value": 40}]}),
        ("apply", {"changes": [{"cell": cell, "parameter": "azimuth_deg", "value": 1e6}]}),
        ("apply", {"add_neighbors": [{"cell": cell, "neighbor": other}]}),
        ("revert", {"cell": cell, "parameter": "tilt_deg"}),
        ("drive", {}),
    ]
    seen = []
    for session in (session_on(adapter, item) for item in (ticket, sound)):
        seen.append([(session.call(*call), session.observation, [t.spec() for t in session.tools]) for call in calls])
    assert seen[0] == seen[1]

    # With them, the answers are those that an engineer gets from the exported files, so nothing else goes in.
    marked = ticket.replace(truth="SECRET", oracle_gain_pct=987654.0)
    session = session_on(adapter, marked)
    turns = [session.call(name, {}) for name in ("drive", "cells", "counters", "problems", "plan")]
    assert not re.search(
        f"SECRET|987654|{ticket.network_seed}|{ticket.city}|wrong_table", f"{turns}{session.observation}"
    )


def hostile_calls(names):
    cell, value = st.sampled_from([*names, "x" * 300, ""]), st.floats(-400, 400) | st.integers(0, 22) | st.just(1e308)
    change = st.fixed_dictionaries({"cell": cell, "parameter": st.sampled_from([*SETTINGS, "is_on"]), "value": value})
    relation = st.fixed_dictionaries({"cell": cell, "neighbor": cell})
    return st.one_of(
        st.tuples(st.just("apply"), st.fixed_dictionaries({"changes": st.lists(change, max_size=5)})),
        st.tuples(st.just("apply"), st.fixed_dictionaries({"add_neighbors": st.lists(relation, max_size=5)})),
        st.tuples(st.just("revert"), st.fixed_dictionaries({"cell": cell, "parameter": st.sampled_from(SETTINGS)})),
        st.tuples(st.just("visit"), st.fixed_dictionaries({"site": cell.map(lambda name: name[:4])})),
        st.sampled_from([("drive", {}), ("drive", {"days": 9}), ("reset", {})]),
    )


@given(st.data())
def test_a_hostile_model_cannot_pass_a_budget_or_a_limit(adapter, data):
    start = adapter.world().reset(1).work.network
    session, calls = Session(adapter, adapter.world(), 1, 8), 0
    while not session.is_over:
        turn, calls = session.call(*data.draw(hostile_calls([cell.name for cell in start.cells[:4]]))), calls + 1
        work = session._state.work
        assert min(work.left.values()) >= 0
        assert len(work.standing_changes()) <= 4
        for number, cell in enumerate(work.network.cells):
            old, new = (
                {name: present_value(item, number, name) for name in SETTINGS} for item in (start, work.network)
            )
            assert min(old["power_dbm"], cell.max_power_dbm - 6) <= new["power_dbm"] <= cell.max_power_dbm
            assert 0 <= new["tilt_deg"] <= max(14, old["tilt_deg"])
            assert abs((new["azimuth_deg"] - old["azimuth_deg"] + 180) % 360 - 180) <= 30.05
    assert calls <= 64
    assert (turn.metrics["gain_pct"], turn.metrics["changes"]) == (0, 0), "what is not confirmed by close is undone"


def test_breaking_a_restriction_is_allowed_but_gains_nothing(adapter):
    ticket = adapter.store.prepared(SEEDS["wrong_table"]).ticket
    site = ticket.truth_cells[0].partition("_")[0]
    for rules in (
        Restrictions(frozen_site=site),
        Restrictions(tower_visits=False),
        Restrictions(power_capped_site=site),
    ):
        session = session_on(adapter, ticket.replace(meaning=ticket.meaning.replace(restrictions=rules)))
        assert session.call("visit", {"site": site}).error is None
        score, is_broken = session.call("close", {}).metrics, rules.power_capped_site is None
        assert score["gain_pct"] > 7
        assert score["broken_restrictions"] == is_broken
        assert score["net_gain_pct"] == pytest.approx(-2 if is_broken else score["gain_pct"] - 2, abs=1e-3)


def test_a_wrong_argument_says_how_to_mend_it():
    ticket, _ = conversation("healthy")
    for call, advice in {
        ("whatif", '{"without": ["1001"]}'): "call `drive` first",
        ("cells", '{"near": "1001_9"}'): "did you mean",
        ("cells", '{"page": 9}'): "the last is",
        ("counters", '{"time": "Monday"}'): "give one from '2026-03-02 10:00'",
        ("apply", '{"changes": [{"cell": "1001_1", "parameter": "power_dbm", "value": 0}]}'): "can be 15 to 21",
    }.items():
        text, is_error = ticket.call(call[0], json.loads(call[1]))
        assert (is_error, advice in text) == (True, True), text


def test_the_environment_passes_gymnasiums_checker_and_keeps_to_training_seeds():
    env = gymnasium.make("ranpilot/Network-v0", seeds=[700_006]).unwrapped
    check_env(env, skip_render_check=True)
    env.reset(seed=0)
    repair = load_tickets("tickets").store.prepared(700_006).ticket
    rewards = [env.step(action.model_dump_json())[1] for action in repair.oracle_actions]
    assert sum(rewards) == rewards[-1] == repair.oracle_gain_pct
    with pytest.raises(ranpilot.InputError, match="training wordings"):
        ranpilot.make_env("tickets", seeds=[500])
