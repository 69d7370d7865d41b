"""SmolLM2-135M-Instruct through each provider. It tests the plumbing; it is far too small to supervise well."""

import json
from pathlib import Path

import pytest

from ranpilot.agent.attempts import Budget
from ranpilot.agent.client import ModelClient, create_provider
from ranpilot.agent.form import Form
from ranpilot.agent.messages import Message, Request
from ranpilot.agent.settings import ModelSettings
from ranpilot.errors import InputError
from ranpilot.storage.location import Location
from ranpilot.troubleshoot.review.agent import ANSWER_SCHEMA, Case, refusal
from ranpilot.worlds.registry import verify
from support.campaigns import events, write_simulated_contract
from support.commands import invoke, ranpilot
from support.released import link_mismatches
from support.scenarios import review_all, scored, simulated
from support.servers import SMOL, SMOL_REVISION

pytestmark = pytest.mark.slow


def patient_tutorial(folder):
    """One episode of the tutorial, with a deadline that a machine busy with other tests also meets."""
    changes = {"limits": {"decision_timeout_s": 300}, "schedule": {"episode_seeds": [95101]}}
    return write_simulated_contract(folder / "tutorial.yaml", **changes)


def assert_all_accepted_and_replays(folder):
    decisions, runs = (events(folder, kind, "agent") for kind in ("decision", "run"))
    attempts = [event["attempt"] for event in decisions]
    assert [item["status"] for item in attempts] == ["accepted"] * 2, attempts
    assert all(item["cost"]["prompt_tokens"] > 300 for item in attempts)
    assert [json.loads(item["reply"]["text"]) for item in attempts] == [run["action"] for run in runs]
    assert link_mismatches(verify(Location.of(folder))) == []
    return json.loads((folder / "provider.json").read_text())["identity"]


def test_ollama_natively_and_through_v1(ollama, prefect_server, tmp_path):
    with ollama() as url:
        for provider, base_url in [("ollama", url), ("openai_compatible", f"{url}/v1")]:
            flags = ["--provider", provider, "--base-url", base_url, "--model", "smol", "--out", tmp_path / provider]
            invoke("campaign", "run", patient_tutorial(tmp_path), *flags, env=prefect_server.env)
    for provider in ("ollama", "openai_compatible"):
        assert len(assert_all_accepted_and_replays(tmp_path / provider)["revision"]) == 64


def test_the_troubleshooting_agent_against_a_real_ollama(ollama, tmp_path):
    prior, limits = scored(simulated(1))[0].prior, {"deadline_s": 300, "model_calls": 2, "output_tokens": 60}
    with ollama() as url:
        for provider, base_url in [("ollama", url), ("openai_compatible", f"{url}/v1")]:
            settings = ModelSettings(provider=provider, base_url=base_url, model="smol")
            found = review_all(settings, [Case("one", "Find the fix.", prior)], tmp_path, **limits)[1]["one"]
            assert found.attempts[0].status == "accepted"
            assert found.attempts[1].cost.prompt_tokens > 1000, "the model read the tool's output"
            assert found.attempts[1].reply.text.lstrip().startswith("{")
            assert refusal(prior, found.prediction, 0.2) is None


def test_transformers_in_process(smol_folder, prefect_server, tmp_path):
    pytest.importorskip("transformers")
    flags = ["--provider", "transformers", "--model", SMOL, "--model-revision", SMOL_REVISION]
    env = prefect_server.env | {"OMP_NUM_THREADS": "1"}
    ranpilot("campaign", "run", patient_tutorial(tmp_path), *flags, "--out", tmp_path / "out", env=env)
    assert assert_all_accepted_and_replays(tmp_path / "out")["revision"] == SMOL_REVISION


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
