"""Django's sessions, with an end that no activity moves."""

import time
from typing import Any

from django.contrib.sessions.backends import db

ENDS_AT = "sign_in_ends_at"


class SessionStore(db.SessionStore):
    def load(self) -> dict[str, Any]:
        data = super().load()
        return {} if ENDS_AT in data and data[ENDS_AT] <= time.time() else data
