import os
import sys
from typing import Any

from django.core.management import CommandError, CommandParser

from identity import actions
from identity.management.base import MigratingCommand, ask_password
from identity.models import Account


class Command(MigratingCommand):
    """Replaces Django's command of this name, which would neither grant the role nor leave an audit entry."""

    help = "Create a person who holds the role admin. With --noinput, DJANGO_SUPERUSER_PASSWORD is the password."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--email", default=os.environ.get("DJANGO_SUPERUSER_EMAIL"))
        parser.add_argument("--noinput", "--no-input", action="store_false", dest="interactive", help="ask nothing")

    def handle(self, *, email: str | None, interactive: bool, **options: Any) -> None:
        if not (sys.stdin.isatty() if interactive else email):
            raise CommandError("Run this in a terminal, or give both --noinput and --email.")
        email = email or input("Email: ")
        password = ask_password(Account(email=email)) if interactive else os.environ.get("DJANGO_SUPERUSER_PASSWORD")
        actions.create_first_admin(email=email, password=password)
        if options["verbosity"]:
            self.stdout.write("Superuser created successfully.")
