from typing import Any

from django.conf import settings
from django.core.exceptions import ValidationError
from django.core.files import locks
from django.core.management import BaseCommand, CommandError, call_command
from django.db import connection

from identity.proof import keys
from identity.proof.models import SigningKey


class MigratingCommand(BaseCommand):
    """A command that works on an empty data folder, and reports bad input without a traceback."""

    def execute(self, *args: Any, **options: Any) -> Any:
        # Inside a transaction the caller has a schema already, and SQLite could not change it anyway.
        if not connection.in_atomic_block:
            with (settings.INBOX_DATA_DIR / "migrate.lock").open("w") as file:
                locks.lock(file, locks.LOCK_EX)
                call_command("migrate", verbosity=0, interactive=False, skip_checks=True)
            if SigningKey.objects.exists():
                keys.private_key()  # refuses a SECRET_KEY that is not this database's
        try:
            return super().execute(*args, **options)
        except ValidationError as error:
            raise CommandError("\n".join(error.messages)) from error
