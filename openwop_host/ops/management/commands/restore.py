from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from openwop_host.ops.backup.command import StorageCommand
from openwop_host.ops.backup.restore import restore


class Command(StorageCommand):
    help = "Restore a backup into an empty installation. Stop the server first."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path, help="a file that backup wrote")
        parser.add_argument("--replace", action="store_true", help="set aside the data that is there now")
        parser.add_argument(
            "--keep-approvals",
            action="store_true",
            help="let unused approvals be redeemed; only if no server has run since the backup",
        )

    def handle(self, *, file: Path, replace: bool, keep_approvals: bool, **options: Any) -> None:
        restored = restore(file, replace=replace, keep_approvals=keep_approvals)
        self.stdout.write(f"Restored the backup taken at {restored.taken_at}. Everyone must sign in again.")
        if not keep_approvals:
            self.stdout.write("Approvals in it can no longer be redeemed, since they may have been used meanwhile.")
        if restored.kept_in:
            self.stdout.write(f"What was here before is kept in {restored.kept_in}")
        if not restored.has_its_secret:
            self.stderr.write("This backup was taken with another SECRET_KEY. Set that one before you serve.")
