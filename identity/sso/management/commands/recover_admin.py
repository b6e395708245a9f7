from typing import Any

from django.core.management import CommandParser
from django.db import transaction

from identity import actions
from identity.management.base import MigratingCommand, person_with
from identity.models import Role
from identity.sso import recovery


class Command(MigratingCommand):
    help = "Print a link that signs an admin in once, within 15 minutes, with no password or identity provider."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("email")
        parser.add_argument("--make-admin", action="store_true", help="Give this person the role admin first.")

    @transaction.atomic
    def handle(self, *args: Any, email: str, make_admin: bool, **options: Any) -> None:
        person = person_with(email)
        if make_admin:
            actions.grant_role(actor=None, role=Role.objects.get(key="admin"), holder=person)
        self.stdout.write(recovery.issue(person))
