import json
import subprocess
import sys
from xml.etree import ElementTree

import openpyxl
import pandas as pd
import pytest

import ranpilot
from support.drives import FORMULA, MARKUP, awkward_names, found_in, road, spoiled, write_drive, write_short_drive


def test_names_stay_text_in_every_file(tmp_path):
    ranpilot.diagnose(write_drive(tmp_path / "in", awkward_names()), out=tmp_path)
    assert {MARKUP, f"'{FORMULA}"} <= set(pd.read_csv(tmp_path / "problems.csv").serving_cell)
    cells = [cell for sheet in openpyxl.load_workbook(tmp_path / "report.xlsx") for row in sheet for cell in row]
    assert {MARKUP, FORMULA} <= {cell.value for cell in cells}
    assert not any(cell.data_type == "f" for cell in cells)
    features = json.loads((tmp_path / "drive.geojson").read_text())["features"]
    assert {MARKUP, FORMULA} <= {item["properties"].get("name") for item in features}
    assert {item["properties"]["layer"] for item in features} == {"route", "problem", "bad spot", "cell", "square"}
    kml = ElementTree.parse(tmp_path / "drive.kml")
    names = {node.text for node in kml.iterfind(".//{*}name")}
    assert {MARKUP, FORMULA, "1. Weak coverage", "RSRP under -110 dBm", "RSRP -90 to -80 dBm"} <= names
    assert not any("<" in (node.text or "") for node in kml.iterfind(".//{*}description"))
    longitude, latitude = map(float, kml.find(".//{*}Point/{*}coordinates").text.split(","))
    assert (round(longitude), round(latitude)) == (11, 48)


def test_a_red_light_weighs_no_more_than_a_street_and_spots_merge_over_drives(tmp_path):
    log = spoiled(road(400), 100, 299, rsrp_dbm=-118, throughput_mbps=2, longitude=11.1)
    found_in(tmp_path / "a", log)
    found_in(tmp_path / "b", spoiled(log, 20, 35, sinr_db=-5, throughput_mbps=20))
    found = ranpilot.diagnose(tmp_path)
    assert (found.drives.poor_pct[0], found.kpis.value_pct[0]) == (50, pytest.approx(99, abs=0.1))
    assert found.spots[["cause", "problems"]].to_numpy().tolist() == [
        ["weak_coverage", "b #1; a #1"],
        ["interference", "b #2"],
    ]


@pytest.mark.parametrize("name", ["changes.csv", "report.xlsx"])
def test_an_edited_or_foreign_file_is_never_destroyed(tmp_path, name):
    out = tmp_path / "out"
    for log in (road(), spoiled(road(), 50, 70, rsrp_dbm=-118, throughput_mbps=2)):
        found_in(tmp_path / "in", log, out=out)
    assert len(pd.read_csv(out / "problems.csv")) == 1
    (out / name).write_text("mine")
    (tmp_path / name).write_text("mine")
    for folder in (out, tmp_path):
        files = {path: path.read_bytes() for path in folder.iterdir() if path.is_file()}
        with pytest.raises(ranpilot.InputError, match=f"{name} has been edited, or ranpilot did not write it"):
            found_in(tmp_path / "in", road(), out=folder)
        assert {path: path.read_bytes() for path in folder.iterdir() if path.is_file()} == files


def test_a_report_of_format_1_is_set_aside(tmp_path):
    (out := tmp_path / "out").mkdir()
    (out / "diagnosis.json").write_text('[{"format_version": 1}]')
    (out / "changes.csv").write_text("perhaps edited")
    found_in(tmp_path / "in", road(), out=out)
    assert ((out / "format-1/changes.csv").read_text(), (out / "report.html").exists()) == ("perhaps edited", True)


@pytest.mark.parametrize("flags", [[], ["--json"]])
def test_a_reader_that_stops_listening_costs_no_result(tmp_path, flags):
    command = [
        sys.executable,
        "-m",
        "ranpilot",
        "diagnose",
        write_short_drive(tmp_path / "in"),
        "--out",
        tmp_path,
        *flags,
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        process.stdout.close()
    assert (process.returncode, (tmp_path / "report.html").exists()) == (0, True)
