"""Each rule on a made-up stretch. That shows that it works as meant, not how it fares on real roads."""

import pytest

from ranpilot.diagnosis.rules import RULES
from support.drives import cell_at, found_in, road, spoiled

NR, LTE = 633334, 1300
NOISY = {"sinr_db": 0}
CLOSE = {"neighbor_1_rsrp_dbm": -83, **NOISY}
OUTSHONE = {"neighbor_1_rsrp_dbm": -74, **NOISY}
CASES = {
    # The cause: what the log shows from second 50 to 65, the serving cell's settings, and the other cell's.
    "pdcch": ({"cce_fail_rate": 0.6}, {}, {}),
    "server": ({"grants": 300}, {}, {}),
    "congestion": ({"rbs": 40}, {}, {}),
    "nr_leg_lost": ({"technology": "LTE", "arfcn": LTE, "pci": 9}, {}, {}),
    "early_interfreq_handover": ({"arfcn": 152650, "pci": 9}, {"a2_threshold_dbm": -80}, {}),
    "missing_neighbor": (OUTSHONE, {"neighbors": "77"}, {}),
    "late_handover": (OUTSHONE, {"a3_offset_db": 10}, {}),
    "better_neighbor": (OUTSHONE, {}, {}),
    "ping_pong": ({"pci": [2, 2, 1, 1] * 4, **NOISY}, {}, {}),
    "weak_coverage": ({"rsrp_dbm": -115, "neighbor_1_rsrp_dbm": -125}, {}, {}),
    "excess_downtilt": ({"rsrp_dbm": -104, "neighbor_1_rsrp_dbm": -115}, {"total_tilt_deg": 20}, {}),
    "overshoot": (NOISY, {"latitude": 48.02, "total_tilt_deg": 0}, {}),
    "overlap": (CLOSE, {}, {}),
    "pci_mod30": ({"neighbor_1_pci": 31, **CLOSE}, {}, {"pci": 31}),
    "interference": (NOISY, {}, {}),
    "high_bler": ({"bler_pct": 35}, {}, {}),
    "low_rank": ({"rank": 1}, {}, {}),
}


def stretch_with(folder, values, own, other, arfcn=NR, **options):
    usual = {
        "rbs": 260 if arfcn == NR else 95,
        "grants": 1500,
        "cce_fail_rate": 0.1,
        "speed_kmh": 36,
        "bler_pct": 9,
        "rank": 4,
    }
    log = road(
        arfcn=arfcn, technology="NR" if arfcn == NR else "LTE", **usual, neighbor_1_pci=2, neighbor_1_rsrp_dbm=-98
    )
    cells = [cell_at("Own", 1, 570, 250, arfcn=arfcn) | own, cell_at("Other", 2, 900, 300, arfcn=arfcn) | other]
    (problem,) = found_in(folder, spoiled(log, 50, 65, throughput_mbps=30, **values), cells, **options).problems
    return problem


def causes(problem):
    return [finding.cause for finding in problem.causes]


def test_every_rule_has_a_case():
    assert {rule.cause for rule in RULES} == {
        *CASES,
        "dead_connection",
        "pci_mod3",
        "high_speed",
        "outage",
        "uplink_interference",
    }


@pytest.mark.parametrize("cause", CASES)
def test_a_cause_is_found_at_its_place(tmp_path, cause):
    problem = stretch_with(tmp_path, *CASES[cause])
    assert (problem.start_s, problem.end_s, problem.primary_cause) == (50, 65, cause)
    assert problem.causes[0].measurements


@pytest.mark.parametrize(
    ("cause", "expected"),
    [
        ("pdcch", "Own: pdcch_symbols 1 to 2"),
        ("early_interfreq_handover", "Own: a2_threshold_dbm -80 to -105"),
        ("missing_neighbor", "Own: neighbor_relation (add Other; now absent)"),
    ],
)
def test_a_rule_proposes_what_the_evidence_shows(tmp_path, cause, expected):
    assert stretch_with(tmp_path, *CASES[cause]).changes[0].describe() == expected


def test_lte_has_its_own_pcis_and_resource_blocks(tmp_path):
    clash = stretch_with(tmp_path, {"neighbor_1_pci": 4, **CLOSE}, {}, {"pci": 4}, LTE)
    change = clash.changes[0]
    assert (clash.primary_cause, change.proposed <= 503, change.proposed % 3 != 1) == ("pci_mod3", True, True)
    assert stretch_with(tmp_path, {"rbs": 36}, {"bandwidth_mhz": 20}, {}, LTE).primary_cause == "congestion"
    assert "congestion" not in causes(stretch_with(tmp_path, {"rbs": 70}, {"bandwidth_mhz": 20}, {}, LTE))


@pytest.mark.parametrize(
    ("cause", "values", "own"),
    [
        ("overshoot", {}, {"latitude": 48.02, "total_tilt_deg": 0}),
        ("excess_downtilt", {}, {"total_tilt_deg": 20}),
        ("high_speed", {"speed_kmh": 150}, {}),
    ],
)
def test_geometry_alone_is_a_cause_only_by_the_benchmarks_definition(tmp_path, cause, values, own):
    assert stretch_with(tmp_path, values, own, {}).primary_cause == "insufficient_data"
    assert stretch_with(tmp_path, values, own, {}, profile="telelogs").primary_cause == cause


def test_speed_is_a_cause_where_quality_suffered(tmp_path):
    assert "high_speed" in causes(stretch_with(tmp_path, {"speed_kmh": 150, **NOISY}, {}, {}))


def test_one_return_in_a_long_stretch_is_no_ping_pong(tmp_path):
    log = spoiled(spoiled(road(300), 100, 190, throughput_mbps=30, **NOISY), 140, 143, pci=2)
    assert found_in(tmp_path, log).primary_cause == "interference"


@pytest.mark.parametrize("cells", [(), [cell_at("Own", 1, 570, 250)]])
def test_no_setting_is_changed_without_the_cells_surroundings(tmp_path, cells):
    (problem,) = found_in(tmp_path, spoiled(road(), 50, 65, rsrp_dbm=-115, throughput_mbps=9), cells).problems
    assert {change.parameter for change in problem.changes} == {"collect"}
    assert "The log has no neighbours" in problem.causes[0].why
    assert {"congestion", "overlap"} <= set(problem.not_assessable)
