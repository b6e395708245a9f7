"""Looks for text in every table, through any encryption, and lets time pass."""

from django.db import connection

from identity import encryption
from identity.audit import verifying
from inbox.audit import lines
from inbox.reports import index
from openwop_host.jobs import outbox
from openwop_host.retention import periods, remains
from tests.clock import run_jobs

DAY = periods.DAY_MS


def _opened(text):
    return encryption.CIPHERTEXT.sub(lambda match: _opened(encryption.decrypt(match[0])), text)


def tables():
    index.catch_up()
    lines.catch_up()
    found = {}
    with connection.cursor() as cursor:
        for table in connection.introspection.table_names():
            cursor.execute(f'SELECT * FROM "{table}"')
            rows = [
                [bytes(cell) if isinstance(cell, memoryview) else cell for cell in row] for row in cursor.fetchall()
            ]
            found[table] = _opened("\n".join(sorted(map(repr, rows))))
    return found


def where(*texts):
    return {table for table, rows in tables().items() if any(text.lower() in rows.lower() for text in texts)}


def pass_days(clock, days):
    clock.wait(days * DAY)
    for _ in range(2):
        clock.wait(remains.AFTER_MS)
    outbox.run("housekeeping:expired")
    run_jobs()


def log_verifies():
    return verifying.verify()["anomalies"] == []
