"""The audit log's one writer."""

from collections.abc import Iterable
from typing import Any

import msgspec
from django.db import connection

from identity import sql

_INSERT = "INSERT INTO identity_auditentry (at, actor_id, action, target, details) VALUES (%s, %s, %s, %s, %s)"


def record(actor_id: int | None, action: str, target: str, **details: Any) -> None:
    """Log a change. No actor means a command run on the server."""
    sql.execute(_INSERT, _entry(actor_id, action, target, details))


def record_many(actor_id: int | None, action: str, changes: Iterable[tuple[str, dict[str, Any]]]) -> None:
    """Log one action on many targets, each with its details."""
    sql.execute_many(_INSERT, [_entry(actor_id, action, target, details) for target, details in changes])


def _entry(actor_id: int | None, action: str, target: str, details: dict[str, Any]) -> list[Any]:
    if not connection.in_atomic_block:
        raise RuntimeError("An audit entry must commit together with the change that it describes.")
    return [sql.now(), actor_id, action, target, msgspec.json.encode(details).decode()]
