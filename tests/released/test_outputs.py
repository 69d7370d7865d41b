"""The inbox's state, diagnoses, plans, replay reports, suites and cities, as each release wrote them."""

import json

import numpy as np
import pytest

from ranpilot import diagnose, drive_city, whatif
from ranpilot.campaign.analysis.leaderboard import Leaderboard
from ranpilot.campaign.evidence.replay import ReplayReport
from ranpilot.city.file import load_city
from ranpilot.diagnosis.findings import Diagnosis
from ranpilot.runtime.arrivals import handle, items_in
from ranpilot.storage.inbox import Inbox
from ranpilot.storage.location import Location
from ranpilot.storage.workspace import Workspace
from ranpilot.twin.records import Plan
from ranpilot.worlds.loading import load_suite
from support.released import unpack


@pytest.fixture(params=["format-1-outputs", "format-2-outputs", "format-3-outputs"])
def stored(request, tmp_path):
    return unpack(request.param, tmp_path)


def holds(new, old):
    """Whether all of the old data is in the new, which may have more fields."""
    if isinstance(old, dict):
        return all(name in new and holds(new[name], value) for name, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return new == old


def opens_whole(record, data):
    return holds(record.model_validate(data).plain(), data)


@pytest.mark.parametrize("stored", ["format-1-outputs", "format-2-outputs"], indirect=True)
def test_the_inbox_works_only_on_what_has_changed_since(stored):
    inbox, workspace = Inbox(Location.of(stored / "inbox"), Location.of(stored)), Workspace(str(stored))
    (stored / "state").rename(inbox.state.url)

    def poll():
        look = inbox.look(0)
        items = items_in(inbox.folder, look.names)
        return [item.name for item in items if handle(item, inbox, look, workspace, "out", lambda *_: "done")[0]]

    with (stored / "inbox/own/signaling.csv").open("a") as table:
        table.write("\n")
    assert poll() == ["own"]
    assert poll() == []


def test_a_diagnosis_and_a_replay_report_open_whole(stored):
    (diagnosis,) = json.loads((stored / "diagnosis/diagnosis.json").read_text())
    assert opens_whole(Diagnosis, diagnosis)
    assert opens_whole(ReplayReport, json.loads((stored / "replay.json").read_text()))


def test_a_report_s_changes_can_be_tried_and_its_folder_used_again(stored):
    assert whatif(stored / "inbox/route", stored / "diagnosis/changes.csv").plan.changes
    assert diagnose(stored / "inbox/route", max_changes=1, out=stored / "diagnosis").files[-1].endswith("report.html")


@pytest.mark.parametrize("stored", ["format-2-outputs", "format-3-outputs"], indirect=True)
def test_a_plan_a_suite_and_its_leaderboard_open_whole(stored):
    assert opens_whole(Plan, json.loads((stored / "diagnosis/plan.json").read_text()))
    assert opens_whole(Leaderboard, json.loads((stored / "leaderboard.json").read_text()))
    assert len(load_suite(str(stored / "suite.yaml"), Workspace()).entries) == 8


def test_a_city_opens_whole_and_can_be_driven(tmp_path):
    file = unpack("format-3-outputs", tmp_path) / "city.npz"
    city = load_city(str(file))
    with np.load(file) as stored:
        assert holds(city.header.plain(), json.loads(stored["header"].tobytes()))
        assert all(np.array_equal(getattr(city, name), stored[name]) for name in stored if name != "header")
    assert len(drive_city(file, seed=1).network.cells) == 6
