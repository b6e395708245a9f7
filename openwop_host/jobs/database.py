"""For threads that keep their database connection between pieces of work."""

import select
from typing import Any

from django.db import connection


def hung_up(idle: Any) -> bool:
    """An idle psycopg connection has nothing to read until PostgreSQL ends it. Looking takes no round trip."""
    if idle.closed:
        return True
    socket = select.poll()
    socket.register(idle.fileno(), select.POLLIN)
    return bool(socket.poll(0))


def drop_if_stale(database: Any) -> None:
    """So that the first query after a restart of the database opens a new connection, and does not fail."""
    if database.vendor == "postgresql" and database.connection and hung_up(database.connection):
        database.close()


def let_go() -> None:
    """Before a long wait. Hanging receivers must not use up PostgreSQL's connections."""
    if connection.vendor == "postgresql" and not connection.in_atomic_block:
        connection.close()
