import sqlite3
from typing import Any

from django.core.exceptions import ImproperlyConfigured
from django.core.management import BaseCommand, CommandError
from django.db import DatabaseError, connection

from openwop_host.ops.backup import postgres


class StorageCommand(BaseCommand):
    """A command that takes the database as it finds it, and names a fault of disk or database without a traceback."""

    requires_system_checks = ()

    def execute(self, *args: Any, **options: Any) -> Any:
        try:
            if connection.vendor == "postgresql":
                postgres.connect_directly()
            return super().execute(*args, **options)
        except (OSError, DatabaseError, sqlite3.Error, ImproperlyConfigured) as error:
            raise CommandError(str(error)) from error
