"""Takes payments and webhooks, notes what it saw, and turns some away so that they are tried again."""

import json
import random
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, NamedTuple

REFUSED_SHARE = 0.05


class Payment(NamedTuple):
    ticket: str
    key: str
    at: float


class Receiver(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.host = f"127.0.0.1:{self.server_address[1]}"
        self.payments: list[Payment] = []  # refused ones too: they must carry the same key
        self.hooks: list[tuple[str, str, int]] = []  # the run, type and sequence of each that was taken


class _Handler(BaseHTTPRequestHandler):
    server: Receiver

    def do_POST(self) -> None:
        with suppress(ConnectionError, json.JSONDecodeError):  # the sender was killed
            body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))))
            refused = self.path == "/refuse" or random.random() < REFUSED_SHARE
            if self.path == "/pay":
                self.server.payments.append(Payment(body["ticket"], self.headers["Idempotency-Key"], time.monotonic()))
                time.sleep(0.05)  # so that kills find requests in flight
            elif not refused:
                event = body["event"]
                self.server.hooks.append((body["runId"].rpartition("/")[2], event["type"], event["sequence"]))
            self.send_response(503 if refused else 204)
            self.send_header("Content-Length", "0")
            self.end_headers()

    def log_message(self, format: str, *args: Any) -> None:
        pass
