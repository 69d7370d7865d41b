"""The local Prefect server's process: `python -m ranpilot.runtime.api_server SOCKET_FD`.

It serves a loopback socket that its parent has bound, and ends when its standard input closes, which happens
however the parent dies.
"""

import gc
import os
import socket
import sys
import threading
import time
from pathlib import Path

import uvicorn
from filelock import FileLock
from starlette.datastructures import Headers
from starlette.responses import HTMLResponse, PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from ranpilot.runtime.history import database_file, database_limit_bytes, keep_house, shrink, used_bytes

GRACE_S = 10
# The password stays in the URL's fragment, which the browser never sends, and goes where Prefect's UI looks for it.
SIGN_IN_PAGE = """<!doctype html><title>ranpilot</title><script>
localStorage.setItem("prefect-password", btoa(location.hash.slice(1)));
location.replace("/");
</script>"""


def guarded(app: ASGIApp, port: int) -> ASGIApp:
    """Return the app with a check that refuses requests from other sites' pages and from rebound host names.

    Prefect's own password check refuses other users.
    """
    hosts = {f"127.0.0.1:{port}", f"localhost:{port}"}

    async def serve(scope: Scope, receive: Receive, send: Send) -> None:
        target = app
        if scope["type"] != "lifespan":
            headers = Headers(scope=scope)
            host = headers.get("host")
            if host not in hosts or headers.get("origin", f"http://{host}") != f"http://{host}":
                target = PlainTextResponse("Forbidden", 403)
            elif scope["path"] == "/sign-in":
                target = HTMLResponse(SIGN_IN_PAGE)
        await target(scope, receive, send)

    return serve


def main(descriptor: int) -> None:
    listener = socket.socket(fileno=descriptor)
    origin = f"http://127.0.0.1:{listener.getsockname()[1]}"
    servers: list[uvicorn.Server] = []

    def follow_parent() -> None:
        os.read(0, 1)
        for server in servers:
            server.should_exit = True
            time.sleep(GRACE_S)
        os._exit(0)

    threading.Thread(target=follow_parent, daemon=True).start()
    # Start-up makes no garbage, and collecting during it would add a third to its time.
    gc.disable()
    from prefect.server.api.server import create_app

    # Two first starts at once would both migrate the database and copy the UI's files.
    start_lock = FileLock(Path(os.environ["PREFECT_HOME"]) / "start.lock")
    start_lock.acquire()

    class Server(uvicorn.Server):
        async def startup(self, sockets: list[socket.socket] | None = None) -> None:
            await super().startup(sockets)
            start_lock.release()
            gc.freeze()
            gc.enable()
            threading.Thread(
                target=keep_house, args=(origin, os.environ["PREFECT_SERVER_API_AUTH_STRING"]), daemon=True
            ).start()

    app = guarded(create_app(final=True), listener.getsockname()[1])
    servers.append(Server(uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=1)))
    servers[0].run(sockets=[listener])
    if database_file().stat().st_size > 1.25 * max(used_bytes(), database_limit_bytes()):
        shrink()
    os._exit(0)


if __name__ == "__main__":
    main(int(sys.argv[1]))
