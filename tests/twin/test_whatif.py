"""An engineer's own list."""

import pandas as pd
import pytest

import ranpilot
from support.cities import frame, true_gain_pct
from support.commands import invoke_json
from support.commands import ranpilot as command


def listed(plan):
    return [(change.cell, change.parameter, change.proposed) for change in plan.changes]


@pytest.fixture(scope="module")
def cells(folder):
    return pd.read_csv(folder / "cells.csv", index_col="name")


def test_the_plan_is_the_change_list_and_whatif_agrees_with_it(folder, tmp_path):
    command("diagnose", folder, "--max-changes", "3", "--out", tmp_path)
    assert pd.read_csv(tmp_path / "changes.csv").gain_pct.notna().tolist()[:4] == [True, True, True, False]
    plan = pd.read_json(tmp_path / "plan.json", typ="series")
    for name in ("changes.csv", "report.xlsx"):
        again = invoke_json("whatif", folder, "--changes", tmp_path / name)
        assert again["subscribers_interval_pct"] == pytest.approx(plan.subscribers_interval_pct, abs=0.11)


@pytest.mark.parametrize(("parameter", "value"), [("power_dbm", 0), ("a3_offset_db", 15), ("tilt_deg", 22)])
def test_a_harmful_list_is_called_harmful_and_is_nothing_to_do(network, folder, cells, parameter, value):
    changes = frame([(name, parameter, value) for name in cells.index[:9]])
    found = ranpilot.whatif(folder, changes)
    assert (found.plan.verdict, true_gain_pct(network, changes) < -3) == ("harms", True)
    assert not found.problems.change.str.contains(parameter).any()
    assert "To do first" not in found.summary


def test_a_list_as_an_engineer_saves_it(folder, cells, tmp_path):
    present = cells.mechanical_tilt_deg["1002_1"] + cells.electrical_tilt_deg["1002_1"]
    text = "\ufeffMy ideas\r\n\r\nCell;PARAMETER;Proposed;Step\r\n1002_1;Tilt_deg;;+2,5\r\n;;;\r\n1002_2;pci;77;\r\n"
    (tmp_path / "mine.csv").write_text(text)
    plan = ranpilot.whatif(folder, tmp_path / "mine.csv").plan
    assert (listed(plan), plan.not_predicted) == ([("1002_1", "tilt_deg", present + 2.5)], ["1002_2 pci 77"])
    assert ranpilot.whatif(folder, frame([("1002_1", "tilt_deg", present)])).plan.predicted_gain_pct == 0


def test_every_sheet_is_read_and_what_holds_no_change_is_named(folder, tmp_path):
    with pd.ExcelWriter(tmp_path / "mine.xlsx") as book:
        frame([("1002_1", "tilt_deg", 4), ("1002_3", None, None)]).to_excel(book, sheet_name="tilts", index=False)
        pd.DataFrame({"note": ["ask the site owner"]}).to_excel(book, sheet_name="notes", index=False)
        frame([("1003_1", "power_dbm", 15)]).to_excel(book, sheet_name="powers", index=False)
    plan = ranpilot.whatif(folder, tmp_path / "mine.xlsx").plan
    assert listed(plan) == [("1002_1", "tilt_deg", 4), ("1003_1", "power_dbm", 15)]
    assert ["line 3" in plan.not_predicted[0], "notes" in plan.not_predicted[1]] == [True, True]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (frame([("1002_9", "tilt_deg", 4)]), "line 2: no cell '1002_9'"),
        (frame([("1002_1", "tilt_deg", 26)]), "past its limit of 0 to 25"),
        (frame([("1002_1", "power_dbm", 22)]), "past its limit .* to 21"),
        (frame([("1002_1", "tilt", 4)]), "did you mean 'tilt_deg'"),
        (frame([("1002_1", "tilt_deg", "lots")]), "'lots' is not a number"),
        (frame([("1002_1", "tilt_deg", 4), ("1002_1", "tilt_deg", 5)]), "line 3: .* keep one"),
        (frame([("1002_1", None, 4)]), "line 2: the row has a value but no parameter"),
        (frame([("1002_1", "power_dbm", 15)]).assign(present=3), "line 2: `present` is 3"),
        (frame([("1002_1", "power_dbm", 15)]).assign(step=1), "line 2: a `step` of 1"),
        (frame([("1002_1", "tilt_deg", 24)]).assign(tilt_part="electrical"), "range of electrical tilt"),
    ],
)
def test_a_bad_list_is_refused(folder, changes, message):
    with pytest.raises(ranpilot.InputError, match=message):
        ranpilot.whatif(folder, changes)


def test_a_mechanical_tilt_needs_a_visit_and_acts_less_at_the_sides(folder):
    row = pd.DataFrame({"cell": ["1002_1"], "parameter": "tilt_deg", "step": -2})
    remote, visit = (ranpilot.whatif(folder, row.assign(tilt_part=part)).plan for part in ("electrical", "mechanical"))
    assert (remote.changes[0].cost, visit.changes[0].cost) == ("remote", "tower visit")
    assert remote.by_cell != visit.by_cell
