"""Puts every vote and every loss of the right to cast it in one order.

A change takes the lock alone, and the transactions of runs share it. Each takes it before any other lock. On SQLite a
transaction is the only writer, so there is nothing to take.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from django.db import connection, transaction
from django.dispatch import Signal

from identity import sql

_KEY = 0x6F776961  # any number that nothing else in this database locks
SHARED_LOCK = f"pg_advisory_xact_lock_shared({_KEY})"

# Sent inside the transaction of a change to who holds which refs.
holders_changed = Signal()


@contextmanager
def change(*, of_holders: bool = False) -> Iterator[None]:
    """A transaction that changes an account, its holdings, keys, sign-ins or cover. Also a decorator."""
    with transaction.atomic():
        if connection.vendor == "postgresql":
            sql.fetch(f"SELECT pg_advisory_xact_lock({_KEY})")
        yield
        if of_holders:
            holders_changed.send(None)
