"""Plans for ray-traced cities, held against the cities' own truth."""

import numpy as np
import pandas as pd
import pytest

import ranpilot
from ranpilot.city.changes import cell_number
from ranpilot.city.drive import route_kpis
from support.antennas import write_antenna
from support.cities import changed, frame, network_of, true_gain_pct, write
from support.commands import ROOT


def with_table(network, folder, name, change):
    return write(network, folder, edit=lambda tables: tables.update({name: change(tables[name])}))


def test_the_example_is_a_drive_through_a_city():
    for name, table in ranpilot.drive_city("munich-dense", seed=1, faults=["crossed_feeders"]).tables.items():
        stored = pd.read_csv(ROOT / "examples/drive" / name)
        assert (list(stored), len(stored)) == (list(table), pytest.approx(len(table), rel=0.05))


@pytest.mark.parametrize(("city", "seed"), [("munich-sparse", 40), ("munich-streets", 41), ("etoile-dense", 42)])
def test_a_plan_helps_subscribers_as_predicted_and_keeps_the_limits(tmp_path, city, seed):
    network = network_of(city, seed=seed)
    found = ranpilot.diagnose(write(network, tmp_path))
    plan, after, truth = found.plan, changed(network, found.changes), true_gain_pct(network, found.changes)
    assert truth > 5
    assert plan.subscribers_interval_pct[0] < truth < plan.subscribers_interval_pct[1]
    route = 100 * (route_kpis(after).route_mean_mbps / route_kpis(network).route_mean_mbps - 1)
    assert plan.interval_pct[0] < route < plan.interval_pct[1]
    assert after.kpis().no_service_pct < network.kpis().no_service_pct + 0.5
    for item in plan.changes:
        is_back_among_peers = {"tilt_deg": 4 <= item.proposed <= 11, "power_dbm": item.proposed <= 18}
        step = {"tilt_deg": 4, "power_dbm": 3, "azimuth_deg": 30, "a3_offset_db": 15}[item.parameter]
        assert abs(item.step) <= step or is_back_among_peers[item.parameter]
        assert item.parameter != "tilt_deg" or item.step < 0 or item.proposed <= 14
    numbers = [cell_number(network, name) for name in found.loads.cell]
    moved = (after.service.load - network.service.load)[numbers]
    assert np.corrcoef(moved, found.loads.after_pct - found.loads.before_pct)[0, 1] > 0.3


def test_without_counters_subscribers_still_gain(network, tmp_path):
    found = ranpilot.diagnose(write(network, tmp_path, edit=lambda tables: tables.pop("traffic.csv")))
    assert (true_gain_pct(network, found.changes) > 3, found.loads.is_from_counters.any()) == (True, False)


def test_measured_antennas_are_read_and_planned_with(tmp_path):
    network = network_of("munich-sparse", seed=7, antenna=write_antenna(tmp_path / "msi"))
    found = ranpilot.diagnose(write(network, tmp_path / "in"))
    assert all(found.contents.conclusion.read[0].test.cells.antenna_pattern[: len(network.cells)])
    assert true_gain_pct(network, found.changes) > 5


def test_locks_and_forbidden_visits_are_kept(network, folder, tmp_path):
    first, second, *_ = dict.fromkeys(item.cell[:4] for item in ranpilot.diagnose(folder).plan.changes)
    with_table(network, tmp_path, "cells.csv", lambda cells: cells.assign(locked=cells.name.str.startswith(first)))
    plan = ranpilot.diagnose(tmp_path, lock=[second], settings={"tower_visits": False}).plan
    assert {item.cost for item in plan.changes} == {"remote"}
    assert not {item.cell[:4] for item in plan.changes} & {first, second}


def test_a_shared_antenna_names_its_other_band(tmp_path):
    plan = ranpilot.diagnose(write(network_of("munich-sparse", seed=3, bands=2), tmp_path)).plan
    moved = [item for item in plan.changes if item.parameter in ("tilt_deg", "azimuth_deg")]
    assert moved
    assert all({item.cell, *item.moves_with} == {item.cell[:6], f"{item.cell[:6]}_L"} for item in moved)


def test_a_tilt_past_the_electrical_range_needs_a_visit(network, tmp_path):
    def narrow(cells):
        return cells.assign(
            min_electrical_tilt_deg=cells.electrical_tilt_deg, max_electrical_tilt_deg=cells.electrical_tilt_deg
        )

    plan = ranpilot.diagnose(with_table(network, tmp_path, "cells.csv", narrow), max_changes=20).plan
    assert {(item.cost, item.tilt_part) for item in plan.changes if item.tilt_part} == {("tower visit", "mechanical")}


def test_no_gain_passes_a_tests_cap(network, tmp_path):
    def capped(log):
        return log.assign(throughput_mbps=log.throughput_mbps.clip(upper=40))

    found = ranpilot.diagnose(with_table(network, tmp_path, "drive.csv", capped))
    most = 100 * (40 / found.samples.throughput_mbps.mean() - 1)
    assert ("capped" in found.plan.summary, found.plan.interval_pct[1] <= most + 1) == (True, True)


def test_a_problem_is_fixed_only_where_it_meets_its_target(network, tmp_path):
    def with_a_hole(log):
        log.loc[300:340, [name for name in log if name.endswith("rsrp_dbm")]] -= log.rsrp_dbm[300:341].max() + 127
        log.loc[300:340, ["sinr_db", "throughput_mbps"]] = -8, 1
        return log

    found = ranpilot.diagnose(with_table(network, tmp_path, "drive.csv", with_a_hole))
    (hole,) = [problem for problem in found.diagnoses[0].problems if problem.start_s <= 320 <= problem.end_s]
    (outlook,) = [item for item in found.plan.problems if item.problem.endswith(f"#{hole.rank}")]
    assert (outlook.needs_a_site, hole.changes[-1].parameter) == (True, "coverage")
    assert not any(outlook.problem in item.mends for item in found.plan.changes)


def test_a_drive_with_no_problem_gets_few_changes(folder):
    lenient = {"rsrp_target_dbm": -150, "sinr_target_db": -20, "threshold_mbps": 0.001, "dead_mbps": 0}
    found = ranpilot.diagnose(folder, settings=lenient)
    assert (found.plan.problems, len(found.plan.changes) <= 2) == ([], True)
    assert ranpilot.diagnose(folder, max_changes=0).plan.verdict == "nothing to do"


@pytest.mark.parametrize(
    ("change", "needs"),
    [
        (lambda log: log.filter(regex="^(?!.*neighbor)"), "neighbour measurements"),
        (lambda log: log.filter(regex="^(?!.*itude)"), "a position"),
        (lambda log: log.assign(longitude=log.longitude[0], latitude=log.latitude[0]), "barely moves"),
    ],
)
def test_a_log_that_cannot_support_a_prediction_says_so(network, tmp_path, change, needs):
    found = ranpilot.diagnose(with_table(network, tmp_path, "drive.csv", change))
    assert (found.plan.verdict, found.plan.predicted_gain_pct) == ("cannot predict", None)
    assert (needs in found.plan.summary, found.changes.gain_pct.isna().all()) == (True, True)
    assert found.problems.change.str.len().min() > 0


def test_what_is_missing_is_assumed_openly_and_never_changed(network, tmp_path):
    def thin(tables):
        tables["drive.csv"] = tables["drive.csv"].drop(columns=["sinr_db", "throughput_mbps"])
        tables["cells.csv"] = tables["cells.csv"].drop(columns=["azimuth_deg", "height_m"])

    plan = ranpilot.diagnose(write(network, tmp_path, edit=thin)).plan
    assert {change.parameter for change in plan.changes} <= {"power_dbm", "a3_offset_db"}
    assert all(any(word in line for line in plan.assumed) for word in ("no SINR", "rate curve", "height_m"))


def test_a_repeat_drive_reverts_the_harmful_change_and_plans_on(network, folder, tmp_path):
    first = ranpilot.diagnose(folder)
    busiest = next(
        name for name in first.samples.serving_cell.value_counts().index if name not in set(first.changes.cell)
    )
    harmful, planned = frame([(busiest, "power_dbm", 3)]), changed(network, first.changes)
    assert true_gain_pct(planned, harmful) < -2
    today = write(changed(planned, harmful), tmp_path, run=1)
    (today / "cells.csv").rename(tmp_path.parent / "today.csv")
    second = ranpilot.diagnose(today, cells=tmp_path.parent / "today.csv", before=folder)
    (reverted,) = [item for item in second.plan.review if item.verdict == "revert"]
    assert (reverted.cell, len(second.review)) == (busiest, len(first.plan.changes) + 1)
    assert reverted.measured_level_db == pytest.approx(reverted.predicted_level_db, abs=3)
    assert (busiest, reverted.present) in [(item.cell, item.proposed) for item in second.plan.changes]
    assert changed(changed(planned, harmful), second.changes).typical_mbps > planned.typical_mbps


def test_drives_under_earlier_settings_in_one_folder_are_evidence(network, tmp_path):
    write(changed(network, frame([("1002_1", "tilt_deg", 1)])), tmp_path / "old")
    for run in (2, 3):
        write(network, tmp_path / f"new {run}", run=run)
    found = ranpilot.diagnose(tmp_path)
    assert (list(found.review.cell), list(found.review.present)) == (["1002_1"], [1])
    assert true_gain_pct(network, found.changes) > 5


def test_a_plan_covers_for_a_site_that_will_be_off(network, folder):
    found, off = ranpilot.diagnose(folder, without="1002"), network
    for sector in "123":
        off = off.with_cell(cell_number(network, f"1002_{sector}"), is_on=False)
    loss = 100 * (off.typical_mbps / network.typical_mbps - 1)
    assert found.plan.situation_gain_pct == pytest.approx(loss, rel=0.6)
    assert not any(item.cell.startswith("1002") for item in found.plan.changes)
    assert true_gain_pct(off, found.changes) > 5
    with pytest.raises(ranpilot.InputError, match="no cell or site '1020'"):
        ranpilot.diagnose(folder, without="1020")


def test_a_plan_makes_room_for_a_crowd(folder):
    usual = ranpilot.diagnose(folder, max_changes=0)
    place = usual.samples.iloc[400]
    found = ranpilot.diagnose(folder, crowd=(place.longitude, place.latitude, 60, 600))
    before, crowded = (item.loads.set_index("cell").before_pct for item in (usual, found))
    assert ((crowded - before).max() > 10, found.plan.situation_gain_pct < 0, found.plan.verdict) == (
        True,
        True,
        "helps",
    )
    with pytest.raises(ranpilot.InputError, match="longitude first"):
        ranpilot.diagnose(folder, crowd=(place.latitude, place.longitude, 60, 600))
