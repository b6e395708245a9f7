"""The ASGI application: it hands each request to Django on a small, lasting pool of threads.

Django's own ASGI handler gives every request a new thread and so a new database connection, which is several
times slower and would tie up both for as long as a long poll waits.
"""

import asyncio
import io
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from django.conf import settings
from django.core.handlers.asgi import ASGIRequest
from django.core.handlers.base import BaseHandler
from django.db import connection
from django.http import HttpResponseBase

from openwop_host.api.middleware import is_api_path
from openwop_host.api.pool import Pool
from openwop_host.api.waiting import Hold, Watcher

Message = dict[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]

API_THREADS = 4
PAGE_THREADS = 4
LARGE_BODY_BYTES = 64 * 1024


class Bridge:
    def __init__(self) -> None:
        """Call on the event loop."""
        self._django = BaseHandler()
        self._django.load_middleware()
        self._loop = asyncio.get_running_loop()
        # SQLite has one writer, and more threads would only fight over the interpreter. Work that can be slow,
        # such as checking a password or a large batch, has a pool of its own and does not hold up the API.
        self._api = Pool("api", 1, share_commits=True) if connection.vendor == "sqlite" else Pool("api", API_THREADS)
        self._pages = Pool("page", PAGE_THREADS)
        self.watcher = Watcher(self._api.run)

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        body = await _read_body(receive)
        if body is None:
            return
        pool = self._api if is_api_path(scope["path"]) and len(body) < LARGE_BODY_BYTES else self._pages
        began = self._loop.time()
        while True:
            response, content = await pool.run(partial(self._respond, scope, body), writes=scope["method"] != "GET")
            held: Hold | None = getattr(response, "hold", None)
            if not held or not await self._wait(held, began + held.seconds - self._loop.time(), receive):
                break
        headers = [(name.lower().encode(), value.encode("latin-1")) for name, value in response.items()]
        headers += [(b"set-cookie", cookie.OutputString().encode()) for cookie in response.cookies.values()]
        await send({"type": "http.response.start", "status": response.status_code, "headers": headers})
        await send({"type": "http.response.body", "body": content})

    def _respond(self, scope: Message, body: bytes) -> tuple[HttpResponseBase, bytes]:
        try:
            scope["query_string"].decode()
        except UnicodeDecodeError:
            scope = scope | {"query_string": scope["query_string"].decode(errors="replace").encode()}
        request = ASGIRequest(scope, io.BytesIO(body))
        request.META["CONTENT_LENGTH"] = str(len(body))  # also for a chunked body, so that Django's limit sees it
        response = self._django.get_response(request)
        content = b"".join(response)
        if response.status_code != 304 and request.method != "HEAD":
            response["Content-Length"] = len(content)
        if response.streaming:
            response.close()
        return response, content

    async def _wait(self, held: Hold, seconds: float, receive: Receive) -> bool:
        """True if the run changed while the client was still waiting."""
        if seconds <= 0:
            return False
        changed, gone = asyncio.ensure_future(self.watcher.changed(held)), asyncio.ensure_future(receive())
        await asyncio.wait([changed, gone], timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
        woken = changed.done() and changed.result()
        changed.cancel()
        gone.cancel()
        return woken


async def _read_body(receive: Receive) -> bytes | None:
    """None if the client left. Reading stops once past the limit, which Django then reports."""
    chunks, size = [], 0
    while True:
        message = await receive()
        if message["type"] == "http.disconnect":
            return None
        chunks.append(message.get("body", b""))
        size += len(chunks[-1])
        if not message.get("more_body") or size > settings.DATA_UPLOAD_MAX_MEMORY_SIZE:
            return b"".join(chunks)
