"""How and when the person behind a sign-in last showed that it is them."""

import time
from typing import Literal, get_args

from django.contrib.sessions.backends.base import SessionBase

How = Literal["passkey", "code", "password", "sso"]
WAYS: tuple[How, ...] = get_args(How)
FRESH_SECONDS = 300
_KEY = "confirmed"


def note(session: SessionBase, how: How, at: float) -> None:
    session[_KEY] = [how, min(at, time.time())]


def fresh(session: SessionBase) -> How | None:
    how, at = session.get(_KEY, (None, 0))
    return how if time.time() - at <= FRESH_SECONDS else None
