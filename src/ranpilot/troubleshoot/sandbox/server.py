"""A loopback server with the sandbox's protocol, for demos and tests. It never serves an answer."""

import datetime
import ipaddress
import json
import ssl
import tempfile
from collections.abc import Sequence
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qs, urlsplit

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from ranpilot.troubleshoot.sandbox.client import ENDPOINTS
from ranpilot.troubleshoot.scenarios import PLACEHOLDER, TABLES, Scenario
from ranpilot.urls import is_loopback


def as_placeholders(entries: list[dict[str, Any]]) -> list[dict[str, Any]]:
    return [
        entry | {"data": dict.fromkeys(TABLES, PLACEHOLDER)} if isinstance(entry, dict) else entry for entry in entries
    ]


def _self_signed() -> tuple[bytes, bytes]:
    """Return a self-signed certificate and its key, as PEM."""
    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=localhost")
    now, hosts = (
        datetime.datetime.now(datetime.UTC),
        [x509.DNSName("localhost"), x509.IPAddress(ipaddress.ip_address("127.0.0.1"))],
    )
    builder = x509.CertificateBuilder(
        name, name, key.public_key(), x509.random_serial_number(), now, now + datetime.timedelta(30)
    )
    certificate = builder.add_extension(x509.SubjectAlternativeName(hosts), critical=False).sign(key, hashes.SHA256())
    pem = serialization.Encoding.PEM
    return certificate.public_bytes(pem), key.private_bytes(
        pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )


class SandboxHandler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    timeout = 60
    server: "SandboxServer"

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def do_GET(self) -> None:
        status, data = self.reply()
        body = json.dumps(data).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def reply(self) -> tuple[int, object]:
        url, prefix = urlsplit(self.path), self.server.prefix
        if not is_loopback(f"//{self.headers.get('Host', '')}"):
            return 403, {"detail": "loopback only"}
        if url.path == f"{prefix}/health":
            return 200, {"status": "ok"}
        name = next((name for name, (path, _) in ENDPOINTS.items() if url.path == prefix + path), None)
        scenario_id = self.headers.get("X-Scenario-Id", "").encode("latin-1").decode(errors="replace")
        if name and not scenario_id:
            return 400, {"detail": "the header X-Scenario-Id is missing"}
        if not name or not (text := self.server.tables.get(scenario_id, {}).get(name)):
            return 404, {"detail": "not found"}
        if key := ENDPOINTS[name][1]:
            return 200, {key: text}
        (until,), (header, *events) = parse_qs(url.query).get("time", ["9"])[:1], text.splitlines()
        return 200, "\n".join([header, *(event for event in events if event.partition("|")[0] <= until), ""])


class SandboxServer(ThreadingHTTPServer):
    daemon_threads = True
    request_queue_size = 128

    def __init__(self, scenarios: Sequence[Scenario], port: int, prefix: str, *, tls: bool) -> None:
        super().__init__(("127.0.0.1", port), SandboxHandler)
        self.tables = {scenario.id: scenario.tables for scenario in scenarios}
        self.prefix = f"/{prefix.strip('/')}".rstrip("/")
        self.url = f"{'https' if tls else 'http'}://localhost:{self.server_port}{self.prefix}"
        if tls:
            self.certificate, key = _self_signed()
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            with tempfile.NamedTemporaryFile() as chain:
                chain.write(self.certificate + key)
                chain.flush()
                context.load_cert_chain(chain.name)
            self.socket = context.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)

    def handle_error(self, request: Any, client_address: Any) -> None:
        """Ignore a client that disconnects, or that speaks plain HTTP to the TLS port."""
