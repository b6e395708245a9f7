"""An update leaves the old text in freed pages and in the journal, so the files are written anew without it."""

from importlib import import_module

from django.db import OperationalError, migrations

CHANGES = import_module("openwop_host.ops.migrations.0001_encrypt_secrets").CHANGES


def rewrite_files(apps, editor):
    database = editor.connection
    if database.in_atomic_block:  # `move_to_postgres`, whose database is new
        return
    with database.cursor() as cursor:
        if database.vendor == "postgresql":
            for table in sorted({table for table, *_ in CHANGES}):
                # The planner's statistics hold samples, so they are renewed too. A new table is left alone: once it
                # is known to be empty, the planner scans it whole while it grows.
                cursor.execute("SELECT pg_relation_size(%s)", [table])
                if cursor.fetchone()[0]:
                    cursor.execute(f"VACUUM (FULL, ANALYZE) {table}")
            return
        cursor.execute("VACUUM")
        cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        if cursor.fetchone()[0]:
            raise OperationalError("another program is reading it, so its journal cannot be emptied")


class Migration(migrations.Migration):
    atomic = False
    dependencies = [("ops", "0001_encrypt_secrets")]
    operations = [migrations.RunPython(rewrite_files)]
