"""A folder or a bucket, and how to reach it."""

from pydantic import SecretStr

from ranpilot.blocks.base import RanpilotBlock
from ranpilot.storage.workspace import Workspace


class Storage(RanpilotBlock):
    """Where ranpilot's relative paths point, and where its cache and results go."""

    _block_type_name = "ranpilot Storage"

    root: str
    """An absolute folder, or s3://bucket/prefix."""
    endpoint_url: str | None = None
    """For an S3 server other than AWS."""
    region: str | None = None
    access_key_id: SecretStr | None = None
    """Leave both keys empty to use the worker's own AWS credentials."""
    secret_access_key: SecretStr | None = None


def open_workspace(block: str | None, cache: str | None) -> Workspace:
    if block is None:
        return Workspace(cache_url=cache)
    storage = Storage.named(block)
    options = {
        "endpoint_url": storage.endpoint_url,
        "client_kwargs": storage.region and {"region_name": storage.region},
        "key": storage.access_key_id and storage.access_key_id.get_secret_value(),
        "secret": storage.secret_access_key and storage.secret_access_key.get_secret_value(),
    }
    return Workspace(storage.root, {name: value for name, value in options.items() if value}, cache)
