"""Django's PostgreSQL backend, which takes a server that has become read-only for one that is away.

That is what a primary is after a failover. Dropping the connection lets the next one find its successor.
"""

from functools import cached_property
from typing import Any

from django.db import DatabaseError, InterfaceError, OperationalError
from django.db.backends.postgresql import base
from django.db.utils import DatabaseErrorWrapper
from psycopg.errors import ReadOnlySqlTransaction


class _Errors(DatabaseErrorWrapper):
    def __exit__(self, kind: Any, error: Any, traceback: Any) -> None:
        if isinstance(error, ReadOnlySqlTransaction):
            self.wrapper.errors_occurred = True
            raise OperationalError(*error.args) from error
        super().__exit__(kind, error, traceback)


class DatabaseWrapper(base.DatabaseWrapper):
    @cached_property
    def wrap_database_errors(self) -> DatabaseErrorWrapper:  # type: ignore[override]
        return _Errors(self)

    def check_writable(self) -> None:
        with self.cursor() as cursor:
            cursor.execute("SHOW transaction_read_only")
            if cursor.fetchone()[0] == "on":
                self.errors_occurred = True
                raise OperationalError("The database is read-only.")

    def is_usable(self) -> bool:
        """Django asks after an error, and closes the connection if it is not."""
        try:
            self.check_writable()
        except (DatabaseError, InterfaceError):
            return False
        return True
