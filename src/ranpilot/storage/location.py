"""A file or folder named by an fsspec URL."""

import csv
import hashlib
import os
import shutil
import tempfile
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any

import fsspec

from ranpilot.errors import InputError, RanpilotError, StorageError
from ranpilot.storage import s3

S3Options = Mapping[str, Any] | None
PARTIAL_SUFFIX = ".partial"
MAX_SINGLE_PUT_BYTES = 1 << 26


def home() -> Path:
    """Return the private folder for the cache and the local Prefect database."""
    path = Path(os.environ.get("RANPILOT_HOME") or "~/.ranpilot").expanduser().absolute()
    path.mkdir(mode=0o700, parents=True, exist_ok=True)
    return path


def is_hidden(path: str) -> bool:
    return any(part[:1] in ".~" or part == "__MACOSX" for part in path.split("/"))


def stamp_of(info: Mapping[str, Any]) -> str:
    return str([info.get(key) for key in ("size", "mtime", "created", "ETag", "LastModified")])


@dataclass(frozen=True)
class Location:
    """A file or folder, on disk or in an object store.

    Writes are atomic: a reader sees the old content or all of the new.
    """

    url: str
    options: Mapping[str, Any] = field(default_factory=dict, repr=False, compare=False)

    @classmethod
    def of(cls, url: str | os.PathLike[str], s3_options: S3Options = None) -> "Location":
        """Return the location of a user's path. Raise InputError if it names a bucket that does not exist."""
        text = os.fspath(url).removeprefix("file://")
        if "://" not in text:
            return cls(str(Path(text).expanduser().absolute()))
        protocol, _, rest = text.partition("://")
        root = rest.partition("/")[0]
        if "@" in root:
            raise InputError(f"a {protocol}:// path must not hold credentials; use the environment or a storage block")
        is_s3 = protocol.lower() == "s3"
        # The endpoint travels with the location, so that a worker never takes its bucket for one on AWS.
        endpoint = os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL")
        options = s3.DEFAULTS | ({"endpoint_url": endpoint} if endpoint else {}) | dict(s3_options or {})
        location = cls(f"{protocol.lower()}://{rest.rstrip('/')}", options if is_s3 else {})
        try:
            filesystem = location.fs
            if is_s3:
                s3.require_bucket(filesystem, location.url)
        except InputError:
            raise
        except Exception as error:
            raise InputError(f"{text}: cannot be reached: {error}. Check the address and the credentials") from None
        return location

    def __str__(self) -> str:
        return self.url

    def __truediv__(self, name: str) -> "Location":
        return Location(f"{self.url.rstrip('/')}/{name}", self.options)

    @property
    def name(self) -> str:
        return self.url.rstrip("/").rpartition("/")[2]

    @property
    def is_local(self) -> bool:
        return "://" not in self.url

    @property
    def fs(self) -> Any:
        protocol = "file" if self.is_local else self.url.partition("://")[0]
        return fsspec.filesystem(protocol, **self.options)

    @contextmanager
    def _failing_clearly(self, verb: str, passing: tuple[type[Exception], ...] = ()) -> Iterator[None]:
        try:
            yield
        except (FileNotFoundError, FileExistsError, RanpilotError):
            raise
        except passing:
            raise
        except Exception as error:
            raise StorageError(f"cannot {verb} {self}: {error}") from error

    def kind(self) -> str | None:
        """Return `file`, `directory`, or None if nothing is there. An unreachable store raises an error."""
        try:
            with self._failing_clearly("reach"), suppress(NotADirectoryError):
                if self.is_local and Path(self.url).is_dir():
                    return "directory"
                return str(self.fs.info(self.url)["type"])
        except FileNotFoundError:
            pass
        return None

    def exists(self) -> bool:
        return self.kind() is not None

    def listing(self) -> dict[str, dict[str, Any]]:
        """Return fsspec's information on every file below this folder, by relative path in sorted order."""
        if self.kind() != "directory":
            return {}
        root = self.fs._strip_protocol(self.url).rstrip("/") + "/"
        with self._failing_clearly("list"):
            found = self.fs.find(self.url, detail=True)
        return {
            path.removeprefix(root): found[path] for path in sorted(found) if path.startswith(root) and path[-1] != "/"
        }

    def files(self) -> list[str]:
        return list(self.listing())

    def read(self) -> bytes:
        with self._failing_clearly("read"):
            return bytes(self.fs.cat_file(self.url))

    def stamp(self) -> str:
        """Return text that changes when the file does. The file is not read."""
        with self._failing_clearly("reach"):
            return stamp_of(self.fs.info(self.url))

    def sha256(self) -> str:
        with self._failing_clearly("read"), self.fs.open(self.url, "rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()

    def require_file(self) -> None:
        kind = self.kind()
        if kind is None:
            raise InputError(f"{self}: no such file; check the path")
        if kind == "directory":
            raise InputError(f"{self}: this is a folder; give the file inside it")

    def read_input(self, limit_bytes: int) -> bytes:
        """Return the content of a user's file. Raise InputError if it is missing or larger than the limit."""
        self.require_file()
        with self.reader() as stream:
            content = stream.read(limit_bytes + 1)
        if len(content) > limit_bytes:
            raise InputError(f"{self}: larger than the limit of {limit_bytes >> 10} KiB; check the file or split it")
        return content

    @contextmanager
    def reader(self) -> Iterator[IO[bytes]]:
        """Yield the file as a stream. An error in the caller's parsing is its own, and is not a StorageError."""
        with self._failing_clearly("read", passing=(ValueError, csv.Error)), self.fs.open(self.url, "rb") as stream:
            yield stream

    def write(self, content: bytes | Iterable[bytes], *, exclusive: bool = False, durable: bool = True) -> None:
        """Save bytes or a stream of them. With `exclusive`, raise FileExistsError rather than replace a file."""
        pieces = [content] if isinstance(content, bytes) else content
        with self._failing_clearly("write"):
            if self.is_local:
                self._write_local(pieces, exclusive, durable)
            else:
                self._write_remote(pieces, exclusive)

    def _write_remote(self, pieces: Iterable[bytes], exclusive: bool) -> None:
        with tempfile.NamedTemporaryFile() as spool:
            spool.writelines(pieces)
            size, mode = spool.tell(), "create" if exclusive else "overwrite"
            spool.seek(0)
            try:
                if size < MAX_SINGLE_PUT_BYTES:
                    self.fs.pipe_file(self.url, Path(spool.name).read_bytes(), mode=mode)
                else:
                    self.fs.put_file(spool.name, self.url, mode=mode)
            except OSError as error:
                if not (isinstance(error, FileExistsError) or s3.is_already_there(error)):
                    raise
                # A write that landed but lost its reply is refused when it is tried again.
                if self.sha256() != hashlib.file_digest(spool, "sha256").hexdigest():
                    raise FileExistsError(self.url) from error

    def move(self, target: "Location") -> None:
        target.write(self.read())
        self.remove()

    def _write_local(self, pieces: Iterable[bytes], exclusive: bool, durable: bool) -> None:
        target = Path(self.url)
        target.parent.mkdir(parents=True, exist_ok=True)
        partial = target.with_name(f".{uuid.uuid4().hex}{PARTIAL_SUFFIX}")
        try:
            with partial.open("wb") as stream:
                stream.writelines(pieces)
                stream.flush()
                if durable:
                    os.fsync(stream.fileno())
            if exclusive and target.exists():
                raise FileExistsError(self.url)
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)

    def remove(self) -> None:
        """Delete this file or folder, if it is there."""
        with self._failing_clearly("delete"), suppress(FileNotFoundError):
            if self.kind() != "directory":
                self.fs.rm_file(self.url)
            elif self.is_local:
                shutil.rmtree(self.url)
            else:
                for name in self.files():
                    self.fs.rm_file((self / name).url)
