"""The limit on how many calls go to a model at once."""

import itertools
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, as_completed, wait
from contextlib import contextmanager
from contextvars import copy_context
from typing import Any, TypeVar

from ranpilot.agent.errors import OutageError, StoppedError

T = TypeVar("T")
Job = TypeVar("Job")
JOBS_PER_CALL = 2
"""More jobs run than calls, so that the server has work while a job saves its last answer."""


def in_background(work: Callable[[], T]) -> Future[T]:
    """Start work on a daemon thread, which cannot keep the process alive, and return its future."""
    result: Future[T] = Future()
    context = copy_context()

    def run() -> None:
        try:
            result.set_result(context.run(work))
        except Exception as error:
            result.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return result


class Gate:
    """Lets at most `ceiling` calls through at once, and fewer after the server has said that it is busy."""

    def __init__(self, ceiling: int = 1) -> None:
        self.ceiling = ceiling
        self._width = float(ceiling)
        self._regrows_quickly = False
        self._in_flight = 0
        self._queue: list[tuple[int, int]] = []
        self._arrivals = itertools.count()
        self._paused_until = 0.0
        self._changed = threading.Condition()
        self._outage: str | None = None
        self._closed: Future[None] = Future()

    @contextmanager
    def turn(self, priority: int = 0) -> Iterator[None]:
        """Wait for a free place. Calls pass by priority, so that retries are not starved, and then by arrival."""
        with self._changed:
            self._queue.append(ticket := (-priority, next(self._arrivals)))
            try:
                while True:
                    self.require_open()
                    pause_s = self._paused_until - time.monotonic()
                    if pause_s <= 0 and self._in_flight < int(self._width) and min(self._queue) == ticket:
                        break
                    self._changed.wait(pause_s if pause_s > 0 else None)
                self._in_flight += 1
            finally:
                self._queue.remove(ticket)
                self._changed.notify_all()
        try:
            yield
        finally:
            with self._changed:
                self._in_flight -= 1
                self._changed.notify_all()

    def narrow(self) -> None:
        """Reduce concurrency, because the server refused a call that is still holding its place."""
        with self._changed:
            self._width = max(1.0, min(self._width, self._in_flight - 1))
            # A server that refuses even a lone call is not limiting concurrency, so the old width may soon work again.
            self._regrows_quickly = self._in_flight == 1

    def widen(self) -> None:
        """Raise concurrency a little, because the server answered: by one call for each full round of answers."""
        with self._changed:
            self._width = min(self._width + (1 if self._regrows_quickly else 1 / self._width), self.ceiling)

    def pause(self, seconds: float) -> None:
        """Let no call through for this long."""
        with self._changed:
            self._paused_until = max(self._paused_until, time.monotonic() + seconds)

    def sleep(self, seconds: float) -> None:
        """Wait on this thread alone, and raise at once if the gate stops meanwhile."""
        with self._changed:
            self._changed.wait_for(lambda: self._outage or self._closed.done(), seconds)
        self.require_open()

    def stop(self, message: str) -> OutageError:
        """Refuse every later call because of an outage, and return the error. Calls in flight may finish."""
        with self._changed:
            self._outage = self._outage or message
            self._changed.notify_all()
        return OutageError(self._outage)

    def require_open(self) -> None:
        """Raise OutageError after an outage, and StoppedError once the run is ending for another reason."""
        if self._closed.done():
            raise StoppedError("the run has stopped")
        if self._outage:
            raise OutageError(self._outage)

    def result(self, call: Future[T], timeout_s: float) -> T:
        """Wait for a call. Raise TimeoutError past the timeout, and StoppedError as soon as the run ends."""
        either: list[Future[Any]] = [call, self._closed]
        wait(either, timeout_s, FIRST_COMPLETED)
        if not call.done():
            self.require_open()
        return call.result(0)

    @contextmanager
    def side_by_side(self, work: Callable[[Job], T], jobs: Iterable[Job]) -> Iterator[Iterator[T]]:
        """Run jobs on threads, and yield an iterator of their results in the order in which they finish.

        After an outage the calls in flight are waited for, since they are paid for. Any other error drops them.
        """
        if self.ceiling == 1:
            yield map(work, jobs)
            return
        with ThreadPoolExecutor(JOBS_PER_CALL * self.ceiling) as pool:
            try:
                started = [pool.submit(copy_context().run, work, job) for job in jobs]
                try:
                    yield (job.result() for job in as_completed(started))
                except OutageError:
                    pool.shutdown(cancel_futures=True)
                    raise
            except BaseException:
                pool.shutdown(wait=False, cancel_futures=True)
                with self._changed:
                    self._closed.set_result(None)
                    self._changed.notify_all()
                raise
