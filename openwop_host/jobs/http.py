"""The client for HTTP nodes, callbacks, webhooks and chat. Its errors repeat no URL, header or word of a reply."""

import logging
import socket
import ssl
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future
from contextlib import closing, contextmanager, suppress
from functools import cache
from http.client import HTTPException
from typing import NamedTuple

from urllib3 import HTTPHeaderDict
from urllib3.connection import HTTPConnection
from urllib3.exceptions import HTTPError

from openwop_host.jobs import database, egress
from openwop_host.jobs.egress import Denied, Target

__all__ = ["Denied", "Reply", "TooLarge", "Unreachable", "check_url", "send"]

logging.getLogger("urllib3").setLevel(logging.ERROR)  # its warnings repeat URLs and headers


class Unreachable(Exception):
    """No whole reply came. If a connection was made, the receiver may have acted all the same."""

    def __init__(self, message: str, *, connected: bool = True) -> None:
        super().__init__(message)
        self.connected = connected


class TooLarge(Exception):
    def __init__(self, status: int, max_bytes: int) -> None:
        super().__init__(f"The receiver answered {status} with more than {max_bytes} bytes.")
        self.status = status


class Reply(NamedTuple):
    status: int
    headers: dict[str, str]  # names in lower case
    body: bytes


def check_url(url: str) -> None:
    """Raises `Denied` for what can be refused without a lookup."""
    egress.target_of(url)


def send(
    method: str,
    url: str,
    *,
    headers: Mapping[str, str],
    body: bytes | None,
    timeout_ms: int,
    max_bytes: int,
    on_connect: Callable[[], None] = lambda: None,
) -> Reply:
    """One request on a connection of its own, with no proxy and no redirect. `timeout_ms` covers all of it.

    `on_connect` is the last chance to call it off, by raising.
    """
    target, deadline = egress.target_of(url), time.monotonic() + timeout_ms / 1000
    if any("\r" in value or "\n" in value for value in headers.values()):
        raise Denied("A header holds a line break.")
    connected = False
    try:
        addresses = _resolve(target, deadline)
        for address in addresses:
            egress.check_address(target, address)
        with _connect(addresses, target.port, deadline) as plain, _cut_at(deadline, plain):
            on_connect()
            database.let_go()
            connected = True
            reply = _exchange(plain, target, method, headers, body, max_bytes)
        _seconds_to(deadline)  # a reply that was cut off can look complete
    except (OSError, ValueError, HTTPException, HTTPError) as error:
        late = time.monotonic() >= deadline
        message = f"No whole reply came within {timeout_ms} ms." if late else _describe(error)
        raise Unreachable(message, connected=connected) from None
    return reply


def _seconds_to(deadline: float) -> float:
    if (left := deadline - time.monotonic()) <= 0:
        raise TimeoutError
    return left


def _resolve(target: Target, deadline: float) -> list[str]:
    """On a thread of its own, because the system's resolver takes no timeout."""
    found: Future[list[str]] = Future()

    def look_up() -> None:
        try:
            answers = socket.getaddrinfo(target.host, target.port, type=socket.SOCK_STREAM)
            found.set_result([str(answer[4][0]) for answer in answers])
        except Exception as error:
            found.set_exception(error)

    threading.Thread(target=look_up, name="resolver", daemon=True).start()
    return found.result(_seconds_to(deadline))


def _connect(addresses: list[str], port: int, deadline: float) -> socket.socket:
    for tried, address in enumerate(addresses[:-1]):
        with suppress(OSError):  # a dead address gets only its share of the time
            return _dial(address, port, _seconds_to(deadline) / (len(addresses) - tried))
    return _dial(addresses[-1], port, _seconds_to(deadline))


def _dial(address: str, port: int, seconds: float) -> socket.socket:
    plain = socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET)
    try:
        plain.settimeout(seconds)
        plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        plain.connect((address, port))
    except OSError:
        plain.close()
        raise
    return plain


@contextmanager
def _cut_at(deadline: float, plain: socket.socket) -> Iterator[None]:
    """A socket's own timeout starts again with each byte, so a receiver that drips would never meet it."""
    plain.settimeout(None)
    with plain.dup() as handle:  # TLS takes the original over

        def cut() -> None:
            with suppress(OSError):
                handle.shutdown(socket.SHUT_RDWR)

        timer = threading.Timer(_seconds_to(deadline), cut)
        timer.start()
        try:
            yield
        finally:
            timer.cancel()
            timer.join()


@cache
def _tls() -> ssl.SSLContext:
    return ssl.create_default_context()


def _exchange(
    plain: socket.socket, target: Target, method: str, headers: Mapping[str, str], body: bytes | None, max_bytes: int
) -> Reply:
    sent = HTTPHeaderDict({"User-Agent": "openwop-inbox"})
    sent.update(headers)
    sent.update({"Host": target.authority, "Connection": "close"})
    with closing(HTTPConnection(target.host, target.port, timeout=None)) as connection:
        connection.auto_open = 0  # it must never look the name up for itself
        connection.sock = _tls().wrap_socket(plain, server_hostname=target.host.rstrip(".")) if target.secure else plain
        try:
            connection.request(method, target.path, body, sent, preload_content=False)
        except ValueError:  # http.client refuses it before sending anything
            raise Denied("A header holds a character that HTTP cannot carry.") from None
        with closing(connection.getresponse()) as response:
            content = bytearray()
            for piece in response.stream(2**16, decode_content=True):
                content += piece
                if len(content) > max_bytes:
                    raise TooLarge(response.status, max_bytes)
            received = {name.lower(): value for name, value in response.headers.itermerged()}
            if sum(map(len, [*received, *received.values()])) > max(max_bytes, 2**16):
                raise TooLarge(response.status, max_bytes)
            return Reply(response.status, received, bytes(content))


def _describe(error: Exception) -> str:
    match error:
        case socket.gaierror():
            return "The host name could not be resolved."
        case ssl.SSLCertVerificationError():
            return "The receiver's certificate is not trusted, or is for another name."
        case ssl.SSLError():
            return "The TLS connection failed."
        case OSError(strerror=str(cause)):
            return f"The connection failed: {cause}."
    return "The receiver's reply was cut short or malformed."
