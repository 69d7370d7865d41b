"""What a release wrote must open in every later one. Add an archive for a new format; never rebuild an old one."""

import shutil
import sys

import pytest

from ranpilot.agent.settings import ModelSettings
from ranpilot.campaign.analysis.compare import compare
from ranpilot.campaign.evidence.formats import CURRENT
from ranpilot.errors import InputError, StorageError, VerificationError
from ranpilot.storage.location import Location
from ranpilot.troubleshoot.outputs import read_results
from ranpilot.troubleshoot.ranker.bundle import load_bundle
from ranpilot.troubleshoot.ranker.prior import score_scenarios
from ranpilot.troubleshoot.scenarios import load_scenarios
from ranpilot.worlds.registry import verify
from support.campaigns import contract_in, events, fill_disk_after, play, reseal, run_metrics
from support.commands import ranpilot
from support.hosted import Hosted
from support.released import SEEDED, decided, link_mismatches, on_tensorflow, unpack


@pytest.fixture(scope="module", params=["format-1", "format-2"])
def stored(request, tmp_path_factory):
    return Location.of(unpack(request.param, tmp_path_factory.mktemp(request.param)))


@pytest.mark.parametrize(
    ("stored", "name", "runs", "fallback_rate"),
    [
        ("format-1", "evidence", 36, 0),
        ("format-1", "evidence-with-fallbacks", 24, 1),
        ("format-2", "evidence", 24, 0),
        ("format-2", "evidence-with-fallbacks", 24, 1),
    ],
    indirect=["stored"],
)
def test_evidence_verifies(stored, name, runs, fallback_rate):
    summary = verify(stored / name).summary
    assert (summary.runs, summary.arms[0].fallback_rate) == (runs, fallback_rate)


@on_tensorflow
def test_evidence_replays(stored):
    assert link_mismatches(verify(stored / "evidence")) == []


def test_a_contract_keeps_its_meaning(stored):
    assert contract_in(stored / "contract.yaml") == verify(stored / "evidence").header.contract


@on_tensorflow
def test_a_contract_runs_and_compares_with_its_old_evidence(stored, tmp_path):
    play(contract_in(stored / "contract.yaml"), tmp_path, ModelSettings(model="always-fail"))
    summary, _ = compare([verify(stored / "evidence"), verify(Location.of(tmp_path))])
    assert [arm.fallback_rate for arm in summary.arms] == [0, 1]


def test_a_bundle_keeps_its_answers(stored):
    scenarios = load_scenarios(stored / "scenarios.json").scenarios
    scored = score_scenarios(scenarios, load_bundle(stored / "bundle").models.ranker())
    assert {item.scenario_id: item.prior.prediction for item in scored} == read_results(stored / "results.csv")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda decision: decision.update(request_sha256="0" * 64), "request_sha256"),
        (lambda decision: decision["attempt"]["cost"].update(waited_s=1.0), "waited_s: should not be there"),
    ],
)
def test_format_1_takes_no_changed_request_and_no_later_field(tmp_path, change, message):
    folder = unpack("format-1", tmp_path) / "evidence"
    reseal(folder, lambda found: change(found[1]))
    with pytest.raises(VerificationError, match=message):
        verify(Location.of(folder))


@pytest.fixture
def unfinished(tmp_path):
    folder = unpack("format-1-unfinished", tmp_path)
    return folder, contract_in(folder / "contract.yaml")


@on_tensorflow
@pytest.mark.parametrize(
    ("name", "decisions"), [("in-header", 0), ("before-decisions", 0), ("mid-episode", 5), ("nearly-finished", 8)]
)
def test_an_unfinished_folder_is_finished_with_every_decision_kept(unfinished, name, decisions):
    root, contract = unfinished
    before = decided(root / name)
    play(contract, root / name, SEEDED)
    play(contract, root / "undisturbed", SEEDED)
    assert verify(Location.of(root / name)).format is CURRENT
    assert (len(before), decided(root / name)[:decisions]) == (decisions, before)
    for old, new in zip(run_metrics(root / name), run_metrics(root / "undisturbed"), strict=True):
        assert (old[:2], old[2]["predicted_bler"]) == (new[:2], pytest.approx(new[2]["predicted_bler"], abs=1e-4))


@on_tensorflow
def test_a_migration_stopped_at_any_write_loses_nothing(unfinished, monkeypatch):
    root, contract = unfinished
    before = decided(root / "mid-episode")
    with pytest.raises(InputError, match="another provider"):
        play(contract, root / "mid-episode")
    for writes in range(10):
        folder = shutil.copytree(root / "mid-episode", root / str(writes))
        with monkeypatch.context() as patch, pytest.raises(StorageError):
            fill_disk_after(patch, writes)
            play(contract, folder, SEEDED)
        play(contract, folder, SEEDED)
        assert verify(Location.of(folder)).header.provider.carried_over == 3
        assert [event["observation"]["timestamp"] for event in events(folder, "decision")][:5] == before


@on_tensorflow
def test_an_unfinished_folder_of_format_2_is_finished_with_every_decision_kept(tmp_path):
    folder = unpack("format-2-unfinished", tmp_path) / "mid-episode"
    before = decided(folder)
    play(contract_in(tmp_path / "contract.yaml"), folder, SEEDED)
    assert (len(before), verify(Location.of(folder)).summary.runs) == (43, 48)
    assert set(before) <= set(decided(folder))


@pytest.fixture
def campaigns(tmp_path):
    return unpack("format-2-campaigns", tmp_path)


def test_format_2_verifies_with_notices_advice_server_errors_and_an_earlier_start(campaigns):
    agent = verify(Location.of(campaigns / "notices")).summary.arms[0]
    assert set(agent.failure_classes) == {"http_error", "no_call"}
    assert verify(Location.of(campaigns / "begun-in-format-1")).header.provider.carried_over == 3


@on_tensorflow
@pytest.mark.parametrize(
    "name", ["begun-in-format-1-unfinished", "migration-copying", "migration-nearly-done", "nearly-finished"]
)
def test_a_folder_that_0_2_0_left_at_any_stage_is_finished(campaigns, name):
    before = decided(campaigns / name)
    play(contract_in(campaigns / "contract.yaml"), campaigns / name, SEEDED)
    assert verify(Location.of(campaigns / name)).format is CURRENT
    assert set() < set(before) <= set(decided(campaigns / name))


@on_tensorflow
def test_a_model_s_campaign_of_format_2_asks_only_for_the_decisions_that_it_lacks(campaigns, model_server):
    model_server.imitate(Hosted(thinks=True))
    contract, folder = contract_in(campaigns / "notices/contract.json"), campaigns / "notices-unfinished"
    assert contract == contract_in(campaigns / "notices.yaml")
    play(contract, folder, model_server.settings())
    assert (verify(Location.of(folder)).summary.arms[0].runs, len(model_server.requests)) == (16, 13)


WITH_A_NEW_FIELD_IN_EVERY_RECORD = """
import sys, pytest, ranpilot.records

class Grown(ranpilot.records.Record):
    added_later: int = 7

ranpilot.records.Record = Grown
from ranpilot.agent.messages import Reply
assert Reply().plain()["added_later"] == 7
sys.exit(pytest.main([sys.argv[1], "-q", "-n0", "-k", "not (gains_a_field or any_write)"]))
"""


def test_released_formats_hold_after_every_record_gains_a_field():
    result = ranpilot(__file__, command=[sys.executable, "-c", WITH_A_NEW_FIELD_IN_EVERY_RECORD])
    assert " passed" in result.stdout
