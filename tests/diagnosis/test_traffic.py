"""Outages, pauses, caps, narrow carriers and the uplink."""

import numpy as np
import pandas as pd
import pytest

import ranpilot
from support.drives import cell_at, found_in, road, spoiled


def with_rests(starts, seconds, **values):
    log = road(400)
    for start in starts:
        log = spoiled(log, start, start + seconds - 1, throughput_mbps=0, **values)
    return log


def test_rests_at_random_times_are_outages(tmp_path):
    found = found_in(tmp_path, with_rests([30, 70, 190, 250, 360], 12))
    assert sorted((p.start_s, p.primary_cause) for p in found.problems) == [
        (s, "outage") for s in (30, 70, 190, 250, 360)
    ]


def test_a_scripts_waits_are_set_aside_and_the_verdict_says_so(tmp_path):
    found = found_in(tmp_path, with_rests(range(40, 360, 50), 12))
    assert (found.problems, found.set_aside_pct) == ([], 21.0)
    assert "no problem found" not in found.summary
    assert "21% of the time was set aside" in found.summary


def test_a_rest_in_which_the_cell_is_lost_is_an_outage_however_regular(tmp_path):
    found = found_in(tmp_path, with_rests(range(40, 360, 50), 12, pci=None, rsrp_dbm=None, sinr_db=None))
    assert [problem.primary_cause for problem in found.problems] == ["outage"] * 7
    assert "loses PCI 1" in found.problems[0].causes[0].why


def test_no_service_in_words_is_an_outage_without_any_throughput(tmp_path):
    log = spoiled(road().drop(columns="throughput_mbps").astype({"rsrp_dbm": object}), 70, 89, rsrp_dbm="No Service")
    (problem,) = found_in(tmp_path, log).problems
    assert (problem.start_s, problem.end_s, problem.primary_cause) == (70, 89, "outage")


def capped(**columns):
    log = road(200, arfcn=633334, bandwidth_mhz=100, rbs=60, neighbor_1_pci=2, neighbor_1_rsrp_dbm=-99)
    return log.assign(throughput_mbps=log.throughput_mbps / 16 + 72, sinr_db=14 + 8 * np.sin(log.index / 9), **columns)


def test_a_late_handover_in_a_capped_test_is_no_congestion(tmp_path):
    log = spoiled(capped(), 90, 105, rbs=30, sinr_db=-2, neighbor_1_rsrp_dbm=-72, throughput_mbps=15)
    found = found_in(tmp_path, spoiled(log, 106, 199, pci=2, neighbor_1_pci=1))
    assert found.cap_mbps == pytest.approx(97, abs=1)
    assert [cause.cause for cause in found.problems[0].causes][:1] == ["late_handover"]
    assert "congestion" not in [cause.cause for cause in found.problems[0].causes]


def test_a_capped_test_still_shows_congestion_and_a_steady_link_is_not_capped(tmp_path):
    assert (
        found_in(tmp_path, spoiled(capped(), 90, 105, rbs=10, sinr_db=18, throughput_mbps=15)).primary_cause
        == "congestion"
    )
    assert found_in(tmp_path, road(rbs=270)).cap_mbps is None


@pytest.mark.parametrize(("rbs", "is_congested"), [([51, 50] * 15, False), ([51, 20] * 15, True)])
def test_a_full_allocation_on_a_narrower_carrier_is_no_congestion(tmp_path, rbs, is_congested):
    log = spoiled(road(200, arfcn=633334, rbs=270), 90, 119, pci=9, arfcn=520110, rbs=rbs, throughput_mbps=70)
    (problem,) = found_in(tmp_path, log).problems
    assert ("congestion" in [cause.cause for cause in problem.causes]) == is_congested


def test_an_upload_is_judged_by_its_uplink_and_not_by_its_acknowledgements(tmp_path):
    log = road(300, uplink_mbps=3.0, cell_id=70001)
    log = spoiled(
        spoiled(log, 150, 299, uplink_mbps=40, throughput_mbps=0.8), 200, 229, uplink_mbps=2, throughput_mbps=0.04
    )
    pd.DataFrame({"Cell ID": [70001], "UL Interference (dBm)": [-92]}).to_csv(tmp_path / "traffic.csv", index=False)
    (problem,) = found_in(tmp_path, log).problems
    assert (problem.kind, problem.start_s, problem.end_s, problem.primary_cause) == (
        "uplink",
        200,
        229,
        "uplink_interference",
    )


def test_a_downloads_acknowledgements_are_no_uplink_test(tmp_path):
    assert found_in(tmp_path, spoiled(road(uplink_mbps=4.0), 50, 80, uplink_mbps=0.2)).problems == []


def test_link_measures_are_evidence(tmp_path):
    log = spoiled(road(mcs=24, cqi=13).drop(columns="sinr_db"), 50, 65, mcs=5, cqi=4, throughput_mbps=30)
    cause = found_in(tmp_path, log).problems[0].causes[0]
    assert (cause.cause, cause.measurements["mcs"]) == ("interference", 5)
    assert "MCS is 5 against 24" in cause.why


def test_drops_and_failed_accesses_are_counted_and_counters_read(tmp_path):
    events = {5: "RACH Failure", 6: "RRC Setup Failure", 15: "RRCSetupComplete", 30: "Radio Link Failure"}
    events |= {
        31: "RRCReestablishmentComplete",
        60: "Radio Link Failure",
        90: "Call Drop",
        91: "E-RAB Abnormal Release",
    }
    log = road()
    pd.DataFrame({"Time": log.time[list(events)], "Event": events.values()}).to_csv(
        tmp_path / "signaling.csv", index=False
    )
    (tmp_path / "traffic.csv").write_text("Cell Name,Avg RRC Connected Users,DL Traffic Volume (MB)\nOwn,41,2500\n")
    found = found_in(tmp_path, log, [cell_at("Own", 1, 570, 250)])
    assert (found.drops, found.failed_accesses) == (2, 1)
    counters = ranpilot.diagnose(tmp_path).contents.conclusion.read[0].test.traffic.counters
    assert (*counters["users"], *counters["dl_volume_gb"]) == (41, 2.5)
