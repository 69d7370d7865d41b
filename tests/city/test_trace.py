"""Tracing with the real Sionna RT, through the command line."""

import json
import os
import signal
import sys

import numpy as np
import pytest

from ranpilot.city.file import load_city, shipped_city, unpack_bundles
from ranpilot.city.tracing.raytracer import tracer_version
from ranpilot.radio.geometry import moved
from support.commands import finish, invoke, invoke_json, ranpilot, start, wait_until
from support.remote import dask_cluster

pytestmark = [pytest.mark.slow, pytest.mark.skipif(tracer_version() is None, reason="the extra rt is not installed")]
TINY = ["--set", "places=40", "--set", "route_samples=60", "--set", "rays=3000", "--sim-device", "cpu"]
ORIGIN = 8.5, 47.4


def box(x, y, half, height):
    corners = [(x + a * half, y + b * half, z) for z in (0, height) for a, b in ((-1, -1), (1, -1), (1, 1), (-1, 1))]
    sides = [(n, (n + 1) % 4, (n + 1) % 4 + 4, n + 4) for n in range(4)] if height else []
    return corners, [*sides, (4, 5, 6, 7)]


def write_town(folder):
    """Nine blocks of 40 m by 40 m and 20 m high, with streets of 12 m between them."""
    shapes = [box(0, 0, 150, 0)] + [box(52 * x, 52 * y, 20, 20) for x in (-1, 0, 1) for y in (-1, 0, 1)]
    (folder / "meshes").mkdir()
    xml = (
        '<scene version="2.1.0"><bsdf type="itu-radio-material" id="wall"><string name="type" value="concrete"/></bsdf>'
    )
    for number, (corners, faces) in enumerate(shapes):
        lines = [f"v {x} {y} {z}" for x, y, z in corners] + ["f " + " ".join(str(n + 1) for n in f) for f in faces]
        (folder / f"meshes/{number}.obj").write_text("\n".join(lines) + "\n")
        xml += f'<shape type="obj" id="s{number}"><string name="filename" value="meshes/{number}.obj"/>'
        xml += '<boolean name="face_normals" value="true"/><ref id="wall" name="bsdf"/></shape>'
    (folder / "town.xml").write_text(xml + "</scene>")
    return folder / "town.xml"


def write_cells(path, *sites):
    rows = [
        f"{name}_{n},{name},{','.join(map(str, moved(*ORIGIN, x, y)))},{height},{azimuth},{number}"
        for number, (name, x, y, height) in enumerate(sites)
        for n, azimuth in enumerate((10, 200))
    ]
    path.write_text("\n".join(["name,site_name,longitude,latitude,height_m,azimuth_deg,pci", *rows]))
    return ["--cells", path, "--origin", ",".join(map(str, ORIGIN))]


@pytest.fixture
def options(prefect_server, tmp_path):
    return {"env": prefect_server.env | {"RANPILOT_HOME": str(tmp_path / "home")}, "cwd": tmp_path}


def test_an_empty_scene_agrees_with_free_space_in_level_and_direction(options, tmp_path):
    invoke("city", "trace", "empty", "--sites", 1, "--out", "empty.npz", *TINY, **options)
    city = load_city(str(tmp_path / "empty.npz"))
    site, (gain, azimuth, depression) = city.header.sites[0], unpack_bundles(city.bundles[:, 0])
    east, north, up = (np.concatenate([city.route_m, city.places_m]) - [site.x_m, site.y_m, site.height_m]).T
    free_space_db = 20 * np.log10(4 * np.pi * np.sqrt(east**2 + north**2 + up**2) * 3.5e9 / 299_792_458)
    assert abs(10 * np.log10(gain.sum(axis=1)) + free_space_db).max() < 0.3
    assert abs((azimuth[:, 0] - np.degrees(np.arctan2(east, north)) + 180) % 360 - 180).max() < 1
    assert abs(depression[:, 0] - np.degrees(np.arctan2(-up, np.hypot(east, north)))).max() < 0.5


def test_a_users_scene_and_sites_are_traced_on_the_gpu_workers_of_a_cluster_with_no_shared_disk(options, tmp_path):
    flags = write_cells(tmp_path / "cells.csv", ("Roof", 18, 18, 26), ("Pole", -26, -40, 8))
    arguments = ["city", "trace", write_town(tmp_path), *flags, "--out", "town.npz", *TINY]
    with dask_cluster(tmp_path) as cluster:
        cluster.add_worker("plain")
        found = invoke_json(*arguments, "--cluster", cluster.address, **options)
        cluster.add_worker("tagged", "dask-gpu-workers.sh", CUDA_VISIBLE_DEVICES="99")
        # Only the tagged worker would try to use a card, and it has none.
        refused = invoke(*arguments, "--sim-device", "auto", "--cluster", cluster.address, status=2, **options)
    assert "cannot use this machine's GPU" in refused.stderr
    assert [(s["name"], s["is_below_roofs"], s["azimuths_deg"]) for s in found["header"]["sites"]] == [
        ("Roof", False, [10, 200]),
        ("Pole", True, [10, 200]),
    ]
    city = load_city(found["file"])
    assert not ((abs((city.route_m[:, :2] + 26) % 52 - 26) < 20) & (abs(city.route_m[:, :2]) < 72)).all(axis=1).any()
    assert invoke_json("city", "drive", found["file"], **options)["before"]["typical_mbps"] > 5


def test_bad_scenes_and_sites_get_one_clear_message(options, tmp_path):
    def refusal(*arguments, **env):
        return invoke("city", "trace", *arguments, *TINY, status=2, cwd=tmp_path, env=options["env"] | env).stderr

    town = write_town(tmp_path)
    assert "site Low is inside a building" in refusal(town, *write_cells(tmp_path / "a.csv", ("Low", 0, 0, 12)))
    assert "site Far lies outside the scene" in refusal(town, *write_cells(tmp_path / "b.csv", ("Far", 900, 0, 30)))
    assert "needs LLVM" in refusal(town, DRJIT_LIBLLVM_PATH=str(tmp_path / "none.so"))
    (tmp_path / "meshes/3.obj").write_text("f 1 2 3\n")
    assert "town.xml: Sionna RT cannot load this scene" in refusal(town)


def test_a_killed_trace_continues_and_gives_the_same_city(options, tmp_path):
    arguments = ["city", "trace", write_town(tmp_path), "--sites", 5, *TINY, "--set", "rays=30000"]
    process = start(*arguments, "--out", "killed.npz", **options)
    wait_until(lambda: len(list(tmp_path.glob("home/cache/traces/*/*.json"))) >= 2, what="the first site")
    os.killpg(process.pid, signal.SIGKILL)
    finish(process, None)
    assert not (tmp_path / "killed.npz").exists()
    assert 1 <= invoke_json(*arguments, "--out", "killed.npz", **options)["cached_sites"] < 5
    assert invoke_json(*arguments, "--out", "whole.npz", "--cache", "other", **options)["cached_sites"] == 0
    assert (tmp_path / "killed.npz").read_bytes() == (tmp_path / "whole.npz").read_bytes()


REBUILD = """
import json, numpy as np
from ranpilot.city.tracing.job import TraceJob
from ranpilot.city.tracing.raytracer import trace_site
from ranpilot.storage.workspace import Workspace
job = TraceJob.of(Workspace(), "etoile-dense", {}, None, None)
survey = job.survey(False)
found = trace_site(job.scene, survey.sites[0], np.array(survey.route_m[:100]), job.settings, False)
print(json.dumps([survey.plain(), found.tolist()]))
"""


def test_a_shipped_city_is_what_its_recipe_gives():
    survey, packed = json.loads(ranpilot("-c", REBUILD, command=[sys.executable]).stdout)
    city = shipped_city("etoile-dense")
    assert survey["sites"] == [site.plain() for site in city.header.sites]
    np.testing.assert_allclose(survey["route_m"], city.route_m, atol=0.11)
    new, old = (
        unpack_bundles(np.array(item, np.uint8))[0].sum(axis=1) + 1e-16 for item in (packed, city.bundles[:, 0, :100])
    )
    assert np.quantile(abs(10 * np.log10(new / old)), 0.9) < 1
