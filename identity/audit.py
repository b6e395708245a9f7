"""The audit log's one writer."""

from typing import Any

import msgspec
from django.db import connection

from identity import sql


def record(actor_id: int | None, action: str, target: str, **details: Any) -> None:
    """Log a change. No actor means a command run on the server."""
    if not connection.in_atomic_block:
        raise RuntimeError("An audit entry must commit together with the change that it describes.")
    sql.execute(
        "INSERT INTO identity_auditentry (at, actor_id, action, target, details) VALUES (%s, %s, %s, %s, %s)",
        [sql.now(), actor_id, action, target, msgspec.json.encode(details).decode()],
    )
