from getpass import getpass
from typing import Any

from django.contrib.auth.password_validation import validate_password
from django.core.management import CommandError, CommandParser

from identity import actions
from identity.management.base import MigratingCommand
from identity.models import Account


class Command(MigratingCommand):
    """Replaces Django's command of this name, which would leave no audit entry."""

    help = "Set a person's password, such as that of an admin who is locked out."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("email")

    def handle(self, *args: Any, email: str, **options: Any) -> None:
        person = Account.objects.filter(email=email.strip().lower()).first()
        if person is None:
            raise CommandError(f"Nobody has the email {email}.")
        password = getpass("New password: ")
        validate_password(password, person)
        if password != getpass("New password again: "):
            raise CommandError("The two passwords differ.")
        actions.set_password(actor=None, person=person, password=password, via="command")
        self.stdout.write(f"Changed the password of {person.email}.")
