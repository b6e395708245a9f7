"""Encrypts what the database must hold and give back, so that a copy of it is of no use without SECRET_KEY.

A secret that is only ever compared is stored as a hash instead. `rotate_secrets` finds every `EncryptedField` by
itself. A column that holds the result of `encrypt` in any other way must be listed in `openwop_host.ops.rotation`.
"""

import base64
import hmac
import re
from functools import lru_cache
from typing import Any

from cryptography.fernet import Fernet, InvalidToken, MultiFernet
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.db import models
from django.utils.crypto import salted_hmac

PREFIX = "fernet:"
SEALED = '{"sealed":"'
CIPHERTEXT = re.compile(rf"{PREFIX}gAAAA[A-Za-z0-9_-]{{90,}}=*")  # it needs no escaping, so it is found inside JSON too


class Unreadable(ImproperlyConfigured):
    pass


def secret_keys() -> tuple[str, ...]:
    return (settings.SECRET_KEY, *settings.SECRET_KEY_FALLBACKS)


@lru_cache(maxsize=8)
def cipher(secrets: tuple[str, ...]) -> MultiFernet:
    # Settings refuse a short SECRET_KEY, so a slow derivation would add nothing.
    keys = (salted_hmac("identity.encryption", "", secret, algorithm="sha256").digest() for secret in secrets)
    return MultiFernet([Fernet(base64.urlsafe_b64encode(key)) for key in keys])


def encrypt(text: str) -> str:
    return PREFIX + cipher(secret_keys()).encrypt(text.encode()).decode()


def decrypt(stored: str) -> str:
    try:
        return cipher(secret_keys()).decrypt(stored.removeprefix(PREFIX).encode()).decode()
    except InvalidToken:
        raise Unreadable("A stored secret opens with neither SECRET_KEY nor SECRET_KEY_FALLBACKS.") from None


def encrypt_beside(real: str, shown: str) -> str:
    """For two JSON objects: `shown`, which anyone can still read as it is, with `real` encrypted in one more member."""
    return f'{SEALED}{encrypt(real)}",{shown[1:]}'


def reveal(stored: str) -> str:
    """JSON that was stored as it is, by `encrypt` or by `encrypt_beside`."""
    if not stored.startswith((PREFIX, SEALED)):
        return stored
    if stored.startswith(PREFIX):
        return decrypt(stored)
    real, _, shown = stored.removeprefix(SEALED).partition('",')
    return decrypt(real) if real else "{" + shown  # see `rotation.forget`


def keyed_digest(text: str, secret: str | None = None) -> str:
    """For text with a guessable secret in it, which a plain hash would let anyone try out."""
    return hmac.digest((secret or settings.SECRET_KEY).encode(), f"digest:{text}".encode(), "sha256").hex()


class EncryptedField(models.TextField):
    """Text that is stored encrypted. Empty text stays empty, and is the only value that a query can match."""

    def from_db_value(self, value: str | None, expression: Any, connection: Any) -> str | None:
        return value and decrypt(value)

    def get_prep_value(self, value: Any) -> str | None:
        text = super().get_prep_value(value)
        return text and encrypt(text)
