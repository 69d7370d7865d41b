"""The process of one local Dask worker: `python -m ranpilot.runtime.worker_process`.

It reads its settings as one line of JSON from standard input, and ends when that closes, however its parent dies.
"""

import asyncio
import gc
import json
import os
import sys
import threading
from importlib import import_module
from typing import Any

import dask.config
from distributed import Worker
from distributed.security import Security

MONITORS = {
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "1s",
    "distributed.admin.system-monitor.interval": "5s",
}
"""These only feed Dask's dashboard, and each tick interrupts the threads that compute."""


async def _serve(settings: dict[str, Any]) -> None:
    security = Security(require_encryption=True, **settings["tls"])
    options = {"host": "127.0.0.1", "protocol": "tls://", "dashboard_address": "127.0.0.1:0", "memory_limit": 0}
    async with Worker(settings["scheduler"], nthreads=settings["threads"], security=security, **options) as worker:  # type: ignore[arg-type]
        await worker.finished()


def _follow_parent() -> None:
    sys.stdin.buffer.read()
    os._exit(0)


def main() -> None:
    gc.set_threshold(500_000)  # At the default, searching Prefect's and Sionna's modules for garbage costs a second.
    dask.config.set(MONITORS | {"distributed.worker.http.routes": []})
    # The tasks are imported before any arrives, because two threads that import one package can deadlock.
    import_module(sys.argv[1])
    if line := sys.stdin.buffer.readline():
        settings = json.loads(line)
        sys.path += [folder for folder in settings["path"] if folder not in sys.path]
        threading.Thread(target=_follow_parent, daemon=True).start()
        asyncio.run(_serve(settings))
    os._exit(0)


if __name__ == "__main__":
    main()
