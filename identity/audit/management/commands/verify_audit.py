from typing import Any

from django.core.management import CommandError

from identity.audit import keys, verifying
from identity.audit.models import Redaction
from identity.management.base import MigratingCommand


class Command(MigratingCommand):
    help = "Check the whole audit log. Exits with 1 if an entry was altered, removed or reordered."

    def handle(self, **options: Any) -> None:
        result = verifying.verify()
        if result["anomalies"]:
            found = (f"Entry {item['atSeq']}: {item['kind']}. {item['detail']}" for item in result["anomalies"])
            raise CommandError("\n".join(["The audit log has been changed.", *found]))
        self.stdout.write(f"The audit log is intact. Public key: {keys.public_key_text()}")
        for checkpoint in result["checkpoints"][-1:]:
            self.stdout.write(f"It has {checkpoint['atSequence']} entries. Latest root: {checkpoint['merkleRoot']}")
        if redacted := Redaction.objects.count():
            self.stdout.write(f"Retention or erasure has taken content or names out of {redacted} of them.")
