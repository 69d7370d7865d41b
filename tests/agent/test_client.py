import threading

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ranpilot.agent.attempts import FAILURE_STATUS, Budget
from ranpilot.agent.client import ModelClient
from ranpilot.agent.errors import CallError, OutageError
from ranpilot.agent.judge import single_call
from ranpilot.agent.messages import Reply, Request
from ranpilot.agent.providers.scripted import ScriptedProvider
from ranpilot.agent.settings import ModelSettings
from ranpilot.link.outcomes import Action
from support.campaigns import allocator, small_contract

TOOL = allocator(small_contract())
BARE = '{"policy": "fixed", "power_budget": 1}'
NAMED = f'{{"name": "configure_allocator", "arguments": {BARE}}}'
REQUEST = Request(messages=[], max_output_tokens=5)


def read_action(reply):
    return TOOL.parse(single_call(reply, [TOOL.spec()])[1])


@pytest.mark.parametrize(
    "text",
    [
        BARE,
        NAMED,
        f"```json\n{BARE}\n```",
        f"<think>hm</think>\n<tool_call>\n{NAMED}\n</tool_call>",
        f'{{"tool": "configure_allocator", "parameters": {BARE}}}',
    ],
)
def test_common_wrappers_are_unwrapped_only_for_providers_without_a_tool_channel(text):
    assert read_action(Reply(text=text, calls_in_text=True)) == Action(policy="fixed", power_budget=1.0)
    with pytest.raises(CallError, match="does not call"):
        read_action(Reply(text=text))


@pytest.mark.parametrize(
    ("text", "failure_class"),
    [
        (f"<tool_call>{NAMED}</tool_call>" * 2, "multiple_calls"),
        (BARE + BARE, "malformed_json"),
        (NAMED.replace("configure_allocator", "other"), "unknown_tool"),
        (NAMED.replace('"policy"', '"policy": "x", "policy"'), "duplicate_key"),
        (NAMED[:-1] + ', "power": [1, 2]}', "extra_key"),
        (f"Sure! {BARE}", "no_call"),
    ],
)
def test_unwrapping_loosens_no_check(text, failure_class):
    with pytest.raises(CallError) as caught:
        read_action(Reply(text=text, calls_in_text=True))
    assert caught.value.failure_class == failure_class


@given(st.integers(0, len(NAMED)), st.integers(0, 6), st.text('{}[]",:.019eE-\\ufixed', max_size=6))
def test_a_damaged_call_is_on_the_grid_or_a_classified_failure(position, cut, inserted):
    try:
        action = read_action(Reply(text=NAMED[:position] + inserted + NAMED[position + cut :], calls_in_text=True))
    except CallError as error:
        assert FAILURE_STATUS[error.failure_class] == "invalid"
    else:
        assert action in small_contract().actions.grid()


def test_the_call_budget_stops_further_requests():
    budget = Budget(seconds=30, model_calls=2)
    outcomes = [
        ModelClient(ScriptedProvider(ModelSettings())).ask("test", REQUEST, budget, lambda reply: reply.text)
        for _ in range(3)
    ]
    assert [item.attempt.failure_class for item in outcomes] == [None, None, "call_budget"]
    assert [item.attempt.cost.model_calls for item in outcomes] == [1, 1, 0]


def test_the_deadline_holds_against_a_provider_that_ignores_it_and_spans_calls():
    release = threading.Event()

    class Stuck(ScriptedProvider):
        def complete(self, request, timeout_s):
            release.wait()

    budget = Budget(seconds=0.1, model_calls=5)
    attempts = [ModelClient(Stuck(ModelSettings())).ask("test", REQUEST, budget, str).attempt for _ in range(2)]
    release.set()
    assert [(item.status, item.cost.model_calls) for item in attempts] == [("timed_out", 1), ("timed_out", 0)]


def test_a_crashing_provider_is_a_server_error():
    class Broken(ScriptedProvider):
        def complete(self, request, timeout_s):
            raise MemoryError("no room")

    client = ModelClient(Broken(ModelSettings()))
    client.health.add_controls([REQUEST.replace(turn=1)])
    with pytest.raises(OutageError, match="MemoryError: no room"):
        client.ask("test", REQUEST, Budget(30, 1), str)
    client = ModelClient(Broken(ModelSettings(on_server_error="fall_back")))
    attempt = client.ask("test", REQUEST, Budget(30, 1), str).attempt
    assert (attempt.status, attempt.detail) == ("server_error", "MemoryError: no room")
