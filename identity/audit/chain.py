"""How entries are hashed, as the protocol lays down."""

import hashlib
import os
import secrets
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

import msgspec
from django.conf import settings

ENTRY_COLUMNS = ("id", "at", "actor__subject_id", "action", "target", "details")
# With only text, small integers and null as values, this is RFC 8785's canonical form.
canonical = msgspec.json.Encoder(order="sorted").encode


def digest(value: dict[str, Any]) -> str:
    return hashlib.sha256(canonical(value)).hexdigest()


def new_salt() -> str:
    return secrets.token_urlsafe(16)


def plain_document(sequence: int | None, prev_hash: str | None, entry: Sequence[Any]) -> dict[str, Any]:
    """What 0.1.0 signed. `entry` has the `ENTRY_COLUMNS`. Details stay JSON text, so that no number is spelt anew."""
    at: datetime
    entry_id, at, actor, action, target, details = entry
    members = {"id": entry_id, "at": at.isoformat(timespec="microseconds"), "actor": actor, "action": action}
    return {"seq": sequence, **members, "target": target, "details": details, "prevHash": prev_hash or None}


def body(salt: str, entry: Sequence[Any]) -> dict[str, Any]:
    """The part that can hold names and content."""
    return {"salt": salt, "target": entry[4], "details": entry[5]}


def document(sequence: int, prev_hash: str, entry: Sequence[Any], target: str, salt: str) -> dict[str, Any]:
    """What is signed: ids and digests alone, so that it can stay when the body goes. `target` names a person by id."""
    signed = {"target": target, "details": _ids_in(entry[5]), "bodyDigest": digest(body(salt, entry))}
    return plain_document(sequence, prev_hash, entry) | signed


def statement(
    sequence: int, prev_hash: str, entry: Sequence[Any], target: str, salt: str, *, replaces: str, cause: int
) -> dict[str, Any]:
    """What is signed for a redaction: the entry as it is now, the hash that it stands in for, and its cause."""
    return document(sequence, prev_hash, entry, target, salt) | {"replaces": replaces, "cause": cause}


class _Person(msgspec.Struct, rename="camel"):
    subject_id: str


class _Vote(msgspec.Struct, omit_defaults=True, rename="camel"):
    """Signed entries depend on these members. To change them is to make a new format."""

    voter: _Person
    action: str
    version: int
    content_digest: str
    on_behalf_of: _Person | None = None
    override: bool = False


class _Ids(msgspec.Struct, omit_defaults=True):
    vote: _Vote | None = None


def _ids_in(details: str) -> str:
    try:
        return canonical(msgspec.json.decode(details, type=_Ids)).decode()
    except msgspec.DecodeError:  # it was tampered with, which must not stop the sealer or the check
        return "{}"


def merkle_root(hashes: Sequence[str]) -> str:
    level = list(hashes)
    while len(level) > 1:
        pairs = zip(level[::2], level[1::2], strict=False)
        unpaired = level[-1:] if len(level) % 2 else []
        level = [hashlib.sha256((left + right).encode()).hexdigest() for left, right in pairs] + unpaired
    return level[0] if level else ""


def _anchor_path() -> Path:
    return settings.INBOX_DATA_DIR / "audit-anchor"


def anchor() -> tuple[int, str] | None:
    """The sequence and root of the latest checkpoint that this data folder has seen.

    A chain cannot show that its own end was cut off. This copy outside the database can.
    """
    if not _anchor_path().exists():
        return None
    sequence, root = _anchor_path().read_text().split()
    return int(sequence), root


def set_anchor(sequence: int, root: str) -> None:
    draft = _anchor_path().with_suffix(f".{sequence}")
    with draft.open("w") as file:
        file.write(f"{sequence} {root}\n")
        file.flush()
        os.fsync(file.fileno())
    draft.replace(_anchor_path())
