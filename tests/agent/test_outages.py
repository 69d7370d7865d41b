"""Outages and gateways' errors: each ends rightly, and is charged to the right party."""

import json
import random

import pytest

from ranpilot import OutageError
from ranpilot.agent.blame import MIN_TRIES
from ranpilot.storage.location import Location
from ranpilot.troubleshoot.review.agent import Case
from ranpilot.worlds.registry import verify
from support.campaigns import events, play, small_contract
from support.commands import free_port
from support.hosted import TOKEN_LIMIT_REACHED, TOOL_USE_FAILED, Hosted
from support.scenarios import review_all, scored, simulated

pytestmark = pytest.mark.usefixtures("quick_retries")
CONTRACT = small_contract(comparators=[], schedule={"episode_seeds": [1, 2, 3, 4], "decisions": 2})
WORKING = Hosted()


def error(status, body="", **headers):
    return lambda exchange: exchange.send(status, body if isinstance(body, str) else json.dumps(body), **headers)


def completion(**choice):
    return error(200, {"choices": [{"message": {"role": "assistant", "content": ""}} | choice]})


MAY_PASS = {
    **{str(status): error(status, "Try later") for status in (408, 409, 429, 500, 502, 503, 504, 529)},
    "lost connection": lambda exchange: None,
    "told to retry": error(400, "Try later", x_should_retry="true"),
    "error in a 200": error(200, {"error": {"code": 502, "message": "upstream"}}),
    "error as the finish reason": completion(finish_reason="error"),
    "empty 200": error(200),
    "no choices": error(200, {"choices": []}),
    "empty completion": completion(finish_reason="stop"),
}
WILL_NOT_PASS = {
    "no quota": error(429, {"error": {"code": "insufficient_quota", "message": "Their words"}}),
    "payment required": error(402, "Their words"),
    "no credit in a 200": error(200, {"error": {"code": 402, "message": "Their words"}}),
    "no credit as a 400": error(400, "Their words"),
    "revoked key": error(401, "Their words"),
    "forbidden": error(403, "Their words"),
    "model removed": error(404, "Their words"),
    "told not to retry": error(500, "Their words", x_should_retry="false"),
    "a day's wait": error(429, "Their words", Retry_After=86400),
}


def failing(server, behaviour, when):
    server.imitate(lambda exchange: behaviour(exchange) if when(exchange) else WORKING(exchange))


@pytest.fixture(scope="module")
def cases():
    return [Case(str(number), f"Question {number}", item.prior) for number, item in enumerate(scored(simulated(4)))]


@pytest.mark.parametrize("name", MAY_PASS)
def test_an_error_that_passes_costs_the_model_nothing(model_server, tmp_path, cases, name):
    failing(model_server, MAY_PASS[name], lambda x: not x.is_trial and 3 <= len(model_server.requests) <= 14)
    agent = play(CONTRACT, tmp_path / "out", model_server.settings()).arms[0]
    assert (agent.fallbacks, agent.model_calls) == (0, 8)
    assert agent.retries == len(events(tmp_path / "out", "decision")[2]["attempt"]["retries"]) > 3
    verify(Location.of(tmp_path / "out"))

    model_server.requests.clear()
    reviewer, reviews = review_all(model_server.settings(), cases, tmp_path / "cache")
    assert (reviewer.failure, [item.fallback_reason for item in reviews.values()]) == (None, [None] * 4)


@pytest.mark.parametrize("concurrency", [1, 4])
@pytest.mark.parametrize("name", [*WILL_NOT_PASS, "stays down"])
def test_a_server_that_cannot_be_used_stops_the_campaign_and_it_continues(model_server, tmp_path, name, concurrency):
    answered = []

    def is_spent(exchange):
        is_over = len(answered) >= 3
        if not (is_over or exchange.is_trial):
            answered.append(exchange.raw)
        return is_over

    failing(model_server, WILL_NOT_PASS.get(name, error(503, "Their words")), is_spent)
    settings = model_server.settings(max_wait_s=0.3, concurrency=concurrency)
    for _ in range(2):
        with pytest.raises(OutageError, match="Their words"):
            play(CONTRACT, tmp_path, settings)
    assert not (tmp_path / "manifest.json").exists()

    model_server.requests.clear()
    model_server.imitate(WORKING)
    assert play(CONTRACT, tmp_path, settings).arms[0].fallbacks == 0
    assert len(model_server.requests) == 8 - len(answered)
    verify(Location.of(tmp_path))


@pytest.mark.parametrize("name", [*WILL_NOT_PASS, "stays down"])
def test_a_server_that_cannot_be_used_ends_the_reviews_and_they_continue(model_server, tmp_path, cases, name):
    failing(model_server, WILL_NOT_PASS.get(name, error(503, "Their words")), lambda x: len(model_server.requests) > 3)
    reviewer, reviews = review_all(model_server.settings(max_wait_s=0.3), cases, tmp_path)
    assert ("Their words" in reviewer.failure, list(reviews)) == (True, ["0"])
    model_server.requests.clear()
    model_server.imitate(WORKING)
    assert len(review_all(model_server.settings(), cases, tmp_path)[1]) == 4
    assert len(model_server.requests) == 8 - 3


def test_real_requests_that_all_fail_are_an_outage_even_if_the_trial_passes(model_server, tmp_path):
    failing(model_server, error(400, "context too long"), lambda exchange: not exchange.is_trial)
    with pytest.raises(OutageError, match="context too long"):
        play(CONTRACT, tmp_path, model_server.settings())
    assert not list(tmp_path.glob("segments/*a00*"))


def test_a_campaign_that_is_continued_waits_for_a_server_that_is_not_listening(model_server, tmp_path):
    failing(model_server, error(402), lambda exchange: len(model_server.requests) > 1)
    with pytest.raises(OutageError):
        play(CONTRACT, tmp_path, model_server.settings())
    with pytest.raises(OutageError, match="answered nothing"):
        play(CONTRACT, tmp_path, model_server.settings(base_url=f"http://127.0.0.1:{free_port()}/v1", max_wait_s=0.2))


@pytest.mark.parametrize("concurrency", [1, 4])
@pytest.mark.parametrize("episode", [0, 3])
@pytest.mark.parametrize(("status", "tries"), [(500, MIN_TRIES), (503, MIN_TRIES), (400, 1), (403, 1)])
def test_a_request_that_fails_while_others_succeed_takes_the_fallback(
    model_server, tmp_path, status, tries, episode, concurrency
):
    marker = f'episode\\": {episode}, \\"decision\\": 0'.encode()
    failing(model_server, error(status, "Not this one"), lambda exchange: marker in exchange.raw)
    agent = play(CONTRACT, tmp_path, model_server.settings(concurrency=concurrency)).arms[0]
    (decision,) = (item for item in events(tmp_path, "decision") if item["fell_back"])
    assert (decision["episode"], agent.server_errors, len(decision["attempt"]["retries"]) + 1) == (episode, 1, tries)
    verify(Location.of(tmp_path))


def test_one_review_that_fails_keeps_its_prior_and_stops_no_other(model_server, tmp_path, cases):
    failing(model_server, error(500), lambda exchange: b"Question 0" in exchange.raw)
    reviewer, reviews = review_all(model_server.settings(), cases, tmp_path)
    assert (reviewer.failure, [item.fallback_reason for item in reviews.values()]) == (
        None,
        ["http_error", *[None] * 3],
    )


@pytest.mark.parametrize("fails", ["every other", "two of three", "half, at random"])
def test_a_server_that_fails_at_times_causes_no_fallback(model_server, tmp_path, fails):
    rng, count = random.Random(1), lambda: len(model_server.requests)
    when = {"every other": lambda: count() % 2, "two of three": lambda: count() % 3}.get(
        fails, lambda: rng.random() < 0.5
    )
    failing(model_server, error(500), lambda exchange: not exchange.is_trial and when())
    contract = small_contract(comparators=[], schedule={"episode_seeds": [1, 2, 3, 4], "decisions": 8})
    assert play(contract, tmp_path, model_server.settings()).arms[0].fallbacks == 0


@pytest.mark.parametrize(
    ("behaviour", "status", "failure_class"),
    [
        (error(400, TOOL_USE_FAILED), "invalid", "rejected_output"),
        (error(400, TOKEN_LIMIT_REACHED), "truncated", "token_limit"),
        (completion(finish_reason="content_filter"), "invalid", "no_call"),
    ],
)
def test_an_error_about_the_model_s_output_is_the_model_s(model_server, tmp_path, behaviour, status, failure_class):
    model_server.behaviour = behaviour
    agent = play(CONTRACT, tmp_path, model_server.settings()).arms[0]
    assert (agent.failure_classes, len(model_server.requests), agent.got_no_reply) == ({failure_class: 8}, 8, False)
    assert {row.status for row in verify(Location.of(tmp_path)).rows} == {status}
