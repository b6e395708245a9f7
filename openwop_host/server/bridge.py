"""The ASGI application: it hands each request to Django on a small, lasting pool of threads.

Django's own ASGI handler gives every request a new thread and so a new database connection, which is several
times slower and would tie up both for as long as a long poll waits.
"""

import asyncio
import io
import logging
import time
from collections.abc import Awaitable, Callable
from functools import partial
from tempfile import SpooledTemporaryFile
from typing import IO, Any

from django.conf import settings
from django.core.handlers.asgi import ASGIRequest
from django.core.handlers.base import BaseHandler
from django.db import InterfaceError, OperationalError, connection
from django.http import HttpResponse, HttpResponseBase

from openwop_host import logs
from openwop_host.server.middleware import is_api_path
from openwop_host.server.pool import Pool
from openwop_host.server.proxy import Proxy, request_id_of
from openwop_host.server.streams import STOPPING, Chunk, EventStream, open_streams
from openwop_host.server.waiting import Hold, Watcher

Message = dict[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]

request_log = logging.getLogger("openwop_host.requests")

API_THREADS = 4
PAGE_THREADS = 4
LARGE_BODY_BYTES = 64 * 1024
SLOW_PATHS = ("/audit/", "/api/workflows/", "/openapi.json", "/v1/openapi.json")
IN_MEMORY_BYTES = 1024 * 1024  # more than this of an upload or a download waits in a temporary file
CALM_SECONDS = 0.25  # between two looks at an inbox whose news turned out not to concern it


class Bridge:
    def __init__(self) -> None:
        """Call on the event loop."""
        self._django = BaseHandler()
        self._django.load_middleware()
        self._loop = asyncio.get_running_loop()
        self._proxy = Proxy()
        self._observers: list[Callable[[str, str, int, float], None]] = [_log] if settings.INBOX_LOG_REQUESTS else []
        if settings.INBOX_METRICS_TOKEN:
            from openwop_host.server import metrics

            self._observers.append(metrics.count)
        # SQLite has one writer, and more threads would only fight over the interpreter. Work that can be slow,
        # such as checking a password or a large batch, has a pool of its own and does not hold up the API.
        self._api = Pool("api", 1, share_commits=True) if connection.vendor == "sqlite" else Pool("api", API_THREADS)
        self._pages = Pool("page", PAGE_THREADS)
        self.watcher = Watcher(self._api.run)

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        arrived, request_id = time.perf_counter(), request_id_of(scope)
        scope["request_id"] = request_id.decode()
        logs.request_id.set(scope["request_id"])
        self._proxy.restore(scope)
        body = await _read_body(receive)
        if body is None:
            return
        with body:
            size = body.seek(0, io.SEEK_END)
            pool = self._api if _is_quick(scope["method"], scope["path"], size) else self._pages
            respond, began, looks = partial(self._respond, scope, body, size), self._loop.time(), 0
            while True:
                response, content = await pool.run(respond, writes=scope["method"] != "GET")
                held: Hold | None = getattr(response, "hold", None)
                if not held or not await self._wait(held, began + held.seconds - self._loop.time(), receive):
                    break
                if (looks := looks + 1) > 1 and not held.mark:
                    await asyncio.sleep(CALM_SECONDS)
        headers = [(name.lower().encode(), value.encode("latin-1")) for name, value in response.items()]
        headers.append((b"x-request-id", request_id))
        for cookie in response.cookies.values():
            cookie["path"] = f"{self._proxy.prefix}/"  # here, since Django has no such setting for messages
            headers.append((b"set-cookie", cookie.OutputString().encode()))
        for observe in self._observers:
            observe(scope["method"], scope["route"], response.status_code, time.perf_counter() - arrived)
        await send({"type": "http.response.start", "status": response.status_code, "headers": headers})
        if stream := getattr(response, "stream", None):
            await self._stream(stream, receive, send)
            return
        if isinstance(content, bytes):
            await send({"type": "http.response.body", "body": content})
            return
        with content:
            while chunk := content.read(IN_MEMORY_BYTES):
                await send({"type": "http.response.body", "body": chunk, "more_body": True})
        await send({"type": "http.response.body"})

    async def _stream(self, stream: EventStream, receive: Receive, send: Send) -> None:
        gone = asyncio.ensure_future(receive())
        open_streams.add(stream)
        try:
            while not gone.done():
                try:
                    chunk = await self._api.run(stream.pull)
                except (OperationalError, InterfaceError):  # the client resumes once the database is back
                    chunk = Chunk(STOPPING, last=True)
                # This waits while the client is behind, so a slow reader costs one chunk.
                await send({"type": "http.response.body", "body": chunk.content, "more_body": not chunk.last})
                if chunk.last:
                    return
                if chunk.hold:
                    changed = asyncio.ensure_future(self.watcher.changed(chunk.hold))
                    await asyncio.wait([changed, gone], timeout=chunk.hold.seconds, return_when=asyncio.FIRST_COMPLETED)
                    if changed.done() and not changed.result():
                        # Stopping. Without a frame, the official SDK would take the close for the end of the run.
                        await send({"type": "http.response.body", "body": STOPPING})
                        return
                    changed.cancel()
        finally:
            open_streams.discard(stream)
            gone.cancel()

    def _respond(self, scope: Message, body: IO[bytes], size: int) -> tuple[HttpResponseBase, bytes | IO[bytes]]:
        if not scope["query_string"].isascii():
            scope["query_string"] = scope["query_string"].decode(errors="replace").encode()
        logs.request_id.set(scope["request_id"])  # a pool's thread has a context of its own
        body.seek(0)
        request = ASGIRequest(scope, _Borrowed(body))  # type: ignore[arg-type]
        request.META["CONTENT_LENGTH"] = str(size)  # also for a chunked body, so that Django's limit sees it
        if size > settings.INBOX_MAX_UPLOAD_BYTES and not is_api_path(request.path_info):
            message = (
                f"An upload may have {settings.INBOX_MAX_UPLOAD_BYTES // 2**20} MiB at most. Go back and try again."
            )
            response: Any = HttpResponse(message, content_type="text/plain", status=413)
        else:
            response = self._django.get_response(request)
        if self._observers:
            scope["route"] = logs.route_of(request)
        content: bytes | IO[bytes]
        if response.streaming:  # produced here, since a database cursor cannot leave its thread
            content = SpooledTemporaryFile(IN_MEMORY_BYTES)  # noqa: SIM115
            for chunk in response:
                content.write(chunk)
            length = content.tell()
            content.seek(0)
            response.close()
        else:
            content = response.content
            length = len(response.content)
        if response.status_code not in (204, 304) and request.method != "HEAD" and not hasattr(response, "stream"):
            response["Content-Length"] = length
        logs.request_id.set("")
        return response, content

    async def _wait(self, held: Hold, seconds: float, receive: Receive) -> bool:
        """True if the view should look again, for a client that is still waiting."""
        if seconds <= 0:
            return False
        changed, gone = asyncio.ensure_future(self.watcher.changed(held)), asyncio.ensure_future(receive())
        await asyncio.wait([changed, gone], timeout=min(seconds, held.look_again), return_when=asyncio.FIRST_COMPLETED)
        again = changed.result() if changed.done() else not gone.done() and held.look_again < seconds
        changed.cancel()
        gone.cancel()
        return again


def _is_quick(method: str, path: str, body_bytes: int) -> bool:
    lists_runs = method != "POST" and path in ("/runs", "/v1/runs")  # a filter that few runs meet reads them all
    return is_api_path(path) and body_bytes < LARGE_BODY_BYTES and not path.startswith(SLOW_PATHS) and not lists_runs


def _log(method: str, route: str, status: int, seconds: float) -> None:
    fields = {"method": method, "route": route, "status": status, "ms": round(seconds * 1000, 1)}
    request_log.info("%(method)s %(route)s %(status)s %(ms)s ms", fields, extra={"fields": fields})


class _Borrowed:
    """A body that Django cannot close, because a view may be called again with it."""

    def __init__(self, file: IO[bytes]) -> None:
        self.read, self.readline, self.seek, self.seekable = file.read, file.readline, file.seek, file.seekable

    def close(self) -> None:
        pass


async def _read_body(receive: Receive) -> IO[bytes] | None:
    """None if the client left. Reading stops once past the largest size that any view takes."""
    message = await receive()
    if message["type"] == "http.request" and not message.get("more_body"):
        return io.BytesIO(message.get("body", b""))
    body = SpooledTemporaryFile(IN_MEMORY_BYTES)  # noqa: SIM115
    while message["type"] == "http.request":
        body.write(message.get("body", b""))
        if not message.get("more_body") or body.tell() > settings.INBOX_MAX_UPLOAD_BYTES:
            return body
        message = await receive()
    body.close()
    return None
