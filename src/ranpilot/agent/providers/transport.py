"""The pooled HTTP client of a model server, with ranpilot's rules on headers, redirects, proxies, size and time."""

import time
from collections.abc import Iterator, Mapping

import httpx2

from ranpilot import __version__
from ranpilot.agent.errors import CallError, ServerError, TransientError
from ranpilot.retrying import is_transient
from ranpilot.urls import is_loopback

MAX_REPLY_BYTES = 1 << 20
CONNECT_TIMEOUT_S = 10.0
_KEPT_HEADERS = ("host", "content-type", "content-length", "x-stainless-raw-response")
"""The last is how the openai package marks a request whose raw response it is to return."""
_DEADLINE = "ranpilot_deadline"


class _BoundedBody(httpx2.SyncByteStream):
    """A response's body that fails, and so closes its connection, when it is too large or too slow."""

    def __init__(self, response: httpx2.Response) -> None:
        assert isinstance(response.stream, httpx2.SyncByteStream)
        self._stream, self._status = response.stream, response.status_code
        self._deadline = response.request.extensions[_DEADLINE]

    def __iter__(self) -> Iterator[bytes]:
        size = 0
        for piece in self._stream:
            if (size := size + len(piece)) > MAX_REPLY_BYTES:
                kind = TransientError if is_transient(self._status) else ServerError
                raise kind("oversized_reply", f"HTTP {self._status} with more than {MAX_REPLY_BYTES >> 20} MiB")
            if time.monotonic() > self._deadline:
                raise httpx2.ReadTimeout("the reply is too slow")
            yield piece

    def close(self) -> None:
        self._stream.close()


def pooled_client(base_url: str, headers: Mapping[str, str]) -> httpx2.Client:
    """Return a client that follows no redirect, and uses the proxy variables unless the server is on loopback.

    Its requests carry `headers` and a few standard ones, and nothing else. That removes what the openai
    package adds from `OPENAI_*` variables, which are meant for another server.
    """
    own = {"Accept": "application/json", "Accept-Encoding": "identity", "User-Agent": f"ranpilot/{__version__}"}

    def restrict_request(request: httpx2.Request) -> None:
        kept = {name: value for name, value in request.headers.items() if name in _KEPT_HEADERS}
        request.headers = httpx2.Headers({**kept, **own, **headers})
        request.extensions[_DEADLINE] = time.monotonic() + request.extensions["timeout"]["read"]

    def bound_response(response: httpx2.Response) -> None:
        response.headers.pop("Content-Encoding", None)  # None was asked for, and unpacking could fill the memory.
        response.stream = _BoundedBody(response)

    return httpx2.Client(
        trust_env=not is_loopback(base_url),
        limits=httpx2.Limits(max_connections=None, max_keepalive_connections=None),
        event_hooks={"request": [restrict_request], "response": [bound_response]},
    )


def timeouts(timeout_s: float) -> httpx2.Timeout:
    """Return the timeouts of one request. Connecting gets less time, so that its failure is not blamed on the model."""
    return httpx2.Timeout(timeout_s, connect=min(CONNECT_TIMEOUT_S, timeout_s / 2))


def call_error(error: httpx2.RequestError, timeout_s: float) -> CallError:
    """Return the failure that a network error stands for."""
    if isinstance(error, httpx2.ReadTimeout):
        return CallError("timeout", f"no complete reply within {timeout_s:.3g} s")
    return TransientError("connection", str(error) or type(error).__name__)
