"""Django's SQLite backend, with this process's writers queued on a lock.

Left to SQLite's busy handler, waiting writers sleep and poll, which is slow and lets one of them starve.
"""

import os
import threading
from typing import Any
from weakref import WeakValueDictionary

from django.db import OperationalError
from django.db.backends.sqlite3 import base

_turnstile = threading.Lock()
_writer = threading.Lock()
_connecting = threading.Lock()
_connected: WeakValueDictionary[int, "DatabaseWrapper"] = WeakValueDictionary()


def _inode(path: str) -> int:
    try:
        return os.stat(path).st_ino  # noqa: PTH116
    except OSError:
        return 0


class WouldWait(BaseException):
    """Someone else is writing. Not an `Exception`, so that no handler on its way up makes an answer of it."""


class DatabaseWrapper(base.DatabaseWrapper):
    takes_small_requests = False
    waits = True  # or else a transaction that cannot begin at once raises `WouldWait`
    _writing = False
    _files: dict[str, int] = {}  # the path and inode of each file that the connection has open

    def get_new_connection(self, conn_params: dict[str, Any]) -> Any:
        with _connecting:
            for other in _connected.values():  # or this one would start a second journal, and all would seem well
                if other.connection and other.settings_dict["NAME"] == self.settings_dict["NAME"]:
                    other._check_files()
            self._files, _connected[id(self)] = {}, self
        database = super().get_new_connection(conn_params)
        database.execute("PRAGMA schema_version")  # a first read, which opens the journal
        if self.takes_small_requests:  # or each savepoint would copy the pages that it changes to a temporary file
            database.execute("PRAGMA temp_store = MEMORY")
        if not self.waits:
            database.execute("PRAGMA busy_timeout = 0")
        paths = (f"{self.settings_dict['NAME']}{suffix}" for suffix in ("", "-wal"))
        self._files = {path: inode for path in paths if (inode := _inode(path))}
        return database

    def _check_files(self) -> None:
        """SQLite goes on writing to a file that has been removed, and all of that is gone when it stops."""
        for path, inode in self._files.items():
            if _inode(path) != inode:
                raise OperationalError(f"{path} has been removed or replaced.")

    def check_writable(self) -> None:
        self._check_files()
        if not all(os.access(path, os.W_OK) for path in self._files):
            raise OperationalError("The database is read-only.")

    def _start_transaction_under_autocommit(self) -> None:
        try:
            # Python's locks are unfair. With the turnstile, a job that commits and begins again goes behind who waits.
            if _turnstile.acquire(self.waits):
                try:
                    self._writing = _writer.acquire(timeout=self.settings_dict["OPTIONS"]["timeout"] * self.waits)
                finally:
                    _turnstile.release()
            if not self._writing:
                raise OperationalError("database is locked")
            self._run("BEGIN IMMEDIATE")
        except BaseException as error:
            self._let_next_write()
            if isinstance(error, OperationalError) and not self.waits:
                raise WouldWait from None
            raise

    def _run(self, command: str) -> None:
        with self.wrap_database_errors:  # Django's cursor would take several times as long
            self.connection.execute(command)

    def savepoint(self) -> str | None:
        """Named by its depth, so that SQLite does not compile a new statement for each."""
        if not self.in_atomic_block:
            return super().savepoint()
        self._run(f"SAVEPOINT {(name := f'depth{len(self.savepoint_ids)}')}")
        return name

    def savepoint_commit(self, sid: str) -> None:
        self._run(f"RELEASE {sid}")

    def _commit(self) -> None:
        self._check_files()
        super()._commit()  # type: ignore[misc]
        self._let_next_write()  # after a failed commit Django rolls back, which releases

    def _rollback(self) -> None:
        try:
            super()._rollback()  # type: ignore[misc]
        finally:
            self._let_next_write()

    def _close(self) -> None:
        try:
            super()._close()  # type: ignore[misc]
        finally:
            self._let_next_write()

    def _let_next_write(self) -> None:
        if self._writing:
            self._writing = False
            _writer.release()
