"""An OAuth server on a free loopback port. Its unsigned tokens suit Kafka's default validator."""

import base64
import json
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote_plus

from tests.transport.secure_broker import PASSWORD


def jwt(life):
    parts = {"alg": "none"}, {"sub": "job", "exp": time.time() + life}
    encoded = (base64.urlsafe_b64encode(json.dumps(part).encode()).decode() for part in parts)
    return "".join(f"{part.rstrip('=')}." for part in encoded)


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        form = parse_qs(self.rfile.read(int(self.headers["Content-Length"])).decode())
        login = base64.b64decode(self.headers["Authorization"].removeprefix("Basic ")).decode()
        known = [*map(unquote_plus, login.split(":"))] == ["job", PASSWORD]
        granted = known and form == {"grant_type": ["client_credentials"], "scope": ["kafka"]}
        status = self.server.failure or (200 if granted else 401)
        self.send_response(status)
        self.send_header("Location", self.server.env["TOKEN_URL"])
        self.end_headers()
        if status == 200 and not self.server.failure:
            self.server.issued.append(token := jwt(self.server.life))
            answer = {"access_token": token, "expires_in": self.server.life}
            self.wfile.write(b" " * self.server.padding + json.dumps(answer).encode())

    def log_message(self, *details):
        pass


@contextmanager
def token_server(life=600):
    """Its `env` holds the variables that use it, without their prefix."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.life, server.failure, server.issued, server.padding = life, None, [], 0
        url = f"http://127.0.0.1:{server.server_port}/{time.time_ns()}"
        server.env = {"TOKEN_URL": url, "SCOPE": "kafka", "SASL_EXTENSIONS": "logicalCluster=a-1"}
        threading.Thread(target=server.serve_forever, args=(0.05,)).start()
        try:
            yield server
        finally:
            server.shutdown()
