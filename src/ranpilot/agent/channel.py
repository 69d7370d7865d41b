"""Sending one request to a provider, within a deadline and the limit on concurrency."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field

from ranpilot.agent.errors import CallError, ServerError, TransientError
from ranpilot.agent.gate import Gate, in_background
from ranpilot.agent.health import Health
from ranpilot.agent.messages import Reply, Request
from ranpilot.agent.providers.base import Provider
from ranpilot.errors import RanpilotError


@dataclass(frozen=True)
class Exchange:
    """The reply to one request, or the error, and how long it took."""

    result: Reply | CallError
    latency_s: float


@dataclass
class Channel:
    """A provider with the state that all calls to it share."""

    provider: Provider
    notify: Callable[[str], None]
    """Receives a message for the user when the server has begun to fail."""
    gate: Gate = field(default_factory=Gate)
    health: Health = field(default_factory=Health)
    requests: int = 0
    """How many requests have been sent, retries and controls included."""

    def send(self, request: Request, timeout_s: float, priority: int = 0) -> Exchange:
        """Wait for a place at the gate, then make one request, which ends in time whatever the provider does."""
        with self.gate.turn(priority):
            self.requests += 1
            started = time.monotonic()
            result = self._complete(request, timeout_s)
            latency_s = time.monotonic() - started
            if isinstance(result, Reply):
                self.gate.widen()
                self.health.answered()
            elif isinstance(result, TransientError):
                if result.failure_class == "rate_limited":
                    self.gate.narrow()
                if result.retry_after_s <= self.provider.settings.max_wait_s:
                    self.gate.pause(result.retry_after_s)
            elif result.failure_class == "timeout":
                self.gate.require_open()  # A deadline that passes during an outage is not the model's fault.
        return Exchange(result, latency_s)

    def _complete(self, request: Request, timeout_s: float) -> Reply | CallError:
        try:
            reply = self.gate.result(in_background(lambda: self.provider.complete(request, timeout_s)), timeout_s)
        except TimeoutError:
            self.provider.abandon()
            return CallError("timeout", f"no complete reply within {timeout_s:.3g} s")
        except CallError as error:
            return error
        except RanpilotError:
            raise
        except Exception as error:
            return ServerError("provider_error", f"{type(error).__name__}: {error}")
        return self.provider.storable(reply)
