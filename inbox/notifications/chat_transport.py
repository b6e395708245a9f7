"""Stands in for the module `requests` in an apprise plugin, so that the guarded client makes its calls.

apprise has no setting for this. A plugin that used any other name of `requests` would fail, and not get past the guard.
"""

from io import BytesIO
from typing import Any

from requests import Request, RequestException, Response, codes

from openwop_host.jobs import http

__all__ = ["RequestException", "codes", "get", "post"]

TIMEOUT_MS, MAX_BYTES = 10_000, 2**20


def get(url: str, **options: Any) -> Response:
    return _send("GET", url, **options)


def post(url: str, **options: Any) -> Response:
    return _send("POST", url, **options)


def _send(method: str, url: str, *, headers: dict[str, str], params: Any = None, data: str = "", **_: Any) -> Response:
    address = str(Request(method, url, params=params).prepare().url)
    body = data.encode() or None
    reply = http.send(method, address, headers=headers, body=body, timeout_ms=TIMEOUT_MS, max_bytes=MAX_BYTES)
    response = Response()
    response.status_code, response.raw = reply.status, BytesIO(reply.body)
    response.headers.update(reply.headers)
    return response
