"""Django's SQLite backend, with this process's writers queued on a lock.

Left to SQLite's busy handler, waiting writers sleep and poll, which is slow and lets one of them starve.
"""

import threading

from django.db import OperationalError
from django.db.backends.sqlite3 import base

_turnstile = threading.Lock()
_writer = threading.Lock()


class DatabaseWrapper(base.DatabaseWrapper):
    _writing = False

    def _start_transaction_under_autocommit(self) -> None:
        # Python's locks are unfair. With the turnstile, a job that commits and begins again goes behind who waits.
        with _turnstile:
            self._writing = _writer.acquire(timeout=self.settings_dict["OPTIONS"]["timeout"])
        if not self._writing:
            raise OperationalError("database is locked")
        try:
            super()._start_transaction_under_autocommit()  # type: ignore[misc]
        except BaseException:
            self._let_next_write()
            raise

    def _commit(self) -> None:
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
