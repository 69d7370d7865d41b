"""Reading an HTTP response from a model server: its JSON, or whose fault its failure is."""

import re
from typing import Any

import httpx2

from ranpilot.agent.attempts import MAX_DETAIL_CHARACTERS
from ranpilot.agent.errors import AccountError, ServerError, TransientError
from ranpilot.agent.judge import load_json
from ranpilot.agent.messages import Reply
from ranpilot.retrying import is_transient, retry_after_s

_BUSY = (429, 503, 529)
_NO_CREDIT = ("insufficient_quota", "402")
_INVALID_OUTPUT = ("tool_use_failed", "json_validate_failed", "output_parse_failed")
"""Groq's codes for a model's output that does not fit the tool or the schema."""
_TOKEN_LIMIT_REACHED = re.compile(r"(max_(completion_|output_)?tokens|output limit)[\w ]{0,40}? (was )?reached", re.I)


class RejectedOutputError(ServerError):
    """The model answered, and the server reports an error in place of the answer. The fault is the model's."""

    def __init__(self, words: str, is_truncated: bool) -> None:
        super().__init__("http_error", words)
        self.reply = Reply(rejection=words, truncated=is_truncated)


def _error_codes(data: Any) -> set[str]:
    error = data.get("error") if isinstance(data, dict) else None
    return {str(error.get(name)) for name in ("code", "type")} if isinstance(error, dict) else set()


def _holds_error(data: Any) -> bool:
    """Gateways report the failure of their upstream inside a 200, at the top or in a choice."""
    if not isinstance(data, dict):
        return False
    choices = data["choices"] if isinstance(data.get("choices"), list) else []
    parts = [data, *(choice for choice in choices if isinstance(choice, dict))]
    return any(part.get("error") or part.get("finish_reason") == "error" for part in parts)


def read_response(response: httpx2.Response, text: str) -> Any:
    """Return the JSON of a successful response, whose body is `text`. Raise ServerError for any other."""
    status, words = response.status_code, f"HTTP {response.status_code}: {' '.join(text.split())}"
    words = words[:MAX_DETAIL_CHARACTERS]
    try:
        data = load_json(text)
    except (ValueError, RecursionError):
        if status == 200:
            raise TransientError("malformed_reply", f"the reply is not JSON ({words[:200]})") from None
        data = None
    if status == 200 and not _holds_error(data):
        return data
    codes, advice = _error_codes(data) | {str(status)}, response.headers.get("x-should-retry")
    if status == 401 or codes.intersection(_NO_CREDIT):
        raise AccountError(words, is_out_of_credit=status != 401)
    is_truncated = status == 400 and bool(_TOKEN_LIMIT_REACHED.search(words))
    if is_truncated or codes.intersection(_INVALID_OUTPUT):
        raise RejectedOutputError(words, is_truncated)
    if advice == "true" or (advice != "false" and (status == 200 or is_transient(status))):
        failure_class = "rate_limited" if status in _BUSY else "http_error"
        raise TransientError(failure_class, words, retry_after_s(response.headers))
    raise ServerError("redirect" if 300 <= status < 400 else "http_error", words)
