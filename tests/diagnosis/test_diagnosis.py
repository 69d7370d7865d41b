"""On ranpilot's own simulators, which show that the rules work as meant, not how they fare on real roads."""

import json

from ranpilot.diagnosis.diagnose import diagnose
from ranpilot.diagnosis.settings import DiagnosisSettings
from ranpilot.drivetest.change_rows import SETTINGS
from ranpilot.troubleshoot.scenarios import parse_scenarios
from support.commands import ROOT, invoke, invoke_json, ranpilot
from support.drives import small_tables, write_drive
from support.scenarios import simulated

LIMITS = {"pdcch_symbols": (1, 3), "pci": (0, 1007)}


def test_scenarios_get_their_family_and_every_change_keeps_the_limits():
    entries = [
        e for e in simulated(200, "1") if e["data"]["traffic_data"] and "Top 2 Filtered" in e["data"]["user_plane_data"]
    ]
    right = 0
    for entry, scenario in zip(entries, parse_scenarios(entries, "").scenarios, strict=True):
        test = scenario.drive_test()
        found = diagnose("x", test, DiagnosisSettings()).diagnosis
        right += (found.primary_cause or "").removesuffix("_data") == entry["context"]["faults"][0]
        for finding in (finding for problem in found.problems for finding in problem.causes):
            assert not {change.parameter for change in finding.changes} & set(SETTINGS)
            for change in (change for change in finding.changes if isinstance(change.proposed, float)):
                low, high = LIMITS.get(change.parameter, (-140, -44))
                assert low <= change.proposed <= high
    assert right / len(entries) >= 0.9


def test_the_command_on_a_folder_with_shared_cells_and_one_bad_drive(tmp_path):
    tables = small_tables()
    write_drive(tmp_path, {"cells": tables.pop("cells")})
    write_drive(tmp_path / "drives/monday", tables)
    write_drive(tmp_path / "drives/tuesday", {"drive": small_tables(0)["drive"]})
    write_drive(tmp_path / "drives/wednesday", {"drive": {"a": ["1"]}})
    flags = ["--cells", "cells.csv", "--json", "--out", "out"]
    result = ranpilot("diagnose", "drives", *flags, cwd=tmp_path, status=1, env={"PYTHONPROFILEIMPORTTIME": "1"})
    found = [(item["drive"], item["primary_cause"], len(item["problems"])) for item in json.loads(result.stdout)]
    assert found == [("monday", "weak_coverage", 5), ("tuesday", None, 0), ("wednesday", None, 0)]
    assert "wednesday/drive.csv: no header row" in result.stderr
    assert not {"prefect", "distributed"} & {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert len((tmp_path / "out/problems.csv").read_text().splitlines()) == 6
    assert "did you mean 'overshoot_m'" in invoke("diagnose", "drives", "--set", "overshoot=5", status=2).stderr
    assert len(invoke_json("diagnose", ROOT / "examples/scenarios.json")) == 8
