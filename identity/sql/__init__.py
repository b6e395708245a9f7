"""Parameterised SQL for the few statements that every request runs, where building an ORM query costs most.

Each statement must run unchanged on SQLite and on PostgreSQL, and hold no % but those of its parameters. They go
straight to the driver, because Django's cursor costs more than either database takes to answer them.
"""

import time
from collections.abc import Sequence, Sized
from contextlib import AbstractContextManager
from functools import lru_cache
from itertools import chain
from typing import Any

from django.db import connections

from identity.sql.drivers import Driver, Logged, SQLite

ROWS_PER_INSERT = 12


def fetch(statement: str, params: Sequence[Any] = ()) -> list[Any]:
    return _driver().fetch(statement, params)


def execute(statement: str, params: Sequence[Any] = ()) -> int:
    """Returns the number of rows changed."""
    return _driver().execute(statement, params)


def execute_many(statement: str, rows: Sequence[Sequence[Any]]) -> None:
    if rows:
        _driver().execute_many(statement, rows)


def insert(into: str, rows: Sequence[Sequence[Any]]) -> None:
    """As `execute_many`, for a table with its columns. A statement costs more than a row, so each takes several."""
    for start in range(0, len(rows), ROWS_PER_INSERT):
        some = rows[start : start + ROWS_PER_INSERT]
        _driver().execute_many(_insert(into, len(some), len(some[0])), [[*chain(*some)]])


@lru_cache(maxsize=256)
def _insert(into: str, rows: int, columns: int) -> str:
    return f"INSERT INTO {into} VALUES " + ", ".join([f"({slots(range(columns))})"] * rows)


def together() -> AbstractContextManager[None]:
    """On PostgreSQL, where each exchange costs more than a small write, `execute_many` waits for the next statement.

    It may therefore fail as late as the block's end. Use this directly inside `transaction.atomic`.
    """
    return _driver().together()


def _driver() -> Driver:
    database: Any = connections["default"]
    driver = database.__dict__.get("sql_driver")
    if database.force_debug_cursor or not database.connection:
        return Logged(database)
    if not driver or driver.connection is not database.connection:
        if database.vendor == "sqlite":
            driver = database.sql_driver = SQLite(database)
        else:
            from identity.sql.postgresql import PostgreSQL  # only here, since psycopg is optional

            driver = database.sql_driver = PostgreSQL(database)
    return driver


def slots(values: Sized) -> str:
    return ", ".join(["%s"] * len(values))


def now(seconds_ago: int = 0) -> str:
    """A moment, as a parameter for a `DateTimeField` column. Django keeps both databases' connections in UTC."""
    second, microsecond = divmod(int(time.time() * 1_000_000), 1_000_000)
    return f"{_second(second - seconds_ago)}.{microsecond:06d}" if microsecond else _second(second - seconds_ago)


@lru_cache(maxsize=8)
def _second(since_1970: int) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S", time.gmtime(since_1970))
