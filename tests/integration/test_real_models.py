"""SmolLM2-135M-Instruct through each provider. It tests the plumbing; it is far too small to supervise well."""

import gzip
import json
import sys

import pytest

from ranpilot.agent.messages import Message, Request
from ranpilot.agent.registry import create_provider
from ranpilot.agent.runtime import Budget, ask
from ranpilot.agent.settings import ModelSettings
from ranpilot.errors import InputError
from support.campaigns import events, write_contract
from support.commands import free_port, ranpilot, ranpilot_json
from support.model_server import VALID
from support.servers import SMOL, SMOL_REVISION

pytestmark = pytest.mark.slow


def patient_tutorial(folder):
    """The tutorial, with a deadline that a machine busy with other tests also meets."""
    return write_contract(folder / "tutorial.yaml", limits={"decision_timeout_s": 300})


def assert_model_answered_and_replays(folder, env):
    attempts = [event["attempt"] for event in events(folder, "decision", "agent")]
    assert len(attempts) == 4
    assert all(item["reply"] and item["cost"]["prompt_tokens"] > 300 for item in attempts), attempts
    assert ranpilot_json("campaign", "replay", folder, "--out", f"{folder}-replay", env=env)["passed"]
    return json.loads((folder / "provider.json").read_text())["identity"]


def test_ollama_natively_and_through_v1(ollama, prefect_server, tmp_path):
    with ollama() as url:
        for provider, base_url in [("ollama", url), ("openai_compatible", f"{url}/v1")]:
            flags = ["--provider", provider, "--base-url", base_url, "--model", "smol"]
            ranpilot(
                "campaign",
                "run",
                patient_tutorial(tmp_path),
                *flags,
                "--out",
                tmp_path / provider,
                env=prefect_server.env,
            )
    for provider in ("ollama", "openai_compatible"):
        assert len(assert_model_answered_and_replays(tmp_path / provider, prefect_server.env)["revision"]) == 64
    pairs = zip(*(events(tmp_path / "ollama", kind, "agent") for kind in ("decision", "run")), strict=True)
    accepted = [(decision, run) for decision, run in pairs if not decision["fell_back"]]
    assert accepted
    assert all(json.loads(decision["attempt"]["reply"]["text"]) == run["action"] for decision, run in accepted)


def test_transformers_in_process(smol_folder, prefect_server, tmp_path):
    pytest.importorskip("transformers")
    flags = ["--provider", "transformers", "--model", SMOL, "--model-revision", SMOL_REVISION]
    env = prefect_server.env | {"OMP_NUM_THREADS": "1"}
    ranpilot("campaign", "run", patient_tutorial(tmp_path), *flags, "--out", tmp_path / "out", env=env)
    assert assert_model_answered_and_replays(tmp_path / "out", prefect_server.env)["revision"] == SMOL_REVISION


def test_a_late_generation_quarantines_transformers(smol_folder, tmp_path):
    pytest.importorskip("transformers")
    settings = ModelSettings(provider="transformers", model=SMOL, model_revision=SMOL_REVISION)
    provider = create_provider(settings)
    provider.check()
    request = Request([Message(role="user", content="Tell a long story.")], max_output_tokens=4)
    attempts = [ask(provider, request, Budget(seconds, 1), str).attempt for seconds in (120, 1e-3, 120)]
    assert [item.failure_class for item in attempts] == ["token_limit", "timeout", "quarantined"]
    assert attempts[2].cost.model_calls == 0
    with pytest.raises(InputError, match="cannot load"):
        create_provider(settings.replace(model=str(tmp_path))).check()


def test_an_unreachable_model_stops_the_campaign_before_it_starts(tmp_path):
    flags = ["--provider", "ollama", "--model", "m", "--base-url", f"http://127.0.0.1:{free_port()}"]
    result = ranpilot("campaign", "run", *flags, cwd=tmp_path, status=2)
    assert "start the server" in result.stderr
    assert not result.stdout
    assert not list(tmp_path.iterdir())


SAVE_BLOCK = """
import os, sys
from ranpilot.blocks.model_endpoint import ModelEndpoint
settings = {"provider": "openai_compatible", "model": "m", "base_url": sys.argv[1]}
ModelEndpoint(settings=settings, api_key=os.environ["RANPILOT_AGENT_KEY"]).save("planted")
"""


@pytest.mark.parametrize("source", ["variable", "block"])
def test_a_planted_key_is_nowhere_even_when_the_server_echoes_it(model_server, prefect_server, tmp_path, source):
    key = model_server.key = f"sk-planted-{source}-7f3a9c1d"
    escaped = "".join(f"\\u{ord(char):04x}" for char in key)
    echoes = [
        lambda x: x.send(500, f"bad key {key}", X_Echo=key),
        lambda x: x.answer(VALID, text=f"your key is {key}"),
        lambda x: x.answer(f'{{"policy": "{escaped}", "power_budget": 1.4}}'),
        lambda x: x.answer(VALID, tool=key),
    ]
    model_server.behaviour = lambda x: echoes[len(model_server.requests) - 1](x)
    env = prefect_server.env | {"RANPILOT_HOME": str(tmp_path / "home"), "OPENAI_LOG": "debug"}
    if source == "block":
        save = [sys.executable, "-c", SAVE_BLOCK]
        ranpilot(f"{model_server.url}/v1", command=save, env=env | {"RANPILOT_AGENT_KEY": key})
        flags = ["--model-block", "planted"]
    else:
        flags, env = [*model_server.flags, "--api-key-env", "RANPILOT_AGENT_KEY"], env | {"RANPILOT_AGENT_KEY": key}
    result = ranpilot("campaign", "run", write_contract(tmp_path / "c.yaml"), *flags, cwd=tmp_path, env=env)

    assert {headers["Authorization"] for headers in model_server.headers_seen} == {f"Bearer {key}"}
    artifacts = prefect_server.artifacts(prefect_server.last_flow_run())
    assert r"http\_error\: 1" in artifacts["campaign-costs"]
    assert "unknown_tool: 1" in result.stdout
    stored = [path for root in (tmp_path, prefect_server.home) for path in root.rglob("*") if path.is_file()]
    assert {"prefect.db", "events.jsonl"} <= {path.name for path in stored}
    contents = [gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes() for path in stored]
    for content in [*contents, result.stdout.encode(), result.stderr.encode()]:
        assert key.encode() not in content
        assert b"u0073" not in content
