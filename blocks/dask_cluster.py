"""The block that says where Dask tasks run."""

from pydantic import Field

from ranpilot.blocks.base import RanpilotBlock


class DaskCluster(RanpilotBlock):
    """An existing Dask scheduler for ranpilot, or with no address a local cluster that each run starts."""

    _block_type_name = "ranpilot Dask Cluster"

    address: str | None = None
    """The scheduler's address, such as tcp://scheduler:8786.

    For tls://, set Dask's own certificate settings on the Prefect worker.
    """
    gpu_resource: str = "GPU"
    """The Dask resource that marks the workers for simulation."""
    worker_wait_s: float = Field(default=60.0, gt=0)
    """How long a run waits for a lost worker to come back before it fails."""


def resolve_cluster(name_or_address: str | None) -> DaskCluster:
    if name_or_address is None or ":" in name_or_address:
        return DaskCluster(address=name_or_address)
    return DaskCluster.named(name_or_address)
