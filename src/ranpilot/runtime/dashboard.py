"""A running `ranpilot dashboard`, and how the flows of the same home find it."""

import fcntl
import json
import os
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path

import psutil

from ranpilot.storage.location import home


@dataclass(frozen=True)
class Server:
    """A private Prefect server on loopback."""

    origin: str
    password: str
    """The credentials, as `user:password`."""
    pid: int
    started: float
    host: str

    @classmethod
    def of(cls, origin: str, password: str, pid: int) -> "Server":
        return cls(origin, password, pid, psutil.Process(pid).create_time(), socket.gethostname())

    @property
    def sign_in_link(self) -> str:
        return f"{self.origin}/sign-in#{self.password}"

    def is_running(self) -> bool:
        """Return whether the server's process is alive.

        Its port would not tell, as another program may have taken it.
        """
        try:
            process = psutil.Process(self.pid)
            is_same = abs(process.create_time() - self.started) < 2 and process.status() != psutil.STATUS_ZOMBIE
        except psutil.Error:
            return False
        return is_same and self.host == socket.gethostname()


def address_file() -> Path:
    return home() / "dashboard.json"


def _read_address() -> Server | None:
    try:
        with address_file().open() as stream:
            status = os.fstat(stream.fileno())
            if status.st_uid != os.getuid() or status.st_mode & 0o077:
                return None
            server = Server(**json.load(stream)["server"])
    except (OSError, ValueError, TypeError, KeyError):
        return None
    return server if server.is_running() else None


@contextmanager
def running_dashboard() -> Iterator[Server | None]:
    """Yield the dashboard that runs for this home, or None. It does not stop until this block has ended."""
    with (home() / "dashboard.lock").open("a+") as users:
        fcntl.flock(users, fcntl.LOCK_SH)
        if (server := _read_address()) is None:
            users.close()
        yield server


@contextmanager
def advertised(server: Server, on_wait: Callable[[], None]) -> Iterator[None]:
    """Let flows find the server during this block. At the end, wait for the flows that are using it."""
    partial = address_file().with_suffix(f".{os.getpid()}")
    with open(partial, "x", opener=lambda path, flags: os.open(path, flags, 0o600)) as stream:
        json.dump({"link": server.sign_in_link, "server": asdict(server)}, stream)
    partial.replace(address_file())
    try:
        yield
    finally:
        address_file().unlink(missing_ok=True)
        with (home() / "dashboard.lock").open("a+") as users:
            try:
                fcntl.flock(users, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                on_wait()
                fcntl.flock(users, fcntl.LOCK_EX)
