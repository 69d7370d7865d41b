"""Simulated scenarios, and a sandbox that counts and spoils its replies."""

import json
import threading
from contextlib import contextmanager
from functools import cache

from ranpilot.agent.client import ModelClient, create_provider
from ranpilot.storage.cache import Cache
from ranpilot.storage.location import Location
from ranpilot.troubleshoot.ranker.bundle import load_bundle
from ranpilot.troubleshoot.ranker.prior import score_scenarios
from ranpilot.troubleshoot.review.agent import AgentLimits
from ranpilot.troubleshoot.review.reviewer import Reviewer
from ranpilot.troubleshoot.sandbox.server import SandboxHandler, SandboxServer
from ranpilot.troubleshoot.scenarios import parse_scenarios
from ranpilot.troubleshoot.simulator import simulate_scenario


def simulated(count, phase="mixed", seed=11):
    """The shipped bundle saw another seed."""
    return [simulate_scenario(seed, index, phase) for index in range(count)]


@cache
def shipped_ranker():
    return load_bundle().models.ranker()


def scored(entries):
    return score_scenarios(parse_scenarios(entries, "test").scenarios, shipped_ranker())


def review_all(settings, cases, folder, **limits):
    """Return the reviewer, and its reviews by scenario."""
    with ModelClient(create_provider(settings)) as client:
        reviewer = Reviewer(client, AgentLimits(**limits))
        return reviewer, dict(reviewer.run(cases, Cache(Location.of(folder))))


def write(path, entries):
    path.write_text(json.dumps(entries))
    return path


class Watched(SandboxHandler):
    def reply(self):
        call = (self.headers.get("X-Scenario-Id"), self.path.partition("?")[0].rpartition("/")[2])
        self.server.calls.append(call)
        self.server.tokens.add(self.headers.get("X-API-Token"))
        return self.server.spoil(*call) or super().reply()


@contextmanager
def sandbox_server(entries, tls=True):
    server = SandboxServer(parse_scenarios(entries, "test").scenarios, 0, "/some/prefix", tls=tls)
    server.RequestHandlerClass, server.calls, server.tokens, server.spoil = Watched, [], set(), lambda *call: None
    threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
    with server:
        try:
            yield server
        finally:
            server.shutdown()


def reviewing(choose):
    """A model server's behaviour: call the tool, then answer with `choose(tool output)`."""

    def behave(exchange):
        outputs = [
            item["content"] for item in exchange.body["messages"][2:] if "close_alternatives" in (item["content"] or "")
        ]
        if not outputs:
            return exchange.answer("{}", tool="run_trained_ml_model")
        answer = {"final_answer": "|".join(choose(json.loads(outputs[0]))), "used_tool": True, "reason": "My view."}
        return exchange.answer(text=json.dumps(answer))

    return behave
