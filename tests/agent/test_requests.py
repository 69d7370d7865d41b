"""What leaves this process, and what is checked before anything does."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import SecretStr

from ranpilot.agent.client import create_provider
from ranpilot.agent.connection import connect
from ranpilot.agent.settings import ModelSettings
from ranpilot.agent.trial import ModelTask
from ranpilot.errors import InputError
from ranpilot.records import parse
from ranpilot.urls import redact
from ranpilot.worlds.link.observation import Observation
from support.campaigns import allocator, client_of, events, play, small_contract
from support.commands import free_port
from support.hosted import Hosted

PROVIDERS = pytest.mark.parametrize("provider", ["openai_compatible", "ollama"])
CONTRACT = small_contract(comparators=[])


@PROVIDERS
def test_a_server_receives_the_prompt_the_tool_and_the_observation_alone(model_server, tmp_path, provider):
    for name in ("first", "second"):
        play(CONTRACT, tmp_path / name, model_server.settings(provider), prompt="Decide: {{observation}}")
    assert model_server.requests[:4] == model_server.requests[4:]
    body, tool = json.loads(model_server.requests[1]), allocator(CONTRACT).spec()
    (message,) = body.pop("messages")
    shown = json.loads(message["content"].removeprefix("Decide: ").partition("\n\nTool: ")[0])
    recorded = events(tmp_path / "first", "decision")[1]["observation"]
    assert set(shown) == set(Observation.model_fields) - {"timestamp", "available_after_run", "notices", "advice"}
    assert shown["observed_csi"] == pytest.approx(recorded["observed_csi"], rel=1e-3)
    expected = {
        "openai_compatible": {
            "tools": [{"type": "function", "function": tool.plain()}],
            "tool_choice": "required",
            "parallel_tool_calls": False,
            "max_tokens": 160,
            "temperature": 0,
            "seed": 0,
        },
        "ollama": {
            "format": tool.parameters,
            "options": {"num_predict": 160, "num_ctx": 8192, "seed": 0, "temperature": 0},
            "keep_alive": "30m",
            **dict.fromkeys(["stream", "think", "truncate"], False),
        },
    }
    assert body == {"model": "m"} | expected[provider]


@PROVIDERS
def test_nothing_ambient_is_sent_or_followed(model_server, tmp_path, monkeypatch, provider):
    for name in ("AZURE_OPENAI_AD_TOKEN", "OPENAI_API_KEY", "OPENAI_ADMIN_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID"):
        monkeypatch.setenv(name, "ambient")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Team: ambient\nAuthorization: Bearer ambient")
    for name in ("OPENAI_BASE_URL", "HTTP_PROXY", "ALL_PROXY"):
        monkeypatch.setenv(name, f"http://127.0.0.1:{free_port()}")
    assert play(CONTRACT, tmp_path, model_server.settings(provider)).arms[0].fallbacks == 0
    names = {name.lower() for headers in model_server.headers_seen for name in headers}
    assert names - {"x-stainless-raw-response"} == {
        "host",
        "accept",
        "accept-encoding",
        "content-type",
        "content-length",
        "user-agent",
    }


@PROVIDERS
def test_the_proxy_variables_apply_to_a_host_that_is_not_loopback(model_server, tmp_path, monkeypatch, provider):
    monkeypatch.setenv("HTTP_PROXY", model_server.url)
    root = "http://models.invalid"
    model_server.chat_paths = (f"{root}/api/chat", f"{root}/v1/chat/completions")

    def behave(exchange):
        exchange.path = exchange.path.removeprefix(root)
        exchange.pass_trial()

    model_server.imitate(behave)
    settings = model_server.settings(provider, base_url=root if provider == "ollama" else f"{root}/v1")
    assert play(CONTRACT, tmp_path, settings).arms[0].fallbacks == 0


def test_calls_share_their_connections(model_server, tmp_path):
    model_server.protocol = "HTTP/1.1"
    play(CONTRACT, tmp_path, model_server.settings())
    assert (len(model_server.requests), model_server.connections) == (4, 2), "one for /v1, one for Ollama's own API"


DATED = "/openai/deployments/mine/chat/completions?api-version=2024-10-21"


@pytest.mark.parametrize(
    ("url", "options", "path", "header"),
    [
        (DATED, {}, DATED, ("api-key", "secret")),
        ("/openai/deployments/mine?api-version=2024-10-21", {}, DATED, ("api-key", "secret")),
        ("/", {"api_version": "2024-10-21"}, DATED, ("api-key", "secret")),
        ("/openai/v1/", {}, "/openai/v1/chat/completions", ("authorization", "Bearer secret")),
    ],
)
def test_azure_s_two_apis(model_server, tmp_path, monkeypatch, url, options, path, header):
    monkeypatch.setenv("RANPILOT_AGENT_KEY", "secret")
    monkeypatch.setenv("AZURE_OPENAI_AD_TOKEN", "ambient")
    model_server.chat_paths = (path,)
    model_server.imitate(Hosted(models=("mine",)))
    settings = model_server.settings(
        base_url=model_server.url + url, model="mine", api_key_env="RANPILOT_AGENT_KEY", **options
    )
    assert play(CONTRACT, tmp_path, settings).arms[0].fallbacks == 0
    sent = {(name.lower(), value) for headers in model_server.headers_seen for name, value in headers.items()}
    assert {item for item in sent if item[0] in ("api-key", "authorization")} == {header}


def test_server_quirks_are_settings(model_server, tmp_path):
    settings = model_server.settings(
        token_limit_field="max_completion_tokens", send_temperature=False, thinking_switch="chat_template_kwargs"
    )
    play(CONTRACT, tmp_path, settings)
    body = json.loads(model_server.requests[0])
    assert (body["max_completion_tokens"], body["chat_template_kwargs"]) == (160, {"enable_thinking": False})
    assert not {"max_tokens", "temperature"} & set(body)


@PROVIDERS
def test_the_check_names_what_is_wrong(model_server, monkeypatch, provider):
    def check(**changes):
        client = client_of(model_server.settings(provider, **changes))
        client.provider.check()
        return connect(client, ModelTask([allocator(CONTRACT).spec()], 160, 30, CONTRACT.limits), 1, 1, []).identity

    assert check().revision == "abc123"
    with pytest.raises(InputError, match="start the server"):
        check(base_url=f"http://127.0.0.1:{free_port()}")
    with pytest.raises(InputError, match="check the URL"):
        check(base_url=f"{model_server.url}/wrong")
    with pytest.raises(InputError, match="has no model 'other'"):
        check(model="other")
    with pytest.raises(InputError, match="RANPILOT_AGENT_KEY is not set"):
        check(api_key_env="RANPILOT_AGENT_KEY")
    model_server.key = "right"
    with pytest.raises(InputError, match="--api-key-env"):
        check()
    monkeypatch.setenv("RANPILOT_AGENT_KEY", "wrong-key")
    with pytest.raises(InputError, match="check the key") as caught:
        check(api_key_env="RANPILOT_AGENT_KEY")
    assert "wrong-key" not in str(caught.value)
    assert not model_server.requests


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"base_url": "http://user:hunter2@localhost/v1"}, "must not hold credentials"),
        ({"base_url": "http://localhost/v1?key=hunter2"}, "must not hold credentials"),
        ({"base_url": "localhost:8001"}, "must look like"),
        ({"base_url": None}, "add --base-url"),
        ({"api_key_env": "OPENAI_API_KEY"}, "RANPILOT_AGENT_"),
        ({"api_key_env": "hunter2"}, "not the key"),
        ({"provider": "scripted"}, "provider scripted does not use it"),
        ({"provider": "transformers", "base_url": None, "model_revision": "main"}, "40 or 64 hex"),
    ],
)
def test_unsafe_settings_are_refused_without_quoting_them(changes, message):
    valid = {"provider": "openai_compatible", "model": "m", "base_url": "http://localhost/v1"}
    with pytest.raises(InputError, match=message) as caught:
        parse(ModelSettings, valid | changes, "flags")
    assert "hunter2" not in str(caught.value)


def test_a_key_never_goes_over_plain_http_beyond_loopback():
    settings = ModelSettings(provider="ollama", model="m", base_url="http://models.invalid")
    with pytest.raises(InputError, match="unencrypted"):
        create_provider(settings, SecretStr("key"))


@given(st.text(st.characters(min_codepoint=33, max_codepoint=126), min_size=12, max_size=40))
def test_redaction_sees_through_json_escapes(key):
    escaped = "".join(f"\\u{ord(char):04X}" for char in key)
    for spelling in (key, json.dumps(key)[1:-1], escaped, json.dumps(escaped)[1:-1]):
        assert redact(f"( {spelling} )", SecretStr(key)).replace("\\", "") == "( [redacted] )"
