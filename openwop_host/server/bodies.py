"""Takes in a request's body, which for someone with no key and no sign-in must stay small."""

import codecs
import io
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from importlib import import_module
from tempfile import SpooledTemporaryFile
from typing import IO, Any

from django.conf import settings
from django.contrib.auth import SESSION_KEY
from django.core.handlers.asgi import ASGIRequest
from django.db import InterfaceError, OperationalError
from django.http import parse_cookie
from django.utils.http import parse_header_parameters

from identity import callers
from identity.scim import connections
from openwop_host.approvals import tokens
from openwop_host.engine.errors import Refusal, invalid

Message = dict[str, Any]
Receive = Callable[[], Awaitable[Message]]

logger = logging.getLogger(__name__)

IN_MEMORY_BYTES = 1024 * 1024  # more than this of an upload or a download waits in a temporary file
UNASKED_BYTES = 64 * 1024  # past this, we look at who is sending
STRANGER_BYTES = IN_MEMORY_BYTES  # a SAML response can be large, and its sender is not signed in yet
STRANGERS_AT_ONCE = 32
_CHARSETS = ("utf-8", "ascii", "iso8859", "cp125")  # Python also knows rot13, zlib and the like


class Reader:
    def __init__(self, on_thread: Callable[[Callable[[], Any]], Awaitable[Any]]) -> None:
        self._on_thread = on_thread
        self._strangers = 0

    async def read(self, scope: Message, receive: Receive) -> IO[bytes] | None:
        """None if the client left. Reading stops once past the largest size that any view takes."""
        message = await receive()
        if message["type"] == "http.request" and not message.get("more_body"):
            return io.BytesIO(message.get("body", b""))
        body, known, whole = SpooledTemporaryFile(IN_MEMORY_BYTES), None, False  # noqa: SIM115
        try:
            while message["type"] == "http.request":
                piece, more = message.get("body", b""), message.get("more_body")
                size = body.tell() + len(piece)
                if known is None and more and size > UNASKED_BYTES:
                    known = await self._on_thread(lambda: _is_known(scope))
                    self._strangers += not known
                    if not known and self._strangers > STRANGERS_AT_ONCE:
                        raise Refusal("service_unavailable", "The server is busy. Try again.")
                if known is False and size > STRANGER_BYTES:
                    raise Refusal("unauthenticated", "Sign in, or send a key, before sending this much.")
                body.write(piece)
                if not more or size > settings.INBOX_MAX_UPLOAD_BYTES:
                    body.flush()
                    whole = True
                    return body
                message = await receive()
            return None
        except OSError as error:
            raise no_room(error) from None
        except (OperationalError, InterfaceError):
            raise Refusal("service_unavailable", "The database is unavailable. Try again.") from None
        finally:
            self._strangers -= known is False
            if not whole:
                with suppress(OSError):  # closing tries again to write what did not fit
                    body.close()


def no_room(error: OSError) -> Refusal:
    logger.error("Could not write a temporary file: %s", error.strerror)
    return Refusal("service_unavailable", "The server has no room on its disk for this request. Try again.")


def _is_known(scope: Message) -> bool:
    """Only whether to go on reading. The view still decides who may do what."""
    headers = {name: value.decode("latin-1") for name, value in scope["headers"]}
    path = scope["path"].removeprefix("/v1")
    secret = headers.get(b"authorization", "").partition(" ")[2].strip()
    with suppress(callers.KeyRefused, Refusal):
        if path.startswith("/interrupts/"):
            return bool(tokens.gate_of(path.removeprefix("/interrupts/")))
        if path.startswith(f"{settings.INBOX_PATH_PREFIX}/scim/"):
            return bool(connections.authenticate(secret))
        if secret:
            return bool(callers.from_key(secret))
    cookie = parse_cookie(headers.get(b"cookie", "")).get(settings.SESSION_COOKIE_NAME)
    return bool(cookie) and SESSION_KEY in import_module(settings.SESSION_ENGINE).SessionStore(cookie)


class Request(ASGIRequest):
    refusal: Refusal | None = None  # why it cannot be served. An API view says so, once it has checked the key.

    def _set_content_type_params(self, meta: dict[str, Any]) -> None:
        """Django's own fails on a bad header, and takes any of Python's codecs for a charset."""
        try:
            self.content_type, self.content_params = parse_header_parameters(meta.get("CONTENT_TYPE", ""))
        except (ValueError, TypeError, LookupError):
            self.content_type, self.content_params, meta["CONTENT_TYPE"] = "", {}, ""
            self.refusal = invalid("Content-Type", "has a parameter that is malformed")
        if charset := self.content_params.get("charset"):
            with suppress(LookupError, ValueError):
                self._take_charset(codecs.lookup(charset).name)

    def _take_charset(self, name: str) -> None:
        """JSON is UTF-8 whatever its header says."""
        if self.content_type == "multipart/form-data" and name.startswith(_CHARSETS):
            self._encoding = name
        elif self.content_type == "application/x-www-form-urlencoded" and name != "utf-8":
            self.refusal = invalid("Content-Type", "must have the charset utf-8 for a form")


class Borrowed:
    """A body that Django cannot close, because a view may be called again with it."""

    def __init__(self, file: IO[bytes]) -> None:
        self.read, self.readline, self.seek, self.seekable = file.read, file.readline, file.seek, file.seekable

    def close(self) -> None:
        pass
