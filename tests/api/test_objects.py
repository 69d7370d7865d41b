"""Policies and supervisors given as objects, and the frames that come back."""

import pytest

import ranpilot
from ranpilot.plugins import plugin_digest, providing
from ranpilot.worlds.objects import with_objects
from support.campaigns import contract_data, play
from support.commands import ROOT


class Counting:
    def __init__(self):
        self.calls = 0

    def decide(self, observation):
        self.calls += 1
        return ranpilot.Action(policy="fixed", power_budget=[0.4, 0.6][self.calls - 1])


class Briefed(Counting):
    def __init__(self, brief):
        self.calls = brief.decisions - 2


def shrunk(weight):
    return lambda csi, budgets: ranpilot.water_fill(csi.newest_gain**weight, csi.settings.noise_variance, budgets)


def test_every_form_of_supervisor_starts_each_episode_with_no_memory(tmp_path):
    def function(observation):
        return ranpilot.Action(policy="my policy", power_budget=[0.4, 0.6][observation.decision])

    supervisors = {"object": Counting(), "class": Counting, "briefed": Briefed, "function": function}
    data, objects = with_objects(contract_data(comparators=[]), {"my policy": shrunk(0.5)}, supervisors)
    with providing(objects):
        play(data, tmp_path)
    campaign = ranpilot.read_campaign(tmp_path)
    budgets = campaign.runs.groupby("arm").power_budget.agg(list)
    assert [budgets[name] for name in supervisors] == [[0.4, 0.6] * 2] * 4
    chosen = campaign.runs.merge(campaign.outcomes, on=["episode", "decision", "policy", "power_budget"])
    assert chosen.predicted_bler_x.tolist() == chosen.predicted_bler_y.tolist() == campaign.runs.predicted_bler.tolist()
    assert campaign.arms.set_index("name").mean_power_budget["function"] == 0.5
    assert "`my policy`" in campaign.decisions.request[0]
    with pytest.raises(ranpilot.InputError, match="give it again to replay_campaign"):
        ranpilot.replay_campaign(tmp_path)


def test_a_value_that_a_policy_uses_is_part_of_its_cache_key():
    def key(policy):
        with providing({"__object__:p": policy}):
            return plugin_digest("__object__:p")

    assert key(shrunk(0.5)) == key(shrunk(0.5)) != key(shrunk(0.6))


def test_a_diagnosis_as_frames_writes_nothing_unless_asked(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    found = ranpilot.diagnose(ROOT / "examples/drive")
    assert len(found.problems) == found.drives.problems.sum() > 0
    assert {"cell", "parameter", "present", "proposed"} <= set(found.changes)
    assert not list(tmp_path.iterdir())


def test_the_link_takes_a_policy_of_ones_own():
    table = ranpilot.simulate_link({"mine": shrunk(1)}, [1.0], trajectories=8)
    same = ranpilot.simulate_link(["observed_csi_water_filling"], [1.0], trajectories=8)
    assert table.predicted_bler[0] == pytest.approx(same.predicted_bler[0], abs=1e-6)
