from typing import Any

from django.core.management import CommandParser

from identity import actions
from identity.management.base import MigratingCommand, ask_password, person_with


class Command(MigratingCommand):
    """Replaces Django's command of this name, which would leave no audit entry."""

    help = "Set a person's password, such as that of an admin who is locked out."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("email")

    def handle(self, *args: Any, email: str, **options: Any) -> None:
        person = person_with(email)
        actions.set_password(actor=None, person=person, password=ask_password(person), via="command")
        self.stdout.write(f"Changed the password of {person.email}.")
