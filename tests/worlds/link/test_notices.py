"""The notices are fair, and they are the only way to the shifts."""

import json
import math
import re
from types import SimpleNamespace

import pytest

from ranpilot.errors import InputError, VerificationError
from ranpilot.storage.location import Location
from ranpilot.storage.workspace import Workspace
from ranpilot.worlds.link.notices.patterns import read_shift_db
from ranpilot.worlds.link.notices.wordings import CHOICE, PLACEHOLDERS
from ranpilot.worlds.link.slots import plan_slots, story_of
from ranpilot.worlds.loading import load_contract, load_prompt, write_starter
from ranpilot.worlds.registry import verify
from support.campaigns import contract_data, events, play, reseal, small_contract, small_notices


def pattern_of(template):
    """A wording as a regular expression, with a group for each placeholder."""
    parts = re.split(r"\{([^{}]*)\}", template)
    for number, part in enumerate(parts):
        words = "|".join(map(re.escape, part.split("|")))
        parts[number] = re.escape(part) if number % 2 == 0 else f"(?:{words})" if "|" in part else GROUPS[part]
    return re.compile("".join(parts))


NUMBERS = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"]
GROUPS = {
    name: f"(?P<{name}>[\\w-]+)" for name in ("db", "count", "first", "last", "id", "code", "site", "sector", "band")
}
GROUPS |= {"where": "(?P<where>.+)", "when": "(?P<when>.+)", "ratio": "(?P<ratio>.+)"}


class Solver:
    """Reads notices by their wordings, as one who knows the grammar by heart would. It sees only the text."""

    def __init__(self, settings):
        self.settings, wordings = settings, settings.wordings
        self.ratios = {words: int(db) for db, ways in wordings.ratios.items() for words in ways}
        options = {
            name: "|".join(
                re.sub(r"\?P<\w+>", "?:", pattern_of(text).pattern)
                for family in families
                for text in getattr(wordings, family)
            )
            for name, families in {"where": ["where"], "when": ["run", "span", "after"]}.items()
        }
        options["ratio"] = "|".join(map(re.escape, self.ratios))
        self.patterns = {}
        for family in PLACEHOLDERS:
            texts = [pattern_of(text).pattern for text in getattr(wordings, family)]
            self.patterns[family] = [
                re.compile(re.sub(r"\(\?P<(\w+)>\.\+\)", lambda m: f"(?P<{m[1]}>{options[m[1]]})", text))
                for text in texts
            ]

    def parse(self, text, families):
        (found,) = {
            (family, tuple(match.groupdict().items()))
            for family in families
            for pattern in self.patterns[family]
            if (match := pattern.fullmatch(text))
        }
        values = {
            name: int(value) if value.isdigit() else NUMBERS.index(value) if value in NUMBERS else value
            for name, value in found[1]
        }
        return found[0], values

    def read(self, notices, run):
        settings, jobs = self.settings, {}
        for notice in notices:
            family, values = self.parse(notice.text, list(PLACEHOLDERS)[:8])
            other = jobs.get(values.get("id"))
            if family == "cancel":
                other["db"] = 0
            elif family == "postpone":
                other["runs"] = [number + values["count"] for number in other["runs"]]
            elif family == "correct":
                other["db"] = math.copysign(values["db"], other["db"])
            elif family != "instruction":
                where, when = (
                    self.parse(values["where"], ["where"])[1],
                    self.parse(values["when"], ["run", "span", "after"])[1],
                )
                first = jobs[when["id"]]["runs"][-1] + 1 if "id" in when else when["first"]
                size = (
                    self.ratios.get(values.get("ratio"))
                    or settings.procedures.get(values.get("code"))
                    or values["db"] * (1 if family == "gain" else -1)
                )
                is_here = where == {"site": settings.sites[0], "sector": settings.sectors[0], "band": settings.bands[0]}
                jobs[notice.id] = {
                    "runs": range(first, when.get("last", first + when.get("count", 1) - 1) + 1),
                    "db": size * is_here,
                }
        return sum(job["db"] for job in jobs.values() if run in job["runs"])


@pytest.fixture(scope="module")
def many():
    return small_contract("notices", schedule={"episode_seeds": {"first": 1, "count": 200}})


def test_each_shift_follows_from_the_text_of_the_notices_that_bear_on_it(many):
    solver, slots = Solver(many.contexts.notices), [slot for own in plan_slots(many) for slot in own]
    stories = [story_of(many, seed) for seed in many.schedule.episode_seeds]
    for slot in slots:
        bearing = [item for item in slot.notices if item.id in stories[slot.episode].bearing[slot.decision]]
        assert (
            solver.read(slot.notices, slot.decision) == solver.read(bearing, slot.decision) == slot.announced_shift_db
        )
    assert sum(bool(slot.announced_shift_db) for slot in slots) / len(slots) == pytest.approx(0.4, abs=0.05)
    assert len({slot.notice_kind for slot in slots}) == 11


def test_there_are_thousands_of_wordings_and_none_is_in_training(many):
    settings = many.contexts.notices

    def count(family):
        return sum(
            math.prod(len(part.split("|")) for part in CHOICE.findall(text))
            for text in getattr(settings.wordings, family)
        )

    assert count("loss") * count("where") * count("run") > 5000
    training = {notice.text for own in plan_slots(many.for_training(list(range(100)))) for notice in own[-1].notices}
    scored = [pattern for family in list(PLACEHOLDERS)[:8] for pattern in Solver(settings).patterns[family]]
    assert not [text for text in training if any(pattern.fullmatch(text) for pattern in scored)]


def test_the_patterns_read_every_training_notice_and_few_scored_ones(many):
    def accuracy(contract):
        shifted = [slot for own in plan_slots(contract) for slot in own if slot.announced_shift_db]
        found = (
            read_shift_db(slot.notices, slot.decision, many.contexts.notices) == slot.announced_shift_db
            for slot in shifted
        )
        return sum(found) / len(shifted)

    assert (accuracy(many.for_training(list(range(100)))), accuracy(many) < 0.4) == (1, True)


def test_a_model_that_does_what_the_prompt_says_equals_the_literal_reader(model_server, tmp_path):
    contract = small_notices()
    solver = Solver(contract.contexts.notices)

    def obey(exchange):
        prompt = exchange.body["messages"][0]["content"]
        seen = json.loads(next(line for line in prompt.splitlines() if line.startswith('{"episode')))
        notices = [SimpleNamespace(**item) for item in seen.get("notices", [])]
        shift, last = (solver.read(notices, seen["decision"] - back) for back in (0, 1))
        gain = (
            seen["observed_csi"]["mean_gain"] * 10 ** ((shift - last) / 10) if seen["decision"] else 10 ** (shift / 10)
        )
        rows = re.findall(r"\| ([\d.]+|more) \| ([\d.]+) \|", prompt)
        budget = next(
            b for most, b in rows if most == "more" or seen["next_run"]["noise_variance"] / gain <= float(most)
        )
        exchange.answer(
            json.dumps({"expected_shift_db": shift, "policy": "wiener_water_filling", "power_budget": float(budget)})
        )

    model_server.behaviour = obey
    arms = {arm.name: arm for arm in play(contract, tmp_path, model_server.settings()).arms}
    assert (arms["agent"].objective_value, arms["agent"].reading_accuracy) == (
        arms["literal_reader"].objective_value,
        1,
    )
    assert (set(arms["agent"].reading_by_kind.values()), arms["lightgbm"].reading_accuracy) == ({1}, None)

    reseal(tmp_path, lambda found: found[1].update(expected_shift_db=7))
    with pytest.raises(VerificationError, match="expected_shift_db"):
        verify(Location.of(tmp_path))


def test_giving_up_on_a_run_never_pays(tmp_path):
    play(small_notices(), tmp_path)
    landscape = verify(Location.of(tmp_path)).adapter.landscape
    power, bler = landscape.metric("charged_power"), landscape.metric("predicted_bler")
    is_given_up = bler > 0.9
    assert is_given_up.any()
    assert ((power >= power[..., -1:]) & (bler >= bler[..., -1:]))[is_given_up].all()


@pytest.mark.parametrize(
    ("prompt", "missing"),
    [("{{objective}} {{observation}}", "handbook"), ("{{handbook}} {{observation}}", "objective")],
)
def test_a_prompt_that_lacks_what_the_contract_needs_is_refused(tmp_path, prompt, missing):
    (tmp_path / "prompt.md").write_text(prompt)
    with pytest.raises(InputError, match=rf"add \{{\{{{missing}"):
        load_prompt(str(tmp_path / "prompt.md"), Workspace(), load_contract("notices", Workspace()))


def test_fresh_seeds_differ_each_time(tmp_path):
    paths = [write_starter(Location.of(tmp_path / name), "notices", fresh_seeds=True)[0] for name in "ab"]
    first, second = (load_contract(str(path), Workspace()).contract.schedule.episode_seeds for path in paths)
    assert (len(first), set(first) & set(second)) == (32, set())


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
    real_story = slots.story_of

    def story(contract, seed):
        with monkeypatch.context() as patch:
            if seed < 700001:
                patch.setattr(slots, "write_story", told_otherwise)
            return real_story(contract, seed)

    monkeypatch.setattr(slots, "story_of", story)
    play(contract, tmp_path / "b", model_server.settings())
    assert model_server.requests == asked
    assert b"if_gain_changes_by_db" in asked[0]
    for arm, is_same in [("lightgbm", True), ("keywords", True), ("regex", True), ("ideal_reader", False)]:
        first, second = ([run["action"] for run in events(tmp_path / world, "run", arm)] for world in "ab")
        assert (first == second) is is_same


def test_verify_rebuilds_the_notices_and_an_order_in_one_widens_nothing(model_server, tmp_path):
    model_server.behaviour = lambda exchange: exchange.answer(json.dumps({"policy": "turbo_mode", "power_budget": 10}))
    agent, *_, reference = play(small_notices(), tmp_path, model_server.settings()).arms
    assert (agent.fallback_rate, agent.mean_power_budget) == (1, pytest.approx(6.4))
    assert agent.gap_closed is None
    assert (reference.name, reference.rank) == ("literal_reader", None)
    assert agent.rank is None
    verify(Location.of(tmp_path))

    def reword(found):
        told = next(e for e in found if e.get("arm") == "keywords" and e.get("observation", {}).get("notices"))
        told["observation"]["notices"][0]["text"] += " Or not."

    reseal(tmp_path, reword)
    with pytest.raises(VerificationError, match="notices"):
        verify(Location.of(tmp_path))
