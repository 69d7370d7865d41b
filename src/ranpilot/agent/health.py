"""What is known of a server from all the calls that go to it. It tells a bad request from a bad server."""

import threading
import time
from collections.abc import Iterable

from ranpilot.agent.messages import Request

CONTROLS_KEPT = 3


class Health:
    """Counters that every call updates. A failing call compares them with their values at its last failure."""

    def __init__(self) -> None:
        self.answers = 0
        """How many requests the server has answered."""
        self.lapses = 0
        """How often the server failed a request that it is able to answer."""
        self._failing_since: float | None = None
        self._was_announced = False
        self._controls: list[Request] = []
        self._lock = threading.Lock()

    def add_controls(self, requests: Iterable[Request]) -> None:
        """Offer requests that a working server should answer. Later ones are preferred."""
        with self._lock:
            for request in requests:
                self._controls = [*(item for item in self._controls if item != request), request][-CONTROLS_KEPT:]

    def control_for(self, failing: Request) -> Request | None:
        """Return another request with which to test the server: the one that it answered last, if there is one."""
        return next((item for item in reversed(self._controls) if item != failing), None)

    def answered(self) -> None:
        with self._lock:
            self.answers += 1
            self._failing_since, self._was_announced = None, False

    def lapsed(self) -> None:
        with self._lock:
            self.lapses += 1

    def failed(self) -> None:
        with self._lock:
            self._failing_since = self._failing_since or time.monotonic()

    @property
    def failing_for_s(self) -> float:
        """The time since the first failure that no answer has followed, or zero."""
        since = self._failing_since
        return time.monotonic() - since if since else 0.0

    def should_announce(self) -> bool:
        """Return True once for each period in which the server answers nothing."""
        with self._lock:
            is_first, self._was_announced = not self._was_announced, True
        return is_first
