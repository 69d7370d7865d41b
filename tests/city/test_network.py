"""The network on a shipped city."""

import io
import subprocess
import sys
from dataclasses import replace
from importlib.resources import files

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ranpilot
from ranpilot.city import faults
from ranpilot.city.antenna import ANGLES_DEG, Panel
from ranpilot.city.catalog import CITIES
from ranpilot.city.design import design_network
from ranpilot.city.drive import drive
from ranpilot.city.file import City, load_city, pack_bundles, shipped_city, unpack_bundles
from ranpilot.city.propagation import Propagation
from ranpilot.city.tracing.bundles import bundle_paths
from ranpilot.city.tracing.raytracer import tracer_version
from ranpilot.city.traffic import TrafficModel
from ranpilot.drivetest.msi import parse_msi
from ranpilot.errors import InputError
from support import commands
from support.antennas import msi_text, write_antenna

CITY = "munich-dense"


@pytest.fixture(scope="module")
def network():
    return design_network(shipped_city(CITY), 1)


def busiest(network):
    return int(np.bincount(network.service.serving).argmax())


def changes(*rows, columns=("cell", "parameter", "proposed")):
    return pd.DataFrame(rows, columns=list(columns))


def test_the_shipped_cities_are_small_credited_and_match_their_recipes():
    assert sum(len(item.read_bytes()) for item in files("ranpilot.city").joinpath("shipped").iterdir()) < 3e6
    assert sum(item.is_held_out for item in CITIES.values()) == 2
    for name, recipe in CITIES.items():
        header = shipped_city(name).header
        assert header.settings == recipe.settings
        assert "OpenStreetMap" in header.credit
        assert any(site.is_below_roofs for site in header.sites) == name.endswith("streets")


def test_true_kpis_need_no_scientific_package_but_numpy():
    code = (
        "import sys; from ranpilot.city import design, file; design.design_network(file.load_city('etoile-dense'), 0)"
        ".kpis(); print(*sys.modules)"
    )
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert not loaded & {"sionna", "mitsuba", "scipy", "pandas", "ranpilot.twin"}


@given(st.integers(0, 999), st.integers(1, 12))
def test_bundles_keep_all_the_power_and_the_strongest_direction(seed, count):
    rng = np.random.default_rng(seed)
    gain, azimuth, depression = 10 ** rng.uniform(-14, -10, 80), rng.uniform(0, 360, 80), rng.uniform(-20, 60, 80)
    gain[0] = 1e-7
    kept, across, down = unpack_bundles(bundle_paths(gain[None], azimuth[None], depression[None], count))
    assert 10 * np.log10(kept.sum() / gain.sum()) == pytest.approx(0, abs=0.3)
    assert abs((across[0, 0] - azimuth[0] + 180) % 360 - 180) < 0.8
    assert down[0, 0] == pytest.approx(depression[0], abs=0.3)


@given(st.sampled_from([4, 6, 9, 11]), st.integers(0, 14), st.integers(0, 999))
def test_a_panel_points_where_it_is_steered_has_side_lobes_and_makes_no_power(dipoles, tilt, seed):
    cuts = Panel(dipoles, 65, 27, seed).cuts(tilt, False)
    assert (ANGLES_DEG[cuts.vertical_db.argmin()] + 180) % 360 - 180 == pytest.approx(tilt, abs=1)
    below = cuts.vertical_db[4 * tilt : 4 * 70]
    assert ((below[1:-1] < below[:-2]) & (below[1:-1] < below[2:]) & (below[1:-1] > 8)).any()
    azimuth, depression = np.meshgrid(np.arange(-179.5, 180), np.degrees(np.arcsin(np.linspace(-1, 1, 400))))
    assert 0.6 < (10 ** (cuts.gain_dbi_at(azimuth, depression) / 10)).mean() < 1


def test_mechanical_tilt_fades_to_the_side_and_electrical_tilt_does_not(network):
    directions = np.array([[0, 8], [90, 8], [90, 0]], dtype=float)
    bundles = pack_bundles(np.full((1, 3, 1), 1e-9), *directions.T[:, None, :, None])
    paths, antenna = Propagation(replace(network.city, bundles=bundles), slice(None)), network.antennas[0]

    def level_db(mechanical, electrical):
        aimed = replace(
            antenna, azimuth_deg=0, azimuth_error_deg=0, mechanical_tilt_deg=mechanical, electrical_tilt_deg=electrical
        )
        return 10 * np.log10(paths.gain(aimed, 0))

    flat, mechanical, electrical = level_db(0, 0), level_db(8, 0), level_db(0, 8)
    assert mechanical[0] == pytest.approx(electrical[0], abs=0.5)
    assert mechanical[2] == pytest.approx(flat[2], abs=0.1)
    assert electrical[1] > electrical[2] + 2


@given(st.floats(0.01, 20), st.integers(1, 6))
def test_a_queue_carries_no_more_than_its_cell_and_slows_with_load(offered, flows):
    model, both = TrafficModel(1, 1, flows), np.array([offered, 1.1 * offered])
    load, share = model.load(both), model.share(both)
    assert 0 < load[0] < load[1] < 1
    assert 0 < share[1] < share[0] <= 1
    assert offered * share[0] <= 1


def test_load_is_coupled(network):
    cell = busiest(network)
    off = network.with_cell(cell, is_on=False)
    assert cell not in off.service.serving
    assert (np.delete(off.service.load - network.service.load, cell) > 0.05).any()
    quiet = replace(network, traffic=replace(network.traffic, demand=network.traffic.demand / 10))
    link_mbps = [item.service.mbps / item.service.share[item.service.serving] for item in (network, quiet)]
    assert link_mbps[1].mean() > 1.3 * link_mbps[0].mean(), "idle neighbours interfere less"


@pytest.mark.parametrize("kind", faults.FAULTS)
def test_each_fault_changes_the_drive_and_only_a_settings_fault_shows_in_the_table(kind):
    sound, broken = (ranpilot.drive_city(CITY, seed=2, poor_share=0, faults=kinds) for kinds in ([], [kind]))
    assert [fault.kind for fault in broken.faults] == [kind]
    assert not broken.tables["drive.csv"].equals(sound.tables["drive.csv"])
    assert broken.tables["cells.csv"].equals(sound.tables["cells.csv"]) == (kind not in faults.POOR_SETTINGS)


def test_a_site_check_repairs_wiring_and_a_stuck_motor_ignores_its_setting():
    sound = ranpilot.drive_city(CITY, seed=2, poor_share=0)
    for kind in ("crossed_feeders", "stuck_tilt"):
        settings = {"seed": 2, "poor_share": 0, "faults": [kind]}
        cell = ranpilot.drive_city(CITY, **settings).faults[0].cells[0]
        assert ranpilot.drive_city(CITY, changes=changes([cell, "site_check", ""]), **settings).after == sound.before
    tilted = ranpilot.drive_city(CITY, changes=changes([cell, "tilt_deg", 4]), **settings)
    assert tilted.after == tilted.before


def test_a_missing_neighbor_gets_reports_but_no_handover_and_slows_subscribers(network):
    broken = faults.missing_neighbor(network, cell := busiest(network), None)
    (other,) = broken.cells[cell].missing_neighbors
    before, after = (
        [event for _, event, *pair in drive(item).events if pair == [cell, other]] for item in (network, broken)
    )
    assert "Handover Command" in before
    assert set(after) <= {"Event A3", "Handover Complete"} and after.count("Event A3") > before.count("Event A3")
    held = broken.service.serving != network.service.serving
    assert broken.service.mbps[held].mean() < network.service.mbps[held].mean()


def test_two_bands_move_together_and_the_low_one_reaches_further():
    one, two = (ranpilot.drive_city("munich-streets", seed=1, bands=count) for count in (1, 2))
    assert two.before["no_service_pct"] < one.before["no_service_pct"] - 2
    assert two.tables["drive.csv"]["arfcn"].nunique() == 2
    turned = ranpilot.drive_city("munich-streets", seed=1, bands=2, changes=changes(["1001_1", "azimuth_deg", 77]))
    assert turned.tables["cells.csv"].set_index("name").loc["1001_1_L", "azimuth_deg"] == 77


def test_msi_files_decide_the_pattern_and_the_tilt_range(tmp_path):
    narrow, wide = (
        ranpilot.drive_city(
            CITY, antenna=write_antenna(tmp_path / str(width), (2, 6), width_deg=width), out=tmp_path / f"o{width}"
        )
        for width in (33, 90)
    )
    assert wide.tables["drive.csv"]["rsrp_dbm"].mean() > narrow.tables["drive.csv"]["rsrp_dbm"].mean() + 2
    cells = wide.tables["cells.csv"]
    assert cells["electrical_tilt_deg"].between(2, 6).all()
    assert all((tmp_path / "o90" / name).exists() for name in cells["antenna_pattern"])


def test_an_msi_file_is_read_as_vendors_write_it():
    plain = parse_msi(msi_text(6).encode(), "a")
    other = parse_msi(msi_text(6, gain="15.35").replace(".", ",").replace(" ", "\t").lower().encode("utf-16"), "b")
    assert (plain.tilt_deg, plain.gain_dbi) == (6, 17.5) == (other.tilt_deg, round(other.gain_dbi, 2))
    np.testing.assert_array_equal(plain.vertical_db, other.vertical_db)
    with pytest.raises(InputError, match="no VERTICAL section"):
        parse_msi(msi_text(6).partition("VERTICAL")[0].encode(), "c")


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([["1001_9", "tilt_deg", 4, ""]], "line 2: this network has no cell '1001_9'"),
        ([["1001_1", "power_dbm", 40, ""]], "power_dbm of 1001_1 can be -19 to 21"),
        ([["1001_1", "tilt_deg", 19, "electrical"]], "electrical tilt of 1001_1 can be 0 to 14"),
        (
            [["1001_1", "tilt_deg", 4, ""], ["1001_1_L", "tilt_deg", 5, ""]],
            "line 3: 1001_1_L or its antenna has another",
        ),
    ],
)
def test_a_change_that_the_equipment_cannot_take_is_refused(rows, message):
    with pytest.raises(InputError, match=message):
        ranpilot.drive_city(
            CITY, bands=2, changes=changes(*rows, columns=["cell", "parameter", "proposed", "tilt_part"])
        )


def test_the_command_writes_tables_that_are_read_with_no_question(tmp_path):
    first = commands.invoke_json("city", "drive", CITY, "--seed", 3, "--out", tmp_path / "first")
    assert first["before"] == ranpilot.drive_city(CITY, seed=3).before
    (found,) = ranpilot.diagnose(tmp_path / "first").diagnoses
    assert (found.questions, found.ignored_columns, found.ignored_files) == ([], [], {})
    assert found.handovers > 20 and found.drops is not None
    changes(["1001_1", "power_dbm", 0], ["1001_1", "pci", 7]).to_csv(tmp_path / "list.csv")
    shown = commands.invoke("city", "drive", CITY, "--changes", "list.csv", cwd=tmp_path).stdout
    assert "No effect in a city: 1001_1 pci 7" in shown and "after" in shown


def test_a_file_that_is_no_city_is_refused(tmp_path):
    city, other = shipped_city(CITY), io.BytesIO()
    np.savez(other, header=np.array([{}], dtype=object))
    newer = replace(city, header=city.header.model_copy(update={"format_version": 2}))
    wrong = [b"", b"text", city.to_bytes()[:9000], other.getvalue(), replace(city, route_m=city.route_m[:9]).to_bytes()]
    for content in wrong:
        with pytest.raises(InputError, match="x: not a city"):
            City.from_bytes(content, "x")
    with pytest.raises(InputError, match="newer ranpilot"):
        City.from_bytes(newer.to_bytes(), "x")
    with pytest.raises(InputError, match="did you mean 'munich-dense'"):
        load_city("munich_dense")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "not valid XML"),
        ("<html/>", "root element is <html>"),
        ('<scene><shape><string name="filename" value="gone.ply"/></shape></scene>', "its mesh 'gone.ply' is missing"),
    ],
)
def test_a_bad_scene_is_refused_before_anything_starts(tmp_path, content, message):
    (tmp_path / "scene.xml").write_text(content)
    with pytest.raises(InputError, match=message):
        ranpilot.trace_city(tmp_path / "scene.xml")


@pytest.mark.skipif(tracer_version() is not None, reason="the extra rt is installed")
def test_without_the_extra_a_trace_says_how_to_install_it():
    assert "pip install '.[rt]'" in commands.invoke("city", "trace", "munich", status=2).stderr
