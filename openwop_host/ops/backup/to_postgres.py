"""From SQLite to PostgreSQL. Values go across as they are stored, past the models, so that none is spelt anew."""

import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from django.conf import settings
from django.core.management import CommandError
from django.db import DatabaseError, connection, connections, transaction
from django.db.migrations.executor import MigrationExecutor
from django.db.utils import ConnectionHandler

from identity.audit import verifying
from identity.management import schema
from openwop_host import databases
from openwop_host.ops.backup.archive import ANCHOR

_BYTES_PER_COPY = 8 * 1024 * 1024  # the client library buffers whatever the server has not yet taken


def move(url: str) -> dict[str, int]:
    """Returns the number of rows in each table."""
    if not url.startswith(("postgres://", "postgresql://")):
        raise CommandError("The URL must look like postgres://inbox@db.example.com/inbox")
    target = databases.postgresql(url, "The URL")
    if connection.vendor != "sqlite":
        raise CommandError("This installation is on PostgreSQL already. Unset DATABASE_URL to move its SQLite data.")
    if not (path := Path(connection.settings_dict["NAME"])).exists():
        raise CommandError(f"There is no database at {path}. Check INBOX_DATA_DIR.")
    with schema.alone_in_data_folder(), closing(schema.read_sqlite(path)) as source:
        source.execute("BEGIN")  # one snapshot for all tables
        if schema.pending(source.execute("SELECT app, name FROM django_migrations").fetchall()):
            raise CommandError("The SQLite database is from an older version. First run: openwop-inbox migrate")
        with _as_default_database(target), transaction.atomic():
            if connection.introspection.table_names():
                raise CommandError("The PostgreSQL database has tables already. Give an empty one.")
            # Not `migrate`: what it stores afterwards would take ids that the copied rows have.
            executor = MigrationExecutor(connection)
            executor.migrate(executor.loader.graph.leaf_nodes())
            names = source.execute("SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT GLOB 'sqlite_*'")
            tables = [name for (name,) in names]
            with connection.cursor() as cursor:
                cursor.execute(f"TRUNCATE {', '.join(map(connection.ops.quote_name, tables))}")
                cursor.execute("SET CONSTRAINTS ALL DEFERRED")  # whatever a migration set, tables come in any order
            counts = {table: _copy(source, table) for table in tables}
            _continue_sequences(source)
            _check_audit_log()
            with connection.cursor() as cursor:
                cursor.execute("ANALYZE")  # until autovacuum did this, a sorted inbox would be planned blind
    return counts


@contextmanager
def _as_default_database(config: dict[str, Any]) -> Iterator[None]:
    before = connections["default"]
    target = connections["default"] = ConnectionHandler({"default": config})["default"]
    try:
        yield
    finally:
        target.close()
        connections["default"] = before


def _copy(source: sqlite3.Connection, name: str) -> int:
    table = connection.ops.quote_name(name)
    rows = source.execute(f"SELECT * FROM {table}")
    columns = ", ".join(connection.ops.quote_name(column[0]) for column in rows.description)
    try:
        with connection.cursor() as cursor, connection.wrap_database_errors:
            while first := rows.fetchone():
                # SQLite's times are in UTC without saying so, and UTC is the connection's zone.
                with cursor.copy(f"COPY {table} ({columns}) FROM STDIN") as copy:
                    size = 0
                    for row in chain([first], rows):
                        copy.write_row(row)
                        size += sum(len(value) if isinstance(value, str | bytes) else 8 for value in row)
                        if size > _BYTES_PER_COPY:
                            break
            count = f"SELECT count(*) FROM {table}"
            cursor.execute(count)
            copied, expected = cursor.fetchone()[0], source.execute(count).fetchone()[0]
    except DatabaseError as error:
        raise CommandError(f"Nothing was moved. PostgreSQL refused a row of {name}: {error}") from error
    if copied != expected:
        raise CommandError(f"Nothing was moved. Of {expected} rows of {name}, {copied} arrived.")
    return int(copied)


def _continue_sequences(source: sqlite3.Connection) -> None:
    """From the highest id ever given, which may be that of a deleted row."""
    with connection.cursor() as cursor:
        for table, last in source.execute("SELECT name, seq FROM sqlite_sequence WHERE seq > 0"):
            for sequence in connection.introspection.get_sequences(cursor, table):
                cursor.execute("SELECT setval(%s, %s)", [connection.ops.quote_name(sequence["name"]), last])


def _check_audit_log() -> None:
    # Verifying signs the newest entries and moves the anchor, which must not get ahead of the SQLite file.
    data = settings.INBOX_DATA_DIR
    with TemporaryDirectory() as scratch:
        if (data / ANCHOR).exists():
            shutil.copy(data / ANCHOR, scratch)
        settings.INBOX_DATA_DIR = Path(scratch)
        try:
            anomalies = verifying.verify()["anomalies"]
        finally:
            settings.INBOX_DATA_DIR = data
    if anomalies:
        first = anomalies[0]
        raise CommandError(f"Nothing was moved. The audit log fails at entry {first['atSeq']}: {first['kind']}.")
