"""Prefect blocks: named connections, with their secrets kept out of flow parameters.

`prefect block register -m ranpilot.blocks` registers the types that are exported here.
"""

from ranpilot.blocks.dask_cluster import DaskCluster
from ranpilot.blocks.model_endpoint import ModelEndpoint
from ranpilot.blocks.sandbox import SandboxEndpoint
from ranpilot.blocks.storage import Storage

__all__ = ["DaskCluster", "ModelEndpoint", "SandboxEndpoint", "Storage"]
