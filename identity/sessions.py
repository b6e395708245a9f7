"""Django's sessions, with an end that no activity moves, and rows that are of no use to whoever copies them."""

import hashlib
import time
from typing import Any

from django.contrib.sessions.backends import db
from django.utils import timezone

from identity import authority, encryption

ENDS_AT = "sign_in_ends_at"


def stored_key(session_key: str) -> str:
    """What a row has in place of the cookie's value, cut to the width of Django's column."""
    return hashlib.sha256(session_key.encode()).hexdigest()[:40]


class SessionStore(db.SessionStore):
    def load(self) -> dict[str, Any]:
        data = super().load()
        return {} if ENDS_AT in data and data[ENDS_AT] <= time.time() else data

    def _get_session_from_db(self) -> Any:
        key = stored_key(self.session_key or "")
        try:
            return self.model.objects.get(session_key=key, expire_date__gt=timezone.now())
        except self.model.DoesNotExist:
            self._session_key = None
            return None

    def exists(self, session_key: str) -> bool:
        return super().exists(stored_key(session_key))

    def create_model_instance(self, data: dict[str, Any]) -> Any:
        row = super().create_model_instance(data)
        row.session_key = stored_key(row.session_key)
        return row

    def delete(self, session_key: str | None = None) -> None:
        if key := session_key or self.session_key:
            with authority.change():  # signing out ends the right to vote
                super().delete(stored_key(key))

    def encode(self, session_dict: dict[str, Any]) -> str:
        return encryption.encrypt(super().encode(session_dict))  # it holds an authenticator's seed during set-up

    def decode(self, session_data: Any) -> dict[str, Any]:
        try:
            return super().decode(encryption.decrypt(session_data))
        except encryption.Unreadable:  # its SECRET_KEY is gone, which signs it out
            return {}
