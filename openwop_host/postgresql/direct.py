"""For listening and for dumps, which need a session to themselves. A pooler in transaction mode gives none."""

from typing import Any

import psycopg
from django.conf import settings
from django.db import connection, connections


def params() -> dict[str, Any]:
    """For psycopg: those of DIRECT_DATABASE_URL, or else of DATABASE_URL."""
    direct = type(connections["default"])(connection.settings_dict | settings.INBOX_DIRECT_DATABASE)
    return {name: value for name, value in direct.get_connection_params().items() if name != "cursor_factory"}


def shares_sessions(params: dict[str, Any]) -> bool:
    """True if one connection is seen to change its server process, or two to have the same one."""

    def process(database: psycopg.Connection[Any]) -> int:
        return database.execute("SELECT pg_backend_pid()").fetchall()[0][0]

    params = params | {"autocommit": True}
    with psycopg.connect(**params) as first:
        if process(first) == first.info.backend_pid:  # a pooler makes that number up
            return False
        with psycopg.connect(**params) as second:
            ours, theirs = {process(first) for _ in range(3)}, {process(second) for _ in range(3)}
    return len(ours) > 1 or len(theirs) > 1 or ours == theirs
