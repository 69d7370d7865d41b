"""Each tool's shape of log, with its real headers and made-up values, read with no map."""

import numpy as np
import pytest

from ranpilot.errors import InputError
from ranpilot.radio.carriers import LTE, NR
from support.drives import diagnosis_of, read

ROMES = (
    "Day;Timestamp [dd.mm.yyyy,hh:mm:ss.ss];5G NR UE_Cell Environment_1. PCI : [1];"
    "5G NR UE_5G NR Carriers_SS-RSRP, SS-RSRP[n.a.] [dBm] : [1];5G NR UE_PDSCH Total_Net PDSCH Thp [kBit/s] : [1]"
)
SHAPES = {
    "XCAL": (
        "TIME_STAMP,5G KPI PCell RF Serving PCI,5G KPI PCell RF Serving SS-RSRP [dBm],LTE KPI PCell Serving RSRP[dBm],"
        "5G KPI PCell Layer2 MAC DL Throughput [Mbps],LTE KPI PCell MAC DL Throughput[Mbps]",
        ["2024-03-01 10:00:{s:02},7,-91,-70,30,12"],
        NR,
    ),
    "TEMS": (
        "Time,Serving Cell Identity,Serving Cell DL EARFCN,Serving Cell RSRP (dBm),PDSCH Phy Throughput (kbps)",
        ["10:00:{s:02}.000,7,1300,-91,42000"],
        LTE,
    ),
    "Nemo": (
        "Time,Physical cell identity (LTE pcell),RSRP (LTE pcell),Application throughput downlink (kbps)",
        ["10:00:{s:02}.100,7,-91,", "10:00:{s:02}.400,,,42000"],
        LTE,
    ),
    "ROMES": (
        ROMES,
        [f"01.03.2024;01.03.2024,10:00:{{s:02}}.{rest}" for rest in ("10;7;?;?", "30;?;-91;?", "60;?;?;42000")],
        NR,
    ),
    "Azenqos": (
        "time,nr_servingbeam_pci_1,nr_servingbeam_ss_rsrp_1,lte_inst_rsrp_1,data_trafficstat_dl_mbps",
        [f"2024-03-01 10:00:{{s:02}}.{rest}" for rest in ("1,7,-91,,", "3,,,-70,", "6,,,,42")],
        NR,
    ),
    "G-NetTrack": (
        "Timestamp\tNode\tCellID\tNetworkTech\tLevel\tPSC\tDL_bitrate\tState\tIMSI",
        ["2024.03.01_10.00.{s:02}\t277\t12\t4G\t-91\t7\t42000\tD\t262011234567890"],
        LTE,
    ),
    "TEMS on NR": (
        "Time;Technology_Mode;NR_UE_PCI_0;NR_UE_RSRP_0;NR_UE_Throughput_PDCP_DL;NR_UE_Nbr_PCI_0;NR_UE_Nbr_RSRP_0",
        ["02/Apr/25 10:00:{s:02};5GSA;7;-91;42000.0;8;-99"],
        NR,
    ),
    "Nemo Handy": ("Time,NR-ARFCN,PCI,RSRP,throughput_DL", ["10:00:{s:02},630000,7,-91,42000000"], NR),
    "a research logger": (
        "log_time(ms) phy_cell_id ue_rsrp(dbm) rx_bitrate(kB/s) earfcn",
        ["17435880{s:02}000 7  -91 5250 1300"],
        LTE,
    ),
    "Chinese": ("时间,服务小区PCI,服务小区RSRP,频点,下行速率(Mbps)", ["10:00:{s:02},7,-91,38400,42"], LTE),
    "modem": (
        "time,pci,rsrp(dBm),nr_rsrp(dBm),downlink_mbps",
        ["Fri Mar 01 10:00:{s:02} UTC 2024,7,-91,2147483647,42"],
        LTE,
    ),
}


@pytest.mark.parametrize("tool", SHAPES)
def test_a_tools_log(tmp_path, tool):
    header, rows, technology = SHAPES[tool]
    text = "\n".join([header, *(row.format(s=second) for second in range(20) for row in rows)])
    test = read(tmp_path, text, name="export 17.csv")
    drive = test.drive
    assert len(drive) == 20
    found = drive.rsrp_dbm, drive.throughput_mbps, test.cells.pci[drive.serving], drive.technology
    assert [set(values.tolist()) for values in found] == [{-91}, {42}, {7}, {technology}]
    assert "262011234567890" not in repr(test)


def test_opencellid_has_epoch_milliseconds_an_eci_and_no_throughput(tmp_path):
    rows = [f"48,11.00{n},{25601 + n // 5},-85,{1709287200000 + 1000 * n},-2000,LTE,{3 + n // 5},4" for n in range(10)]
    test = read(tmp_path, "\n".join(["lat,lon,cellid,signal,measured_at,speed,act,pci,ta", *rows]))
    assert np.isnan(test.drive.speed_kmh).all()
    found = diagnosis_of(tmp_path)
    assert (found.traffic, found.handovers, found.medians) == ("none", 1, {"rsrp_dbm": -85})
    assert any("Throughput was not logged" in note for note in found.notes)


def test_a_sector_number_is_no_cell_without_its_site(tmp_path):
    rows = [f"10:00:{n:02},11,{'3E9' if n < 5 else '7D2'},-80" for n in range(10)]
    read(tmp_path, "\n".join(["Timestamp,CellID,NODEHEX,RSRP", *rows]))
    found = diagnosis_of(tmp_path)
    assert (found.serving_cells, found.handovers) == (["cell 1001_11", "cell 2002_11"], 1)


@pytest.mark.parametrize("target", ["", "walk.txt"])
def test_g_nettracks_side_files_are_picked_up(tmp_path, target):
    stamps = [f"2024.03.01_10.{n // 60:02}.{n % 60:02}" for n in range(300)]
    (tmp_path / "walk.txt").write_text("Timestamp\tNetworkTech\tLevel\n" + "".join(f"{s}\t4G\t-75\n" for s in stamps))
    tests = "".join(f"{stamp}\t4G\t-75\t40\t3\n" for stamp in stamps[::30])
    (tmp_path / "walk_datatest.txt").write_text(f"Timestamp\tNetworkTech\tLevel\tPINGAVG\tTESTDOWNLINK\n{tests}")
    found = diagnosis_of(tmp_path / target)
    assert (found.traffic, found.primary_cause) == ("tests", "dead_connection")
    assert "pings are answered" in found.problems[0].causes[0].why


LOG = "Time,PCI,RSRP\n10:00:00,7,-80\n"


@pytest.mark.parametrize(
    ("header", "values", "expected"),
    [
        ("Total Tilt,Electrical Tilt", "9,6", {"tilt_deg": 9}),
        ("Mechanical Tilt,Electrical Tilt (0.1 deg)", "2,65", {"tilt_deg": 8.5}),
        ("A3 Offset (0.5 dB)", "6", {"a3_offset_db": 3}),
        ("SITE,DIR,ANT_BW", "A,80,33", {"azimuth_deg": 80, "horizontal_beamwidth_deg": 33}),
        ("ECellID,EARFCN", "25601,1300", {"arfcn": 1300, "technology": LTE}),
    ],
)
def test_a_cell_tables_columns(tmp_path, header, values, expected):
    cells = read(tmp_path, LOG, f"PCI,Lat,Lon,{header}\n7,48,11,{values}\n").cells
    assert {name: getattr(cells, name)[0] for name in expected} == expected


def test_a_neighbour_list_of_names(tmp_path):
    cells = "Cell Name,PCI,Lat,Lon,Neighbors\n1001_1,7,48,11,1002_1;1003_2\n1002_1,8,48,11,\n1003_2,9,48,11,\n"
    assert read(tmp_path, LOG, cells).cells.neighbor_pcis[0] == {8, 9}


def test_what_cannot_be_known_is_asked_for(tmp_path):
    test = read(tmp_path, LOG, "PCI,Lat,Lon,digitalTilt\n7,48,11,20\n")
    assert np.isnan(test.cells.tilt_deg[0])
    assert "`digitalTilt: digital_tilt_deg (0.1 deg)`" in test.questions[0]
    (tmp_path / "log.azm").write_bytes(b"PK\x05\x06" + bytes(18))
    with pytest.raises(InputError, match="export"):
        diagnosis_of(tmp_path / "log.azm")
