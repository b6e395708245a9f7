from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from identity.audit import keys
from identity.management import schema
from openwop_host.ops.backup import archive
from openwop_host.ops.backup.command import StorageCommand


class Command(StorageCommand):
    help = "Write the database, the generated secret and the audit anchor to one file. The server can keep running."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path, help="a new file, such as inbox-backup.zip")

    def handle(self, *, file: Path, **options: Any) -> None:
        with schema.using_data_folder():
            keys.check_secret()  # or the file would hold a secret that opens nothing in it
            archive.write(file)
        self.stdout.write(f"Backed up to {file} ({file.stat().st_size:,} bytes).")
        if archive.secret_is_from_environment():
            self.stdout.write("SECRET_KEY comes from the environment, so it is not inside. A restore needs it too.")
