"""The errors of a model call, split by who is at fault: the model, one request, or the server as a whole."""

from ranpilot.errors import InputError, RanpilotError


class CallError(Exception):
    """One call failed. `failure_class` is a key of `FAILURE_STATUS`, and the message says what was wrong."""

    def __init__(self, failure_class: str, detail: str) -> None:
        super().__init__(detail)
        self.failure_class = failure_class


class ServerError(CallError):
    """The server gave no reply from the model. Unless a subclass says so, sending the request again will not help."""


class TransientError(ServerError):
    """The server failed in a way that may pass, so the request is worth sending again."""

    def __init__(self, failure_class: str, detail: str, retry_after_s: float = 0.0) -> None:
        super().__init__(failure_class, detail)
        self.retry_after_s = retry_after_s


class AccountError(ServerError):
    """The key is not valid, or the account has no credit. Every request will fail until the user acts."""

    def __init__(self, detail: str, is_out_of_credit: bool) -> None:
        super().__init__("http_error", detail)
        self.is_out_of_credit = is_out_of_credit


class RetryError(Exception):
    """A request failed and is to be sent again. Whoever runs the call catches this and makes the next try."""


class OutageError(RanpilotError):
    """The server cannot be used now. The work stops unfinished, and nothing is counted against the model."""


class StoppedError(RanpilotError):
    """The run is ending, so this call is dropped. It is never recorded as a failure of the model."""


class UnreachableError(InputError):
    """Nothing accepts a connection at the server's address."""
