"""The block for a folder or a bucket, and how to reach it."""

from pathlib import Path

from prefect import runtime
from pydantic import SecretStr

from ranpilot.blocks.base import RanpilotBlock
from ranpilot.errors import InputError
from ranpilot.storage.location import home
from ranpilot.storage.workspace import Workspace


class Storage(RanpilotBlock):
    """Where ranpilot's relative paths point, and where its cache and results go."""

    _block_type_name = "ranpilot Storage"

    root: str
    """An absolute folder, or s3://bucket/prefix."""
    endpoint_url: str | None = None
    """The address of an S3 server other than AWS."""
    region: str | None = None
    access_key_id: SecretStr | None = None
    """Leave both keys empty to use the worker's own AWS credentials."""
    secret_access_key: SecretStr | None = None

    def workspace(self, cache: str | None = None) -> Workspace:
        options = {
            "endpoint_url": self.endpoint_url,
            "client_kwargs": self.region and {"region_name": self.region},
            "key": self.access_key_id and self.access_key_id.get_secret_value(),
            "secret": self.secret_access_key and self.secret_access_key.get_secret_value(),
        }
        return Workspace(self.root, {name: value for name, value in options.items() if value}, cache)

    def prepare(self) -> None:
        """Check that the root can be reached, make it absolute, and on disk create its inbox."""
        root = self.workspace().locate("")
        self.root = root.url
        if root.is_local:
            Path((root / "inbox").url).mkdir(parents=True, exist_ok=True)


def open_workspace(block: str | None, cache: str | None) -> Workspace:
    """Return the folders of a run.

    A deployment with no block uses ranpilot's home, because its working folder is deleted afterwards.
    """
    if block is not None:
        storage = Storage.named(block)
        if "://" not in storage.root and not storage.root.startswith(("/", "~")):
            raise InputError(f"Storage block {block!r}: root must be an absolute folder or an s3:// URL")
        return storage.workspace(cache)
    return Workspace(str(home()) if runtime.deployment.id else None, cache_url=cache)
