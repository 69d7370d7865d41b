"""Logs with a row for each cell of each scan, and logs of several operators."""

import pandas as pd
import pytest

import ranpilot
from support.drives import found_in, read, road

CELLS = [(7, -85), (8, -80), (9, -112)]


def scans(flag=None, values=()):
    steady = road(60).drop(columns=["throughput_mbps", "sinr_db"])
    rows = [steady.assign(pci=pci, rsrp_dbm=level, cell_id=25600257 if pci == 7 else None) for pci, level in CELLS]
    return pd.concat(
        [row.assign(**{flag: value}) for row, value in zip(rows, values, strict=False)] or rows
    ).sort_index(kind="stable")


@pytest.mark.parametrize(
    ("flag", "values"),
    [
        ("neighboring", ["false", "true", "true"]),
        ("isRegistered", [1, 0, 0]),
        ("servingCell", [True, None, None]),
        ("neighbor", [1, 0, 0]),
        ("Cell Type", ["Serving", "Detected", "Listed"]),
        ("Connection Status", [1, 0, 0]),
        (None, []),
    ],
)
def test_the_other_rows_of_a_scan_are_its_neighbours(tmp_path, flag, values):
    test = read(tmp_path, scans(flag, values).to_csv(index=False))
    assert (len(test.drive), len(test.handover_rows), set(test.drive.rsrp_dbm)) == (60, 0, {-85})
    assert test.drive.neighbor_rsrp_dbm.tolist() == [[-80, -112]] * 60


def test_a_secondary_carrier_is_no_neighbour_and_its_throughput_counts(tmp_path):
    log = scans("Type", ["M-PCell", "M-SCell1", "Neighbor"])
    drive = read(tmp_path, log.assign(throughput_mbps=log.pci.map({7: 30, 8: 12})).to_csv(index=False)).drive
    assert (drive.neighbor_rsrp_dbm.tolist(), set(drive.throughput_mbps)) == ([[-112]] * 60, {42})


def test_a_count_of_neighbours_is_no_flag(tmp_path):
    assert found_in(tmp_path, road(Neighbors=[0, 1] * 60)).samples == 120


@pytest.mark.parametrize("column", ["Home Operator", "MNC"])
def test_each_operator_is_a_drive_of_its_own(tmp_path, column):
    parts = [
        road(**{column: name}, pci=pci, rsrp_dbm=level).drop(columns="throughput_mbps")
        for name, pci, level in [(1, 5, -80), (2, 6, -117), (3, 7, -90)]
    ]
    pd.concat(parts).sort_index(kind="stable").to_csv(tmp_path / "log.csv", index=False)
    found = ranpilot.diagnose(tmp_path / "log.csv").diagnoses
    assert [(item.operator, item.handovers, item.primary_cause) for item in found] == [
        ("1", 0, None),
        ("2", 0, "weak_coverage"),
        ("3", 0, None),
    ]
