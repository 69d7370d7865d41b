"""SmolLM2-135M-Instruct through each provider. It tests the plumbing; it is far too small to supervise well."""

import gzip
import json
import sys
from pathlib import Path

import pytest

from ranpilot.agent.attempts import Budget
from ranpilot.agent.client import ModelClient, create_provider
from ranpilot.agent.form import Form
from ranpilot.agent.messages import Message, Request
from ranpilot.agent.settings import ModelSettings
from ranpilot.errors import InputError
from ranpilot.troubleshoot.review.agent import ANSWER_SCHEMA
from support.campaigns import events, write_contract
from support.commands import finish, free_port, ranpilot, ranpilot_json, start, wait_until
from support.model_server import VALID
from support.servers import SMOL, SMOL_REVISION, kill_group

pytestmark = pytest.mark.slow


def patient_tutorial(folder):
    """The tutorial, with a deadline that a machine busy with other tests also meets."""
    return write_contract(folder / "tutorial.yaml", limits={"decision_timeout_s": 300})


def assert_all_accepted_and_replays(folder, env):
    decisions, runs = (events(folder, kind, "agent") for kind in ("decision", "run"))
    attempts = [event["attempt"] for event in decisions]
    assert [item["status"] for item in attempts] == ["accepted"] * 4, attempts
    assert all(item["cost"]["prompt_tokens"] > 300 for item in attempts)
    assert [json.loads(item["reply"]["text"]) for item in attempts] == [run["action"] for run in runs]
    assert ranpilot_json("campaign", "replay", folder, "--out", f"{folder}-replay", env=env)["passed"]
    return json.loads((folder / "provider.json").read_text())["identity"]


def test_ollama_natively_and_through_v1(ollama, prefect_server, tmp_path):
    with ollama() as url:
        for provider, base_url in [("ollama", url), ("openai_compatible", f"{url}/v1")]:
            flags = ["--provider", provider, "--base-url", base_url, "--model", "smol", "--out", tmp_path / provider]
            ranpilot("campaign", "run", patient_tutorial(tmp_path), *flags, env=prefect_server.env)
    for provider in ("ollama", "openai_compatible"):
        assert len(assert_all_accepted_and_replays(tmp_path / provider, prefect_server.env)["revision"]) == 64


def test_transformers_in_process(smol_folder, prefect_server, tmp_path):
    pytest.importorskip("transformers")
    flags = ["--provider", "transformers", "--model", SMOL, "--model-revision", SMOL_REVISION]
    env = prefect_server.env | {"OMP_NUM_THREADS": "1"}
    ranpilot("campaign", "run", patient_tutorial(tmp_path), *flags, "--out", tmp_path / "out", env=env)
    assert assert_all_accepted_and_replays(tmp_path / "out", prefect_server.env)["revision"] == SMOL_REVISION


def loaded(folder, **settings):
    pytest.importorskip("transformers")
    provider = create_provider(ModelSettings(provider="transformers", model=str(folder), **settings))
    return provider, provider.check()


def story(form=None, **changes):
    messages = [Message(role="user", content="Tell a long story.")]
    return Request(**{"messages": messages, "max_output_tokens": 4, "form": form or Form()} | changes)


def test_a_late_generation_quarantines_transformers(smol_folder, tmp_path):
    provider, _ = loaded(smol_folder)
    attempts = [
        ModelClient(provider).ask("test", story(), Budget(seconds, 1), str).attempt for seconds in (120, 1e-3, 120)
    ]
    assert [item.failure_class for item in attempts] == ["token_limit", "timeout", "quarantined"]
    assert attempts[2].cost.model_calls == 0
    with pytest.raises(InputError, match="cannot load"):
        loaded(tmp_path)
    with pytest.raises(InputError, match="needs its commit"):
        loaded(SMOL)


def test_a_seed_fixes_what_is_sampled(smol_folder):
    provider, _ = loaded(smol_folder)
    texts = [
        provider.complete(story(Form(seed=seed), temperature=1.5, max_output_tokens=12), 120).text for seed in (1, 1, 2)
    ]
    assert texts[0] == texts[1] != texts[2]


def test_a_folder_is_known_by_its_digest_and_a_template_that_opens_a_thought_is_left_to_think(smol_folder, tmp_path):
    for path in Path(smol_folder).iterdir():
        (tmp_path / path.name).symlink_to(path)
    digest = loaded(smol_folder)[1].revision
    assert loaded(tmp_path, model_revision=digest)[1].revision == digest
    template = "{% for message in messages %}{{ message.content }}\n{% endfor %}<think>\n"
    (tmp_path / "chat_template.jinja").write_text(template)
    with pytest.raises(InputError, match=f"not {digest}"):
        loaded(tmp_path, model_revision=digest)
    reply = loaded(tmp_path)[0].complete(story(answer_schema=ANSWER_SCHEMA), 120)
    assert (reply.text, reply.reasoning[:1] not in "{", reply.truncated) == ("", True, True)


def test_a_server_that_refuses_everything_stops_the_campaign_before_sionna_loads(
    model_server, prefect_server, tmp_path
):
    model_server.imitate(lambda exchange: exchange.send(400, '{"error": "your region is not served"}'))
    env = prefect_server.env | {"PYTHONPROFILEIMPORTTIME": "1", "RANPILOT_HOME": str(tmp_path / "home")}
    result = ranpilot("campaign", "run", *model_server.flags, cwd=tmp_path, env=env, status=2)
    assert "your region is not served" in result.stderr
    assert not {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()} & {"sionna", "distributed"}
    assert not (tmp_path / "results").exists()


def test_with_no_reply_at_all_the_evidence_is_complete_and_the_status_is_1(model_server, prefect_server, tmp_path):
    model_server.behaviour = lambda exchange: exchange.send(500, "out of <b>memory</b>")
    flags = [write_contract(tmp_path / "c.yaml"), *model_server.flags, "--out", tmp_path / "out"]
    flags += ["--model-option", "on_server_error=fall_back"]
    result = ranpilot("campaign", "run", *flags, env=prefect_server.env, status=1)
    lead = result.stdout.splitlines()[1]
    assert lead.startswith("agent fell back in 100%")
    assert lead.endswith("http_error: HTTP 500: out of <b>memory</b>")
    page = (tmp_path / "out/report.html").read_text()
    assert page.index("out of &lt;b&gt;memory") < page.index("Ranking")
    assert ranpilot_json("campaign", "verify", tmp_path / "out")["runs"] == 24


def test_after_kill_9_only_the_calls_in_flight_are_repeated(model_server, prefect_server, tmp_path):
    def hang_after_40(exchange):
        return exchange.hang() if model_server.requests.index(exchange.raw) >= 40 else exchange.answer(VALID)

    model_server.behaviour = hang_after_40
    contract = write_contract(
        tmp_path / "c.yaml", schedule={"episode_seeds": {"first": 1, "count": 16}, "decisions": 4}
    )
    command = [
        "campaign",
        "run",
        contract,
        *model_server.flags,
        "--model-option",
        "concurrency=8",
        "--out",
        tmp_path / "out",
    ]
    process = start(*command, env=prefect_server.env)
    wait_until(lambda: len(list(tmp_path.glob("out/segments/*-a00-v*-000[0-3].jsonl"))) == 40)
    wait_until(lambda: len(model_server.requests) == 48)
    kill_group(process)
    finish(process, -9)
    model_server.behaviour = lambda exchange: exchange.answer(VALID)
    assert ranpilot_json(*command, env=prefect_server.env)["arms"][0]["fallbacks"] == 0
    assert (len(model_server.requests), len(set(model_server.requests))) == (64 + 8, 64)
    ranpilot("campaign", "verify", tmp_path / "out")


def test_an_outage_stops_with_status_1_and_each_call_is_a_task_run_with_its_retries(
    model_server, prefect_server, tmp_path
):
    def overloaded_and_then_out_of_credit(exchange):
        status = {2: 529, 3: 502, 7: 402}.get(len(model_server.requests))
        return exchange.send(status, "Their words") if status else exchange.answer(VALID)

    model_server.behaviour = overloaded_and_then_out_of_credit
    contract = write_contract(tmp_path / "c.yaml", schedule={"episode_seeds": [1, 2, 3], "decisions": 6})
    command = ["campaign", "run", contract, *model_server.flags, "--model-option", "concurrency=1", "--out", "out"]
    stopped = ranpilot(*command, cwd=tmp_path, env=prefect_server.env, status=1)
    assert "no credit (HTTP 402: Their words)" in stopped.stderr
    run = prefect_server.last_flow_run()

    def calls():
        tasks = prefect_server.of_run("task_runs", run)
        found = {task["name"]: task for task in tasks if task["name"].startswith("decide") and task["end_time"]}
        return found if len(found) == 5 else None

    tasks = wait_until(calls, 30)
    assert [tasks[f"decide agent-e0-d{n}"]["run_count"] for n in range(5)] == [1, 3, 1, 1, 1]
    assert [tasks[f"decide agent-e0-d{n}"]["state_name"] for n in range(5)] == [*["Completed"] * 4, "Failed"]
    logs = prefect_server.post("/logs/filter", logs={"task_run_id": {"any_": [tasks["decide agent-e0-d1"]["id"]]}})
    text = "\n".join(item["message"] for item in logs)
    assert "HTTP 529: Their words" in text
    assert 'policy="robust_csi_water_filling", power_budget=1.0). Verdict: accepted' in text

    agent = ranpilot_json(*command, cwd=tmp_path, env=prefect_server.env)["arms"][0]
    assert (agent["fallbacks"], agent["retries"], len(model_server.requests)) == (0, 2, 18 + 3)
    ranking = json.loads(prefect_server.artifacts(prefect_server.last_flow_run())["campaign-ranking"])
    assert "agent" in [row["arm"] for row in ranking]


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
        lambda x: x.send(503, f"busy {key}"),
        lambda x: x.send(500, f"bad key {key}", X_Echo=key),
        lambda x: x.answer(VALID, text=f"your key is {key}"),
        lambda x: x.answer(f'{{"policy": "{escaped}", "power_budget": 1.4}}'),
        lambda x: x.answer(VALID, tool=key),
        lambda x: x.answer(VALID),
    ]
    model_server.behaviour = lambda x: echoes[len(model_server.requests) - 1](x)
    env = prefect_server.env | {"RANPILOT_HOME": str(tmp_path / "home")}
    if source == "block":
        save = [sys.executable, "-c", SAVE_BLOCK]
        ranpilot(f"{model_server.url}/v1", command=save, env=env | {"RANPILOT_AGENT_KEY": key})
        flags = ["--model-block", "planted"]
    else:
        flags, env = [*model_server.flags, "--api-key-env", "RANPILOT_AGENT_KEY"], env | {"RANPILOT_AGENT_KEY": key}
    result = ranpilot("campaign", "run", write_contract(tmp_path / "c.yaml"), *flags, cwd=tmp_path, env=env)

    assert {headers["Authorization"] for headers in model_server.headers_seen} == {f"Bearer {key}"}
    artifacts = prefect_server.artifacts(prefect_server.last_flow_run())
    assert r"unknown\_tool\: 1" in artifacts["campaign-costs"]
    assert "unknown_tool: 1" in result.stdout
    stored = [path for root in (tmp_path, prefect_server.home) for path in root.rglob("*") if path.is_file()]
    assert {"prefect.db", "events.jsonl"} <= {path.name for path in stored}
    contents = [gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes() for path in stored]
    for content in [*contents, result.stdout.encode(), result.stderr.encode()]:
        assert key.encode() not in content
        assert b"u0073" not in content
