from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management import CommandError

from identity.management.base import MigratingCommand
from openwop_host.engine.errors import Refusal
from openwop_host.policies import tables


class Command(MigratingCommand):
    help = "Store a table that policies choose from and route by, in place of any of that name."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name", metavar="NAME", help="as policies name it, such as cost-centres")
        parser.add_argument("file", type=Path, metavar="FILE", help="a CSV or .xlsx file whose first column is the key")

    def handle(self, *, name: str, file: Path, **options: Any) -> None:
        try:
            change = tables.store(name, *tables.read(name, file.read_bytes()), actor_id=None)
        except Refusal as refusal:
            raise CommandError(f"Nothing was loaded.\n{refusal.message}") from refusal
        except OSError as error:
            raise CommandError(f"{file}: {error.strerror}") from error
        counts = f"{len(change.added)} added, {len(change.changed)} changed, {len(change.removed)} removed"
        self.stdout.write(f"{name}: {change.kind}" + (f" ({counts})" if change.kind != "unchanged" else ""))
