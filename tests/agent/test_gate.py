"""Many calls at once, against servers that batch, queue or refuse."""

import threading
import time
from contextlib import ExitStack
from email.utils import formatdate
from types import SimpleNamespace

import pytest

from ranpilot.agent import capacity
from ranpilot.agent.attempts import Attempt, Cost
from ranpilot.agent.channel import Exchange
from ranpilot.agent.errors import OutageError, StoppedError, TransientError
from ranpilot.agent.gate import Gate, in_background
from ranpilot.agent.messages import Reply
from ranpilot.agent.settings import ModelSettings
from ranpilot.retrying import retry_after_s
from ranpilot.storage.location import Location
from ranpilot.worlds.registry import verify
from support.campaigns import client_of, events, play, run_metrics, small_contract
from support.model_server import VALID


def episodes(count, decisions=2, **limits):
    schedule = {"episode_seeds": {"first": 1, "count": count}, "decisions": decisions}
    return small_contract(schedule=schedule, comparators=small_contract().plain()["comparators"][-1:], limits=limits)


@pytest.mark.parametrize(
    ("slots", "refuses", "found"), [(32, False, 8), (1, False, 1), (4, False, 4), (4, True, 4), (2, True, 2)]
)
def test_the_capacity_is_what_the_server_serves_at_once(monkeypatch, slots, refuses, found):
    """The server takes one second of simulated time for a call, and queues or refuses those beyond its slots."""

    def burst(client, request, size, timeout_s):
        refused = Exchange(TransientError("rate_limited", "HTTP 429"), 0.0)
        served = [Exchange(Reply(text="ok"), 1.0 + index // slots) for index in range(size)]
        return [refused if refuses and index >= slots else item for index, item in enumerate(served)]

    monkeypatch.setattr(capacity, "_burst", burst)
    alone = Attempt(status="accepted", reply=Reply(text="ok"), cost=Cost(latency_s=1.0))
    task = SimpleNamespace(trial_request=lambda form: None, try_out=lambda client, request: alone)
    assert capacity.find_capacity(client_of(ModelSettings()), task, 8) == found


def is_decision(exchange):
    return b"next_run" in exchange.raw


def test_as_many_calls_are_in_flight_as_the_setting_allows(model_server, tmp_path):
    all_here = threading.Barrier(8, timeout=20)

    def answer_together(exchange):
        if is_decision(exchange):
            all_here.wait()
        exchange.answer(VALID)

    model_server.behaviour = answer_together
    agent = play(episodes(8, 1), tmp_path, model_server.settings(concurrency=8)).arms[0]
    assert (agent.fallbacks, agent.model_calls, all_here.broken) == (0, 8, False)


def test_the_evidence_has_one_order_whatever_the_timing(model_server, tmp_path):
    model_server.behaviour = lambda exchange: exchange.answer(VALID)
    play(episodes(6), tmp_path / "one", model_server.settings(concurrency=1))
    others = threading.Semaphore(0)

    def first_episode_last(exchange):
        if is_decision(exchange) and b'episode\\": 0' not in exchange.raw:
            others.release()
        elif b'decision\\": 0' in exchange.raw:
            assert all(others.acquire(timeout=20) for _ in range(10))
        exchange.answer(VALID)

    model_server.behaviour = first_episode_last
    play(episodes(6), tmp_path / "many", model_server.settings(concurrency=6))
    verify(Location.of(tmp_path / "many"))
    assert b'episode\\": 0' in model_server.requests[-1]
    assert run_metrics(tmp_path / "one") == run_metrics(tmp_path / "many")


@pytest.fixture
def waits_take_no_time(monkeypatch):
    """A clock that jumps ahead whenever the gate pauses or sleeps."""
    real, skipped = time.monotonic, []
    monkeypatch.setattr(time, "monotonic", lambda: real() + sum(skipped))
    monkeypatch.setattr(Gate, "pause", lambda gate, seconds: skipped.append(seconds))
    monkeypatch.setattr(Gate, "sleep", lambda gate, seconds: None)
    return skipped


@pytest.mark.parametrize("status", [429, 503])
def test_a_refused_request_waits_as_told_and_is_not_the_models_call(model_server, tmp_path, status, waits_take_no_time):
    statuses = iter([status])
    model_server.behaviour = lambda exchange: (
        exchange.send(status, "busy", Retry_After=45) if next(statuses, None) else exchange.answer(VALID)
    )
    agent = play(episodes(1, 1, decision_timeout_s=30), tmp_path, model_server.settings(max_wait_s=300)).arms[0]
    cost = events(tmp_path, "decision", "agent")[0]["attempt"]["cost"]
    assert (agent.fallbacks, cost["model_calls"], cost["refusals"], waits_take_no_time) == (0, 1, 1, [45])
    assert cost["waited_s"] >= 45
    verify(Location.of(tmp_path))


def test_no_call_passes_during_a_pause():
    gate, passed = Gate(1), threading.Event()
    gate.pause(3600)

    def call():
        with gate.turn():
            passed.set()

    waiting = in_background(call)
    gate.stop("down")
    assert isinstance(waiting.exception(20), OutageError)
    assert not passed.is_set()


def test_a_refusal_reduces_concurrency_and_answers_restore_it():
    gate = Gate(8)
    with ExitStack() as places:
        for _ in range(5):
            places.enter_context(gate.turn())
        gate.narrow()
    widths = [int(gate._width)]
    for _ in range(40):
        gate.widen()
        widths.append(int(gate._width))
    assert (widths[0], widths[4], widths[5], widths[-1]) == (4, 4, 5, 8)


def test_a_setting_beyond_the_servers_room_loses_nothing(model_server, tmp_path):
    room, has_refused = threading.Semaphore(4), threading.Event()

    def serve_four(exchange):
        if not room.acquire(blocking=False):
            has_refused.set()
            return exchange.send(429, "busy")
        if is_decision(exchange):
            has_refused.wait(20)
        room.release()
        return exchange.answer(VALID)

    model_server.behaviour = serve_four
    assert play(episodes(16), tmp_path, model_server.settings(concurrency=16)).arms[0].fallbacks == 0
    assert has_refused.is_set()


def test_retry_after_is_seconds_or_a_date():
    assert retry_after_s({"Retry-After": formatdate(time.time() + 30, usegmt=True)}) == pytest.approx(30, abs=5)
    assert [retry_after_s({"Retry-After": text}) for text in ("2.5", "", "soon", "-1", "nan")] == [2.5, 0, 0, 0, 0]


def test_an_error_drops_the_calls_in_flight_at_once():
    gate, never, ends = Gate(2), threading.Event(), []

    def call(job):
        try:
            with gate.turn():
                gate.result(in_background(never.wait), 600)
        except StoppedError as error:
            ends.append(error)

    with pytest.raises(KeyboardInterrupt), gate.side_by_side(call, range(100)):
        raise KeyboardInterrupt
    never.set()
    assert 0 < len(ends) <= 4
