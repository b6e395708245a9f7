"""Parameterised SQL for the few statements that every request runs, where building an ORM query costs most.

Each statement must run unchanged on SQLite and on PostgreSQL, and hold no % but those of its parameters. They go
straight to the driver, because Django's cursor costs more than either database takes to answer them.
"""

import time
from collections.abc import Iterator, Sequence, Sized
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any

from django.db import connections

PREPARED_PER_CONNECTION = 300
ROWS_TOGETHER = 24


def fetch(statement: str, params: Sequence[Any] = ()) -> list[Any]:
    database = _ready()
    with database.wrap_database_errors:
        cursor, statement = _cursor(database, statement)
        cursor.execute(statement, params)
        return cursor.fetchall()


def execute(statement: str, params: Sequence[Any] = ()) -> int:
    """Returns the number of rows changed."""
    return _write(_ready(), statement, [params])


def execute_many(statement: str, rows: Sequence[Sequence[Any]]) -> None:
    if not rows:
        return
    database = connections["default"]
    if (held := database.__dict__.get("held_writes")) is None:
        _write(database, statement, rows)
    else:
        held.append((statement, rows))


@contextmanager
def together() -> Iterator[None]:
    """On PostgreSQL, where each exchange costs more than a small write, sends the block's `execute_many`s as one.

    They must not change the same row twice, nor read what another of them writes. Any other statement first sends those
    that came before it.
    """
    database: Any = connections["default"]
    if database.vendor != "postgresql":
        yield
        return
    database.held_writes = []
    try:
        with database.execute_wrapper(lambda execute, *statement: _ready() and execute(*statement)):
            yield
        _ready()
    finally:
        database.held_writes = None


def _ready() -> Any:
    """The connection, with no write held back."""
    database: Any = connections["default"]
    if held := database.__dict__.get("held_writes"):
        database.held_writes = []
        if sum(len(rows) for _, rows in held) > ROWS_TOGETHER:
            for statement, rows in held:
                _write(database, statement, rows)
        else:
            joined = _joined(tuple(statement for statement, rows in held for _ in rows))
            _write(database, joined, [[value for _, rows in held for row in rows for value in row]])
    return database


@lru_cache(maxsize=PREPARED_PER_CONNECTION)
def _joined(statements: tuple[str, ...]) -> str:
    *first, last = statements
    return f"WITH {', '.join(f'w{n} AS ({each})' for n, each in enumerate(first))} {last}" if first else last


def _write(database: Any, statement: str, rows: Sequence[Sequence[Any]]) -> int:
    with database.wrap_database_errors:
        cursor, statement = _cursor(database, statement)
        if len(rows) == 1:
            cursor.execute(statement, rows[0])
        else:
            cursor.executemany(statement, rows)
        return cursor.rowcount


def _cursor(database: Any, statement: str) -> tuple[Any, str]:
    if not database.connection or database.force_debug_cursor:  # Django's cursor connects, and logs
        return database.cursor(), statement
    if database.vendor == "sqlite":
        return database.connection.cursor(), _with_question_marks(statement)
    cursor = getattr(database, "lasting_cursor", None)
    if cursor is None or cursor.connection is not database.connection:
        cursor = database.lasting_cursor = _preparing_cursor(database.connection)
    return cursor, statement


@lru_cache(maxsize=PREPARED_PER_CONNECTION)
def _with_question_marks(statement: str) -> str:
    return statement.replace("%s", "?")


def _preparing_cursor(connection: Any) -> Any:
    """PostgreSQL takes longer to plan these statements than to run them, so each connection keeps its plans."""
    import psycopg  # only here, since it is optional

    cursor = psycopg.Cursor(connection)
    # A pooler such as PgBouncer makes up the process id, and may give each transaction to a server without our plans.
    if cursor.execute("SELECT pg_backend_pid()").fetchone() == (connection.info.backend_pid,):
        connection.prepare_threshold, connection.prepared_max = 1, PREPARED_PER_CONNECTION
    return cursor


def slots(values: Sized) -> str:
    return ", ".join(["%s"] * len(values))


def now(seconds_ago: int = 0) -> str:
    """A moment, as a parameter for a `DateTimeField` column. Django keeps both databases' connections in UTC."""
    return datetime.fromtimestamp(time.time() - seconds_ago, UTC).isoformat(" ")[:-6]
