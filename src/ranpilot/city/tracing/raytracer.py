"""The calls to Sionna RT. They run in a worker's process, because Mitsuba's choice of device is global."""

import tempfile
import threading
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ranpilot.arrays import Floats
from ranpilot.city.records import Site, TraceSettings
from ranpilot.city.tracing.bundles import bundle_paths
from ranpilot.city.tracing.scenes import MAIN_FILE, CityScene
from ranpilot.city.tracing.terrain import Terrain
from ranpilot.errors import InputError

OLDEST_LLVM = 17
RECEIVERS_AT_ONCE = 100
GRID_STEP_M, MAX_SQUARES, EMPTY_SIDE_M = 2.0, 1_500_000, 600.0
_ONE_AT_A_TIME = threading.Lock()


def tracer_version() -> str | None:
    """Return the installed version of Sionna RT, or None. It is not imported."""
    try:
        return version("sionna-rt")
    except PackageNotFoundError:
        return None


def require_tracer() -> str:
    """Return the installed version of Sionna RT. Raise InputError if there is none."""
    if (found := tracer_version()) is None:
        raise InputError("tracing needs Sionna RT, which is not installed; in the checkout run: pip install '.[rt]'")
    return found


def _import_tracer(on_gpu: bool) -> tuple[Any, Any]:
    """Return Mitsuba and Sionna RT, set up for a device."""
    require_tracer()
    import drjit
    import mitsuba

    if on_gpu and not drjit.has_backend(drjit.JitBackend.CUDA):
        raise InputError("Sionna RT cannot use this machine's GPU; check the driver, or use --sim-device cpu")
    # With an older LLVM, the process would abort in the middle of a trace.
    if not on_gpu and (not drjit.has_backend(drjit.JitBackend.LLVM) or drjit.detail.llvm_version()[0] < OLDEST_LLVM):
        raise InputError(
            f"on a CPU, Sionna RT needs LLVM {OLDEST_LLVM} or newer; install it (on Debian, libllvm19), and if it is "
            "still not found, set DRJIT_LIBLLVM_PATH to its libLLVM file"
        )
    if mitsuba.variant() is None:
        mitsuba.set_variant("cuda_ad_mono_polarized" if on_gpu else "llvm_ad_mono_polarized")
    import sionna.rt

    return mitsuba, sionna.rt


def _load(rt: Any, scene: CityScene, settings: TraceSettings) -> Any:
    try:
        with tempfile.TemporaryDirectory() as folder:
            for name, content in scene.files.items():
                Path(folder, name).write_bytes(content)
            built_in = None if scene.files or scene.name == "empty" else getattr(rt.scene, scene.name)
            loaded = rt.load_scene(str(Path(folder, MAIN_FILE)) if scene.files else built_in)
        loaded.frequency = settings.frequency_ghz * 1e9
    except Exception as error:
        reason = " ".join(str(error).split())[:400]
        raise InputError(f"{scene.name}: Sionna RT cannot load this scene: {reason}") from None
    return loaded


def survey_terrain(scene: CityScene, settings: TraceSettings, on_gpu: bool) -> Terrain:
    """Return the heights of a scene's ground and roofs, found by casting rays upwards and downwards."""
    with _ONE_AT_A_TIME:
        mitsuba, rt = _import_tracer(on_gpu)
        geometry = _load(rt, scene, settings).mi_scene
        box, half = geometry.bbox(), EMPTY_SIDE_M / 2
        low, high = np.array([box.min, box.max] if box.valid() else [[-half, -half, 0], [half, half, 0]], dtype=float)
        step = max(GRID_STEP_M, float(np.sqrt(np.prod((high - low)[:2]) / MAX_SQUARES)))
        x, y = np.meshgrid(*(np.arange(low[axis] + step / 2, high[axis], step) for axis in (0, 1)))
        if min(x.shape) < 10:
            raise InputError(f"{scene.name}: it is under 20 m across; check that its unit is the metre and z is up")

        def first_hit(start_m: float, upwards: float) -> Floats:
            origins = mitsuba.Point3f(x.ravel(), y.ravel(), np.full(x.size, start_m))
            hit = geometry.ray_intersect(mitsuba.Ray3f(origins, mitsuba.Vector3f(0, 0, upwards)))
            return np.where(hit.is_valid().numpy(), hit.p.z.numpy(), np.nan).reshape(x.shape)

        ground, top = first_hit(low[2] - 1, 1), first_hit(high[2] + 1, -1)
    if np.isnan(ground).mean() > 0.3:  # The scene has buildings but no ground.
        ground = np.full(x.shape, low[2])
    return Terrain((float(x[0, 0]), float(y[0, 0])), step, *np.nan_to_num([ground, top], nan=low[2]))


def trace_site(
    scene: CityScene, site: Site, points_m: Floats, settings: TraceSettings, on_gpu: bool
) -> NDArray[np.uint8]:
    """Return the packed bundles of paths from an isotropic antenna on a site to each point, as [3, point, bundle].

    Powers are added, so a level is the local mean with no fast fading. The handset receives both polarisations.
    """
    with _ONE_AT_A_TIME:
        _, rt = _import_tracer(on_gpu)
        loaded, solver, parts = _load(rt, scene, settings), rt.PathSolver(deterministic=True), []
        for material in loaded.radio_materials.values():
            if not material.scattering_coefficient.numpy().any():
                material.scattering_coefficient = settings.scattering
        loaded.tx_array = rt.PlanarArray(num_rows=1, num_cols=1, pattern="iso", polarization="V")
        loaded.rx_array = rt.PlanarArray(num_rows=1, num_cols=1, pattern="iso", polarization="VH")
        loaded.add(rt.Transmitter("site", position=[site.x_m, site.y_m, site.ground_m + site.height_m]))
        for start in range(0, len(points_m), RECEIVERS_AT_ONCE):
            loaded.remove(list(loaded.receivers))
            batch = points_m[start : start + RECEIVERS_AT_ONCE].tolist()
            loaded.add([rt.Receiver(f"point-{number}", position=point) for number, point in enumerate(batch)])
            paths = solver(
                loaded,
                max_depth=settings.depth,
                samples_per_src=settings.rays,
                diffuse_reflection=True,
                refraction=False,
                diffraction=True,
                edge_diffraction=True,
                seed=settings.seed,
            )
            gain = (np.array([part.numpy() for part in paths.a], dtype=float) ** 2).sum(axis=(0, 2))[:, 0, 0]
            zenith, from_east = (np.degrees(angle.numpy())[:, 0] for angle in (paths.theta_t, paths.phi_t))
            parts.append(bundle_paths(gain, 90 - from_east, zenith - 90, settings.bundles))
    return np.concatenate(parts, axis=1)
