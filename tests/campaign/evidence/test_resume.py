import json

import pytest

from ranpilot.agent.settings import ModelSettings
from ranpilot.errors import InputError, StorageError, VerificationError
from ranpilot.storage.location import Location
from ranpilot.storage.lock import sole_writer
from ranpilot.worlds.registry import verify
from support.campaigns import fill_disk_after, play, run_metrics, small_contract
from support.hosted import Hosted

CONTRACT = small_contract(comparators=small_contract().plain()["comparators"][-1:])
WRITES = 5 + 2 + 8 + 2 + 5  # header, outcomes, segments, run records, final files


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("undisturbed")
    play(CONTRACT, folder, ModelSettings(model="seeded"))
    return run_metrics(folder)


@pytest.mark.parametrize("writes", range(1, WRITES))
def test_a_campaign_stopped_at_any_write_continues_to_the_same_result(tmp_path, monkeypatch, undisturbed, writes):
    with monkeypatch.context() as patch:
        fill_disk_after(patch, writes)
        with pytest.raises(StorageError, match="No space left"):
            play(CONTRACT, tmp_path, ModelSettings(model="seeded"))
    with pytest.raises(VerificationError, match=r"manifest\.json: is missing"):
        verify(Location.of(tmp_path))
    play(CONTRACT, tmp_path, ModelSettings(model="seeded"))
    verify(Location.of(tmp_path))
    assert run_metrics(tmp_path) == undisturbed


def test_a_recorded_decision_is_not_asked_again(tmp_path, monkeypatch, model_server):
    with monkeypatch.context() as patch:
        fill_disk_after(patch, 11)
        with pytest.raises(StorageError):
            play(CONTRACT, tmp_path, model_server.settings())
    assert len(model_server.requests) == 2
    with pytest.raises(InputError, match="another provider"):
        play(CONTRACT, tmp_path)
    with pytest.raises(InputError, match="another prompt"):
        play(CONTRACT, tmp_path, model_server.settings(), prompt="{{observation}}")
    with pytest.raises(InputError, match="another contract"):
        play(small_contract(), tmp_path, model_server.settings())
    play(CONTRACT, tmp_path, model_server.settings())
    assert len(model_server.requests) == 4


def test_finished_foreign_and_busy_folders_are_left_alone(tmp_path):
    play(CONTRACT, tmp_path / "done")
    with pytest.raises(InputError, match="never overwritten"):
        play(CONTRACT, tmp_path / "done")
    with pytest.raises(InputError, match="not empty"):
        play(CONTRACT, tmp_path)
    with sole_writer(Location.of(tmp_path / "busy")), pytest.raises(InputError, match="another run is writing"):
        play(CONTRACT, tmp_path / "busy")
    verify(Location.of(tmp_path / "done"))


def test_a_campaign_continues_in_the_form_that_it_began_in(tmp_path, monkeypatch, model_server):
    model_server.imitate(Hosted(refuses=("temperature",)))
    with monkeypatch.context() as patch:
        fill_disk_after(patch, 11)
        with pytest.raises(StorageError):
            play(CONTRACT, tmp_path, model_server.settings())
    model_server.imitate(Hosted())
    play(CONTRACT, tmp_path, model_server.settings(concurrency=2))
    assert not verify(Location.of(tmp_path)).header.provider.form.send_temperature
    assert [b"temperature" in body for body in model_server.requests] == [False] * 4


@pytest.mark.parametrize(("writes", "keeps_engine"), [(6, False), (11, True)])
def test_an_upgraded_engine_continues_and_the_folder_names_the_one_that_simulated(
    tmp_path, monkeypatch, undisturbed, writes, keeps_engine
):
    with monkeypatch.context() as patch:
        fill_disk_after(patch, writes)
        with pytest.raises(StorageError):
            play(CONTRACT, tmp_path, ModelSettings(model="seeded"))
    engine = json.loads((tmp_path / "engine.json").read_text())
    (tmp_path / "engine.json").write_text(json.dumps(engine | {"device": "cuda"}))
    with pytest.raises(InputError, match="another engine"):
        play(CONTRACT, tmp_path, ModelSettings(model="seeded"))
    (tmp_path / "engine.json").write_text(json.dumps(engine | {"link_code_sha256": "older"}))
    play(CONTRACT, tmp_path, ModelSettings(model="seeded"))
    assert (verify(Location.of(tmp_path)).adapter.files.engine.link_code_sha256 == "older") == keeps_engine
    assert run_metrics(tmp_path) == undisturbed
