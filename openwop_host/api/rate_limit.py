"""Limits each key's requests. Each process counts for itself: a shared count would make every read a write."""

import time
from typing import Any

from django.conf import settings
from rest_framework.throttling import BaseThrottle

WINDOW_SECONDS = 60
_windows: dict[int, tuple[float, int]] = {}  # for each key: when its window ends, and its requests so far


class KeyThrottle(BaseThrottle):
    def allow_request(self, request: Any, view: Any) -> bool:
        if not (caller := view.caller):
            return True
        now = time.monotonic()
        ends, made = _windows.get(caller.key_id, (0, 0))
        if now >= ends:
            ends, made = now + WINDOW_SECONDS, 0
        _windows[caller.key_id], self._wait = (ends, made + 1), ends - now
        return made < settings.INBOX_REQUESTS_PER_MINUTE

    def wait(self) -> float:
        return self._wait
