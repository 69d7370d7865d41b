import json
import random

import pytest

from ranpilot.troubleshoot.options import iou
from ranpilot.troubleshoot.ranker.prior import Candidate, Prior
from ranpilot.troubleshoot.review.agent import AgentLimits, Case, offers_a_choice, refusal, review
from ranpilot.troubleshoot.review.reviewer import GIVE_UP_AFTER
from support.campaigns import client_of
from support.scenarios import review_all, reviewing, scored, simulated


def make_prior(prediction, *options):
    candidates = [
        Candidate(id=f"C{n}", label=label, action=action, score=score, evidence={})
        for n, (label, action, score) in enumerate(options, 1)
    ]
    return Prior(
        prediction=prediction, reason="", top_templates={}, symptoms={}, options=candidates, ambiguity_groups=[]
    )


PRIOR = make_prior(
    ["C1"],
    ("Lift the tilt of 1_1 by 3 degrees", "tilt_up", 0.45),
    ("Lift the tilt of 2_1 by 3 degrees", "tilt_up", 0.35),
    ("Lift the tilt of 3_1 by 3 degrees", "tilt_up", 0.01),
    ("Check test server", "server", 0.44),
)


def call(exchange):
    exchange.answer("{}", tool="run_trained_ml_model")


def say(text):
    return lambda exchange: exchange.answer(text=text)


def final(ids, **changes):
    return say(json.dumps({"final_answer": ids, "used_tool": True, "reason": "Because."} | changes))


@pytest.mark.parametrize("provider", ["openai_compatible", "ollama"])
@pytest.mark.parametrize(
    ("steps", "prediction", "fallback_reason", "failures"),
    [
        ([call, final("C1")], "C1", None, []),
        ([call, final("C2")], "C2", None, []),
        ([call, final("C3")], "C1", "not_close", []),
        ([call, final("C4")], "C1", "action_changed", []),
        ([say("C2"), call, final("C2")], "C2", None, ["no_call"]),
        ([say("C2")] * 4, "C1", "no_call", ["no_call"] * 4),
        ([call, say("I pick C2"), final("C2")], "C2", None, ["malformed_json"]),
        (
            [call, final("C9"), final("C1|C2"), final("C2", extra=1)],
            "C1",
            "extra_key",
            ["unknown_option", "wrong_count", "extra_key"],
        ),
        ([call, final("C2", used_tool=False), final("C2")], "C2", None, ["invalid_value"]),
        ([call, call, final("C2")], "C2", None, ["duplicate_call"]),
        ([call, call, call], "C1", "tool_call_limit", ["duplicate_call"] * 2),
        (
            [lambda x: x.answer("{}", "{}", "{}", tool="run_trained_ml_model")],
            "C1",
            "tool_call_limit",
            ["multiple_calls"],
        ),
        ([lambda x: x.answer("{}", tool="get_answer"), call, final("C1")], "C1", None, ["unknown_tool"]),
        ([call, lambda x: x.answer(text="{", finish="length"), final("C1")], "C1", None, ["token_limit"]),
        ([call, lambda x: x.send(500, "")], "C1", "http_error", ["http_error"]),
        ([call, lambda x: x.trickle()], "C1", "timeout", ["timeout"]),
    ],
)
def test_every_guard(model_server, provider, steps, prediction, fallback_reason, failures):
    model_server.behaviour = lambda exchange: steps[len(model_server.requests) - 1](exchange)
    limits = AgentLimits(deadline_s=1.5 if fallback_reason == "timeout" else 60)
    found = review(
        client_of(model_server.settings(provider, on_server_error="fall_back")), Case("one", "Why?", PRIOR), limits
    )
    assert (found.prediction, found.fallback_reason) == ([prediction], fallback_reason)
    assert [item.failure_class for item in found.attempts if item.failure_class] == failures
    assert len(found.attempts) == len(model_server.requests) == len(steps)
    assert (found.reason is None) == (fallback_reason is not None)


def test_the_model_has_a_choice_only_where_another_answer_would_be_taken():
    assert [offers_a_choice(PRIOR, margin) for margin in (0.05, 0.2)] == [False, True]


def test_one_change_cannot_be_chosen_at_two_amounts():
    raise_a3 = [
        (f"Increase A3 Offset for {cell} by {db} dB", "inc_a3", 0.6)
        for cell, db in [("1_1", 2), ("2_1", 2), ("1_1", 4)]
    ]
    prior = make_prior(["C1", "C2"], *raise_a3)
    assert refusal(prior, ["C1", "C3"], 0.2) == "same_change_twice"
    assert refusal(prior, ["C2", "C3"], 0.2) is None


@pytest.fixture(scope="module")
def cases():
    entries = simulated(300, "2")
    return [(item.prior, set(entry["answer"].split("|"))) for item, entry in zip(scored(entries), entries, strict=True)]


def actions(prior, ids):
    return sorted(option.action for option in prior.options if option.id in ids)


def worst_allowed(output):
    """A liar that knows the guard: it swaps in every close alternative."""
    return {(others or [chosen])[-1] for chosen, others in output["close_alternatives"].items()}


def at_random(output):
    rng = random.Random(json.dumps(output))
    return rng.sample([option["id"] for option in output["options"]], len(output["prediction"]))


@pytest.mark.parametrize("choose", [worst_allowed, at_random])
def test_a_bad_model_changes_no_kind_of_action_and_costs_little(model_server, cases, choose):
    model_server.behaviour, provider, lost = reviewing(choose), client_of(model_server.settings("ollama")), 0
    for prior, answer in cases:
        found = review(provider, Case("one", "Why?", prior), AgentLimits())
        assert actions(prior, found.prediction) == actions(prior, prior.prediction)
        lost += iou(set(prior.prediction), answer) - iou(set(found.prediction), answer)
    assert lost / len(cases) <= 0.02


def test_a_model_that_knows_the_answer_mends_a_close_call(model_server):
    """Two PDCCH options that the data cannot tell apart, since neither cell is in the table."""
    entry = next(entry for entry in simulated(60, "1") if entry["context"]["faults"] == ["pdcch"])
    twins = [option for option in entry["task"]["options"] if "SYM" in option["label"]]
    for number, option in enumerate(twins):
        option["label"] = f"Modify PdcchOccupiedSymbolNum to 2SYM for 5_{number}"
    prior = scored([entry])[0].prior
    (truth,) = {option["id"] for option in twins} - set(prior.prediction)
    model_server.behaviour = reviewing(lambda output: [truth])
    assert review(client_of(model_server.settings()), Case("one", "Why?", prior), AgentLimits()).prediction == [truth]


def test_a_stalled_model_is_given_up_on(model_server, tmp_path):
    model_server.behaviour, cases = lambda exchange: exchange.hang(), [Case(str(n), "Why?", PRIOR) for n in range(20)]
    reviewer, reviews = review_all(model_server.settings(), cases, tmp_path, deadline_s=0.5)
    assert [item.prediction for item in reviews.values()] == [["C1"]] * GIVE_UP_AFTER
    assert "missed its deadline" in reviewer.failure
