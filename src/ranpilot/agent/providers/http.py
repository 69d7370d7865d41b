"""What the providers on HTTP share: the key, one exchange, and the server's list of models."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Any

import httpx2
from pydantic import SecretStr

from ranpilot.agent.errors import CallError, ServerError, TransientError, UnreachableError
from ranpilot.agent.messages import Reply, Request
from ranpilot.agent.providers.base import Provider
from ranpilot.agent.providers.responses import RejectedOutputError, read_response
from ranpilot.agent.providers.transport import call_error, pooled_client, timeouts
from ranpilot.agent.settings import ModelSettings
from ranpilot.errors import suggest
from ranpilot.retrying import retry
from ranpilot.urls import check_key_route, redact

Send = Callable[[httpx2.Timeout], httpx2.Response]
LIST_TIMEOUT_S = 10.0
LIST_WAITS_S = (0.25, 0.5, 1.0)
NO_SUCH_MODEL = "ranpilot-no-such-model"


class HttpProvider(Provider):
    """A model on a server. All of its calls share one pool of connections."""

    is_remote = True

    def __init__(self, settings: ModelSettings, key: SecretStr | None, base_url: str) -> None:
        super().__init__(settings)
        check_key_route(key, base_url)
        self._key, self._base_url, self._model = key, base_url, settings.model or ""
        self._http = pooled_client(base_url, self._headers(key.get_secret_value() if key else None))

    def _headers(self, key: str | None) -> dict[str, str]:
        return {"Authorization": f"Bearer {key}"} if key else {}

    @abstractmethod
    def _chat(self, model: str, request: Request, timeout_s: float) -> Reply:
        """Send a request to the named model on this server."""

    def complete(self, request: Request, timeout_s: float) -> Reply:
        try:
            return self._chat(self._model, request, timeout_s)
        except RejectedOutputError as error:
            return error.reply

    def checks_model_names(self, request: Request, timeout_s: float) -> bool:
        try:
            self._chat(NO_SUCH_MODEL, request, timeout_s)
        except CallError as error:
            return isinstance(error, ServerError) and not isinstance(error, RejectedOutputError)
        return False

    def close(self) -> None:
        self._http.close()

    def redact(self, text: str) -> str:
        return redact(text, self._key)

    def _json(self, send: Send, timeout_s: float) -> Any:
        """Make one request and return its JSON. Raise CallError if it fails."""
        try:
            response = send(timeouts(timeout_s))
        except httpx2.RequestError as error:
            raise call_error(error, timeout_s) from error
        return read_response(response, self.redact(response.content.decode(errors="replace")))

    def _list_models(self, send: Send, list_key: str, name_key: str) -> dict[str, Any] | None:
        """Return the server's models by name, or None if it gives no list. Its chat may work all the same."""

        def fetch() -> Any:
            try:
                return self._json(send, LIST_TIMEOUT_S)
            except CallError as error:
                if isinstance(error.__cause__, httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.ProxyError):
                    problem = f"model server {self._base_url}: {self.redact(str(error))}"
                    raise UnreachableError(f"{problem}; start the server or correct its URL") from None
                return error

        found = retry(fetch, lambda result: isinstance(result, TransientError), LIST_WAITS_S)
        try:
            return {str(entry[name_key]): entry for entry in found[list_key] or []}
        except (KeyError, TypeError):
            return None

    def _find_model(self, listed: dict[str, Any] | None) -> dict[str, Any]:
        """Return this model's entry in a list of models, or an empty one."""
        self.unlisted = None
        if listed is None:
            return {}
        entry = listed.get(self._model) or listed.get(f"{self._model}:latest")
        if entry is None and self.settings.check_model:
            fix = suggest(self._model, list(listed)[:50]) if listed else "it has no models yet"
            self.unlisted = f"model server {self._base_url} has no model {self._model!r}; {fix}"
        return dict(entry or {})
