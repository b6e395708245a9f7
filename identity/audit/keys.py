"""The Ed25519 key that signs checkpoints, redactions and evidence packs, and nothing else.

It is kept in the database, so that all processes share it, and encrypted, so that the database alone cannot sign.
"""

import base64
from contextlib import suppress
from functools import lru_cache

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.db import connection

from identity import encryption
from identity.audit.models import SigningKey

WRONG_SECRET = (
    "SECRET_KEY is not the one that this database was set up with. Give every process the same one (unset, it is "
    "the file secret-key in the first data folder). To change it, list the old one in SECRET_KEY_FALLBACKS until "
    "rotate_secrets has run. If it is lost, run: openwop-inbox replace_signing_key"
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
    return _unseal(row)


def _unseal(row: SigningKey) -> Ed25519PrivateKey:
    for secret in encryption.secret_keys():
        if key := _open(row.sealed, secret):
            return key
    raise ImproperlyConfigured(WRONG_SECRET)


def check_secret() -> None:
    """Refuses a SECRET_KEY that is not the database's. It only reads, and takes a database of any version."""
    if SigningKey._meta.db_table in connection.introspection.table_names() and (row := SigningKey.objects.first()):
        _unseal(row)


def reseal() -> None:
    """Under the present SECRET_KEY. Until then, a process that has lost the earlier one refuses to start."""
    SigningKey.objects.update(sealed=_seal(private_key()))


def public_key_text() -> str:
    public = private_key().public_key()
    der = public.public_bytes(serialization.Encoding.DER, serialization.PublicFormat.SubjectPublicKeyInfo)
    return base64.b64encode(der).decode()
