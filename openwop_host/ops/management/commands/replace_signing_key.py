from typing import Any

from django.core.exceptions import ImproperlyConfigured
from django.core.management import CommandError

from identity.audit import keys
from identity.management.base import MigratingCommand
from openwop_host.ops import rotation


class Command(MigratingCommand):
    help = (
        "After SECRET_KEY is lost, go on without what it encrypted. Makes a new key for the audit log, whose earlier "
        "checkpoints will no longer verify here, drops the stored secrets, and cancels the runs that held any."
    )
    needs_its_secret = False

    def handle(self, **options: Any) -> None:
        try:
            keys.private_key()
        except ImproperlyConfigured:
            self.stdout.write("\n".join([*rotation.forget(), f"New public key: {keys.public_key_text()}"]))
        else:
            raise CommandError("SECRET_KEY opens the present key, so it was kept.")
