from argparse import ArgumentParser
from typing import Any

from openwop_host.ops.backup.command import StorageCommand
from openwop_host.ops.backup.to_postgres import move


class Command(StorageCommand):
    help = "Copy the SQLite database into an empty PostgreSQL database. Stop the server first."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "url", help="such as postgres://inbox@db.example.com/inbox, with any password in PGPASSWORD"
        )

    def handle(self, *, url: str, **options: Any) -> None:
        counts = move(url)
        self.stdout.write(f"Copied {sum(counts.values()):,} rows of {len(counts)} tables. The audit log is intact.")
        self.stdout.write("Set DATABASE_URL to that URL and serve, with the same data folder.")
