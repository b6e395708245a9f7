"""Django's sessions, with an end that no activity moves."""

import time
from typing import Any

from django.contrib.sessions.backends import db

from identity import authority

ENDS_AT = "sign_in_ends_at"


class SessionStore(db.SessionStore):
    def load(self) -> dict[str, Any]:
        data = super().load()
        return {} if ENDS_AT in data and data[ENDS_AT] <= time.time() else data

    def delete(self, session_key: str | None = None) -> None:
        with authority.change():  # signing out ends the right to vote
            super().delete(session_key)
