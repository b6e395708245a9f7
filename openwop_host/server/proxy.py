"""Makes a request look the same to Django whichever way a proxy passed it on."""

import ipaddress
import re
from contextlib import suppress
from random import randbytes
from typing import Any

from django.conf import settings

from openwop_host.server.middleware import is_api_path

_SANE_ID = re.compile(rb"[A-Za-z0-9._:=-]{8,128}")


def request_id_of(scope: dict[str, Any]) -> bytes:
    for name, value in scope["headers"]:
        if name == b"x-request-id" and _SANE_ID.fullmatch(value):
            return value
    return randbytes(12).hex().encode()  # no secret, so it need not cost a system call


class Proxy:
    def __init__(self) -> None:
        self.prefix: str = settings.INBOX_PATH_PREFIX
        self._scheme = settings.INBOX_BASE_URL.partition(":")[0]
        self._proxies: int = settings.INBOX_TRUSTED_PROXIES

    def restore(self, scope: dict[str, Any]) -> None:
        """Pages are routed with the prefix, so that `reverse` is right in any thread. The API is routed without."""
        scope["scheme"] = self._scheme
        if self.prefix:
            path = scope["path"]
            if f"{path}/".startswith(f"{self.prefix}/"):
                path = path.removeprefix(self.prefix) or "/"
            scope["path"] = path if is_api_path(path) else self.prefix + path
        if self._proxies and not is_api_path(scope["path"]):  # the API has no use for the address
            hops = b",".join(value for name, value in scope["headers"] if name == b"x-forwarded-for").split(b",")
            with suppress(IndexError, ValueError):  # it did not come through the proxies, so the connection counts
                scope["client"] = (str(ipaddress.ip_address(hops[-self._proxies].decode().strip())), 0)
