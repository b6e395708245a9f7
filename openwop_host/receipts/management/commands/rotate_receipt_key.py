from typing import Any

from django.core.management import CommandParser

from identity.management.base import MigratingCommand
from openwop_host.receipts import keys


class Command(MigratingCommand):
    help = "Sign receipts with a new key from now on. Earlier receipts stay valid."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "--drop-earlier",
            action="store_true",
            help="for a key that has leaked: refuse all that earlier keys signed. Owners can read a fresh receipt",
        )

    def handle(self, drop_earlier: bool, **options: Any) -> None:
        self.stdout.write(f"Receipts are now signed by the key {keys.rotate(drop_earlier=drop_earlier)}.")
