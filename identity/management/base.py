from getpass import getpass
from typing import Any

from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError
from django.core.management import BaseCommand, CommandError, call_command
from django.core.management.commands import migrate
from django.core.management.sql import emit_post_migrate_signal
from django.db import connection

from identity.management import schema
from identity.models import Account


def person_with(email: str) -> Account:
    if person := Account.objects.with_email(email):
        return person
    raise CommandError(f"Nobody has the email {email}.")


def ask_password(person: Account) -> str:
    password = getpass("New password: ")
    validate_password(password, person)
    if password != getpass("New password again: "):
        raise CommandError("The two passwords differ.")
    return password


class MigratingCommand(BaseCommand):
    """A command that works on an empty data folder, and reports bad input without a traceback."""

    needs_its_secret = True

    def execute(self, *args: Any, **options: Any) -> Any:
        with schema.using_data_folder():
            # Inside a transaction the caller has a schema already, and SQLite could not change it anyway.
            if not connection.in_atomic_block:
                self._migrate()
            try:
                return super().execute(*args, **options)
            except ValidationError as error:
                raise CommandError("\n".join(error.messages)) from error

    def _migrate(self) -> None:
        with schema.migrating(self.stderr.write, needs_its_secret=self.needs_its_secret) as pending:
            if pending:
                call_command(migrate.Command(), verbosity=0, interactive=False, skip_checks=True)
            else:  # built-in workflows and roles can change in a version that has no new migration
                emit_post_migrate_signal(verbosity=0, interactive=False, db=connection.alias)
