"""Each quirk of hosted and thinking models, with no setting but the address, in a campaign and in troubleshooting."""

import json

import pytest

from ranpilot.agent.form import Form
from ranpilot.errors import InputError
from ranpilot.storage.location import Location
from ranpilot.troubleshoot.review.agent import Case
from ranpilot.worlds.registry import verify
from support.campaigns import events, play, small_contract
from support.hosted import THINKING_TOKENS, THOUGHTS, Hosted
from support.scenarios import review_all, scored, simulated

CONTRACT = small_contract(comparators=[])
ALLOWANCE = {"reasoning_tokens": 8192, "reasoning_timeout_s": 300.0}
STRICT = ("chat_template_kwargs", "reasoning_effort")
MOST_TRIAL_CALLS = 18
"""As docs/models.md states."""
V1, NATIVE = "openai_compatible", "ollama"
SERVERS = {
    "no quirk": (V1, {}, {}),
    "refuses a temperature": (V1, {"refuses": ("temperature",)}, {"send_temperature": False}),
    "refuses max_tokens": (V1, {"refuses": ("max_tokens",)}, {"token_limit_field": "max_completion_tokens"}),
    "refuses all that is optional": (
        V1,
        {"refuses": ("seed", "parallel_tool_calls", *STRICT)},
        {"seed": None, "forbid_parallel_calls": False},
    ),
    "always reasons, out of sight": (
        V1,
        {"refuses": ("max_tokens", "temperature", *STRICT), "thinks": True, "shows_thoughts": "usage"},
        {"token_limit_field": "max_completion_tokens", "send_temperature": False, **ALLOWANCE},
    ),
    "takes tools only with no reasoning": (
        V1,
        {
            "refuses": ("max_tokens", "chat_template_kwargs"),
            "thinks": True,
            "switch": "reasoning_effort",
            "needs_thinking_off_for": ("tools", "temperature"),
        },
        {"token_limit_field": "max_completion_tokens", "thinking_switch": "reasoning_effort"},
    ),
    "thinks unless the template is told": (
        V1,
        {"thinks": True, "switch": "chat_template_kwargs", "shows_thoughts": "reasoning"},
        {"thinking_switch": "chat_template_kwargs"},
    ),
    "thinks whatever it is told": (V1, {"thinks": True}, ALLOWANCE),
    "thinks and shows no sign": (V1, {"thinks": True, "shows_thoughts": None}, ALLOWANCE),
    "thinks in its text": (V1, {"thinks": True, "shows_thoughts": "tags"}, ALLOWANCE),
    "thinks in its text with no opening tag": (V1, {"thinks": True, "shows_thoughts": "closing tag"}, ALLOWANCE),
    "thinks in a short context": (V1, {"thinks": True, "context_tokens": 4096}, ALLOWANCE | {"reasoning_tokens": 2048}),
    "signs its calls": (V1, {"thinks": True, "shows_thoughts": "total", "signs_calls": True}, ALLOWANCE),
    "refuses a numeric enum": (V1, {"refuses_numeric_enums": True}, {"plain_schema": True}),
    "cannot force a tool": (V1, {"forces_tools": False}, {"call": "json_schema"}),
    "has no tools": (V1, {"takes_tools_at_all": False}, {"call": "json_schema"}),
    "enforces nothing": (V1, {"forces_tools": False, "refuses": ("response_format",)}, {}),
    "wants its tools listed throughout": (V1, {"needs_tools_listed": True}, {}),
    "takes a call but not its result": (V1, {"takes_tool_results": False}, {}),
    "reports prose as an error": (
        V1,
        {"forces_tools": False, "rejects_prose": True, "refuses": ("response_format",)},
        {},
    ),
    "reports the token limit as an error": (
        V1,
        {"thinks": True, "shows_thoughts": "usage", "token_limit_is_400": True},
        ALLOWANCE,
    ),
    "native, thinks unless told": (
        NATIVE,
        {"thinks": True, "switch": "think"},
        {"call": "json_schema", "thinking_switch": "think"},
    ),
    "native, thinks whatever it is told": (
        NATIVE,
        {"thinks": True, "shows_thoughts": "thinking"},
        {"call": "json_schema", **ALLOWANCE},
    ),
    "native, ignores the format with thinking off": (
        NATIVE,
        {"thinks": True, "switch": "think", "shows_thoughts": "thinking", "ignores_schema": "with thinking off"},
        {"call": "json_schema", **ALLOWANCE},
    ),
}


@pytest.mark.parametrize("name", SERVERS)
def test_a_campaign_finds_the_form_and_records_it(model_server, tmp_path, name):
    provider, quirks, form = SERVERS[name]
    model_server.imitate(Hosted(**quirks))
    agent = play(CONTRACT, tmp_path, model_server.settings(provider)).arms[0]
    assert (agent.fallbacks, agent.model_calls, len(model_server.requests)) == (0, 4, 4)
    found = verify(Location.of(tmp_path)).header.provider
    assert found.form == Form(**{"seed": 0} | form)
    assert found.trial_calls == len(model_server.trials) <= (MOST_TRIAL_CALLS if quirks else 1)


@pytest.fixture(scope="module")
def case():
    return Case("one", "Why?", scored(simulated(1))[0].prior)


@pytest.mark.parametrize("name", SERVERS)
def test_troubleshooting_gets_its_review(model_server, tmp_path, case, name):
    provider, quirks, _ = SERVERS[name]
    model_server.imitate(Hosted(**quirks))
    reviewer, reviews = review_all(model_server.settings(provider), [case], tmp_path)
    review = reviews["one"]
    assert reviewer.connection.trial_calls == len(model_server.trials) <= MOST_TRIAL_CALLS
    assert (review.fallback_reason, review.reason, len(model_server.requests)) == (None, "I agree.", 2)


def test_a_list_of_models_that_fails_stops_nothing(model_server, tmp_path):
    model_server.lists_models = False
    assert play(CONTRACT, tmp_path, model_server.settings()).arms[0].fallbacks == 0


def test_an_unlisted_name_is_taken_only_where_the_server_answers_to_it(model_server, tmp_path):
    with pytest.raises(InputError, match="has no model 'alias'"):
        play(CONTRACT, tmp_path, model_server.settings(model="alias"))
    model_server.imitate(Hosted())
    assert play(CONTRACT, tmp_path, model_server.settings(model="alias")).arms[0].fallbacks == 0


def test_reasoning_is_kept_and_its_time_and_tokens_are_beside_the_answers(model_server, tmp_path):
    model_server.imitate(Hosted(thinks=True, latency_s=0.2))
    limits = {"decision_timeout_s": 0.05, "reasoning_tokens": 1000, "reasoning_timeout_s": 30.0}
    agent = play(small_contract(comparators=[], limits=limits), tmp_path, model_server.settings()).arms[0]
    assert (agent.fallbacks, agent.completion_tokens) == (0, 4 * (THINKING_TOKENS + 20))
    assert json.loads(model_server.requests[0])["max_tokens"] == 1160
    assert events(tmp_path, "decision")[0]["attempt"]["reply"]["reasoning"] == THOUGHTS
    verify(Location.of(tmp_path))


@pytest.mark.parametrize("limits", [{"reasoning_tokens": 500}, {"output_tokens": 10}])
def test_neither_limit_can_be_exceeded(model_server, tmp_path, limits):
    model_server.imitate(Hosted(thinks=True, shows_thoughts="usage"))
    agent = play(small_contract(comparators=[], limits=limits), tmp_path, model_server.settings()).arms[0]
    assert agent.failure_classes == {"token_limit": 4}


def test_settings_override_the_trial(model_server, tmp_path):
    model_server.imitate(Hosted(thinks=True, switch="reasoning_effort"))
    pinned = {"call": "json_schema", "token_limit_field": "max_completion_tokens", "send_temperature": False}
    play(CONTRACT, tmp_path / "pinned", model_server.settings(**pinned, thinking_switch="none", seed=7))
    assert verify(Location.of(tmp_path / "pinned")).header.provider.form == Form(**pinned, **ALLOWANCE, seed=7)
    assert [json.loads(body)["seed"] for body in model_server.requests] == [7, 8, 9, 10], "sampled replies differ"
    model_server.imitate(Hosted(refuses=("temperature",)))
    with pytest.raises(InputError, match="Unsupported parameter: 'temperature'"):
        play(CONTRACT, tmp_path / "refused", model_server.settings(send_temperature=True))


@pytest.mark.parametrize("name", ["no quirk", "always reasons, out of sight", "cannot force a tool"])
def test_passing_errors_at_any_point_of_the_trial_leave_the_same_form(model_server, tmp_path, quick_retries, name):
    _, quirks, form = SERVERS[name]
    hosted = Hosted(**quirks)
    for first in range(1, MOST_TRIAL_CALLS, 2):
        model_server.trials.clear()
        failing = range(first, first + 6)
        model_server.imitate(
            lambda x, failing=failing: (
                x.send(502, "") if x.is_trial and len(model_server.trials) in failing else hosted(x)
            )
        )
        play(CONTRACT, tmp_path / str(first), model_server.settings())
        assert verify(Location.of(tmp_path / str(first))).header.provider.form == Form(**{"seed": 0} | form)


def test_a_500_for_one_form_alone_is_a_refusal(model_server, tmp_path, quick_retries):
    model_server.imitate(Hosted(takes_tools_at_all=False, refusal_status=500))
    assert play(CONTRACT, tmp_path, model_server.settings()).arms[0].fallbacks == 0
    assert verify(Location.of(tmp_path)).header.provider.form.call == "json_schema"


def test_a_model_that_never_answers_validly_is_run_and_judged(model_server, tmp_path):
    model_server.imitate(lambda exchange: exchange.answer(text="Hello."))
    assert play(CONTRACT, tmp_path, model_server.settings()).arms[0].failure_classes == {"no_call": 4}


def test_a_server_that_refuses_everything_is_quoted_without_the_key(model_server, tmp_path, monkeypatch, case):
    monkeypatch.setenv("RANPILOT_AGENT_KEY", "sk-secret")
    model_server.imitate(lambda exchange: exchange.send(400, "no credit left on sk-secret"))
    settings = model_server.settings(api_key_env="RANPILOT_AGENT_KEY")
    with pytest.raises(InputError, match=r"HTTP 400: no credit left on \[redacted\]"):
        play(CONTRACT, tmp_path / "out", settings)
    assert not (tmp_path / "out").exists()
    assert "no credit left on [redacted]" in review_all(settings, [case], tmp_path)[0].failure


def test_the_worst_trial_ends_within_60_calls(model_server, tmp_path, case):
    def behave(exchange):
        is_refused = {"tools", "response_format", "seed", "temperature", "max_tokens"} & set(exchange.body)
        return exchange.send(400, "no") if is_refused else exchange.answer(text="<think>Hm.</think>Hello.")

    model_server.imitate(behave)
    assert 40 < review_all(model_server.settings(), [case], tmp_path)[0].connection.trial_calls <= 60
