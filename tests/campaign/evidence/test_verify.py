import gzip
import json
import shutil

import pytest

from ranpilot.campaign.evidence.writer import expected_files
from ranpilot.errors import InputError, VerificationError
from ranpilot.link.engine import describe_engine
from ranpilot.storage.digests import canonical_json, digest, readable_json
from ranpilot.storage.location import Location
from ranpilot.worlds.link.adapter import LinkAdapter
from ranpilot.worlds.link.replay import LinkReplay
from ranpilot.worlds.registry import verify
from ranpilot.worlds.replay import check_replay
from support.campaigns import play, reseal, small_contract, tables_of
from support.commands import invoke

FILES = [*expected_files(LinkAdapter(small_contract())), "manifest.json"]


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("evidence")
    play(small_contract(), folder)
    return folder


@pytest.fixture
def folder(original, tmp_path):
    return shutil.copytree(original, tmp_path / "moved")


def assert_fails(folder, message):
    with pytest.raises(VerificationError, match=message):
        verify(Location.of(folder))


def test_moved_evidence_verifies_and_resealing_alone_changes_nothing(folder):
    before = verify(Location.of(folder))
    reseal(folder)
    assert verify(Location.of(folder), before.manifest_sha256).summary == before.summary
    assert len(before.rows) == 24
    with pytest.raises(VerificationError, match="not the one given"):
        verify(Location.of(folder), "0" * 64)


@pytest.mark.parametrize("name", FILES)
def test_a_changed_file_is_named(folder, name):
    (folder / name).write_bytes((folder / name).read_bytes() + b"\n")
    assert_fails(folder, f"^{name}: has changed")


@pytest.mark.parametrize("name", FILES)
def test_a_missing_file_is_named(folder, name):
    (folder / name).unlink()
    assert_fails(folder, f"^{name}: is missing")


@pytest.mark.parametrize("name", ["notes.txt", ".hidden", "runs/episode-0002.jsonl.gz"])
def test_an_extra_file_is_named_even_when_the_manifest_lists_it(folder, name):
    (folder / name).write_text("x")
    assert_fails(folder, f"^{name}: is an extra file")
    reseal(folder)
    assert_fails(folder, f"^{name}: is an extra file")


OTHER = {"policy": "fixed", "power_budget": 0.4}


def first(found, kind, arm):
    return next(event for event in found if event["kind"] == kind and event.get("arm") == arm)


def both_actions(arm):
    return lambda found: first(found, "decision", arm).update(requested_action=OTHER, effective_action=OTHER)


def other_reply(found):
    first(found, "decision", "agent")["attempt"]["reply"]["tool_calls"][0]["arguments"] = json.dumps(OTHER)


def other_request(found):
    decision = first(found, "decision", "agent")
    decision["attempt"]["request"]["messages"][0]["content"] += "The hidden gain is 2 dB."
    decision["request_sha256"] = digest(decision["attempt"]["request"])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (other_request, "attempt.request.messages.0.content"),
        (lambda found: first(found, "decision", "agent").update(request_sha256="0" * 64), "request_sha256"),
        (lambda found: first(found, "decision", "agent")["attempt"].update(request=None), "attempt.request"),
        (
            lambda found: first(found, "decision", "agent")["attempt"]["request"].update(max_output_tokens=999),
            "max_output_tokens",
        ),
        (both_actions("agent"), r"line 2 \(agent-e0-d0\): requested_action.power_budget"),
        (both_actions("rule"), r"rule-e0-d0\): requested_action.policy"),
        (both_actions("static_fixed"), r"static_fixed-e0-d0\): requested_action.power_budget"),
        (other_reply, "requested_action.power_budget: is 1.4, should be 0.4"),
        (lambda found: first(found, "decision", "agent").update(effective_action=OTHER), "effective_action"),
        (lambda found: first(found, "decision", "agent").update(fell_back=True), "fell_back"),
        (lambda found: first(found, "decision", "agent")["attempt"].update(reply=None), "reply"),
        (lambda found: first(found, "decision", "agent")["attempt"]["cost"].update(model_calls=2), "model_calls"),
        (lambda found: first(found, "run", "agent").update(action=OTHER), "action.power_budget"),
        (lambda found: first(found, "run", "rule")["metrics"].update(predicted_bler=0.0), "metrics.predicted_bler"),
        (lambda found: found[3]["observation"]["history"][0].update(predicted_bler=0.0), "observation.history.0"),
        (lambda found: found[1]["observation"].update(true_gain=1.0), "true_gain: unknown key"),
        (lambda found: found.insert(1, found.pop(2)), "line 2: kind"),
        (lambda found: found.pop(), "ends before the campaign does"),
        (lambda found: found.append(found[-1]), "follows the campaign's end"),
    ],
)
def test_altered_events_fail_even_with_matching_hashes(folder, change, message):
    reseal(folder, change)
    assert_fails(folder, f"^events.jsonl.*{message}")


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("summary.json", lambda data: data["arms"][1].update(rank=1), "summary.json: arms.1.rank"),
        ("summary.json", lambda data: data["arms"][0].update(mean_power_budget=1.0), "summary.json: arms.0.mean_power"),
        ("summary.json", lambda data: data.update(winner="agent"), "summary.json: winner"),
        ("contract.json", lambda data: data["schedule"].update(episode_seeds=[1, 2]), "slot.seeds.channel"),
        ("contract.json", lambda data: data["objective"]["constraint"].update(threshold=0.9), "attempt.request"),
        ("policies.json", lambda data: data.update(fixed="Always best."), "attempt.request"),
        ("provider.json", lambda data: data["form"].update(call="text"), "attempt.request"),
        ("provider.json", lambda data: data["form"].update(reasoning_tokens=9000), "more than the contract allows"),
    ],
)
def test_altered_files_fail_even_with_matching_hashes(folder, name, change, message):
    data = json.loads((folder / name).read_text())
    change(data)
    (folder / name).write_bytes(readable_json(data))
    reseal(folder)
    assert_fails(folder, message)


def edit_first_line(path, change):
    lines = [json.loads(line) for line in gzip.decompress(path.read_bytes()).splitlines()]
    change(lines[0])
    path.write_bytes(gzip.compress(b"".join(canonical_json(line) + b"\n" for line in lines)))


def test_unpaired_seeds_in_a_run_record_fail(folder):
    edit_first_line(folder / "runs/episode-0001.jsonl.gz", lambda record: record["seeds"].update(channel=5))
    reseal(folder)
    assert_fails(folder, "runs/episode-0001.jsonl.gz line 1: seeds.channel")


def test_an_edited_csv_fails(folder):
    (folder / "runs.csv").write_text((folder / "runs.csv").read_text().replace("0.8", "0.6", 1))
    reseal(folder)
    assert_fails(folder, "runs.csv line")


def test_the_command_exits_1_on_a_failed_check_and_2_on_no_folder(folder):
    assert "Verified 24 runs" in invoke("campaign", "verify", folder).stdout
    (folder / "prompt.md").write_text("other")
    assert "prompt.md" in invoke("campaign", "verify", folder, status=1).stderr
    assert "no such folder" in invoke("campaign", "verify", folder / "nowhere", status=2).stderr


def replayed(folder, engine=None, drift=0.0):
    evidence = verify(Location.of(folder))
    replay = LinkReplay(evidence, engine or describe_engine("cpu"))
    for slot, table in tables_of(
        evidence.header.contract, [slot for slots in evidence.adapter.slots for slot in slots]
    ):
        moved = [
            item.replace(metrics=item.metrics.replace(predicted_bler=item.metrics.predicted_bler + drift))
            for item in table.outcomes
        ]
        replay.check(slot, table.replace(outcomes=moved))
    return replay.report()


def test_replay_is_exact_here_tolerant_across_cpus_and_refused_across_engines(folder):
    exact = replayed(folder)
    assert exact.passed
    assert [run.recorded_metrics_sha256 for run in exact.runs] == [run.replayed_metrics_sha256 for run in exact.runs]
    assert not any(run.matches for run in replayed(folder, drift=1e-7).runs)
    elsewhere = describe_engine("cpu").replace(processor="another CPU")
    assert replayed(folder, elsewhere, drift=1e-7).passed
    assert not replayed(folder, elsewhere, drift=1e-3).passed
    for change in ({"device": "cuda"}, {"name": "torch" if elsewhere.name == "tensorflow" else "tensorflow"}):
        with pytest.raises(InputError, match="would draw other channels"):
            replayed(folder, elsewhere.replace(**change))


def test_replay_demands_no_equal_digits_of_a_gpu(folder):
    evidence = verify(Location.of(folder))
    cpu = evidence.adapter.files.engine
    assert LinkReplay(evidence, cpu)._tolerance == 0
    evidence.adapter.files.engine = gpu = cpu.replace(device="cuda")
    assert LinkReplay(evidence, gpu)._tolerance > 0


def test_replay_finds_a_forged_outcome_that_verify_cannot(folder):
    path = folder / "outcomes/episode-0000.jsonl.gz"
    edit_first_line(path, lambda line: line["table"]["outcomes"][0]["metrics"].update(mean_capacity_bps_hz=9.0))
    reseal(folder)
    (mismatch,) = replayed(folder).mismatches
    assert mismatch.startswith("episode 0, decision 0, fixed at 0.4: mean_capacity_bps_hz: is 9.0")


def test_replay_writes_neither_into_the_evidence_nor_over_other_files(folder, tmp_path):
    for out in (folder / "replay", tmp_path):
        with pytest.raises(InputError, match="--out"):
            check_replay(verify(Location.of(folder)), Location.of(out), [])
