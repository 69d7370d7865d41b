"""Checks on an existing Dask cluster, made before any work is sent to it."""

from collections.abc import Callable, Sequence
from typing import Any

from distributed import Client
from prefect.settings import get_current_settings

from ranpilot import __version__
from ranpilot.errors import InputError
from ranpilot.link.engine import MIXED, DeviceRequest, Engine, describe_engine, sionna_version
from ranpilot.storage.digests import code_digest


def _version_probe() -> Callable[[str], dict[str, Any]]:
    """Return a function that reports a worker's versions.

    It is nested so that Dask sends its code, and it also runs where ranpilot is missing.
    """

    def probe(api_url: str) -> dict[str, Any]:
        import socket
        from importlib.metadata import distributions
        from urllib.parse import urlsplit

        names = ("ranpilot", "sionna-no-rt", "sionna")
        found: dict[str, Any] = {n: next((d.version for d in distributions(name=n)), None) for n in names}
        api = urlsplit(api_url)
        try:
            socket.create_connection((api.hostname, api.port or (443 if api.scheme == "https" else 80)), 5).close()
        except OSError:
            return found | {"reaches_api": False}
        return found | {"reaches_api": True}

    return probe


def check_workers(client: Client, workers: Sequence[str], packages: Sequence[str]) -> None:
    """Raise InputError unless every worker has the same source of `packages`, and can reach the Prefect API."""
    api_url = get_current_settings().api.url or ""
    for worker, found in client.run(_version_probe(), api_url, workers=list(workers)).items():
        if found["ranpilot"] != __version__:
            raise InputError(
                f"Dask worker {worker} has ranpilot {found['ranpilot'] or 'not installed'} and this flow has "
                f"{__version__}; install the same version on both"
            )
        if api_url.startswith("http://") and not found["reaches_api"]:
            raise InputError(
                f"Dask worker {worker} cannot reach the Prefect API at {api_url}; set PREFECT_API_URL to a server "
                "that every worker can reach"
            )
    for package in packages:
        for worker, found in client.run(code_digest, package, workers=list(workers)).items():
            if found != code_digest(package):
                raise InputError(f"Dask worker {worker} has other code in {package}; install the same ranpilot on both")


def cluster_engine(client: Client, workers: Sequence[str], request: DeviceRequest) -> Engine:
    """Return the engine that all the simulation workers share, with the device that they really have."""
    versions = client.run(sionna_version, workers=list(workers))
    wanted = sionna_version() or next(iter(versions.values()))
    for worker, version in versions.items():
        if version is None or version != wanted:
            raise InputError(
                f"Dask worker {worker} has Sionna {version or 'not installed'}, but this run needs "
                f"{wanted or 'it'}; install the same version everywhere"
            )
    engines: dict[str, Engine] = client.run(describe_engine, request, workers=list(workers))
    first = engines[min(engines)]
    for worker, engine in engines.items():
        if not engine.draws_like(first):
            raise InputError(f"Dask worker {worker} runs {engine}, which draws other channels than {first} does")
    if all(engine == first for engine in engines.values()):
        return first
    return first.replace(processor=MIXED).on(engine.processor for engine in engines.values())
