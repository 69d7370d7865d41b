"""Files as engineers really save them."""

import random
import re
from datetime import datetime, timedelta

import numpy as np
import openpyxl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ranpilot
from ranpilot.drivetest.readers.clocks import align
from ranpilot.drivetest.readers.numbers import ValueFault, parse_numbers
from ranpilot.drivetest.readers.times import parse_times
from ranpilot.errors import InputError
from support.drives import diagnosed, diagnosis_of, read, rows_of, small_tables, write_drive, write_rows

THROUGHPUT = "5G KPI PCell Layer2 MAC DL Throughput [Mbps]"
RSRP = "5G KPI PCell RF Serving SS-RSRP [dBm]"
STAMP = re.compile(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d\.\d+")


@pytest.fixture(scope="module")
def clean_folder(tmp_path_factory):
    return write_drive(tmp_path_factory.mktemp("clean"), small_tables())


@pytest.fixture(scope="module")
def clean_drive(clean_folder):
    return diagnosed(clean_folder)


@pytest.fixture(scope="module")
def clean(clean_drive):
    problems = clean_drive.diagnosis.problems
    assert len(problems) == 5
    return problems


def numbers_of(test):
    """Each number of the cell table, the counters and the drive, whatever the order of the cells."""
    cells, order = test.cells, np.argsort(test.cells.name)
    found = {name: getattr(cells, name)[order] for name in cells.NUMBERS if name not in ("site", "antenna")}
    by_cell = np.argsort(np.array(cells.name)[test.traffic.cell])
    found |= {name: values[by_cell] for name, values in test.traffic.counters.items()}
    drive = {name: values for name, values in vars(test.drive).items() if name not in ("serving", "neighbors")}
    heard = np.array([*cells.name, ""])[np.column_stack([test.drive.serving, test.drive.neighbors])]
    return found, drive | {"time_s": test.drive.time_s % 86_400, "heard": heard}


def each_value(change):
    return lambda rows: [rows[0], *([change(value) for value in row] for row in rows[1:])]


def dates(form):
    return each_value(lambda text: datetime.fromisoformat(text).strftime(form) if STAMP.fullmatch(text) else text)


def rewrite(table, header, change):
    table[header] = [change(float(value)) for value in table[header]]


def list_a_cell_again_with_another_height(tables):
    for header, values in tables["cells"].items():
        values.append("99" if header == "Height" else values[0])


def reordered(rows):
    order = random.Random(1).sample(range(len(rows[0])), len(rows[0]))
    return [[row[index] for index in order] for row in rows]


decimal_commas = each_value(lambda text: text.replace(".", ",") if re.fullmatch(r"-?\d+\.\d+", text) else text)
VARIANTS = {
    "semicolons and decimal commas": (decimal_commas, {"separator": ";"}),
    "quoted decimal commas": (decimal_commas, {}),
    "tabs in UTF-16": (list, {"separator": "\t", "encoding": "utf-16"}),
    "pipes": (list, {"separator": "|"}),
    "BOM": (list, {"encoding": "utf-8-sig"}),
    "title in Windows-1252": (
        lambda rows: [["Fahrt 7; M\xfcnchen, Ost"], ["Date", "today"], [], *rows],
        {"encoding": "cp1252"},
    ),
    "upper case": (lambda rows: [[value.upper() for value in row] for row in rows], {}),
    "blank rows": (lambda rows: [part for row in rows for part in (row, [], [""] * len(row))], {}),
    "repeated header and a total": (lambda rows: [*rows[:3], rows[0], *rows[3:], ["Total", "7"]], {}),
    "full-width brackets": (
        lambda rows: [[name.replace("(", "\uff08").replace(")", "\uff09") for name in rows[0]], *rows[1:]],
        {},
    ),
    "reordered columns": (reordered, {}),
    "rows in reverse": (lambda rows: [rows[0], *rows[:0:-1]], {}),
    "whole numbers with a point": (each_value(lambda text: f"{text}.0" if text.isdigit() else text), {}),
    "padding": (each_value(lambda text: f" {text} "), {}),
    "day first": (dates("%d/%m/%Y %H:%M:%S.%f"), {}),
    "month first": (dates("%m/%d/%y %I:%M:%S.%f %p"), {}),
    "dotted": (dates("%d.%m.%Y %H:%M:%S,%f"), {"separator": ";"}),
    "named month": (dates("%b %d, %Y %H:%M:%S.%f"), {}),
    "ISO with a zone": (dates("%Y-%m-%dT%H:%M:%S.%f+02:00"), {}),
    "no date": (dates("%H:%M:%S.%f"), {}),
}


def write_variant(folder, variant):
    change, options = VARIANTS[variant]
    for kind, table in small_tables().items():
        write_rows(folder / f"{kind.title()}.CSV", change(rows_of(table)), **options)
    return folder


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_variant_gives_the_same_tables_and_diagnosis(tmp_path, clean_drive, clean, variant):
    found = diagnosed(write_variant(tmp_path, variant))
    assert found.diagnosis.problems == clean
    np.testing.assert_equal(numbers_of(found.test), numbers_of(clean_drive.test))


def test_the_order_of_the_rows_does_not_change_the_plan(tmp_path, clean_folder):
    folders = write_variant(tmp_path / clean_folder.name, "rows in reverse"), clean_folder
    found, clean = (ranpilot.diagnose(folder, max_changes=1) for folder in folders)
    assert clean.plan.changes
    assert (found.plan, found.diagnoses[0].problems) == (clean.plan, clean.diagnoses[0].problems)


def test_cells_that_are_listed_twice_give_the_same_diagnosis(tmp_path, clean):
    tables = small_tables()
    tables["cells"] = {header: values * 2 for header, values in tables["cells"].items()}
    assert diagnosis_of(write_drive(tmp_path, tables)).problems == clean


def test_a_unit_after_a_value_counts_and_a_column_of_sentinels_is_missing(tmp_path):
    log = "Time,Lon,Lat,PCI,RSRP,SINR,Throughput (kbps),Speed,CCE Fail Rate\n"
    log += "10:00:00,8.5\xb0W,33.9 S,7,-80 dBm,2147483647,1.5 Gbit/s,10 m/s,0.5%\n"
    log += "10:00:01,8.5 E,33.9\xb0,7,-80,-200,2500,10,0.5\n"
    drive = read(tmp_path, log).drive
    found = (
        drive.longitude,
        drive.latitude,
        drive.sinr_db,
        drive.throughput_mbps,
        drive.speed_kmh,
        drive.cce_fail_rate,
    )
    np.testing.assert_allclose(found, [[-8.5, 8.5], [-33.9, 33.9], [np.nan] * 2, [1500, 2.5], [36, 10], [0.005, 0.5]])


def test_a_workbooks_percentages_are_read_as_shown(tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active.append(["Cell ID", "DL PRB Utilization", "Downlink Weak Coverage Ratio"])
    workbook.active.append([1, 0.82, 0.03])
    workbook.active["B2"].number_format = workbook.active["C2"].number_format = "0.0%"
    workbook.save(tmp_path / "traffic.xlsx")
    counters = read(tmp_path, "Time,CellID,RSRP\n10:00:00,1,-80\n").traffic.counters
    assert (*counters["dl_prb_pct"], *counters["weak_coverage_ratio"]) == pytest.approx((82, 0.03))


def test_signalling_on_another_clock_counts_as_absent_and_says_so(tmp_path):
    tables = small_tables()
    stamps = map(datetime.fromisoformat, tables["signaling"]["Timestamp"])
    tables["signaling"]["Timestamp"] = [str(stamp - timedelta(hours=2)) for stamp in stamps]
    shifted = diagnosis_of(write_drive(tmp_path / "shifted", tables))
    del tables["signaling"]
    assert shifted.problems == diagnosis_of(write_drive(tmp_path / "absent", tables)).problems
    assert "time zones" in shifted.notes[-1]


def test_a_workbook_gives_the_same_diagnosis(tmp_path, clean):
    def typed(text):
        if STAMP.fullmatch(text):
            return datetime.fromisoformat(text)
        return float(text) if re.fullmatch(r"-?\d+(\.\d+)?", text) else text

    for kind, table in small_tables().items():
        workbook = openpyxl.Workbook()
        workbook.active.append(["Cover page"])
        sheet = workbook.create_sheet("data")
        for row in [["Export"], [], *each_value(typed)(rows_of(table))]:
            sheet.append(row)
        workbook.save(tmp_path / f"{kind}.xlsx")
    assert diagnosis_of(tmp_path).problems == clean


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("m.yaml", "Flux: throughput_kbps"),
        ("m.json", '{"throughput_kbps": "flux"}'),
        ("m.csv", "from;to\nFlux;throughput_kbps"),
    ],
)
def test_unknown_headers_can_be_mapped(tmp_path, clean, name, text):
    tables = small_tables()
    tables["drive"]["Flux"] = [f"{1000 * float(value):.0f}" for value in tables["drive"].pop(THROUGHPUT)]
    folder = write_drive(tmp_path / "drive", tables)
    assert "Flux" in diagnosis_of(folder).ignored_columns
    (tmp_path / name).write_text(text)
    found = diagnosis_of(folder, columns=tmp_path / name).problems
    assert [(item.start, item.primary_cause) for item in found] == [(item.start, item.primary_cause) for item in clean]


def swap(table):
    table["Longitude"], table["Latitude"] = table["Latitude"], table["Longitude"]


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda tables: swap(tables["drive"]), "latitude and longitude are swapped"),
        (lambda tables: swap(tables["cells"]), "latitude and longitude are swapped"),
        (
            lambda tables: tables["drive"].update(Latitude=["121.5"] * 600),
            r"drive\.csv: latitude and longitude are swapped",
        ),
        (
            lambda tables: tables["cells"].update(Latitude=["52.5"] * 48),
            r"cells\.csv: the cell table is from another area",
        ),
        (lambda tables: tables["cells"].pop("Latitude"), r"cells\.csv: no column for latitude"),
        (lambda tables: tables.update(cells=tables["drive"]), r"cells\.csv: this is a drive log"),
        (list_a_cell_again_with_another_height, r"cells\.csv lines 2 and 50: .* disagree on 'Height'"),
        (lambda tables: rewrite(tables["cells"], "Latitude", lambda value: f"{value * 1e5}"), "the range of latitude"),
        (lambda tables: tables["drive"].pop("Timestamp"), "no column for time"),
        (lambda tables: tables["drive"].update(Timestamp=["noon"] * 600), "line 2, column 'Timestamp': cannot read"),
        (lambda tables: tables["drive"].update(Zeitpunkt=tables["drive"].pop("Timestamp")), "`Zeitpunkt: time`"),
        (lambda tables: tables.update(drive={"a": ["1"], "b": ["2"]}), "no header row"),
    ],
)
def test_a_fault_is_named(tmp_path, spoil, message):
    tables = small_tables()
    spoil(tables)
    with pytest.raises(InputError, match=message):
        diagnosis_of(write_drive(tmp_path, tables))


@pytest.mark.parametrize(
    ("spoil", "question"),
    [
        (lambda drive: rewrite(drive, RSRP, lambda value: f"{-value}"), "SS-RSRP.* are outside -156 to -30"),
        (lambda drive: rewrite(drive, THROUGHPUT, lambda value: f"{value * 1000}"), "nr_throughput_kbps`"),
        (
            lambda drive: drive.update({"Throughput (MB)": drive.pop(THROUGHPUT)}),
            r"`Throughput \(MB\): throughput_mbps`",
        ),
        (lambda drive: drive.update({THROUGHPUT: ["fast"] * 600}), "most of its values are not numbers"),
    ],
)
def test_an_odd_column_is_left_out_and_asked_about(tmp_path, spoil, question):
    tables = small_tables()
    spoil(tables["drive"])
    found = diagnosis_of(write_drive(tmp_path, tables))
    assert re.search(question, *found.questions)
    assert (found.samples, "1 question about the files" in found.summary) == (600, True)


G_NETTRACK = (
    "Timestamp Longitude Latitude Speed Node CellID NetworkTech Level "
    "SNR DL_bitrate PSC ARFCN State NCell1 NRxLev1 IMEI"
)


def test_a_g_nettrack_log_and_cell_file(tmp_path):
    samples = [
        "2025.07.18_22.11.08 11.0 48.0 30 0277 12 5G -80 15 250000 33 630000 D 44 -90 3512",
        "2025.07.18_22.11.09 11.0 48.0 30 0277 12 5G -81 - 3 33 630000 I - - 3512",
        "2025.07.18_22.11.10 11.0 48.0 30 9 9 3G -70 - 900 44 10700 D 33 -60 3512",
        "2025.07.18_22.11.10 0 0 30 9 9 4G -200 2147483647 1500 44 630000 D - - 3512",
    ]
    log = "".join(line.replace(" ", "\t") + "\t\r\n" for line in [G_NETTRACK, *samples])
    cells = "CELLNAME LAT LONG LAC CELLID AZIMUTH TECH NODE TILT PSC\n"
    cells += "Hill 48.001 11 1 12 180 5G 277 4 -\nMill 48 11.01 1 3 90 5G 8 2 44"
    test = read(tmp_path, log, cells.replace(" ", "\t"))
    drive = test.drive
    assert "3512" not in repr(test)
    assert [cell >= 0 and test.cells.name[cell] for cell in drive.serving] == ["Hill", "Hill", False, "Mill"]
    assert drive.neighbors[:, 0].tolist() == [1, -1, -1, -1]
    np.testing.assert_equal(drive.throughput_mbps, [250, np.nan, np.nan, 1.5])
    np.testing.assert_equal(drive.rsrp_dbm, [-80, -81, np.nan, np.nan])
    np.testing.assert_equal(drive.longitude, [11, 11, 11, np.nan])


@pytest.mark.parametrize("step", [1, -1])
def test_a_reused_cell_id_goes_by_distance_and_a_3g_code_is_no_pci(tmp_path, step):
    log = "Time,Lon,Lat,CellID,Level,DL_bitrate,NCell1,NRxLev1\n"
    log += "10:00:00,11,48,1,-80,9,44,-90\n10:00:01,11.1,48,1,-80,9,,\n"
    rows = ["West,48,11.001,1,4G,", "East,48,11.101,1,4G,", "Old,48,11,7,3G,44", "New,48,11.02,8,5G,44"][::step]
    test = read(tmp_path, log, "\n".join(["CELLNAME,LAT,LONG,CELLID,TECH,PSC", *rows]))
    seen = (*test.drive.serving, test.drive.neighbors[0, 0])
    assert [test.cells.name[cell] for cell in seen] == ["West", "East", "New"]


def test_short_headers_vendor_codes_and_reused_pcis(tmp_path):
    log = "Time,Longitude,Latitude,Serving PCI,Serving RSRP(dBm),Throughput(Mbps),"
    log += "Neighbor 1 PCI,Neighbor 1 RSRP(dBm),RB/slot\n"
    log += "23:59:59,11.00,48,7,-80,500,9,-85,200\n00:00:01,11.09,48,7,-80,500,7,-85,200\n"
    cells = "gNodeB ID,Cell ID,Longitude,Latitude,PCI,Mech Tilt(deg),Elec Tilt(deg),Beam Scenario\n"
    cells += "002,1,11.1,48,7,3,255,SCENARIO_12\n001,1,11.0,48,7,3,2,DEFAULT\n"
    test = read(tmp_path, log, cells)
    assert [test.cells.name[cell] for cell in (*test.drive.serving, test.drive.neighbors[0, 0])] == [
        "001_1",
        "002_1",
        "PCI 9",
    ]
    assert (test.cells.tilt_deg[0], *test.cells.vertical_beamwidth_deg[:2], np.diff(test.drive.time_s)[0]) == (
        9,
        25,
        6,
        2,
    )


def test_a_row_of_units_and_names_in_any_script(tmp_path):
    log = "Time,PCI,RSRP,Throughput\n,,dBm,kbit/s\n10:00:00,7,#DIV/0!,2500\n"
    cells = "Cell Name,PCI,Lat,Lon\n\u6e83\u864e\u9022\u6273,7,48,11\n"
    test = read(tmp_path, log, cells)
    assert (test.drive.throughput_mbps.tolist(), test.cells.name) == ([2.5], ["\u6e83\u864e\u9022\u6273"])


def test_a_log_of_two_handsets_is_two_drives(tmp_path):
    header, *rows = rows_of(small_tables()["drive"])
    write_rows(tmp_path / "log.csv", [[*header, "UE"], *([*row, device] for row in rows for device in ("MS1", "MS2"))])
    first, second = ranpilot.diagnose(tmp_path / "log.csv").diagnoses
    assert (first.drive, second.drive, first.samples) == ("log.csv (MS1)", "log.csv (MS2)", 600)


@given(st.lists(st.integers(-(10**9), 10**9), min_size=1, max_size=8), st.sampled_from([",.", ".,", " ,", "'."]))
def test_numbers_survive_any_grouping(hundredths, marks):
    written = [f"{value / 100:,.2f}".translate(str.maketrans(",.", marks)) for value in hundredths]
    assert parse_numbers(written, marks[1], False).numbers.tolist() == [value / 100 for value in hundredths]


def test_an_ambiguous_number_is_not_guessed():
    with pytest.raises(ValueFault, match="may be a decimal or thousands"):
        parse_numbers(["1,234", "250"], None, False)
    assert parse_numbers(["1,234"], None, True).numbers == parse_numbers(["1.234"], ",", False).numbers == [1234]


FORMS = [
    "%d/%m/%Y %H:%M:%S",
    "%m/%d/%Y %I:%M:%S %p",
    "%Y.%m.%d_%H.%M.%S",
    "%d-%b-%y %H:%M:%S",
    "%Y%m%d_%H%M%S",
    "%A, %d %B %Y %H:%M:%S",
]


@given(st.datetimes(datetime(2001, 1, 1), datetime(2060, 1, 1)), st.sampled_from(FORMS))
def test_any_spelling_of_a_time_lines_up_with_an_iso_table(start, form):
    stamps = [start.replace(microsecond=0) + timedelta(hours=hours) for hours in (0, 1, 13)]
    spelled, iso = align(
        parse_times(pa.array([stamp.strftime(form) for stamp in stamps])), [parse_times(pa.array(map(str, stamps)))]
    )
    assert spelled.tolist() == iso.tolist() == [(stamp - datetime(1970, 1, 1)).total_seconds() for stamp in stamps]


@given(st.binary(max_size=60), st.text('|,;"\n\r 1.-:eé\x00', max_size=80))
def test_any_bytes_are_a_table_or_a_clear_error(tmp_path_factory, noise, rows):
    folder = tmp_path_factory.mktemp("noise")
    for content in (noise, b"PK\x03\x04" + noise, f"Time,RSRP,Throughput,PCI\n{rows}".encode()):
        try:
            assert len(read(folder, content).drive) >= 1
        except InputError as error:
            assert str(folder) in str(error)
