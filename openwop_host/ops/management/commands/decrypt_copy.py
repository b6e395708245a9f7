from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from identity.management import copies
from openwop_host.ops.backup.command import StorageCommand


class Command(StorageCommand):
    help = "Decrypt the copy of the SQLite database that was made before a migration."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path, help="a before-migration-TIME.sqlite3.encrypted")

    def handle(self, *, file: Path, **options: Any) -> None:
        self.stdout.write(f"Decrypted to {copies.decrypt(file)}")
