"""A cell table's conventions, and matching a log's cells to it."""

import numpy as np
import pandas as pd
import pytest

from support.drives import cell_at, read, road, spoiled

LOG = "Time,PCI,RSRP\n10:00:00,0,-80\n"


def cells_with(folder, columns, log=LOG):
    table = pd.DataFrame({"PCI": range(4), "Lat": 48, "Lon": 11} | columns)
    return read(folder, log, table.to_csv(index=False))


@pytest.mark.parametrize(
    ("columns", "name", "expected"),
    [
        ({"Tx Power (W)": [20, 40, 40, 80]}, "power_dbm", [43, 46, 46, 49]),
        ({"Tx Power": ["20W", "40 W", "46", "49 dBm"]}, "power_dbm", [43, 46, 46, 49]),
        ({"Tx Power": [20, 40, 40, 80]}, "power_dbm", [43, 46, 46, 49]),
        ({"RS Power": [152, 182, 182, 122]}, "power_dbm", [15.2, 18.2, 18.2, 12.2]),
        ({"Tx Power": 20, "Max Power": 24}, "power_dbm", [20] * 4),
        ({"Tx Power": 18, "Max Power": 53}, "max_power_dbm", [np.nan] * 4),
        ({"Tx Power": [18, 18, 18, 6], "Max Power": 24}, "max_power_dbm", [24] * 4),
        ({"Total Tilt": [-7, -4, 0, -9]}, "tilt_deg", [7, 4, 0, 9]),
        ({"Mech Tilt": [-2, 0, 0, 1], "RET": [6, 6, 4, 4]}, "tilt_deg", [4, 6, 4, 5]),
        ({"Mech Tilt": 2, "Elec Tilt": [20, 40, 60, 85]}, "tilt_deg", [4, 6, 8, 10.5]),
        ({"Tilt": [0, 2, 2, 0], "E-Tilt": 4}, "tilt_deg", [4, 6, 6, 4]),
        ({"Downtilt": [3, 4, 5, 6]}, "tilt_deg", [3, 4, 5, 6]),
        ({"MECHTILT": 2, "ELECTTILT": 3, "TOTLETILT": 5}, "tilt_deg", [5] * 4),
        ({"Azimuth": [0, 1200, 2400, 3550]}, "azimuth_deg", [0, 120, 240, 355]),
        ({"Azimuth": [0, 120, 240, "omni"]}, "azimuth_deg", [0, 120, 240, np.nan]),
        ({"a3Offset": [6, 6, 20, 6], "hysteresis": 2}, "a3_hysteresis_db", [1] * 4),
        ({"A3 Offset": 3, "hysteresis": 1.5}, "a3_offset_db", [3] * 4),
    ],
)
def test_a_convention_that_the_table_shows_is_followed(tmp_path, columns, name, expected):
    test = cells_with(tmp_path, columns)
    np.testing.assert_allclose(getattr(test.cells, name), expected)
    assert test.questions == []


@pytest.mark.parametrize(
    ("columns", "name", "question"),
    [
        ({"Tx Power": 40}, "power_dbm", "`Tx Power: power_dbm (w)` or `Tx Power: power_dbm`"),
        ({"power_dbm": [20, 40, 80, 80]}, "power_dbm", "power_dbm (w)"),
        ({"Mechanical Tilt": 2}, "tilt_deg", "no electrical tilt"),
        ({"Tilt": 6, "Electrical Tilt": 4}, "tilt_deg", "`Tilt: total_tilt_deg` or `Tilt: mechanical_tilt_deg`"),
        ({"Mech Tilt": -2, "Elec Tilt": 6}, "tilt_deg", "uptilt"),
        ({"Mech Tilt": 2, "Elec Tilt": 6, "Total Tilt": 6}, "tilt_deg", "not the sum of its parts"),
        ({"a3Offset": 6, "hysteresis": 2}, "a3_offset_db", "half decibels"),
    ],
)
def test_what_stays_ambiguous_is_not_used_and_is_asked_about(tmp_path, columns, name, question):
    test = cells_with(tmp_path, columns)
    assert np.isnan(getattr(test.cells, name)).all()
    assert question in " ".join(test.questions)


@pytest.mark.parametrize(("lead_db", "offset_db"), [(4.4, 3), (8.6, 6)])
def test_the_drives_handovers_show_the_unit_of_a3(tmp_path, lead_db, offset_db):
    serving = np.arange(120) // 8 % 2
    is_last = np.arange(120) % 8 == 7
    log = road(
        pci=serving, rsrp_dbm=-80, neighbor_1_pci=1 - serving, neighbor_1_rsrp_dbm=np.where(is_last, lead_db - 80, -82)
    )
    test = cells_with(tmp_path, {"a3Offset": 6, "hysteresis": 2}, log.to_csv(index=False))
    assert (test.cells.a3_offset_db[0], test.cells.a3_hysteresis_db[0]) == (offset_db, offset_db / 3)


def served(folder, log, cells):
    test = read(folder, log.to_csv(index=False), pd.DataFrame(cells).to_csv(index=False))
    return {test.cells.name[cell] for cell in test.drive.serving}, test


def test_an_ssb_lies_within_its_carrier(tmp_path):
    cells = [
        cell_at(name, 1, 500, 200, arfcn=arfcn, bandwidth_mhz=60) for name, arfcn in [("Mid", 633334), ("High", 650000)]
    ]
    names, test = served(
        tmp_path, road(arfcn=632064, neighbor_1_pci=9, neighbor_1_arfcn=632064, neighbor_1_rsrp_dbm=-90), cells
    )
    assert (names, np.isfinite(test.best_margin_db).all()) == ({"Mid"}, True)
    assert served(tmp_path, road(arfcn=640000), cells)[0] == {"PCI 1 on 640000"}


@pytest.mark.parametrize(("site", "bits"), [(1001, 12), (1001, 14), (3_000_001, 12), (70_000, 4)])
def test_an_nci_is_split_where_the_table_shows(tmp_path, site, bits):
    log = spoiled(road(nci=site << bits | 1), 60, 119, nci=site << bits | 2).drop(columns="pci")
    parts = [cell_at(f"C{n}", n, 500, 200, site_id=site, cell_id=n, arfcn=633334) for n in (1, 2, 3)]
    assert served(tmp_path, log, parts)[0] == {"C1", "C2"}
    whole = [cell_at(f"C{n}", n, 500, 200, nci=site << bits | n, arfcn=633334) for n in (1, 2, 3)]
    assert served(tmp_path, log.assign(site_id=site, cell_id=log.nci % 4).drop(columns="nci"), whole)[0] == {"C1", "C2"}


def test_an_nci_is_never_split_as_an_eci(tmp_path):
    test = read(tmp_path, spoiled(road(arfcn=633334, cell_id=4100097), 60, 119, cell_id=4100098).to_csv(index=False))
    assert np.isnan(test.cells.site).all()


TWO_BANDS = [
    cell_at("L", 1, 500, 200, arfcn=1300, bandwidth_mhz=20),
    cell_at("N", 1, 500, 200, arfcn=633334, bandwidth_mhz=100),
]


def test_with_no_arfcn_the_band_is_the_one_that_fits_the_log(tmp_path):
    assert served(tmp_path, road(), TWO_BANDS)[0] == {"N"}
    assert served(tmp_path, road(throughput_mbps=40, technology="LTE"), TWO_BANDS)[0] == {"L"}
    _, test = served(tmp_path, road(throughput_mbps=40), TWO_BANDS)
    assert ("Which of 633334, 1300 was driven?" in test.questions[0], test.cells.locked.all()) == (True, True)
