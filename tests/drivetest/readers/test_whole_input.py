"""Nothing is dropped in silence, and the way that files are packed or clocked changes nothing."""

import shutil

import pandas as pd
import pytest

import ranpilot
from ranpilot.errors import InputError
from support.drives import diagnosis_of, found_in, road, small_tables, spoiled, write_drive

HOLE = {"rsrp_dbm": -118, "sinr_db": -4, "throughput_mbps": 3}


def spans(diagnosis):
    return [(problem.start_s, problem.end_s, problem.primary_cause) for problem in diagnosis.problems]


def test_an_open_quote_is_an_error_with_its_line(tmp_path):
    lines = road(comment="").to_csv(index=False).splitlines()
    lines[21] += '"a 5 inch puddle'
    (tmp_path / "log.csv").write_text("\n".join(lines))
    with pytest.raises(InputError, match="line 22: a quote opens"):
        diagnosis_of(tmp_path / "log.csv")


def test_every_sheet_is_read(tmp_path):
    log = spoiled(road(), 80, 95, **HOLE)
    with pd.ExcelWriter(tmp_path / "log.xlsx") as workbook:
        log[:30].to_excel(workbook, sheet_name="one", index=False)
        log[30:].to_excel(workbook, sheet_name="two", index=False)
    found = diagnosis_of(tmp_path / "log.xlsx")
    assert (found.samples, spans(found)) == (120, [(80, 95, "weak_coverage")])


def test_an_archive_of_tables_under_their_own_names(tmp_path):
    folder = write_drive(tmp_path / "in", small_tables())
    clean = ranpilot.diagnose(folder, max_changes=1).diagnoses[0].problems
    for kind, name in {"drive": "route 7", "cells": "sites_may", "signaling": "L3", "traffic": "kpi"}.items():
        (folder / f"{kind}.csv").rename(folder / f"{name}.csv")
    (folder / "photo.jpg").write_bytes(b"\xff\xd8")
    found = ranpilot.diagnose(shutil.make_archive(tmp_path / "week", "zip", folder), max_changes=1)
    assert (found.diagnoses[0].problems, list(found.unused_files)) == (clean, ["photo.jpg"])


def test_unused_columns_and_rows_are_named(tmp_path):
    log = road(Weather="rain")
    log.loc[5, "time"] = None
    found = found_in(tmp_path, log)
    assert (found.ignored_columns, found.samples) == (["Weather"], 119)
    assert "1 rows have no time that can be read, and were not used." in found.notes


def test_a_folder_with_two_drive_tables_stops_no_other(tmp_path):
    for name in "ab":
        found_in(tmp_path / name, road())
    road().to_excel(tmp_path / "b/drive.xlsx", index=False)
    first, second = ranpilot.diagnose(tmp_path).diagnoses
    assert (first.samples, first.error) == (120, None)
    assert "could both be the drive table" in second.error


CLOCKS = {
    "midnight with no date and a blank": lambda t: (t + pd.Timedelta("14:59:00")).dt.strftime("%T").mask(t.index == 59),
    "the end of summer time": lambda t: t - pd.Timedelta("06:01:00") - pd.to_timedelta((t.index >= 60) * 1, "h"),
    "a stated change of offset": lambda t: [
        (stamp.tz_localize("UTC")).tz_convert("+02:00" if row < 60 else "+01:00").isoformat()
        for row, stamp in enumerate(t)
    ],
}


@pytest.mark.parametrize("clock", CLOCKS)
@pytest.mark.parametrize("step", [1, -1])
def test_a_change_of_clock_changes_nothing(tmp_path, clock, step):
    log = spoiled(road(), 80, 95, **HOLE)
    assert spans(found_in(tmp_path, log.assign(time=CLOCKS[clock](log.time))[::step])) == [(80, 95, "weak_coverage")]


def test_counters_follow_stated_offsets_and_the_near_cell_of_a_reused_id(tmp_path):
    tables = small_tables()
    del tables["signaling"]
    clean = diagnosis_of(write_drive(tmp_path / "clean", tables)).problems
    tables["drive"]["Timestamp"] = [f"{stamp}+08:00" for stamp in tables["drive"]["Timestamp"]]
    tables["traffic"]["Day\\Hour"] = ["2025-05-20T01:00:00Z"] * 48
    far = {"Latitude": "49.5"}
    tables["cells"] = {name: [far.get(name, values[3]), *values] for name, values in tables["cells"].items()}
    assert diagnosis_of(write_drive(tmp_path / "zoned", tables)).problems == clean


def test_a_log_on_3g_says_so(tmp_path):
    with pytest.raises(InputError, match="every sample is on 3G"):
        found_in(tmp_path, road(technology="HSPA+"))
