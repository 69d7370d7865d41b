"""What is particular to S3: retries, conditional writes, and whether a bucket exists."""

from typing import Any

from ranpilot.errors import InputError

DEFAULTS = {
    "use_listings_cache": False,
    # botocore retries 429, 5xx and lost connections, with a random backoff of at most 15 s in all.
    "config_kwargs": {"connect_timeout": 5, "read_timeout": 8, "retries": {"mode": "legacy", "total_max_attempts": 5}},
}


def is_already_there(error: OSError) -> bool:
    """Return whether a conditional write failed because the file exists.

    s3fs recognises that only on Amazon's own servers.
    """
    return bool(getattr(error.__cause__, "response", {}).get("Error", {}).get("Code") == "PreconditionFailed")


def require_bucket(filesystem: Any, url: str) -> None:
    """Raise InputError if the bucket does not exist.

    Some servers would create it on a write, and so hide a typing error.
    """
    bucket, _, prefix = url.partition("://")[2].partition("/")
    try:
        try:
            filesystem.call_s3("head_bucket", Bucket=bucket)
        except PermissionError:
            # A key that is limited to a prefix may not ask about the bucket, but may list its own part.
            filesystem.call_s3("list_objects_v2", Bucket=bucket, Prefix=f"{prefix}/".lstrip("/"), MaxKeys=1)
    except FileNotFoundError:
        raise InputError(f"{url}: bucket {bucket!r} does not exist; check its name or create it first") from None
