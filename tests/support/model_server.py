"""A loopback model server that speaks both protocols and misbehaves on request."""

import json
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

VALID = '{"policy": "robust_csi_water_filling", "power_budget": 1.0}'


class Exchange(BaseHTTPRequestHandler):
    def setup(self):
        super().setup()
        self.server.connections += 1
        self.protocol_version = self.server.protocol

    def log_message(self, *arguments):
        pass

    def send(self, status, body, **headers):
        body = body if isinstance(body, bytes) else body.encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        self.wfile.write(body)

    def answer(self, *calls, text=None, finish="stop", tool="configure_allocator"):
        """A reply with these arguments as its calls, in the protocol of the request."""
        native = self.path == "/api/chat"
        listed = ", ".join(
            f'{{"function": {{"name": "{tool}", "arguments": {call if native else json.dumps(call)}}}}}'
            for call in calls
        )
        message = f'{{"role": "assistant", "content": {json.dumps(text)}, "tool_calls": [{listed}]}}'
        if native:
            body = f'{{"message": {message}, "done_reason": "{finish}", "prompt_eval_count": 90, "eval_count": 12}}'
        else:
            usage = '{"prompt_tokens": 90, "completion_tokens": 12}'
            body = f'{{"choices": [{{"message": {message}, "finish_reason": "{finish}"}}], "usage": {usage}}}'
        self.send(200, body)

    def do_GET(self):
        self.server.headers_seen.append(dict(self.headers))
        if self.server.key and self.headers.get("Authorization") != f"Bearer {self.server.key}":
            self.send(401, f"bad key {self.headers.get('Authorization')}")
        elif not self.server.lists_models:
            self.send(401, "x-api-key header is required")
        elif self.path.endswith("/v1/models"):
            self.send(200, json.dumps({"data": [{"id": "m", "owned_by": "someone"}]}))
        elif self.path == "/api/tags":
            self.send(200, json.dumps({"models": [{"name": "m:latest", "digest": "abc123"}]}))
        else:
            self.send(404, "not found")

    def do_POST(self):
        self.server.headers_seen.append(dict(self.headers))
        self.raw = self.rfile.read(int(self.headers["Content-Length"]))
        if self.server.key and self.headers.get("Authorization") != f"Bearer {self.server.key}":
            self.send(401, f"bad key {self.headers.get('Authorization')}")
            return
        if self.path not in self.server.chat_paths:
            self.send(200 if self.path == "/api/generate" else 404, "{}")
            return
        self.body = json.loads(self.raw)
        self.is_trial = b"test of the connection" in self.raw
        (self.server.trials if self.is_trial else self.server.requests).append(self.raw)
        with suppress(OSError):
            (self.server.trial_behaviour if self.is_trial else self.server.behaviour)(self)

    def pass_trial(self):
        if b"configure_allocator" in self.raw or b"power_budget" in self.raw:
            self.answer(VALID)
        else:
            self.answer("{}", tool="run_trained_ml_model")

    def hang(self):
        self.server.closing.wait(60)

    def trickle(self):
        self.send_response(200)
        self.send_header("Content-Length", "100000")
        self.end_headers()
        while not self.server.closing.wait(0.05):
            self.wfile.write(b" ")


class ModelServer(ThreadingHTTPServer):
    """`behaviour` answers the `requests`, and `trial_behaviour` the `trials`."""

    daemon_threads = True
    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Exchange)
        self.requests, self.headers_seen, self.closing = [], [], threading.Event()
        self.behaviour = lambda exchange: exchange.answer(VALID)
        self.trials, self.trial_behaviour = [], Exchange.pass_trial
        self.key, self.lists_models = None, True
        self.chat_paths, self.protocol, self.connections = ("/api/chat", "/v1/chat/completions"), "HTTP/1.0", 0
        self.url = f"http://127.0.0.1:{self.server_port}"

    def settings(self, provider="openai_compatible", **changes):
        from ranpilot.agent.settings import ModelSettings

        url = self.url if provider == "ollama" else f"{self.url}/v1"
        return ModelSettings(**{"provider": provider, "model": "m", "base_url": url, "concurrency": 1} | changes)

    @property
    def flags(self):
        return ["--provider", "openai_compatible", "--base-url", f"{self.url}/v1", "--model", "m"]

    def imitate(self, behaviour):
        """One behaviour for trials and decisions alike, as on a real server."""
        self.behaviour = self.trial_behaviour = behaviour

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self.closing.set()
        self.shutdown()
        self.server_close()
