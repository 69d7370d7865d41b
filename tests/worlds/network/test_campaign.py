"""Tickets in a campaign, and in other people's harnesses."""

import json
import os
import shutil
import sys

import anyio
import pytest
import yaml
from mcp import Client, StdioServerParameters

import ranpilot as api
from ranpilot.errors import InputError, StorageError, VerificationError
from ranpilot.storage.workspace import Workspace
from ranpilot.worlds.loading import load_contract
from support.campaigns import events, fill_disk_after, play, reseal, run_metrics
from support.commands import invoke, invoke_json, ranpilot
from support.tickets import conversation, play_calls, tickets_contract

HOSTILE = '</svg><img src=x onerror="document.title=1">'


@pytest.fixture(scope="module")
def calls():
    """Calls on the first ticket: queries, a refused call, the true repair, and a change that does not pay."""
    _, ticket = conversation("harmful_change")
    repair = ticket.oracle_actions[0]
    return [
        ("counters", {}),
        ("visit", {"site": HOSTILE}),
        ("drive", {}),
        ("problems", {}),
        (repair.tool, repair.arguments),
        ("apply", {"changes": [{"cell": ticket.truth_cells[0], "parameter": "a3_offset_db", "value": 5}]}),
        ("close", {}),
    ]


@pytest.fixture
def played(model_server, calls, tmp_path):
    play_calls(model_server, calls)
    summary = play(tickets_contract([1], training_tickets=1), tmp_path / "played", model_server.settings(), report=True)
    assert 0.3 < summary.arms[0].share_of_oracle < 1
    return summary.arms[0]


def test_mcp_gives_the_campaigns_answers_and_score(played, calls, tmp_path):
    async def work():
        command = StdioServerParameters(
            command=sys.executable, args=["-m", "ranpilot", "mcp", "--ticket", "1"], env=dict(os.environ)
        )
        async with Client(command) as client:
            prompt = (await client.call_tool("ticket", {})).content[0].text
            return prompt, [await client.call_tool(*call) for call in [*calls, ("drive", {})]]

    prompt, results = anyio.run(work)
    last = events(tmp_path / "played", "decision", "agent")[-1]["attempt"]["request"]["messages"]
    assert prompt == last[0]["content"]
    assert {results[number].content[0].text for number in (0, 2, 3, 4)} <= {message["content"] for message in last}
    assert [item.is_error for item in results] == [False, True, *[False] * 5, True]
    assert results[-2].structured_content["score"]["net_gain_pct"] == played.objective_value


IN_INSPECT = """
import json, sys
from inspect_ai import eval as evaluate
from inspect_ai.model import ModelOutput, ModelUsage, get_model

def score(calls, **limits):
    outputs = [ModelOutput.for_tool_call("mockllm/model", *call) for call in calls]
    for output in outputs:
        output.usage = ModelUsage()  # Or the mock would download a tokenizer to count them.
    model = get_model("mockllm/model", custom_outputs=outputs)
    (log,) = evaluate("ranpilot/tickets", model, limit=1, display="none", **limits)
    assert log.status == "success", log.error
    return {name: metric.value for name, metric in log.results.scores[0].metrics.items()}

calls = json.loads(sys.argv[1])
print(json.dumps([score(calls), score(calls[4:], message_limit=3)]))
"""


def test_inspect_gives_the_campaigns_score(played, calls, tmp_path):
    if not os.environ.get("RANPILOT_TEST_ALL"):
        pytest.importorskip("inspect_ai")
    options = {"command": [sys.executable, "-c", IN_INSPECT], "cwd": tmp_path, "env": {"XDG_DATA_HOME": str(tmp_path)}}
    found, cut_off = json.loads(ranpilot(json.dumps(calls), **options).stdout)
    assert (found["mean"], found["harm_rate"]) == (played.objective_value, played.harm_rate)
    assert found["share_of_oracle"] == pytest.approx(played.share_of_oracle)
    assert cut_off["mean"] == 0, "a ticket that is cut off is undone"


def test_the_inspector_tells_the_story_and_a_models_text_stays_text(played, page, tmp_path):
    page.goto((tmp_path / "played/report.html").as_uri())
    page.click("#decisions a")
    page.wait_for_function("document.querySelector('#decision img')?.naturalWidth > 0")
    titles = [title.split()[0] for title in page.locator("#decision summary").all_inner_texts()]
    assert titles[:6] == ["The", "What", "counters", "Refused", "drive()", "problems"]
    assert all(part in page.text_content("#decision") for part in ("was harmful", "operations desk", "onerror"))
    assert page.locator("#decision img").count() == 1
    assert "a3_offset_db%202%20to%205" in page.get_attribute("#decision img", "src")


def test_the_export_has_informeds_chats_on_training_seeds(played, tmp_path):
    api.export_campaigns(tmp_path / "played", out=tmp_path / "paper")
    (chat,) = map(json.loads, (tmp_path / "paper/finetune.jsonl").read_text().splitlines())
    names = [message["tool_calls"][0]["function"]["name"] for message in chat["messages"] if "tool_calls" in message]
    assert (names[0], names[-1], len(chat["tools"]), len(chat["messages"])) == ("drive", "close", 10, 2 * len(names))
    assert '"meaning"' not in json.dumps(chat).replace("\\", "")
    assert "informed" in (tmp_path / "paper/played-ranking.tex").read_text()


def test_a_model_that_fails_loses_its_unconfirmed_changes(model_server, calls, tmp_path):
    play_calls(model_server, [calls[4], ("counters", {})])
    agent = play(tickets_contract([1], ["nothing"]), tmp_path, model_server.settings()).arms[0]
    assert (agent.objective_value, agent.fallbacks, agent.model_calls) == (0, 1, 9)
    assert api.read_campaign(tmp_path).summary.arms[0] == agent


def test_an_interrupted_campaign_continues(tmp_path, monkeypatch):
    play(tickets_contract([1]), tmp_path / "whole")
    with monkeypatch.context() as patch, pytest.raises((StorageError, OSError)):
        fill_disk_after(patch, 8)
        play(tickets_contract([1]), tmp_path / "cut")
    play(tickets_contract([1]), tmp_path / "cut")
    assert run_metrics(tmp_path / "cut") == run_metrics(tmp_path / "whole")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"tickets": {"cities": ["munich"]}}, "did you mean 'munich-dense'"),
        ({"fallback": {"tool": "close"}}, "always undoes"),
        ({"seeds": [700_001]}, "kept for training"),
        ({"arms": ["expert"]}, "unknown supervisor"),
    ],
)
def test_a_wrong_contract_is_refused(change, message):
    with pytest.raises(InputError, match=message):
        load_contract(tickets_contract(**change), Workspace())


@pytest.mark.slow
def test_a_suite_runs_on_dask_and_its_evidence_replays_with_no_model(prefect_server, tmp_path):
    suite = {"contract": tickets_contract([1, 6], ["rule", "oracle"]), "controls": False}
    (tmp_path / "s.yaml").write_text(
        yaml.safe_dump(suite | {"models": [{"model": "rotate"}, {"model": "always-fail"}]})
    )
    options = {"cwd": tmp_path, "env": prefect_server.env}
    board = invoke_json("campaign", "suite", "s.yaml", "--out", "board", "--cache", "cache", **options)
    assert [(item["rank"], item["share_of_oracle"]) for item in board["standings"]] == [(1, 0), (None, 0)]
    names = [run["name"] for run in prefect_server.of_run("task_runs", prefect_server.last_flow_run())]
    assert sorted(name for name in names if name.startswith("prepare ticket")) == [
        "prepare ticket 1",
        "prepare ticket 6",
    ]

    folder = tmp_path / "board/rotate/repeat-1"
    reseal(forged := shutil.copytree(folder, tmp_path / "forged"), _forge_an_answer)
    assert "replayed exactly" in invoke("campaign", "replay", folder, **options).stdout
    assert "queries.0.answer" in invoke("campaign", "replay", forged, status=1, **options).stderr
    tickets = json.loads((forged / "tickets.json").read_text())
    tickets["tickets"][0]["oracle_gain_pct"] /= 2
    (forged / "tickets.json").write_text(json.dumps(tickets))
    reseal(forged)
    with pytest.raises(VerificationError, match="oracle_gain_pct"):
        api.read_campaign(forged)


def _forge_an_answer(found):
    query = next(event for event in found if event.get("queries"))["queries"][0]
    query["answer"] = query["answer"].replace('"pages":1', '"pages":2')
