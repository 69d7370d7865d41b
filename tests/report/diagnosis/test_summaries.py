"""What is said of many drives together is true."""

import json

import numpy as np
import openpyxl
import pandas as pd
import pytest

import ranpilot
from support.cities import network_of, write
from support.commands import ranpilot as command
from support.drives import found_in, road, spoiled


def save(folder, **logs):
    folder.mkdir(parents=True, exist_ok=True)
    for name, log in logs.items():
        log.to_csv(folder / f"{name}.csv", index=False)
    return folder


def with_a_hole(log, first, last):
    return spoiled(log, first, last, rsrp_dbm=-118, throughput_mbps=2)


def test_a_repeat_drives_comparison_is_in_every_summary(tmp_path):
    first = save(tmp_path / "first", a=with_a_hole(with_a_hole(road(400), 50, 80), 200, 230), b=road(400, 1))
    repeat = with_a_hole(with_a_hole(road(400, 2), 200, 230), 320, 350)
    save(tmp_path / "repeat", a=repeat, b=road(400, 3), c=with_a_hole(road(400, 4), 100, 130))
    printed = command("diagnose", tmp_path / "repeat", "--before", first, "--out", tmp_path / "out").stdout
    rows = pd.read_csv(tmp_path / "out/comparison.csv")
    assert list(zip(rows.drive, rows.status, strict=True)) == [
        ("a.csv", "fixed"), ("a.csv", "persists"), ("a.csv", "new"), ("c.csv", "not compared"),
    ]  # fmt: skip
    assert rows.longitude[:3].tolist() == pytest.approx(repeat.longitude[[65, 215, 335]].tolist(), abs=2e-4)
    sheet = dict(openpyxl.load_workbook(tmp_path / "out/report.xlsx").worksheets[0].values)
    for text in (" ".join(printed.split()), sheet["What changed"], (tmp_path / "out/report.html").read_text()):
        assert ("1 fixed, 1 still there, 1 new" in text, "Load differs between days" in text) == (True, True)
    assert pd.read_csv(tmp_path / "out/drives.csv").problems.tolist() == [2, 0, 1]


@pytest.mark.parametrize("is_named", [True, False])
def test_networks_on_one_road_are_kept_apart(tmp_path, is_named):
    logs = {}
    for pci, (name, sinr_db) in enumerate({"red": 20, "green": 20, "blue": -8}.items()):
        for number in range(2):
            log = with_a_hole(road(300, number, pci=pci, sinr_db=sinr_db), 100, 130)
            logs[f"town_{name}_{number}"] = log.assign(operator=name) if is_named else log
    found = ranpilot.diagnose(save(tmp_path, **logs))
    sinr = found.kpis[found.kpis.kpi.str.startswith("SINR")]
    assert dict(zip(sinr.network, sinr.met, strict=True)) == {"blue": False, "green": True, "red": True}
    for spot in found.spots.itertuples():
        assert all(f"_{spot.network}_" in name for name in spot.problems.split("; "))
    assert set(found.spots.drives) == {2}


def test_drives_of_one_network_in_different_places_stay_together(tmp_path):
    far = road(300, 1, pci=9)
    found = ranpilot.diagnose(save(tmp_path, north=far.assign(latitude=far.latitude + 0.1), south=road(300)))
    assert set(found.kpis.network) == {""}


def test_a_long_problem_absorbs_none_that_it_passes(tmp_path):
    logs = {f"short{first}": with_a_hole(road(600, first), first, first + 10) for first in (130, 205, 290)}
    found = ranpilot.diagnose(save(tmp_path, long=with_a_hole(road(600), 100, 320), **logs))
    assert (found.spots.drives.tolist(), found.spots.length_m[0]) == ([1, 1, 1, 1], pytest.approx(2200, abs=50))


def test_the_worst_drive_is_the_one_that_misses_the_targets(tmp_path):
    fast = spoiled(road(600, throughput_mbps=900), 100, 300, throughput_mbps=200)
    found = ranpilot.diagnose(
        save(tmp_path, fast=fast, slow=road(100, 1, throughput_mbps=3), fair=road(300, 2, throughput_mbps=80))
    )
    ranked = found.drives.sort_values("rank")
    assert list(zip(ranked.drive, ranked.median_throughput_mbps, strict=True)) == [
        ("slow.csv", 3),
        ("fair.csv", 80),
        ("fast.csv", 900),
    ]


def test_a_problems_own_threshold_is_stated(tmp_path):
    log = spoiled(road(300, arfcn=1300, throughput_mbps=12), 200, 299, arfcn=636666, pci=7, throughput_mbps=10)
    found = found_in(tmp_path / "in", log, out=tmp_path / "out")
    (problem,) = found.problems
    assert problem.threshold_mbps > found.threshold_mbps
    page = (tmp_path / "out/report.html").read_text()
    assert f"some problems were judged against {problem.threshold_mbps:g} Mbps" in page


def test_a_kpi_that_fails_with_no_problem_shows_where(tmp_path):
    found = ranpilot.diagnose(save(tmp_path, drive=road(600, rsrp_dbm=np.where(np.arange(600) % 20 < 2, -135, -100))))
    assert (found.problems.empty, found.summary["Result"][:4], "too scattered" in found.summary["Worst"]) == (
        True,
        "FAIL",
        True,
    )
    assert 100 * found.bins.meets_rsrp.mean() == pytest.approx(found.kpis.value_pct[0], abs=0.1)


def test_a_miswired_citys_hand_in(tmp_path):
    folder = write(network_of(seed=1, faults=["crossed_feeders"]), tmp_path / "in")
    found = ranpilot.diagnose(folder, samples=True, out=tmp_path)
    assert (found.summary["Dates"], found.summary["Wiring faults"]) == (
        "2026-03-02.",
        "Crossed feeders: 1009_2, 1009_3.",
    )
    assert ("swap the feeders" in found.summary["To do first"], "tower visit" in found.summary["Plan"]) == (True, True)
    for problem in found.diagnoses[0].problems:
        named = {problem.serving_cell, None, *(cause.cell for cause in problem.causes)}
        assert problem.changes
        assert all(change.cell in named or change.why for change in problem.changes)

    book = openpyxl.load_workbook(tmp_path / "report.xlsx")
    assert list(book.worksheets[0].values)[1:] == list(found.summary.items())
    assert not any("_" in cell.value for sheet in book for cell in sheet[1])
    assert all(row[1].alignment.wrap_text for row in book.worksheets[0])

    log, samples, bins = (
        pd.read_csv(path) for path in (folder / "drive.csv", tmp_path / "samples.csv", tmp_path / "bins.csv")
    )
    pd.testing.assert_frame_equal(samples[["rsrp_dbm", "sinr_db"]], log[["rsrp_dbm", "sinr_db"]])
    assert np.average(bins.rsrp_dbm.dropna(), weights=bins.samples[bins.rsrp_dbm.notna()]) == pytest.approx(
        log.rsrp_dbm.mean(), abs=0.1
    )
    features = json.loads((tmp_path / "drive.geojson").read_text())["features"]
    squares = pd.DataFrame(item["properties"] for item in features if item["properties"]["layer"] == "square")
    pd.testing.assert_series_equal(squares.sinr_db, bins.sinr_db)


def test_an_earlier_runs_samples_are_removed_unless_they_were_edited(tmp_path):
    drives, out = save(tmp_path / "drives", monday=road()), tmp_path / "out"
    for edit in ("", "my note"):
        ranpilot.diagnose(drives, out=out, samples=True)
        with (out / "samples.csv").open("a") as samples:
            samples.write(edit)
        ranpilot.diagnose(drives, out=out)
        assert (out / "samples.csv").exists() == bool(edit)
