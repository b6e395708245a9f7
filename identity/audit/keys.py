"""The Ed25519 key that signs checkpoints, and nothing else.

It is kept in the database, so that all processes share it, and encrypted, so that the database alone cannot sign.
"""

import base64
from contextlib import suppress
from functools import lru_cache

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured

from identity.audit.models import SigningKey

WRONG_SECRET = (
    "SECRET_KEY is not the one that this database was set up with. Give every process the same one (unset, it is "
    "the file secret-key in the first data folder). To change it, list the old one in SECRET_KEY_FALLBACKS. If it is "
    "lost, run: openwop-inbox replace_signing_key"
)


def _seal(key: Ed25519PrivateKey) -> str:
    encryption = serialization.BestAvailableEncryption(settings.SECRET_KEY.encode())
    return key.private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, encryption).decode()


@lru_cache(maxsize=4)
def _open(sealed: str, secret: str) -> Ed25519PrivateKey | None:
    with suppress(ValueError):
        key = serialization.load_pem_private_key(sealed.encode(), secret.encode())
        return key if isinstance(key, Ed25519PrivateKey) else None
    return None


def private_key() -> Ed25519PrivateKey:
    row = SigningKey.objects.first()
    if not row:  # of two first callers, one key wins
        row, _ = SigningKey.objects.get_or_create(id=1, defaults={"sealed": _seal(Ed25519PrivateKey.generate())})
    if key := _open(row.sealed, settings.SECRET_KEY):
        return key
    for earlier in settings.SECRET_KEY_FALLBACKS:
        if key := _open(row.sealed, earlier):
            SigningKey.objects.update(sealed=_seal(key))
            return key
    raise ImproperlyConfigured(WRONG_SECRET)


def public_key_text() -> str:
    public = private_key().public_key()
    der = public.public_bytes(serialization.Encoding.DER, serialization.PublicFormat.SubjectPublicKeyInfo)
    return base64.b64encode(der).decode()
