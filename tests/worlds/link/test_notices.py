"""The notices are fair, and they are the only way to the shifts."""

import json
import math
import re

import pytest

from ranpilot.errors import InputError, VerificationError
from ranpilot.storage.location import Location
from ranpilot.storage.workspace import Workspace
from ranpilot.worlds.link.slots import plan_slots
from ranpilot.worlds.loading import load_contract
from ranpilot.worlds.registry import verify
from support.campaigns import contract_data, events, play, reseal, small_contract, small_notices

RATIOS = {"a quarter": 1 / 4, "a third": 1 / 3, "half": 1 / 2, "twice": 2, "three times": 3, "four times": 4}
LOSSES = "more path loss|off what users|booster"


def read(notices, handbook, run):
    """The run's shift, as a person would read it. It knows English and the handbook, and nothing of the grammar."""
    home = re.search(r"site (\w+), sector (\w+), band (\w+)", handbook).groups()
    procedures = {code: int(db) for code, db in re.findall(r"- (\S+): .* ([+-]\d+) dB", handbook)}
    jobs = {}
    for notice in notices:
        text = notice.text
        other = jobs.get((re.search(r"\bN\d+", text) or [None])[0])
        db, count = (int((re.search(rf"(\d+) {unit}", text) or [0, 0])[1]) for unit in ("dB", "run"))
        if re.search("Disregard|refused", text):
            other["db"] = 0
        elif re.search("slips|later", text):
            other["runs"] = [number + count for number in other["runs"]]
        elif re.search("Typo|survey", text):
            other["db"] = math.copysign(db, other["db"])
        elif times := re.search(r"runs? (\d+)(?:(?:-| up to and including run )(\d+))?", text) or other:
            first = other["runs"][-1] + 1 if other else int(times[1])
            last = first + count - 1 if other else int(times[2] or first)
            sizes = [size for code, size in procedures.items() if code in text]
            sizes += [round(10 * math.log10(ratio)) for words, ratio in RATIOS.items() if words in text]
            (size,) = sizes or [-db if re.search(LOSSES, text) else db]
            is_here = all(re.search(rf"\b{part}\b", re.sub("^A ", "", text)) for part in home)
            jobs[notice.id] = {"runs": list(range(first, last + 1)), "db": size * is_here}
    return sum(job["db"] for job in jobs.values() if run in job["runs"])


def test_each_shift_follows_from_the_text_and_the_handbook_alone():
    contract = small_contract("notices", schedule={"episode_seeds": {"first": 1, "count": 300}})
    slots, handbook = [slot for own in plan_slots(contract) for slot in own], contract.contexts.notices.handbook()
    assert [read(slot.notices, handbook, slot.decision) for slot in slots] == [s.announced_shift_db for s in slots]
    assert sum(bool(slot.announced_shift_db) for slot in slots) / len(slots) == pytest.approx(0.4, abs=0.05)
    assert len({slot.notice_kind for slot in slots}) == 11


def test_a_wording_that_leaves_out_a_fact_is_refused():
    data = contract_data("notices")
    data["contexts"]["notices"]["wordings"]["loss"] = ["Something happens at {where} {when}."]
    with pytest.raises(InputError, match=r"loss: .*\{db\}"):
        load_contract(data, Workspace())


def test_nothing_but_the_text_gives_a_shift_away(model_server, tmp_path, monkeypatch):
    """Two worlds have the same words, and other shifts in the last run. Only the reference can tell them apart."""
    from ranpilot.worlds.link import slots

    def told_otherwise(*arguments, write=slots.write_story):
        story = write(*arguments)
        story.shift_db[-1], story.kinds[-1] = story.shift_db[-1] - 9, "other"
        return story

    contract = small_notices(advisor="lightgbm")
    play(contract, tmp_path / "a", model_server.settings())
    asked, model_server.requests = model_server.requests, []
    real_story = slots._story

    def story(contract, seed):
        with monkeypatch.context() as patch:
            if seed < 700001:
                patch.setattr(slots, "write_story", told_otherwise)
            return real_story(contract, seed)

    monkeypatch.setattr(slots, "_story", story)
    play(contract, tmp_path / "b", model_server.settings())
    assert model_server.requests == asked
    assert b"if_gain_changes_by_db" in asked[0]
    for arm, is_same in [("lightgbm", True), ("keywords", True), ("ideal_reader", False)]:
        first, second = ([run["action"] for run in events(tmp_path / world, "run", arm)] for world in "ab")
        assert (first == second) is is_same


def test_verify_rebuilds_the_notices_and_an_order_in_one_widens_nothing(model_server, tmp_path):
    model_server.behaviour = lambda exchange: exchange.answer(json.dumps({"policy": "turbo_mode", "power_budget": 10}))
    agent, *_, reference = play(small_notices(), tmp_path, model_server.settings()).arms
    assert (agent.fallback_rate, agent.mean_power_budget) == (1, pytest.approx(2.8))
    assert agent.gap_closed is None
    assert (reference.name, reference.rank) == ("ideal_reader", None)
    verify(Location.of(tmp_path))

    def reword(found):
        told = next(e for e in found if e.get("arm") == "keywords" and e.get("observation", {}).get("notices"))
        told["observation"]["notices"][0]["text"] += " Or not."

    reseal(tmp_path, reword)
    with pytest.raises(VerificationError, match="notices"):
        verify(Location.of(tmp_path))
