"""Choosing and checking the workers that will run Sionna RT."""

from ranpilot.city.tracing.raytracer import require_tracer, tracer_version
from ranpilot.errors import InputError
from ranpilot.link.engine import DeviceRequest, listed_cards
from ranpilot.runtime.compute import Compute
from ranpilot.runtime.workers import LocalWorkers


def prepare_tracing(compute: Compute, request: DeviceRequest) -> tuple[str, bool]:
    """Return a description of the tracer that the workers have, and whether they will use GPUs."""
    if compute.is_local:
        cards, version = 0 if request == "cpu" else len(listed_cards()), require_tracer()
        if request == "gpu" and not cards:
            raise InputError("a GPU was asked for, but the driver lists none; use --sim-device cpu or auto")
        compute.plan(LocalWorkers.for_tracing(cards))
        on_gpu = cards > 0
    else:
        on_gpu = compute.prefer_gpu_workers(request)
        compute.check("ranpilot.city")
        versions = compute.start().client.run(tracer_version, workers=list(compute.eligible()))
        version = next(iter(versions.values()))
        for worker, own in versions.items():
            if own is None or own != version:
                raise InputError(
                    f"Dask worker {worker} has Sionna RT {own or 'not installed'}; install ranpilot's extra `rt` in "
                    "one version on every worker"
                )
    return f"Sionna RT {version} on a {'GPU' if on_gpu else 'CPU'}", on_gpu
