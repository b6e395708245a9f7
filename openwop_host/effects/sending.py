"""Sends one request, and turns whatever comes of it into an `Answer` that is fit to store."""

import time
from typing import Any

from openwop_host.effects.secrets import Secrets
from openwop_host.engine.calls import Answer, Request
from openwop_host.engine.errors import Refusal
from openwop_host.engine.parsing import parse_json
from openwop_host.jobs import http

MAX_REPLY_BYTES = 1024 * 1024


def send(request: Request, key: str) -> tuple[Answer, bool]:
    """Also says whether it is in doubt that the receiver acted."""
    answer, secrets, began = Answer(request), Secrets(), time.monotonic()
    try:
        headers = {name: secrets.header(value) for name, value in request.headers.items()}
        if request.keying == "activity-recipe":
            headers["Idempotency-Key"] = answer.key = key
        reply = http.send(
            request.method,
            secrets.url(request.url),
            headers=headers,
            body=None if request.body is None else request.body.encode(),
            timeout_ms=request.timeout_ms,
            max_bytes=MAX_REPLY_BYTES,
        )
    except Refusal as refusal:
        answer.failure = refusal
    except http.Denied as denied:
        answer.failure = Refusal("egress_denied", str(denied))
    except http.Unreachable as error:
        answer.failure = Refusal("upstream_unavailable", str(error), reason="network_error")
        return answer, error.connected
    except http.TooLarge as error:
        answer.status = error.status
        answer.failure = Refusal("upstream_unavailable", str(error), reason="reply_too_large", status=error.status)
    else:
        answer.status, answer.duration_ms = reply.status, round((time.monotonic() - began) * 1000)
        # A cookie is a credential, and a run's events are shown to many.
        kept = {_storable(name): _storable(value) for name, value in reply.headers.items() if name != "set-cookie"}
        answer.headers, answer.body = secrets.scrub(kept), secrets.scrub(_read(reply.body))
    # A redirect can follow a request that was carried out.
    return answer, answer.status is not None and answer.status // 100 not in (2, 4)


def _read(body: bytes) -> Any:
    try:
        return parse_json(body)
    except Refusal:
        return _storable(body.decode(errors="replace"))


def _storable(text: str) -> str:
    return text.replace("\0", "\ufffd")
