"""Each entry with what proves it, as the export gives it. docs/audit.md has the format."""

import base64
from collections.abc import Collection, Sequence
from typing import Any

import msgspec
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from identity.audit import chain
from identity.models import AuditEntry

Proof = dict[str, Any]


def of(entry_ids: Collection[int]) -> dict[int, Proof]:
    """By entry id, in that order. An entry that is not sealed yet has no `seq` and an empty `hash`."""
    # One statement, so that a redaction is seen whole or not at all.
    rows = AuditEntry.objects.filter(id__in=entry_ids).order_by("id").values_list(*_COLUMNS)
    size = len(chain.ENTRY_COLUMNS)
    return {row[0]: _proof(row[:size], *row[size:]) for row in rows}


_LINK = ("sequence", "prev_hash", "hash", "target", "salt")
_REDACTION = ("original", "cause_id", "signature")
_COLUMNS = (*chain.ENTRY_COLUMNS, *(f"link__{name}" for name in _LINK), *(f"redaction__{name}" for name in _REDACTION))


def _proof(entry: Sequence[Any], *columns: Any) -> Proof:
    sequence, prev_hash, hash_, target, salt, original, cause, signature = columns
    if not salt:
        return {"entry": chain.plain_document(sequence, prev_hash, entry), "hash": hash_ or ""}
    proof: Proof = {"hash": hash_, "body": chain.body(salt, entry)}
    if cause is None:
        return {"entry": chain.document(sequence, prev_hash, entry, target, salt), **proof}
    statement = chain.statement(sequence, prev_hash, entry, target, salt, replaces=hash_, cause=cause)
    signed = msgspec.json.decode(original) if original else None
    return {"entry": signed, **proof, "redaction": {"statement": statement, "signature": signature}}


def header(proof: Proof) -> dict[str, Any]:
    """Its `seq`, `id`, `at`, `actor` and `action`, with the `target` and `details` that can be read today."""
    return (proof["redaction"]["statement"] if "redaction" in proof else proof["entry"]) | proof.get("body", {})


def holds(proof: Proof, public_key: Ed25519PublicKey) -> bool:
    """Whether it is what its hash stands for, or a replacement that this key has signed."""
    if proof["entry"] is not None and chain.digest(proof["entry"]) != proof["hash"]:
        return False
    if redaction := proof.get("redaction"):
        try:
            public_key.verify(base64.b64decode(redaction["signature"]), chain.canonical(redaction["statement"]))
        except (InvalidSignature, ValueError):
            return False
    return True
