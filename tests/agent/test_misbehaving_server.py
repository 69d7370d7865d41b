"""With `on_server_error=fall_back`, whatever a server does, a decision ends in time, after one request."""

import gzip

import pytest

from ranpilot.storage.location import Location
from ranpilot.worlds.registry import verify
from support.campaigns import events, play, small_contract
from support.model_server import VALID


def budget(text):
    return lambda x: x.answer(f'{{"policy": "fixed", "power_budget": {text}}}')


CASES = {
    "hang": (lambda x: x.hang(), "timeout"),
    "trickle": (lambda x: x.trickle(), "timeout"),
    "429": (lambda x: x.send(429, "slow down", Retry_After=0), "rate_limited"),
    "error in a 200": (lambda x: x.send(200, '{"error": {"message": "upstream"}}'), "http_error"),
    "500": (lambda x: x.send(500, "oops"), "http_error"),
    "redirect": (lambda x: x.send(307, "", Location=x.path), "redirect"),
    "huge": (lambda x: x.send(200, b" " * 30_000_000), "oversized_reply"),
    "huge error": (lambda x: x.send(500, b" " * 30_000_000), "oversized_reply"),
    "gzip bomb": (lambda x: x.send(200, gzip.compress(bytes(10**7)), Content_Encoding="gzip"), "malformed_reply"),
    "dropped": (lambda x: None, "connection"),
    "html": (lambda x: x.send(200, "<html>Sign in</html>", Content_Type="text/html"), "malformed_reply"),
    "other json": (lambda x: x.send(200, '{"choices": [], "message": 3}'), "malformed_reply"),
    "deep json": (lambda x: x.send(200, "[" * 200_000), "malformed_reply"),
    "null content": (lambda x: x.answer(), "no_call"),
    "prose": (lambda x: x.answer(text=f"I would pick {VALID} \ud800"), "no_call"),
    "two calls": (lambda x: x.answer(VALID, VALID), "multiple_calls"),
    "other tool": (lambda x: x.answer(VALID, tool="set_power"), "unknown_tool"),
    "duplicate key": (budget('0.4, "power_budget": 1.4'), "duplicate_key"),
    "extra key": (budget('1.4, "why": "safe"'), "extra_key"),
    "missing key": (lambda x: x.answer('{"policy": "fixed"}'), "missing_key"),
    "unknown policy": (lambda x: x.answer('{"policy": "oracle", "power_budget": 1.4}'), "invalid_value"),
    "string": (budget('"1.4"'), "invalid_value"),
    "boolean": (budget("true"), "invalid_value"),
    "off grid": (budget("1.3"), "invalid_value"),
    "nan": (budget("NaN"), "malformed_json"),
    "vector": (budget("[1.4, 1.4]"), "invalid_value"),
    "cut off": (lambda x: x.answer(VALID, finish="length"), "token_limit"),
}


def one_decision(timeout_s):
    schedule = {"episode_seeds": [1], "decisions": 1}
    return small_contract(schedule=schedule, comparators=[], limits={"decision_timeout_s": timeout_s})


@pytest.mark.parametrize("provider", ["openai_compatible", "ollama"])
@pytest.mark.parametrize("case", CASES)
def test_misbehaviour_takes_the_fallback(model_server, tmp_path, provider, case):
    model_server.behaviour, failure_class = CASES[case]
    timeout_s = 1.0 if failure_class == "timeout" else 20.0
    summary = play(one_decision(timeout_s), tmp_path, model_server.settings(provider, on_server_error="fall_back"))
    (decision,) = events(tmp_path, "decision")
    assert decision["effective_action"] == {"policy": "fixed", "power_budget": 1.4}
    assert summary.arms[0].failure_classes == {failure_class: 1}
    assert len(model_server.requests) == 1
    assert decision["attempt"]["cost"]["latency_s"] <= timeout_s + 1
    assert summary.arms[0].completion_tokens == (12 if decision["attempt"]["reply"] else None)
    verify(Location.of(tmp_path))


@pytest.mark.parametrize("provider", ["openai_compatible", "ollama"])
def test_a_slow_reply_costs_only_its_own_decision(model_server, tmp_path, provider):
    model_server.behaviour = lambda x: x.hang() if len(model_server.requests) == 1 else x.answer(VALID)
    contract = small_contract(comparators=[], limits={"decision_timeout_s": 2.0})
    agent = play(contract, tmp_path, model_server.settings(provider)).arms[0]
    assert [run["action"]["power_budget"] for run in events(tmp_path, "run")] == [1.4, 1.0, 1.0, 1.0]
    assert (agent.timeouts, agent.model_calls, agent.tool_calls, agent.prompt_tokens) == (1, 4, 3, 270)
