"""What the HTTP providers share: a transport that bounds both directions, and the check before first use."""

import asyncio
import ssl
from collections.abc import Awaitable, Callable
from functools import cache
from typing import Any, TypeVar

import httpx2
from pydantic import SecretStr

from ranpilot.agent.judge import arguments_text, load_json
from ranpilot.agent.messages import ToolCall
from ranpilot.agent.outcome import CallError
from ranpilot.agent.provider import NoModelListError, Provider
from ranpilot.agent.settings import ModelSettings
from ranpilot.errors import InputError, suggest
from ranpilot.network import check_key_route, redact

T = TypeVar("T")
MAX_REPLY_BYTES = 1 << 20
CHECK_TIMEOUT_S = 10.0
LOAD_TIMEOUT_S = 600.0
_NO_LIST_FIX = (
    "check the URL: an OpenAI-compatible one usually ends in /v1, and Ollama's own has no path. "
    "For a gateway that lists no models, add --model-option check_model=false"
)


@cache
def _trust_store() -> ssl.SSLContext:
    return httpx2.create_ssl_context()


class _BoundedTransport(httpx2.AsyncBaseTransport):
    """Sends a fixed set of headers, so nothing ambient leaves. Only a small, redacted 200 reply gets back in."""

    def __init__(self, key: SecretStr | None) -> None:
        self._key = key
        self._network = httpx2.AsyncHTTPTransport(verify=_trust_store())

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        headers = {"Accept": "application/json", "Accept-Encoding": "identity", "Content-Type": "application/json"}
        if self._key:
            headers["Authorization"] = f"Bearer {self._key.get_secret_value()}"
        outgoing = httpx2.Request(request.method, request.url, headers=headers, content=await request.aread())
        body = bytearray()
        try:
            response = await self._network.handle_async_request(outgoing)
            async for piece in response.aiter_raw():
                body += piece
                if len(body) > MAX_REPLY_BYTES:
                    raise CallError("oversized_reply", f"the reply is larger than {MAX_REPLY_BYTES >> 20} MiB")
        except httpx2.TransportError as error:
            raise CallError("connection", redact(str(error) or type(error).__name__, self._key)) from None
        text, status = redact(body.decode(errors="replace"), self._key), response.status_code
        if status != 200:
            failure = "rate_limited" if status == 429 else "redirect" if 300 <= status < 400 else "http_error"
            raise CallError(failure, f"HTTP {status}: {' '.join(text.split())[:200]}")
        return httpx2.Response(200, text=text, headers={"Content-Type": "application/json"})

    async def aclose(self) -> None:
        await self._network.aclose()


class HttpProvider(Provider):
    def __init__(self, settings: ModelSettings, key: SecretStr | None, base_url: str) -> None:
        check_key_route(key, base_url)
        self._settings, self._key, self._base_url = settings, key, base_url
        self._model = settings.model or ""
        _trust_store()

    def redact(self, text: str) -> str:
        return redact(text, self._key)

    def _exchange(self, send: Callable[[httpx2.AsyncClient], Awaitable[bytes]], timeout_s: float) -> Any:
        """One request's JSON. The timeout covers the whole exchange and closes the connection."""

        async def run() -> bytes:
            client = httpx2.AsyncClient(transport=_BoundedTransport(self._key), trust_env=False, timeout=None)
            async with client, asyncio.timeout(timeout_s):
                return await send(client)

        try:
            body = asyncio.run(run())
        except TimeoutError:
            raise CallError("timeout", f"no complete reply within {timeout_s:.3g} s") from None
        try:
            return load_json(body)
        except (ValueError, RecursionError):
            raise CallError("malformed_reply", "the reply is not JSON") from None

    def _json(self, url: str, timeout_s: float, body: object = None) -> Any:
        async def send(client: httpx2.AsyncClient) -> bytes:
            return (await (client.get(url) if body is None else client.post(url, json=body))).content

        return self._exchange(send, timeout_s)

    def _listed_model(self, url: str, list_key: str, name_key: str) -> dict[str, Any]:
        """This model's entry in the server's list, or an error that says what to fix."""
        try:
            listed = {entry[name_key]: entry for entry in self._json(url, CHECK_TIMEOUT_S)[list_key] or []}
        except CallError as error:
            problem = f"model server {url}: {error}"
            if str(error).startswith(("HTTP 401", "HTTP 403")):
                fix = "check the key" if self._key else "name the variable that holds a key with --api-key-env"
                raise InputError(f"{problem}; {fix}") from None
            if error.failure_class in ("connection", "timeout"):
                raise InputError(f"{problem}; start the server or correct its URL") from None
            raise NoModelListError(f"{problem}; {_NO_LIST_FIX}") from None
        except (KeyError, TypeError):
            raise NoModelListError(f"model server {url}: the reply is no list of models; {_NO_LIST_FIX}") from None
        entry = listed.get(self._model) or listed.get(f"{self._model}:latest")
        if entry is None:
            fix = suggest(self._model, list(map(str, listed))[:50]) if listed else "it has no models yet"
            raise InputError(f"model server {self._base_url} has no model {self._model!r}; {fix}")
        return dict(entry)


def read_calls(message: dict[str, Any]) -> list[ToolCall]:
    functions = [call["function"] for call in message.get("tool_calls") or []]
    return [ToolCall(name=item["name"], arguments=arguments_text(item.get("arguments", ""))) for item in functions]


def read_count(value: object) -> int | None:
    return value if type(value) is int and 0 <= value < 2**40 else None
