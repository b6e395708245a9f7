"""An HTTP server on loopback that records what it is sent and answers as it is told."""

import json
import threading
from contextlib import suppress
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Received:
    method: str
    path: str
    headers: Message  # looked up in any case
    body: bytes

    def json(self):
        return json.loads(self.body)


class Receiver:
    """`replies` are used in order, and then it answers 200 {}. Put `.host` in INBOX_EGRESS_ALLOW.

    A reply is (status, body) or (status, body, headers), where a body that is not bytes is sent as JSON. It can also
    be a function, which is given the request's handler and may write to it or return a reply.
    """

    def __init__(self, *replies, tls=None):
        self.requests, self.replies = [], list(replies)
        self.released = threading.Event()
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.receiver = self
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.port = self._server.server_address[1]
        self.host = f"127.0.0.1:{self.port}"
        self.url = f"{'https' if tls else 'http'}://{self.host}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *error):
        self.released.set()
        self._server.shutdown()
        self._server.server_close()

    def hang(self, handler):
        """A reply that comes only once `released` is set."""
        self.released.wait()
        return 200, {}


class _Server(ThreadingHTTPServer):
    request_queue_size = 128


class _Handler(BaseHTTPRequestHandler):
    def answer(self):
        receiver = self.server.receiver
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        reply = receiver.replies.pop(0) if receiver.replies else (200, {})
        receiver.requests.append(Received(self.command, self.path, self.headers, body))
        with suppress(ConnectionError):  # the sender gave up
            if reply := reply(self) if callable(reply) else reply:
                self._write(*reply)

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = do_OPTIONS = answer

    def _write(self, status, body, headers=None):
        media_type = "text/plain" if isinstance(body, bytes) else "application/json"
        content = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in ({"Content-Type": media_type, "Content-Length": len(content)} | (headers or {})).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *args):
        pass
