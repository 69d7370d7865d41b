"""An oddity gives the same result on any row, and a header gives the same result in any vendor's style."""

import csv
import io

import numpy as np
import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ranpilot
from ranpilot.errors import InputError
from support.commands import invoke
from support.commands import ranpilot as command
from support.drives import diagnosis_of, read, road, small_tables, spoiled, write_drive

LOG = spoiled(road(arfcn=633334, neighbor_1_pci=2, neighbor_1_rsrp_dbm=-97.0), 80, 95, rsrp_dbm=-118, throughput_mbps=3)
HEADER, *ROWS = csv.reader(io.StringIO(LOG.to_csv(index=False)))
FIELDS = ("time_s", "longitude", "serving", "rsrp_dbm", "sinr_db", "throughput_mbps", "neighbor_rsrp_dbm")


def text_of(rows):
    return "\n".join(map(",".join, rows))


def assert_same(folder, rows, expected_rows):
    found, expected = (read(folder, text_of(each)) for each in (rows, [HEADER, *expected_rows]))
    for name in FIELDS:
        np.testing.assert_allclose(getattr(found.drive, name), getattr(expected.drive, name), err_msg=name)
    assert found.cells.name == expected.cells.name
    return found


def with_value(row, column, text):
    return [text.format(value) if index == HEADER.index(column) else value for index, value in enumerate(row)]


EXTRA_ROWS = [
    HEADER,
    ["Total", "7"],
    ["# paused, then resumed"],
    ["End of log"],
    [""] * len(HEADER),
    [],
    ["s", "deg", "deg", "", "dBm", "dB"],
]
SAME_VALUES = [("rsrp_dbm", "{} dBm"), ("sinr_db", " {}dB"), ("throughput_mbps", "{} Mbit/s"), ("pci", "{}.0")]
MISSING_VALUES = [
    ("rsrp_dbm", "No Service"),
    ("rsrp_dbm", "-24"),
    ("sinr_db", "2147483647"),
    ("throughput_mbps", "n/a"),
]


@given(
    st.integers(0, len(ROWS) - 1),
    st.sampled_from(EXTRA_ROWS),
    st.sampled_from(SAME_VALUES),
    st.sampled_from(MISSING_VALUES),
)
def test_an_oddity_is_read_the_same_on_any_row(tmp_path_factory, place, extra, same, missing):
    odd, clean = list(ROWS), list(ROWS)
    odd[place] = with_value(with_value(ROWS[place], *same), *missing)
    clean[place] = with_value(ROWS[place], missing[0], "")
    odd.insert(place, extra)
    assert_same(tmp_path_factory.mktemp("odd"), [HEADER, *odd], clean)


NAMES = {
    "time": ["Timestamp", "Date Time", "log time", "时间"],
    "longitude": ["Lon", "GPS Longitude", "UE lng", "经度"],
    "latitude": ["Lat", "GPS Latitude", "position lat", "纬度"],
    "pci": ["PCI", "Serving Cell Identity", "Physical Cell ID", "PCell PCI 1", "srv PhyCellId"],
    "rsrp_dbm": ["RSRP", "Serving RSRP (dBm)", "Acme PCC RSRP dBm", "avg RSRP Carrier 1", "Signal Level"],
    "sinr_db": ["SNR", "RS SINR [dB]", "Serving Cell CINR", "PCell SINR 0"],
    "throughput_mbps": ["DL Throughput", "App Tput Downlink (Mbit/s)", "download speed Mbps", "PDCP DL Thp [Mbps]"],
    "arfcn": ["ARFCN", "Serving DL Channel Number", "dl earfcn", "频点"],
    "neighbor_1_pci": ["N1 PCI", "Nbr PCI 1", "Neighbour Cell Identity 1", "PCI (detected) - 1"],
    "neighbor_1_rsrp_dbm": ["N1 RSRP", "Nbr RSRP 1", "Neighbour 1 Level (dBm)", "RSRP (detected) - 1"],
}
DECOYS = {"SCell RSRP": "-70", "UL Throughput Max": "9", "RSSI (dBm)": "-60", "Site Longitude": "12", "RSRP Std": "2"}
STYLES = [
    str,
    str.upper,
    str.lower,
    lambda text: text.replace(" ", "_"),
    lambda text: text.title().replace(" ", ""),
    lambda text: text.replace(" ", "."),
]


@given(st.randoms(use_true_random=False), st.sampled_from(STYLES))
def test_headers_in_any_style_and_order_among_decoys(tmp_path_factory, rng, style):
    header = [*map(style, [rng.choice(NAMES[name]) for name in HEADER] + list(DECOYS))]
    order = rng.sample(range(len(header)), len(header))
    rows = [[row[index] for index in order] for row in [header, *([*row, *DECOYS.values()] for row in ROWS)]]
    assert len(assert_same(tmp_path_factory.mktemp("styled"), rows, ROWS).ignored_columns) == len(DECOYS)


def test_a_header_whose_values_do_not_fit_gives_way_to_the_next(tmp_path):
    rows = [[*HEADER[:4], "RSRP", "Serving RSRP"], *([*row[:4], str(40 + n % 9), row[4]] for n, row in enumerate(ROWS))]
    test = read(tmp_path, text_of(rows))
    assert (test.drive.rsrp_dbm.tolist(), test.questions) == (LOG.rsrp_dbm.tolist(), [])


def test_a_pasted_part_with_another_order_of_columns_is_refused(tmp_path):
    swapped = [*HEADER[:4], HEADER[5], HEADER[4], *HEADER[6:]]
    with pytest.raises(InputError, match="line 62: a second header has its columns in another order"):
        read(tmp_path, text_of([HEADER, *ROWS[:60], swapped, *ROWS[60:]]))


def test_a_log_with_no_header_is_told_so(tmp_path):
    with pytest.raises(InputError, match="line 1 holds values"):
        read(tmp_path, text_of(ROWS))


@pytest.mark.parametrize(("factor", "unit"), [(1, "mbps"), (1e3, "kbps"), (1e6, "bps")])
def test_a_missing_throughput_unit_is_inferred_and_said(tmp_path, factor, unit):
    test = read(
        tmp_path,
        LOG.assign(throughput_mbps=LOG.throughput_mbps * factor).rename(columns={"throughput_mbps": "Tput"}).to_csv(),
    )
    np.testing.assert_allclose(test.drive.throughput_mbps, LOG.throughput_mbps)
    assert any(f"its unit is taken to be {unit}" in note for note in test.reading_notes)


def test_a_throughput_that_fits_two_units_is_asked_about(tmp_path):
    test = read(tmp_path, LOG.assign(throughput_mbps=3000).rename(columns={"throughput_mbps": "Tput"}).to_csv())
    assert np.isnan(test.drive.throughput_mbps).all()
    assert "`Tput: throughput_mbps` or `Tput: throughput_kbps`" in test.questions[0]


@pytest.mark.parametrize("stray", ["A1048576", "XFD3", "XFD1048576"])
def test_a_stray_cell_far_away_costs_nothing(tmp_path, stray):
    workbook = openpyxl.Workbook()
    for row in [HEADER, *ROWS]:
        workbook.active.append(row)
    workbook.active[stray] = workbook.create_sheet("notes")[stray] = "x"
    workbook.save(tmp_path / "log.xlsx")
    assert diagnosis_of(tmp_path / "log.xlsx").samples == 120


@pytest.mark.parametrize(("longitude", "zone", "utc_hour"), [(116.4, "CST", 2), (-87.6, "CST", 16), (77.2, "IST", 4.5)])
def test_an_ambiguous_time_zone_goes_by_the_longitude(tmp_path, longitude, zone, utc_hour):
    (tmp_path / "traffic.csv").write_text(
        f"Time,Cell ID,DL PRB Utilization\n2025-04-02T{int(utc_hour):02}:{int(utc_hour % 1 * 60):02}:00Z,1,50\n"
    )
    test = read(tmp_path, f"Time,Lon,Lat,RSRP\nWed Apr 02 10:00:00 {zone} 2025,{longitude},30,-80\n")
    assert test.traffic.time_s[0] == test.drive.time_s[0]


def test_gbk_names_are_read(tmp_path):
    cells = "小区名称,PCI,经度,纬度\n火车站东-1,1,11,48\n".encode("gbk")
    assert read(tmp_path, text_of([HEADER, *ROWS]), cells).cells.name[0] == "火车站东-1"


def test_explain_shows_each_column_and_writes_a_map_that_can_be_corrected(tmp_path):
    tables = small_tables()
    tables["drive"]["Rate"] = tables["drive"]["Tput"] = [
        f"{1000 * float(v):.0f}" for v in tables["drive"].pop("5G KPI PCell Layer2 MAC DL Throughput [Mbps]")
    ]
    folder = write_drive(tmp_path / "in", tables)
    shown = invoke("diagnose", folder, "--explain", "--max-changes", 0, "--out", tmp_path / "out").stdout
    assert all(
        text in shown for text in ("a cell table with 48 rows", "throughput_kbps", "the unit, kbps, is inferred")
    )
    columns = tmp_path / "out/columns.yaml"
    assert diagnosis_of(folder, columns=columns).problems == diagnosis_of(folder).problems
    columns.write_text(edited := columns.read_text().replace('"Tput": throughput_kbps', '"Tput": ignore'))
    assert diagnosis_of(folder, columns=columns).traffic == "none"
    invoke("diagnose", folder, "--explain", "--max-changes", 0, "--out", tmp_path / "out")
    assert columns.read_text() == edited


def test_explain_shows_the_columns_of_a_file_that_is_refused(tmp_path):
    (tmp_path / "log.csv").write_text("When,PCI,RSRP\n10:00:00,7,-80\n")
    result = invoke("diagnose", tmp_path / "log.csv", "--explain", "--out", tmp_path / "out", status=2)
    assert "`When: time`" in result.stderr
    assert '# "When": ignore' in (tmp_path / "out/columns.yaml").read_text()


def test_no_identity_of_a_handset_reaches_any_output(tmp_path):
    imeis = ["356938035643809", "490154203237518"]
    for header in ("Device", "IMEI"):
        (tmp_path / "log.csv").write_text(
            text_of([[*HEADER, header], *([*row, imei] for row in ROWS for imei in imeis)])
        )
        result = command("diagnose", tmp_path / "log.csv", "--explain", "--out", tmp_path / header)
        assert "log.csv (handset 2)" in result.stdout
        for content in [result.stdout.encode(), *(path.read_bytes() for path in (tmp_path / header).iterdir())]:
            assert not any(imei.encode() in content for imei in imeis)
    assert len(ranpilot.diagnose(tmp_path / "log.csv").diagnoses) == 2
