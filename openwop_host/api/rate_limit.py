"""Limits each key's requests. Each process counts for itself: a shared count would make every read a write."""

import math
import time

from django.conf import settings

from openwop_host.engine.errors import Refusal

WINDOW_SECONDS = 60
_windows: dict[int | None, tuple[float, int]] = {}  # for each key: when its window ends, and its requests so far


class RateLimited(Refusal):
    def __init__(self, seconds: float) -> None:
        super().__init__("rate_limited", f"This key may make {settings.INBOX_REQUESTS_PER_MINUTE} requests a minute.")
        self.retry_after = math.ceil(seconds)


def count(key_id: int | None) -> None:
    now = time.monotonic()
    ends, made = _windows.get(key_id, (0, 0))
    if now >= ends:
        ends, made = now + WINDOW_SECONDS, 0
    if made >= settings.INBOX_REQUESTS_PER_MINUTE:
        raise RateLimited(ends - now)
    _windows[key_id] = ends, made + 1
