"""Faults that the cell table does not know of, in ray-traced cities."""

import pandas as pd
import pytest

import ranpilot
from support.cities import network_of, write


def findings(found):
    return list(zip(found.audit.finding, found.audit.cells, strict=True))


@pytest.mark.parametrize("kind", ["crossed_feeders", "wrong_azimuth"])
def test_a_wiring_fault_is_found_and_not_tuned_around(tmp_path, kind):
    (fault,) = ranpilot.drive_city("munich-sparse", seed=5, faults=[kind], poor_share=0, out=tmp_path).faults
    found = ranpilot.diagnose(tmp_path)
    assert findings(found) == [(kind, " ".join(sorted(fault.cells)))]
    on_the_site = found.changes[found.changes.cell.str.startswith(fault.cells[0][:4], na=False)]
    assert ("site_check" in set(on_the_site.parameter), on_the_site.gain_pct.isna().all()) == (True, True)


@pytest.mark.parametrize("seed", range(3))
def test_reflections_in_narrow_streets_send_nobody_up_a_tower(tmp_path, seed):
    assert ranpilot.diagnose(write(network_of("munich-streets", seed=seed), tmp_path), max_changes=0).plan.audit == []


def test_a_wall_that_mirrors_a_low_antenna_is_not_taken_for_crossed_feeders(tmp_path):
    faults = ["crossed_feeders", "wrong_azimuth"]
    truth = ranpilot.drive_city("san-francisco-streets", seed=412, faults=faults, out=tmp_path)
    (crossed,) = (sorted(fault.cells) for fault in truth.faults if fault.kind == "crossed_feeders")
    found = ranpilot.diagnose(tmp_path, max_changes=0).plan.audit
    assert [item.cells for item in found if item.finding == "crossed_feeders"] == [crossed]


def test_a_site_that_the_drive_cannot_clear_is_named_and_the_clear_ones_are_not(tmp_path):
    truth = ranpilot.drive_city("munich-streets", seed=424, faults=["crossed_feeders"], out=tmp_path)
    (crossed,) = (fault.cells[0][:4] for fault in truth.faults if fault.kind == "crossed_feeders")
    plan = ranpilot.diagnose(tmp_path, max_changes=0).plan
    (line,) = (line for line in plan.assumed if "feeders" in line)
    above_the_roofs = pd.read_csv(tmp_path / "cells.csv").query("height_m > 20").name.str[:4]
    assert (plan.audit, crossed in line) == ([], True)
    assert not any(site in line for site in above_the_roofs)


def test_a_misplaced_site_and_an_unlisted_cell(tmp_path):
    cells = pd.read_csv(write(network_of("munich-sparse", seed=5), tmp_path) / "cells.csv", index_col="name")
    cells.loc[["1002_1", "1002_2", "1002_3"], "latitude"] += 0.005
    cells.drop("1004_2").to_csv(tmp_path / "cells.csv")
    assert findings(ranpilot.diagnose(tmp_path)) == [
        ("misplaced_site", "1002_1 1002_2 1002_3"),
        ("unlisted_cell", f"PCI {cells.pci['1004_2']} on {cells.arfcn['1004_2']}"),
    ]


def test_no_load_is_moved_to_or_from_crossed_sectors_and_their_problem_asks_for_the_repair(tmp_path):
    truth = ranpilot.drive_city("munich-dense", seed=1, faults=["crossed_feeders"], out=tmp_path)
    (crossed,) = ("|".join(fault.cells) for fault in truth.faults if fault.kind == "crossed_feeders")
    changes = ranpilot.diagnose(tmp_path, max_changes=1).changes
    there = changes.cell.str.fullmatch(crossed, na=False) | changes.proposed.astype(str).str.contains(crossed)
    assert set(changes.parameter[there]) == {"site_check"}
    assert changes.causes[there].astype(str).str.contains("congestion").any()
    assert "load_balancing" in set(changes.parameter[~there])
