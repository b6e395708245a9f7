"""The audit log's one writer."""

from collections.abc import Iterable
from typing import Any

import msgspec
from django.db import connection
from django.db.models import Model

from identity import sql

_INSERT = "INSERT INTO identity_auditentry (at, actor_id, action, target, details) VALUES (%s, %s, %s, %s, %s)"


def record(actor: Model | int | None, action: str, target: str, **details: Any) -> None:
    """Log a change by an account, given as its row or its id. No actor means a command run on the server."""
    record_many(actor, action, [(target, details)])


def record_many(actor: Model | int | None, action: str, changes: Iterable[tuple[str, dict[str, Any]]]) -> None:
    """Log one action on many targets, each with its details."""
    sql.execute_many(_INSERT, _rows(actor, action, changes))


def record_cause(actor: Model | int | None, action: str, target: str, **details: Any) -> int:
    """As `record`, and returns the entry's id, for the redactions that it explains."""
    return int(sql.fetch(f"{_INSERT} RETURNING id", _rows(actor, action, [(target, details)])[0])[0][0])


def _rows(actor: Model | int | None, action: str, changes: Iterable[tuple[str, dict[str, Any]]]) -> list[Any]:
    if not connection.in_atomic_block:
        raise RuntimeError("An audit entry must commit together with the change that it describes.")
    actor_id = actor.pk if isinstance(actor, Model) else actor
    now, encode = sql.now(), msgspec.json.encode
    return [(now, actor_id, action, target, encode(facts).decode()) for target, facts in changes]
