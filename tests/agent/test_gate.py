"""Many calls at once, against servers that batch, queue or refuse."""

import threading
import time
from email.utils import formatdate

import pytest

from ranpilot.agent.errors import StoppedError
from ranpilot.agent.gate import Gate, in_background
from ranpilot.campaign.evidence.verify import verify
from ranpilot.retrying import retry_after_s
from ranpilot.storage.location import Location
from support.campaigns import events, play, run_metrics, small_contract
from support.hosted import Hosted
from support.model_server import VALID


def episodes(count, decisions=2, **limits):
    schedule = {"episode_seeds": {"first": 1, "count": count}, "decisions": decisions}
    return small_contract(schedule=schedule, comparators=small_contract().plain()["comparators"][-1:], limits=limits)


@pytest.mark.parametrize(("quirks", "found"), [({}, 8), ({"slots": 1}, 1), ({"slots": 4}, 4), ({"refuses_past": 4}, 4)])
def test_as_many_calls_go_out_as_the_server_serves(model_server, tmp_path, quirks, found):
    model_server.imitate(server := Hosted(latency_s=0.5, **quirks))
    agent = play(episodes(8, 1), tmp_path, model_server.settings(concurrency=None)).arms[0]
    assert verify(Location.of(tmp_path)).header.provider.concurrency == found
    assert (agent.fallbacks, agent.model_calls) == (0, 8)
    assert server.busiest >= found


def test_the_evidence_has_one_order_whatever_the_timing(model_server, tmp_path):
    def late_episodes_first(exchange):
        time.sleep(0.3 if b'episode\\": 0' in exchange.raw else 0)
        exchange.answer(VALID)

    model_server.behaviour = late_episodes_first
    for name, concurrency in [("one", 1), ("many", 6)]:
        play(episodes(6), tmp_path / name, model_server.settings(concurrency=concurrency))
        verify(Location.of(tmp_path / name))
    assert b'episode\\": 0' in model_server.requests[-1]
    assert run_metrics(tmp_path / "one") == run_metrics(tmp_path / "many")


@pytest.mark.parametrize("status", [429, 503])
def test_a_refused_request_waits_as_told_and_is_not_the_models_call(model_server, tmp_path, status):
    arrivals = []

    def busy_once(exchange):
        arrivals.append(time.monotonic())
        return exchange.send(status, "busy", Retry_After=2) if len(arrivals) == 1 else exchange.answer(VALID)

    model_server.behaviour = busy_once
    agent = play(episodes(1, 1, decision_timeout_s=1.5), tmp_path, model_server.settings()).arms[0]
    cost = events(tmp_path, "decision", "agent")[0]["attempt"]["cost"]
    assert (agent.fallbacks, cost["model_calls"], cost["refusals"]) == (0, 1, 1)
    assert arrivals[1] - arrivals[0] >= 2 <= cost["waited_s"]
    verify(Location.of(tmp_path))


def test_a_setting_beyond_the_servers_room_slows_down_and_loses_nothing(model_server, tmp_path):
    model_server.imitate(server := Hosted(latency_s=0.2, refuses_past=4))
    assert play(episodes(16), tmp_path, model_server.settings(concurrency=16)).arms[0].fallbacks == 0
    assert 0 < server.refusals < 32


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
