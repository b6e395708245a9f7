"""The ways to run a statement on one open connection. `postgresql` has a third."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import lru_cache
from typing import Any, NoReturn

STATEMENTS_KEPT = 300
_AT_ONCE = nullcontext()


class Driver:
    def __init__(self, database: Any) -> None:
        self.database, self.connection = database, database.connection

    def fetch(self, statement: str, params: Sequence[Any]) -> list[Any]:
        raise NotImplementedError

    def execute(self, statement: str, params: Sequence[Any]) -> int:
        raise NotImplementedError

    def execute_many(self, statement: str, rows: Sequence[Sequence[Any]]) -> None:
        raise NotImplementedError

    def together(self) -> AbstractContextManager[None]:
        return _AT_ONCE

    def fail(self, error: Exception) -> NoReturn:
        """Raise Django's exception for the driver's."""
        with self.database.wrap_database_errors:
            raise error


class Logged(Driver):
    """Through Django's cursor, which connects, and lets a test count the queries."""

    def fetch(self, statement: str, params: Sequence[Any]) -> list[Any]:
        with self.database.cursor() as cursor:
            cursor.execute(statement, params)
            return cursor.fetchall()

    def execute(self, statement: str, params: Sequence[Any]) -> int:
        with self.database.cursor() as cursor:
            cursor.execute(statement, params)
            return cursor.rowcount

    def execute_many(self, statement: str, rows: Sequence[Sequence[Any]]) -> None:
        with self.database.cursor() as cursor:
            cursor.executemany(statement, rows)


class SQLite(Driver):
    def fetch(self, statement: str, params: Sequence[Any]) -> list[Any]:
        try:
            return self.connection.execute(_with_question_marks(statement), params).fetchall()
        except Exception as error:
            self.fail(error)

    def execute(self, statement: str, params: Sequence[Any]) -> int:
        try:
            return self.connection.execute(_with_question_marks(statement), params).rowcount
        except Exception as error:
            self.fail(error)

    def execute_many(self, statement: str, rows: Sequence[Sequence[Any]]) -> None:
        try:
            self.connection.executemany(_with_question_marks(statement), rows)
        except Exception as error:
            self.fail(error)


@lru_cache(maxsize=STATEMENTS_KEPT)
def _with_question_marks(statement: str) -> str:
    return statement.replace("%s", "?")
