"""PostgreSQL's own programs, pointed at the configured database."""

import os
import subprocess
from pathlib import Path

from django.conf import settings
from django.core.management import CommandError
from django.db import connection


def connect_directly() -> None:
    """For the rest of this command. A dump changes its session, which a pooler would hand on to the servers."""
    from openwop_host.postgresql import direct  # it needs psycopg, which installations on SQLite lack

    with connection.wrap_database_errors:
        is_pooled = direct.shares_sessions(direct.params())
    if is_pooled:
        raise CommandError("This cannot go through a pooler in transaction mode. Set DIRECT_DATABASE_URL.")
    if settings.INBOX_DIRECT_DATABASE:
        connection.close()
        connection.settings_dict.update(settings.INBOX_DIRECT_DATABASE)


def dump(target: Path) -> None:
    _run("pg_dump", "--no-owner", "--no-privileges", "--no-tablespaces", f"--file={target}")


def load(script: Path, then: str) -> None:
    """Puts the dump in place of every table, in one transaction."""
    tables = ", ".join(map(connection.ops.quote_name, connection.introspection.table_names()))
    drop = [f"--command=DROP TABLE {tables} CASCADE"] if tables else []
    # A dump empties the search path, and holds no statistics for the planner.
    after = script.with_name("afterwards.sql")  # it may be too long for a command line
    after.write_text(f"RESET search_path; {then}; ANALYZE;")
    steps = [*drop, f"--file={script}", f"--file={after}"]
    _run("psql", "--no-psqlrc", "--quiet", "--single-transaction", "--set=ON_ERROR_STOP=1", *steps)


def other_clients() -> int:
    with connection.cursor() as cursor:
        cursor.execute(
            "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()"
            " AND backend_type = 'client backend'"
        )
        return int(cursor.fetchone()[0])


def _run(program: str, *arguments: str) -> None:
    from psycopg import conninfo, pq  # an extra, which installations on SQLite lack

    keywords = {option.keyword.decode() for option in pq.Conninfo.get_defaults()}
    given = {name: value for name, value in connection.get_connection_params().items() if name in keywords}
    # Every user of the machine can read a command line.
    secret = {"PGPASSWORD": given.pop("password")} if "password" in given else {}
    if "sslpassword" in given:
        raise CommandError(f"{program} would show sslpassword on its command line. Put it in a service file.")
    command = [program, "--no-password", f"--dbname={conninfo.make_conninfo(**given)}", *arguments]
    try:
        done = subprocess.run(command, env=os.environ | secret, capture_output=True, text=True)
    except FileNotFoundError as error:
        raise CommandError(f"{program} was not found. Install PostgreSQL's client programs.") from error
    if done.returncode:
        raise CommandError(f"{program} failed: {done.stderr.strip()}")
