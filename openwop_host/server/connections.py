"""uvicorn's connection, with a deadline for a request to arrive. It would wait and gather headers without end."""

import asyncio
from http import HTTPStatus

from django.conf import settings
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

HEAD_BYTES = 128 * 1024
GRACE_SECONDS = 30
SLOWEST_BYTES_PER_SECOND = 8 * 1024  # each of which earns a request one second more
JOINED_BYTES = 64 * 1024


class _Reply:
    """Sends the head with a body that follows at once, since each write is a system call and wakes the client."""

    def __init__(self, transport: asyncio.Transport, loop: asyncio.AbstractEventLoop) -> None:
        self._transport, self._loop, self.is_closing = transport, loop, transport.is_closing
        self._head: bytes | None = None

    def write(self, data: bytes) -> None:
        if self._head is None:
            self._head = data
            self._loop.call_soon(self._flush)
        elif len(data) > JOINED_BYTES:
            self._flush()
            self._transport.write(data)
        else:
            self._flush(data)

    def _flush(self, more: bytes = b"") -> None:
        data, self._head = (self._head or b"") + more, b""
        if data and not self.is_closing():
            self._transport.write(data)

    def close(self) -> None:
        self._flush()
        self._transport.close()


class Protocol(HttpToolsProtocol):
    """A request that comes in one piece, as most do, sets no timer."""

    _unfinished = _in_body = False
    _received = 0
    _timer: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self.timeout_keep_alive_task = self.loop.call_later(self.timeout_keep_alive, self.timeout_keep_alive_handler)

    def connection_lost(self, exc: Exception | None) -> None:
        self._stop_timer()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        self._unfinished = True  # blank lines begin no request, but they do stop uvicorn's idle timer
        self._received += len(data)
        super().data_received(data)
        if not self._unfinished or self.transport.is_closing():
            return
        if not self._in_body and self._received > HEAD_BYTES:
            self._hang_up(HTTPStatus.REQUEST_HEADER_FIELDS_TOO_LARGE, f"Headers may have {HEAD_BYTES} bytes at most.")
        elif not self._timer:
            self._timer = self.loop.call_later(GRACE_SECONDS, self._check_pace, 0)

    def on_message_begin(self) -> None:
        self._unfinished = True
        super().on_message_begin()

    def on_headers_complete(self) -> None:
        self._in_body = True
        super().on_headers_complete()
        if self.cycle:
            self.cycle.transport = _Reply(self.transport, self.loop)  # type: ignore[assignment]

    def on_message_complete(self) -> None:
        self._unfinished, self._in_body, self._received = False, False, 0
        self._stop_timer()
        if self.cycle and self.cycle.response_complete:  # refused early, and the rest has stopped the idle timer
            self._unset_keepalive_if_required()
            self.timeout_keep_alive_task = self.loop.call_later(
                self.timeout_keep_alive, self.timeout_keep_alive_handler
            )
        super().on_message_complete()

    def _stop_timer(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None

    def _check_pace(self, used: int) -> None:
        earned = min(self._received, settings.INBOX_MAX_UPLOAD_BYTES) // SLOWEST_BYTES_PER_SECOND
        if earned > used:
            self._timer = self.loop.call_later(earned - used, self._check_pace, earned)
        else:
            self._hang_up(HTTPStatus.REQUEST_TIMEOUT, "The request did not arrive in time.")

    def _hang_up(self, status: HTTPStatus, message: str) -> None:
        answering = self.cycle and self.cycle.response_started and (self._in_body or not self.cycle.response_complete)
        if not answering:
            head = f"HTTP/1.1 {status.value} {status.phrase}\r\ncontent-type: text/plain\r\nconnection: close"
            self.transport.write(f"{head}\r\ncontent-length: {len(message)}\r\n\r\n{message}".encode())
        self.transport.close()
