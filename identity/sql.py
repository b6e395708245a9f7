"""Parameterised SQL for the few statements that every request runs, where building an ORM query costs most.

Each statement must run unchanged on SQLite and on PostgreSQL, and hold no % but those of its parameters.
"""

from collections.abc import Sequence, Sized
from datetime import UTC, datetime, timedelta
from typing import Any

from django.db import connections


def fetch(statement: str, params: Sequence[Any] = ()) -> list[Any]:
    database = connections["default"]
    with database.wrap_database_errors:
        cursor, statement = _cursor(database, statement)
        cursor.execute(statement, params)
        return cursor.fetchall()


def execute(statement: str, params: Sequence[Any] = ()) -> int:
    """Returns the number of rows changed."""
    return execute_many(statement, [params])


def execute_many(statement: str, rows: Sequence[Sequence[Any]]) -> int:
    if not rows:
        return 0
    database = connections["default"]
    with database.wrap_database_errors:
        cursor, statement = _cursor(database, statement)
        if len(rows) == 1:
            cursor.execute(statement, rows[0])
        else:
            cursor.executemany(statement, rows)
        return cursor.rowcount


def _cursor(database: Any, statement: str) -> tuple[Any, str]:
    # Django's cursor costs three times what SQLite takes to answer these, so it is passed by unless it must log.
    if database.vendor == "sqlite" and database.connection and not database.force_debug_cursor:
        return database.connection.cursor(), statement.replace("%s", "?")
    return database.cursor(), statement


def slots(values: Sized) -> str:
    return ", ".join(["%s"] * len(values))


def now(seconds_ago: int = 0) -> str:
    """A moment, as a parameter for a `DateTimeField` column. Django keeps both databases' connections in UTC."""
    return str(datetime.now(UTC).replace(tzinfo=None) - timedelta(seconds=seconds_ago))
