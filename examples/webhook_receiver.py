"""Prints each event that it is sent, once. Usage: WEBHOOK_SECRET=... python webhook_receiver.py PORT"""

import hmac
import json
import os
import sys
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

SECRET = os.environ["WEBHOOK_SECRET"].encode()
MAX_AGE_SECONDS = 300
seen: set[tuple[str, str, int]] = set()  # a real receiver keeps these in its database


def is_genuine(timestamp: str, signature: str, body: bytes) -> bool:
    expected = "sha256=" + hmac.new(SECRET, f"{timestamp}.".encode() + body, "sha256").hexdigest()
    signed = hmac.compare_digest(expected.encode(), signature.encode())
    return signed and abs(time.time() - int(timestamp)) <= MAX_AGE_SECONDS


class Handler(BaseHTTPRequestHandler):
    timeout = 10

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if not is_genuine(self.headers.get("OpenWOP-Timestamp", ""), self.headers.get("OpenWOP-Signature", ""), body):
            self.send_error(401)
            return
        event = json.loads(body)["event"]
        delivery = self.headers["OpenWOP-Webhook-Id"], event["runId"], event["sequence"]
        if delivery not in seen:  # an event can come more than once
            seen.add(delivery)
            print(event["runId"], event["type"], flush=True)
        self.send_response(204)
        self.end_headers()


if __name__ == "__main__":
    with HTTPServer(("127.0.0.1", int(sys.argv[1])), Handler) as server:
        print(f"Listening on port {server.server_port}", flush=True)
        server.serve_forever()
