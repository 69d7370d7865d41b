"""Campaigns as 0.3.0 wrote them. These fail if a stored record gains a field before format 3's fields are listed."""

import pytest

from ranpilot.campaign.evidence.formats import CURRENT
from ranpilot.storage.location import Location
from ranpilot.worlds.registry import verify
from ranpilot.worlds.replay import replay_custom_world
from support.campaigns import contract_in, play
from support.released import SEEDED, decided, link_mismatches, on_tensorflow, unpack


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    return unpack("format-3-campaigns", tmp_path_factory.mktemp("format-3"))


@pytest.mark.parametrize(("name", "agent_runs"), [("link", 4), ("notices", 16), ("battery", 6), ("tickets", 3)])
def test_evidence_of_each_world_verifies(stored, name, agent_runs):
    evidence = verify(Location.of(stored / name))
    assert (evidence.format.version, evidence.summary.arms[0].runs) == (3, agent_runs)


@on_tensorflow
def test_the_link_replays(stored):
    assert link_mismatches(verify(Location.of(stored / "link"))) == []


def test_a_users_world_replays(stored, battery):
    assert replay_custom_world(verify(Location.of(stored / "battery"))).passed


@on_tensorflow
def test_an_unfinished_folder_is_finished_with_every_decision_kept(stored):
    before = decided(folder := stored / "link-unfinished")
    play(contract_in(stored / "link.yaml"), folder, SEEDED)
    assert verify(Location.of(folder)).format is CURRENT
    assert set() < set(before) < set(decided(folder))
