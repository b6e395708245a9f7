"""Parameterised SQL for the few statements that every request runs, where building an ORM query costs most.

Each statement must run unchanged on SQLite and on PostgreSQL.
"""

from collections.abc import Sequence, Sized
from datetime import UTC, datetime
from typing import Any

from django.db import connection


def fetch(statement: str, params: Sequence[Any] = ()) -> list[Any]:
    with connection.cursor() as cursor:
        cursor.execute(statement, params)
        return cursor.fetchall()


def execute(statement: str, params: Sequence[Any] = ()) -> int:
    """Returns the number of rows changed."""
    with connection.cursor() as cursor:
        cursor.execute(statement, params)
        return cursor.rowcount


def execute_many(statement: str, rows: Sequence[Sequence[Any]]) -> None:
    if rows:
        with connection.cursor() as cursor:
            cursor.executemany(statement, rows)


def slots(values: Sized) -> str:
    return ", ".join(["%s"] * len(values))


def now() -> Any:
    """The present, as a parameter for a `DateTimeField` column."""
    return connection.ops.adapt_datetimefield_value(datetime.now(UTC))
