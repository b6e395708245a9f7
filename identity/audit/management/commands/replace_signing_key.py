from typing import Any

from django.core.exceptions import ImproperlyConfigured
from django.core.management import BaseCommand, CommandError
from django.db import transaction

from identity import audit
from identity.audit import keys
from identity.audit.models import SigningKey


class Command(BaseCommand):
    help = "After SECRET_KEY is lost, make a new key for the audit log. Earlier checkpoints will no longer verify here."

    @transaction.atomic
    def handle(self, **options: Any) -> None:
        try:
            keys.private_key()
        except ImproperlyConfigured:
            SigningKey.objects.all().delete()
            audit.record(None, "audit.key_replaced", "audit-log", publicKey=keys.public_key_text())
            self.stdout.write(f"New public key: {keys.public_key_text()}")
        else:
            raise CommandError("SECRET_KEY opens the present key, so it was kept.")
