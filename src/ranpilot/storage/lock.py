"""Locks that allow one writer in a folder, on disk or in an object store. A killed writer leaves no lock behind."""

import os
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from ranpilot.errors import InputError, StorageError
from ranpilot.storage.location import PARTIAL_SUFFIX, Location

LEASES, LOCK = ".leases", ".ranpilot.lock"
HEARTBEAT_S = 1.0
STALE_AFTER_S = 10.0


def contents(folder: Location) -> list[str]:
    """Return the files in a folder, without locks and unfinished writes."""
    return [name for name in folder.files() if not name.startswith((f"{LEASES}/", LOCK)) and not _is_partial(name)]


def _is_partial(name: str) -> bool:
    return name.rpartition("/")[2].startswith(".") and name.endswith(PARTIAL_SUFFIX)


@contextmanager
def sole_writer(folder: Location) -> Iterator[Callable[[], None]]:
    """Lock a folder. Yield a function that raises an error if another writer has since taken the lock over."""
    if folder.kind() == "file":
        raise InputError(f"{folder} is a file; give a folder for the output")
    with _directory_lock(folder) if folder.is_local else _lease(folder) as check:
        yield check


def _busy(folder: Location) -> InputError:
    return InputError(f"another run is writing {folder}; wait for it to end or choose another folder")


@contextmanager
def _directory_lock(folder: Location) -> Iterator[Callable[[], None]]:
    """Lock a local folder through a file that is open for writing, as NFS requires.

    The file is removed before it is unlocked.
    """
    path, descriptors = Path(folder.url) / LOCK, list[int]()
    lock = FileLock(path, blocking=False, fallback_to_soft=False, on_acquired=descriptors.append)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except Timeout:
        raise _busy(folder) from None
    except OSError as error:
        raise InputError(f"cannot write in {folder}: {error.strerror}; choose another folder") from None
    if not os.fstat(descriptors[0]).st_nlink:  # Its last holder removed it after we had opened it.
        lock.release()
        raise _busy(folder)
    try:
        for partial in path.parent.rglob(f".{'[0-9a-f]' * 32}{PARTIAL_SUFFIX}"):
            partial.unlink(missing_ok=True)
        yield lambda: None
    finally:
        path.unlink(missing_ok=True)
        lock.release()


@contextmanager
def _lease(folder: Location) -> Iterator[Callable[[], None]]:
    """Lock a folder in an object store with a lease.

    The lease with the highest number is valid while its content keeps changing, so no clocks are compared.
    """
    leases = folder / LEASES
    earlier = leases.files()
    if earlier and _is_alive(leases / earlier[-1]):
        raise _busy(folder)
    mine = leases / f"{int(earlier[-1]) + 1 if earlier else 1:06d}"
    try:
        mine.write(uuid.uuid4().hex.encode(), exclusive=True)
    except FileExistsError:
        raise _busy(folder) from None
    released = threading.Event()

    def beat() -> None:
        while not released.wait(HEARTBEAT_S):
            with suppress(StorageError, FileNotFoundError):
                mine.write(uuid.uuid4().hex.encode())

    def check() -> None:
        if leases.files()[-1:] != [mine.name]:
            raise StorageError(f"another run took over {folder} while this one could not reach it")

    heart = threading.Thread(target=beat, daemon=True)
    heart.start()
    try:
        yield check
    finally:
        released.set()
        heart.join()
        with suppress(StorageError):
            for name in [*earlier, mine.name]:
                (leases / name).remove()


def _is_alive(lease: Location) -> bool:
    with suppress(FileNotFoundError):
        first, give_up = lease.read(), time.monotonic() + STALE_AFTER_S
        while time.monotonic() < give_up:
            time.sleep(HEARTBEAT_S / 2)
            if lease.read() != first:
                return True
    return False
