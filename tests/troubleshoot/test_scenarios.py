import json
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ranpilot.errors import InputError
from ranpilot.storage.location import Location
from ranpilot.troubleshoot.options import ACTIONS, UNKNOWN, join_ids, parse_option
from ranpilot.troubleshoot.outputs import read_results, score
from ranpilot.troubleshoot.scenarios import load_scenarios, parse_scenarios
from support.scenarios import scored, simulated


@pytest.mark.parametrize(
    ("label", "expected"),
    [
        ("Check test server and transmission issues", ("server", (), None, "")),
        ("Insufficient data; more data is needed for judgment.", ("insufficient", (), None, "")),
        ("Modify PdcchOccupiedSymbolNum to 3SYM for 71_2", ("pdcch", ("71_2",), 3, "")),
        ("Increase transmission power for 0071_02", ("inc_power", ("71_2",), None, "")),
        ("DECREASE TRANSMISSION POWER FOR 71_2 BY 7 dBm", ("dec_power", ("71_2",), 7, "")),
        ("Press down the tilt angle  of 71_2 by 4 degrees", ("tilt_down", ("71_2",), 4, "")),
        ("Lift the tilt angle  of 71_2 by 2.5 degrees", ("tilt_up", ("71_2",), 2.5, "")),
        ("Adjust the azimuth of 71_2 by 31 degrees towards the UE", ("azimuth", ("71_2",), 31, "")),
        ("Increase A3 Offset threshold for 71_2 by 1 dB", ("inc_a3", ("71_2",), 1, "")),
        ("Decrease A3 Offset threshold for a2_5", ("dec_a3", ("a2_5",), None, "")),
        ("Decrease CovInterFreqA5RsrpThld1 thresholds for 71_2 by 9 dB", ("a2a5", ("71_2",), 9, "a5")),
        ("Decrease CovInterFreqA2RsrpThld and CovInterFreqA5RsrpThld1 for 71_2", ("a2a5", ("71_2",), None, "a2a5")),
        ("Add neighbor relationship between 71_2 and 88_10", ("neighbor", ("71_2", "88_10"), None, "")),
        ("Reboot everything", (UNKNOWN, (), None, "")),
    ],
)
def test_labels_of_both_phases(label, expected):
    option = parse_option("C1", label)
    assert (
        option.action,
        option.targets,
        None if math.isnan(option.amount) else option.amount,
        option.subtype,
    ) == expected


@given(st.lists(st.sampled_from(["by", "3", "1_2", "tilt", "A3", "Lift", "Decrease", "SYM", "dB", ".", "\u0663", "°"])))
def test_any_label_parses(words):
    option = parse_option("C1", " ".join(words))
    assert option.action in (*ACTIONS, UNKNOWN)
    assert len(option.targets) == words.count("1_2")


def test_ids_join_in_numeric_order():
    assert join_ids({"C13", "C5", "C9"}) == "C5|C9|C13"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("[]", "is empty"),
        ('{"a": 1}', "not a scenario file"),
        ("[1, 2]", "not a scenario file"),
        ("scenario_id,prediction\n", "not a JSON scenario file"),
        ("[" * 100_000, "not a JSON scenario file"),
        (json.dumps(simulated(1) * 2), "appears 2 times"),
    ],
    ids=range(6),
)
def test_a_wrong_file_gets_a_clear_error(tmp_path, content, message):
    (tmp_path / "s.json").write_text(content)
    with pytest.raises(InputError, match=f"s.json: .*{message}"):
        load_scenarios(Location.of(tmp_path / "s.json"))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_with_a_byte_order_mark_reads_the_same(tmp_path, encoding):
    (tmp_path / "s.json").write_text(json.dumps(simulated(2)), encoding=encoding)
    assert load_scenarios(Location.of(tmp_path / "s.json")) == parse_scenarios(simulated(2), "")


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda entry: entry.pop("task"), "task.options"),
        (lambda entry: entry.pop("scenario_id"), "scenario_id is missing"),
        (lambda entry: entry["task"]["options"].append({"id": "C1", "label": "again"}), "an id of its own"),
        (lambda entry: entry["task"].update(options=[{"id": "C1", "label": "Pray"}]), "recognised action"),
        (lambda entry: entry["data"].update(user_plane_data=None), "user_plane_data is missing"),
        (lambda entry: entry["data"].update(user_plane_data="<html>"), "no header row"),
        (lambda entry: entry["data"].update(mr_data=7), "mr_data must be text"),
        (lambda entry: entry["data"].update(mr_data="Please use the API to access the cloud server"), "placeholder"),
    ],
)
def test_a_malformed_scenario_costs_no_other_its_answer(spoil, message):
    entries = simulated(3)
    before = scored(entries)
    spoil(entries[1])
    first, broken, last = scored(entries)
    assert broken.prior is None
    assert message in broken.error
    assert (first.prior, last.prior) == (before[0].prior, before[2].prior)


@pytest.mark.parametrize(
    "text",
    [
        "scenario_id,prediction\na,C1|C2\nb,C3\n",
        '\ufeffMy results\r\n\r\nPrediction;Scenario ID\r\n"c2|c1";a\r\n;\r\nC3;b\r\n',
        "scenario_id\tprediction\na\tC1|C2\nb\t C3\n",
    ],
)
def test_scoring_a_results_file(tmp_path, text):
    (tmp_path / "r.csv").write_text(text)
    answers = {"a": frozenset({"C1", "C2"}), "b": frozenset({"C3", "C4"}), "c": frozenset({"C1"})}
    found = score(read_results(Location.of(tmp_path / "r.csv")), answers)
    assert (found.iou, found.exact_match, found.unanswered) == (0.5, pytest.approx(1 / 3), 1)
