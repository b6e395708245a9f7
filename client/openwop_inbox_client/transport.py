"""Every operation is written once, as a generator that yields the I/O it needs. `client` performs that, in two ways."""

import logging
import os
import random
import secrets
import ssl
import time
from collections.abc import Callable, Generator
from dataclasses import dataclass
from typing import Any, TypeVar

import httpx
import msgspec

from openwop_inbox_client import values
from openwop_inbox_client.errors import ApiError, InboxError, Unreachable
from openwop_inbox_client.values import Json

logger = logging.getLogger("openwop_inbox_client")
PATIENCE = 120.0
_REPLY_SECONDS = 30


@dataclass
class Sleep:
    seconds: float


@dataclass
class Invoke:
    """A caller's callback, which may be async."""

    callback: Callable[[Any], Any]
    argument: Any


T = TypeVar("T")
Flow = Generator[httpx.Request | Sleep | Invoke, Any, T]


class Session:
    def __init__(self, url: str | None = None, key: str | None = None, *, patience: float = PATIENCE) -> None:
        """`url` and `key` default to INBOX_URL and INBOX_KEY. A call is tried again for `patience` seconds."""
        self.url = (url or os.environ.get("INBOX_URL", "")).strip().rstrip("/")
        self._key = (key or os.environ.get("INBOX_KEY", "")).strip()
        self.patience = patience
        if not self.url.startswith(("http://", "https://")):
            raise InboxError("Set INBOX_URL to the server's address, such as https://approvals.example.com")
        if not (self._key.isascii() and self._key.isprintable()):
            raise InboxError("INBOX_KEY holds characters that no API key has.")

    def require_key(self) -> str:
        if not self._key:
            raise InboxError("Set INBOX_KEY to an API key. `openwop-inbox create_key service:NAME` makes one.")
        return self._key


def call(
    session: Session,
    method: str,
    path: str,
    body: Json | bytes | None = None,
    *,
    query: Json | None = None,
    held: float = 0,
    patience: float | None = None,
    public: bool = False,
) -> Flow[Any]:
    """`held` is how long the server may hold its reply back. Every try has the same key, so a change is made once."""
    headers = {"User-Agent": "openwop-inbox-client"}
    if not public:
        headers["Authorization"] = f"Bearer {session.require_key()}"
    if method == "POST":
        media_type = "application/octet-stream" if isinstance(body, bytes) else "application/json"
        headers |= {"Idempotency-Key": secrets.token_hex(16), "Content-Type": media_type}
    request = httpx.Request(
        method,
        session.url + path,
        params=query,
        headers=headers,
        content=body if body is None or isinstance(body, bytes) else values.encode(body),
        extensions={"timeout": httpx.Timeout(_REPLY_SECONDS + held, connect=10).as_dict()},
    )
    give_up_at, pause, warned = time.monotonic() + (session.patience if patience is None else patience), 0.2, False
    while True:
        asked_for = 0
        try:
            response: httpx.Response = yield request
        except httpx.TransportError as error:
            cause = str(error) or type(error).__name__
            if _is_bad_certificate(error):
                raise InboxError(f"Cannot trust {session.url}: {cause}. SSL_CERT_FILE can name your own CA.") from None
        else:
            if not (response.is_server_error or response.status_code in (408, 429)):
                return _read(response)
            cause, retry_after = f"HTTP {response.status_code}", response.headers.get("Retry-After", "")
            asked_for = min(int(retry_after), 60) if retry_after.isdecimal() else 0
        if (left := give_up_at - time.monotonic()) <= 0:
            raise Unreachable(f"Cannot reach {session.url}: {cause}")
        if not warned:
            logger.warning("Cannot reach %s (%s). Trying again.", session.url, cause)
        yield Sleep(min(left, max(asked_for, pause * random.uniform(0.5, 1))))
        pause, warned = min(pause * 2, 10), True


def _is_bad_certificate(error: BaseException | None) -> bool:
    while error and not isinstance(error, ssl.SSLCertVerificationError):
        error = error.__cause__ or error.__context__
    return error is not None


def _read(response: httpx.Response) -> Any:
    try:
        body = values.decode(response.content)
    except msgspec.DecodeError:
        body = None
    if not isinstance(body, dict):
        moved = f", and points to {response.headers['Location']}" if "Location" in response.headers else ""
        message = f"{response.url} answered {response.status_code} with no JSON{moved}. Check INBOX_URL."
        raise ApiError(response.status_code, "", message, {})
    if not response.is_success:
        message = body.get("message", f"{response.url} answered {response.status_code}.")
        raise ApiError(response.status_code, body.get("error", ""), message, body.get("details", {}))
    return body
