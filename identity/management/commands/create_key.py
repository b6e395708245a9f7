from typing import Any

from django.core.management import CommandError, CommandParser
from django.db import transaction

from identity import actions, callers
from identity.management.base import MigratingCommand
from identity.models import Account


class Command(MigratingCommand):
    help = "Issue an API key and print it. It cannot be shown again."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("owner", help="a person's email, or service:NAME (created if missing)")
        parser.add_argument("--scope", action="append", default=[], help=f"repeatable: {', '.join(callers.SCOPES)}")
        parser.add_argument("--workflow", action="append", default=[], help="repeatable: limit the key to this id")
        parser.add_argument("--label", default="", help="what the key is for")

    def handle(self, *args: Any, **options: Any) -> None:
        with transaction.atomic():  # a refused key leaves no new service behind
            _, secret = actions.issue_key(
                actor=None,
                owner=_owner(options["owner"].strip().lower()),
                scopes=options["scope"],
                workflows=options["workflow"],
                label=options["label"],
            )
        self.stdout.write(secret)


def _owner(ref: str) -> Account:
    if ref.startswith("service:"):
        name = ref.removeprefix("service:").strip()
        return Account.objects.filter(service_name=name).first() or actions.create_service(
            actor=None, service_name=name
        )
    if person := Account.objects.with_email(ref.removeprefix("user:")):
        return person
    raise CommandError(f"Nobody has the email {ref}. Add them first, or write service:NAME for a service.")
