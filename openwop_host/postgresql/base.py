"""Django's PostgreSQL backend, which takes a server that has become read-only for one that is away.

That is what a primary is after a failover. Dropping the connection lets the next one find its successor.
"""

from functools import cached_property
from typing import Any, NoReturn

from django.db import OperationalError
from django.db.backends.postgresql import base
from django.db.utils import DatabaseErrorWrapper
from psycopg.errors import ReadOnlySqlTransaction


def _hang_up(database: Any) -> NoReturn:
    database.connection.close()  # the driver's, so that Django and our threads go on as after any lost connection
    database.errors_occurred = True
    raise OperationalError("The database is read-only.")


class _Errors(DatabaseErrorWrapper):
    wrapper: Any

    def __exit__(self, kind: Any, error: Any, traceback: Any) -> None:
        if isinstance(error, ReadOnlySqlTransaction):
            _hang_up(self.wrapper)
        super().__exit__(kind, error, traceback)


class DatabaseWrapper(base.DatabaseWrapper):
    @cached_property
    def wrap_database_errors(self) -> DatabaseErrorWrapper:
        return _Errors(self)

    def check_writable(self) -> None:
        with self.cursor() as cursor:
            cursor.execute("SHOW transaction_read_only")
            if cursor.fetchone()[0] == "on":
                _hang_up(self)
