"""The ASGI application: it hands each request to Django on a small, lasting pool of threads.

Django's own ASGI handler gives every request a new thread and so a new database connection, which is several
times slower and would tie up both for as long as a long poll waits.
"""

import asyncio
import io
import logging
import time
from collections.abc import Awaitable, Callable
from contextlib import ExitStack, closing
from functools import partial
from tempfile import SpooledTemporaryFile
from typing import IO, Any

from django.conf import settings
from django.core.handlers.base import BaseHandler
from django.db import InterfaceError, OperationalError, connection
from django.http import HttpResponse, HttpResponseBase
from django.template.loader import render_to_string

from openwop_host import logs
from openwop_host.engine.errors import Refusal
from openwop_host.server import bodies, handover
from openwop_host.server.bodies import IN_MEMORY_BYTES, Message, Receive
from openwop_host.server.inline import Inline
from openwop_host.server.middleware import is_api_path
from openwop_host.server.pool import Pool
from openwop_host.server.proxy import Proxy, request_id_of
from openwop_host.server.streams import STOPPING, Chunk, EventStream, open_streams
from openwop_host.server.waiting import Hold, Watcher

Send = Callable[[Message], Awaitable[None]]
Headers = list[tuple[bytes, bytes]]

request_log = logging.getLogger("openwop_host.requests")

API_THREADS = 4
PAGE_THREADS = 4
LARGE_BODY_BYTES = 64 * 1024
MANY_VALUES = 500  # as many items of a batch may each have to be routed
SLOW_PATHS = ("/audit/", "/api/workflows/", "/openapi.json", "/v1/openapi.json")
SLOW_ENDINGS = (":bulk-cancel", ":fork", ":diff")
_PAGE_STATUS = {"validation_error": 400, "unauthenticated": 403, "service_unavailable": 503}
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
        self._quick = Inline(self._api) if connection.vendor == "sqlite" else self._api
        self._pages = Pool("page", PAGE_THREADS)
        self._bodies = bodies.Reader(self._api.run)
        self.watcher = Watcher(self._api.run)

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        arrived, request_id = time.perf_counter(), request_id_of(scope)
        scope["request_id"] = request_id.decode()
        logs.request_id.set(scope["request_id"])
        self._proxy.restore(scope)
        try:
            body = await self._bodies.read(scope, receive)
        except Refusal as refusal:
            body, scope["refusal"] = io.BytesIO(), refusal.with_traceback(None)
        if body is None:
            return
        with body:
            size = body.seek(0, io.SEEK_END)
            pool = self._quick if _is_quick(scope["method"], scope["path"], body, size) else self._pages
            respond, began, looks = partial(self._respond, scope, body, size), self._loop.time(), 0
            may_leave = pool is self._quick and handover.can_start_again(scope["method"], scope["path"])
            while True:
                work = partial(handover.unless_heavy, respond) if may_leave else respond
                if isinstance(answer := await pool.run(work, writes=scope["method"] != "GET"), str):
                    work = partial(handover.read_first, answer, respond) if scope["method"] == "POST" else respond
                    answer = await self._pages.run(work)
                response, headers, content = answer
                held: Hold | None = getattr(response, "hold", None)
                if not held or not await self._wait(held, began + held.seconds - self._loop.time(), receive):
                    break
                if (looks := looks + 1) > 1 and not held.mark:
                    await asyncio.sleep(CALM_SECONDS)
        for observe in self._observers:
            observe(scope["method"], scope["route"], response.status_code, time.perf_counter() - arrived)
        headers.append((b"x-request-id", request_id))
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

    def _respond(self, scope: Message, body: IO[bytes], size: int) -> tuple[Any, Headers, bytes | IO[bytes]]:
        if not scope["query_string"].isascii():
            scope["query_string"] = scope["query_string"].decode(errors="replace").encode()
        logs.request_id.set(scope["request_id"])  # a pool's thread has a context of its own
        body.seek(0)
        request = bodies.Request(scope, bodies.Borrowed(body))  # type: ignore[arg-type]
        request.META["CONTENT_LENGTH"] = str(size)  # also for a chunked body, so that Django's limit sees it
        request.refusal = scope.get("refusal", request.refusal)
        is_page = not is_api_path(request.path_info)
        if is_page and size > settings.INBOX_MAX_UPLOAD_BYTES:
            page = render_to_string("413.html", {"limit": settings.INBOX_MAX_UPLOAD_BYTES})
            response: Any = HttpResponse(page, status=413)
        else:
            response = _plainly(request.refusal) if is_page and request.refusal else self._django.get_response(request)
        if self._observers:
            scope["route"] = logs.route_of(request)
        content: bytes | IO[bytes] | None = None
        if response.streaming:  # produced here, since a database cursor cannot leave its thread
            try:
                content, length = _spool(response)
            except OSError as error:
                response = _plainly(bodies.no_room(error))
        if content is None:
            length = len(content := response.content)
        has_body = response.status_code not in (204, 304) and request.method != "HEAD"
        is_sized = has_body and "stream" not in vars(response)
        if size > IN_MEMORY_BYTES and not connection.in_atomic_block:
            connection.close()  # or its prepared statements and buffers keep their copies of what was stored
        logs.request_id.set("")
        return response, self._headers(response, length if is_sized else None), content

    def _headers(self, response: HttpResponseBase, length: int | None) -> Headers:
        named = {name.lower().encode(): value.encode("latin-1") for name, value in response.items()}
        named[b"x-content-type-options"] = b"nosniff"
        if length is not None:
            named[b"content-length"] = b"%d" % length
        headers = list(named.items())
        for cookie in response.cookies.values():
            cookie["path"] = f"{self._proxy.prefix}/"  # here, since Django has no such setting for messages
            headers.append((b"set-cookie", cookie.OutputString().encode()))
        return headers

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


def _is_quick(method: str, path: str, body: IO[bytes], size: int) -> bool:
    lists_runs = method != "POST" and path in ("/runs", "/v1/runs")  # a filter that few runs meet reads them all
    slow = lists_runs or path.startswith(SLOW_PATHS) or path.endswith(SLOW_ENDINGS)
    if slow or size >= LARGE_BODY_BYTES or not is_api_path(path):
        return False
    body.seek(0)
    return size < MANY_VALUES or body.read().count(b",") < MANY_VALUES


def _plainly(refusal: Refusal) -> HttpResponse:
    return HttpResponse(refusal.message, content_type="text/plain", status=_PAGE_STATUS[refusal.code])


def _spool(response: Any) -> tuple[IO[bytes], int]:
    with closing(response), ExitStack() as on_failure:
        content = on_failure.enter_context(SpooledTemporaryFile(IN_MEMORY_BYTES))
        for chunk in response:
            content.write(chunk)
        length = content.tell()
        content.seek(0)
        on_failure.pop_all()
    return content, length


def _log(method: str, route: str, status: int, seconds: float) -> None:
    fields = {"method": method, "route": route, "status": status, "ms": round(seconds * 1000, 1)}
    request_log.info("%(method)s %(route)s %(status)s %(ms)s ms", fields, extra={"fields": fields})
