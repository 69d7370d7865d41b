"""Deciding what follows a server error: another try, the fallback for this one request, or the end of the run.

A request is given up only if the server answers other requests meanwhile. Where no other call shows that, a control
request does: one that the server has answered before. Its reply is not used.
"""

from ranpilot.agent.attempts import MAX_CAUSE_CHARACTERS, Retry
from ranpilot.agent.channel import Channel
from ranpilot.agent.errors import AccountError, CallError, OutageError, ServerError, TransientError
from ranpilot.agent.messages import Request
from ranpilot.retrying import backoff_s

FIRST_BACKOFF_S, LONGEST_BACKOFF_S = 0.25, 10.0
CONTROL_FROM_FAILURE = 4
"""From this failure on, each one is followed by a control request."""
LONE_FAILURES = 3
"""How often in a row a request must fail, while the server answers every other one, before it is given up."""
MIN_TRIES, MAX_TRIES = 7, 20
"""How often a request is sent before it is given up. The maximum applies while other requests fail at times too."""
ANNOUNCE_AFTER_S = 3.0


class RetryPolicy:
    """The history of one request's failures.

    In a trial, a refusal answers the question that was asked, so it is neither checked nor sent again.
    """

    def __init__(self, channel: Channel, request: Request, timeout_s: float, is_trial: bool) -> None:
        self._channel, self._request, self._timeout_s, self._is_trial = channel, request, timeout_s, is_trial
        self._health, self._settings = channel.health, channel.provider.settings
        self._answers_seen, self._lapses_seen = self._health.answers, self._health.lapses
        self._lone_failures = 0
        self.retries: list[Retry] = []
        self.wait_s = 0.0
        """The backoff before the next try."""

    def should_retry(self, error: ServerError) -> bool:
        """Return False if the fault lies with this one request. Raise OutageError if the server cannot be used."""
        if self._settings.on_server_error == "fall_back" and not self._is_trial:
            return False
        if isinstance(error, TransientError):
            return self._after_transient(error)
        if self._is_trial and not (isinstance(error, AccountError) and error.is_out_of_credit):
            self._health.answered()
            return False
        self._require_account(error)
        control = self._send_control()
        if control is None:
            return False
        if isinstance(control, ServerError) and not isinstance(control, TransientError):
            raise self._outage("fails every request", error)
        self._health.failed()
        return self._plan_retry(error, control_answered=False)

    def _after_transient(self, error: TransientError) -> bool:
        if error.retry_after_s > self._settings.max_wait_s:
            raise self._outage(f"asks for a wait of {error.retry_after_s:.0f} s, which is over max_wait_s", error)
        health, tries = self._health, len(self.retries) + 1
        others_were_answered = health.answers > self._answers_seen
        if health.lapses > self._lapses_seen:
            self._lone_failures = 0
        self._lone_failures += others_were_answered
        self._answers_seen, self._lapses_seen = health.answers, health.lapses
        if others_were_answered and tries >= (MIN_TRIES if self._lone_failures >= LONE_FAILURES else MAX_TRIES):
            return False
        health.failed()
        needs_control = tries >= CONTROL_FROM_FAILURE or health.failing_for_s >= self._settings.max_wait_s
        return self._plan_retry(error, self._send_control() is None if needs_control else None)

    def _send_control(self) -> CallError | None:
        """Test the server with another request. Return None if it was answered, and otherwise the error."""
        request = self._health.control_for(self._request)
        if request is None:
            return CallError("provider_error", "there is no other request to test the server with")
        result = self._channel.send(request, self._timeout_s, len(self.retries)).result
        if not isinstance(result, CallError):
            return None
        if self._is_trial and isinstance(result, ServerError) and not isinstance(result, TransientError):
            self._health.answered()
            return None
        self._require_account(result)
        self._health.lapsed()
        return result

    def _require_account(self, error: CallError) -> None:
        if isinstance(error, AccountError):
            raise self._outage(
                "says that the account has no credit" if error.is_out_of_credit else "refuses the key", error
            )

    def _plan_retry(self, error: ServerError, control_answered: bool | None) -> bool:
        failing_for_s, max_wait_s = self._health.failing_for_s, self._settings.max_wait_s
        if control_answered is False and failing_for_s >= max_wait_s:
            raise self._outage(f"has answered nothing for {failing_for_s:.0f} s", error)
        words = self._channel.provider.clean(str(error))[:MAX_CAUSE_CHARACTERS]
        if failing_for_s >= ANNOUNCE_AFTER_S and self._health.should_announce():
            self._channel.notify(f"The model's server is failing ({words}). Retrying for up to {max_wait_s:g} s.")
        self.retries.append(Retry(failure_class=error.failure_class, detail=words, control_answered=control_answered))
        # Some servers answer 500 to a form that they do not support, and a trial may meet several such forms.
        failures = 1 if self._is_trial and control_answered else len(self.retries)
        self.wait_s = min(backoff_s(failures, FIRST_BACKOFF_S, LONGEST_BACKOFF_S), max(0.0, max_wait_s - failing_for_s))
        return True

    def _outage(self, problem: str, error: CallError) -> OutageError:
        words = self._channel.provider.clean(str(error))[:MAX_CAUSE_CHARACTERS]
        return self._channel.gate.stop(f"the server of model {self._settings.model} {problem} ({words})")
