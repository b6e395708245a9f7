"""Log lines, plain or JSON, with the id of their request and without secrets."""

import json
import logging
import os
import re
from contextvars import ContextVar
from datetime import UTC, datetime
from functools import cache

from django.conf import settings
from django.http import HttpRequest

request_id: ContextVar[str] = ContextVar("request_id", default="")

# What follows each of these: an interrupt's token, a query, a URL's user and password, and a key.
_PRIVATE = re.compile(
    r"(?<=/interrupts/)[^\s'\"<(]+|(?<=\S\?)[^\s'\"=]+=[^\s'\"]*|(?<=://)[^\s/]+(?=@)|(?<=Bearer )\S+"
)
_NAMED_GROUP = re.compile(r"\(\?P<(\w+)>(?:[^()]|\([^()]*\))*\)")
_SHORTEST_SECRET = 6  # a shorter one would match ordinary text


def route_of(request: HttpRequest) -> str:
    """The pattern that matched, which unlike the path holds no token and has few values."""
    return _readable(request.resolver_match.route) if request.resolver_match else "other"


@cache
def _readable(route: str) -> str:
    return "/" + _NAMED_GROUP.sub(r"<\1>", route).lstrip("^").rstrip("$").removesuffix(r"\Z")


class Formatter(logging.Formatter):
    def __init__(self) -> None:
        super().__init__()
        secrets = [value.strip() for name, value in os.environ.items() if name.startswith("INBOX_SECRET_")]
        secrets += [settings.SECRET_KEY, *settings.SECRET_KEY_FALLBACKS, settings.INBOX_METRICS_TOKEN]
        secrets += [settings.EMAIL_HOST_PASSWORD, settings.DATABASES["default"].get("PASSWORD")]  # type: ignore[list-item]
        self._secrets = sorted((s for s in secrets if s and len(s) >= _SHORTEST_SECRET), key=len, reverse=True)

    def format(self, record: logging.LogRecord) -> str:
        message = record.getMessage()
        request = getattr(record, "request", None)
        if isinstance(request, HttpRequest):  # Django's own lines end with the path
            message = message.replace(request.path, route_of(request))
        trace = self._scrub(self.formatException(record.exc_info)) if record.exc_info else ""
        message, current = self._scrub(message), request_id.get()
        if settings.INBOX_LOG_FORMAT == "plain":
            line = f"{self.formatTime(record)} {record.levelname} {record.name} [{current or '-'}] {message}"
            return f"{line}\n{trace}".rstrip()
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        fields = {"time": time, "level": record.levelname, "logger": record.name, "requestId": current or None}
        fields |= {"message": message, **getattr(record, "fields", {})}
        return json.dumps(fields | {"exception": trace} if trace else fields)

    def _scrub(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, "[hidden]")
        return _PRIVATE.sub("[hidden]", text)
