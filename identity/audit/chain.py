"""How entries are hashed, as the protocol lays down."""

import hashlib
import os
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

import msgspec
from django.conf import settings

ENTRY_COLUMNS = ("id", "at", "actor__subject_id", "action", "target", "details")
# With only text, small integers and null as values, this is RFC 8785's canonical form.
_canonical = msgspec.json.Encoder(order="sorted").encode


def document(sequence: int | None, prev_hash: str, entry: Sequence[Any]) -> dict[str, Any]:
    """`entry` has the `ENTRY_COLUMNS`. Its details stay JSON text, so that no number is spelt anew."""
    at: datetime
    entry_id, at, actor, action, target, details = entry
    members = {"id": entry_id, "at": at.isoformat(timespec="microseconds"), "actor": actor, "action": action}
    return {"seq": sequence, **members, "target": target, "details": details, "prevHash": prev_hash or None}


def entry_hash(sequence: int, prev_hash: str, entry: Sequence[Any]) -> str:
    return hashlib.sha256(_canonical(document(sequence, prev_hash, entry))).hexdigest()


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
