"""`ow2` tokens. One proves possession and not identity, so it never decides what a person must."""

import base64
import hmac
from typing import NamedTuple

from django.conf import settings
from django.utils.crypto import salted_hmac

from openwop_host.engine.errors import Refusal
from openwop_host.engine.values import encode, loads
from openwop_host.jobs.outbox import now_ms
from openwop_host.runs import rows
from openwop_host.runs.rows import GateRow

PROGRAM_KINDS = ("external-event", "custom")
DEFAULT_LIFE_MS = 30 * 60_000
LONGEST_LIFE_MS = 30 * 86_400_000


class Token(NamedTuple):
    text: str
    intent: str
    expires_at: int


def _text(raw: bytes) -> str:
    return base64.urlsafe_b64encode(raw).rstrip(b"=").decode()


def _mac(secret: str, message: str) -> str:
    return _text(salted_hmac("ow2", message, secret, algorithm="sha256").digest())


def _key_id(secret: str) -> str:
    return _mac(secret, "kid")[:8]


def mint(gate: GateRow, life_ms: int = DEFAULT_LIFE_MS) -> Token:
    intent = "resolve" if gate.kind in PROGRAM_KINDS else "inspect"
    expires_at = min(filter(None, [now_ms() + life_ms, gate.deadline]))
    claims = _text(encode({"interruptId": gate.id, "intent": intent, "expiresAt": expires_at}))
    signed = f"ow2.hs256.{_key_id(settings.SECRET_KEY)}.{claims}"
    return Token(f"{signed}.{_mac(settings.SECRET_KEY, signed)}", intent, expires_at)


def gate_of(token: str) -> GateRow:
    """The gate that a valid token names. It may have closed since."""
    signed, _, mac = token.rpartition(".")
    head, _, claims = signed.rpartition(".")
    # To rotate, set a new SECRET_KEY and keep the old one in SECRET_KEY_FALLBACKS until its tokens have expired.
    secrets = {f"ow2.hs256.{_key_id(key)}": key for key in [settings.SECRET_KEY, *settings.SECRET_KEY_FALLBACKS]}
    if head not in secrets or not hmac.compare_digest(mac.encode(), _mac(secrets[head], signed).encode()):
        raise Refusal("interrupt_token_invalid", "This token was not issued by this server.")
    said = loads(base64.urlsafe_b64decode(claims + "=="))
    if said["expiresAt"] <= now_ms():
        raise Refusal("interrupt_expired", "This token has expired.")
    gate = rows.get_gate(said["interruptId"])
    if not gate:
        raise Refusal("interrupt_token_invalid", "This token names no interrupt.")
    return gate
