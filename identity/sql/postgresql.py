"""Statements in libpq's pipeline mode, through `psycopg.pq`.

psycopg's cursor takes several times as long over a small statement as the server does, spends an exchange on BEGIN,
and drops every plan at each rollback.
"""

import select
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

from psycopg import OperationalError, errors
from psycopg.adapt import PyFormat, Transformer
from psycopg.pq import DiagnosticField, ExecStatus, TransactionStatus
from psycopg.pq.abc import PGresult

from identity.sql.drivers import STATEMENTS_KEPT, Driver

Statement = tuple[str, Sequence[Any]]

_BEGIN: Statement = ("BEGIN ISOLATION LEVEL READ COMMITTED", ())  # as `databases` asks of Django's own
_IDLE, _FAILED = int(TransactionStatus.IDLE), int(ExecStatus.FATAL_ERROR)


class PostgreSQL(Driver):
    def __init__(self, database: Any) -> None:
        super().__init__(database)
        self._pq, self._values = self.connection.pgconn, Transformer(self.connection)
        self._held: list[Statement] = []
        self._holding = 0
        self._plans: dict[tuple[str, Any], bytes] = {}  # by statement and types; empty for what has been run only once
        # A pooler such as PgBouncer makes up the process id, and may give a transaction to a server without our plans.
        self._keeps_plans = False
        self._keeps_plans = self.fetch("SELECT pg_backend_pid()", ()) == [(self._pq.backend_pid,)]

    def fetch(self, statement: str, params: Sequence[Any]) -> list[Any]:
        self._held.append((statement, params))
        if not (result := self._send()).ntuples:
            return []
        self._values.set_pgresult(result)
        rows = self._values.load_rows(0, result.ntuples, tuple)
        self._values.set_pgresult(None)  # or a large one would stay in memory
        return rows

    def execute(self, statement: str, params: Sequence[Any]) -> int:
        self._held.append((statement, params))
        return self._send().command_tuples or 0

    def execute_many(self, statement: str, rows: Sequence[Sequence[Any]]) -> None:
        self._held += [(statement, row) for row in rows]
        if not self._holding:
            self._send()

    @contextmanager
    def together(self) -> Iterator[None]:
        self._holding += 1
        self.database.execute_wrappers.append(self._before_the_orm)
        try:
            yield
            if self._held:
                self._send()
        finally:
            self.database.execute_wrappers.pop()
            self._holding -= 1
            self._held = []

    def _before_the_orm(self, execute: Callable[..., Any], *statement: Any) -> Any:
        if self._held:
            self._send()
        return execute(*statement)

    def _send(self) -> PGresult:
        """All that is held, in one exchange. Returns the last one's result."""
        statements, self._held = self._held, []
        try:
            if self._pq.transaction_status == _IDLE and not self.connection.autocommit:
                statements.insert(0, _BEGIN)
            if len(self._plans) > STATEMENTS_KEPT:
                _checked(self._pq.exec_(b"DEALLOCATE ALL"))
                self._plans.clear()
            bound = [self._bind(statement, params) for statement, params in statements]
            if len(bound) > 1:
                return _checked(self._pipeline(bound))
            is_planned, arguments = bound[0]
            return _checked((self._pq.exec_prepared if is_planned else self._pq.exec_params)(*arguments))
        except Exception as error:
            self.fail(error)

    def _bind(self, statement: str, params: Sequence[Any]) -> tuple[bool, tuple[Any, ...]]:
        """The server takes longer to plan our statements than to run them, so one that comes again keeps its plan."""
        text, any_format = _numbered(statement, len(params))
        values = self._values.dump_sequence(params, any_format)
        types, formats = self._values.types, self._values.formats
        name = self._plans.get(key := (statement, types))
        if name is None and self._keeps_plans:
            self._plans[key] = b""
        elif name == b"":
            name = b"plan%d" % list(self._plans).index(key)
            _checked(self._pq.prepare(name, text, types))
            self._plans[key] = name
        return (True, (name, values, formats)) if name else (False, (text, values, types, formats))

    def _pipeline(self, bound: list[tuple[bool, tuple[Any, ...]]]) -> PGresult:
        """The first failure, after which the server skips the rest, or else the last result."""
        pq, results = self._pq, []
        try:
            pq.enter_pipeline_mode()
            for is_planned, arguments in bound:
                (pq.send_query_prepared if is_planned else pq.send_query_params)(*arguments)
            pq.pipeline_sync()
            for _ in bound:
                results.append(self._next_result())
                pq.get_result()  # a None ends each statement's results
            self._next_result()  # the end of the pipeline
            pq.exit_pipeline_mode()
        except BaseException:
            self.connection.close()  # it is lost, or else stands in the middle of an exchange
            raise
        return next((result for result in results if result.status == _FAILED), results[-1])

    def _next_result(self) -> PGresult:
        pq = self._pq
        while pq.is_busy():  # `get_result` would wait too, but without letting another thread run
            socket = select.poll()
            socket.register(pq.socket, select.POLLIN | select.POLLOUT if pq.flush() else select.POLLIN)
            socket.poll()
            pq.consume_input()
        if not (result := pq.get_result()):
            raise OperationalError("The connection to the database was lost.")
        return result


def _checked(result: PGresult) -> PGresult:
    if result.status != _FAILED:
        return result
    if result.error_field(DiagnosticField.SQLSTATE):
        raise errors.error_from_result(result)
    raise OperationalError(result.get_error_message())  # it comes from libpq, and not from the server


@lru_cache(maxsize=STATEMENTS_KEPT)
def _numbered(statement: str, count: int) -> tuple[bytes, list[PyFormat]]:
    return (statement % tuple(f"${n + 1}" for n in range(count))).encode(), [PyFormat.AUTO] * count
