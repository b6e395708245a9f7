"""The keys that sign receipts, and nothing else."""

import hashlib
from collections.abc import Callable
from functools import lru_cache
from itertools import pairwise

import jwt
import rfc8785
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from django.conf import settings
from django.db import transaction
from jwt.utils import base64url_decode, base64url_encode

from identity import audit, sql
from openwop_host.engine import limits
from openwop_host.engine.errors import invalid
from openwop_host.engine.values import Json, encode, loads
from openwop_host.jobs.outbox import now_ms
from openwop_host.receipts.models import ReceiptKey

ALGORITHM = "EdDSA"


def _current() -> ReceiptKey:
    newest = ReceiptKey.objects.last()
    return newest if newest and newest.private else _make_after(newest)


def _make_after(newest: ReceiptKey | None) -> ReceiptKey:
    key = Ed25519PrivateKey.generate()
    parts = {"public": key.public_key().public_bytes_raw(), "private": key.private_bytes_raw()}
    made = {name: base64url_encode(part).decode() for name, part in parts.items()} | {"created_at": now_ms()}
    return ReceiptKey.objects.get_or_create(number=newest.number + 1 if newest else 1, defaults=made)[0]  # one wins


@transaction.atomic
def rotate(*, drop_earlier: bool) -> str:
    """Returns the new key's id."""
    key = _make_after(ReceiptKey.objects.defer("private").last())
    earlier = ReceiptKey.objects.filter(number__lt=key.number)
    earlier.update(private="")
    if drop_earlier:
        earlier.delete()
    key_id = _jwk(key)["kid"]
    audit.record(None, "receipt.key_rotated", "receipt-keys", kid=key_id, earlierDropped=drop_earlier)
    return key_id


def _jwk(key: ReceiptKey) -> Json:
    members = {"kty": "OKP", "crv": "Ed25519", "x": key.public}
    thumbprint = base64url_encode(hashlib.sha256(rfc8785.dumps(members)).digest()).decode()  # RFC 7638
    return members | {"kid": thumbprint, "alg": ALGORITHM, "use": "sig"}


def published() -> list[Json]:
    """Newest first. A retired key stays for as long as any receipt can last."""
    keys = list(ReceiptKey.objects.defer("private").order_by("-number")) or [_current()]
    since = now_ms() - limits.VALIDITY_MS
    return [_jwk(keys[0]), *(_jwk(key) for successor, key in pairwise(keys) if successor.created_at > since)]


def signer() -> Callable[[Json], str]:
    newest = sql.fetch("SELECT private FROM receipts_receiptkey ORDER BY number DESC LIMIT 1")
    return _signer(newest[0][0], settings.SECRET_KEY) if newest else _signer.__wrapped__("", "")


@lru_cache(maxsize=1)
def _signer(stored_key: str, secret_key: str) -> Callable[[Json], str]:
    """The arguments only say when it must be made again."""
    key = _current()
    private, header = Ed25519PrivateKey.from_private_bytes(base64url_decode(key.private)), {"kid": _jwk(key)["kid"]}
    return lambda claims: jwt.api_jws.encode(encode(claims), private, ALGORITHM, header)


def read(receipt: str) -> Json:
    """The claims of a receipt that we signed, whether or not they still hold."""
    try:
        key = jwt.PyJWKSet(published())[jwt.get_unverified_header(receipt)["kid"]]
        return loads(jwt.api_jws.decode(receipt, key.key, [ALGORITHM]))
    except (jwt.PyJWTError, KeyError):
        raise invalid("receipt", "does not bear this server's signature", reason="bad_signature") from None
