from argparse import ArgumentParser
from datetime import date
from pathlib import Path
from typing import Any

from django.core.management import CommandError
from django.db import transaction

from identity import audit
from identity.management.base import MigratingCommand
from inbox import spreadsheets
from inbox.reports import index, rows
from inbox.reports.filters import Filters
from inbox.reports.management.files import replacing


class Command(MigratingCommand):
    help = "Write the register of requests to a CSV or .xlsx file."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path, metavar="FILE", help="its name ends in .csv or .xlsx")
        parser.add_argument("--since", type=date.fromisoformat, metavar="DATE", help="the first day, in UTC")
        parser.add_argument("--until", type=date.fromisoformat, metavar="DATE", help="the last day, in UTC")
        parser.add_argument("--decided", action="store_true", help="the days are those of the outcome, not of asking")
        parser.add_argument("--by", choices=["request", "vote"], default="request", help="what a row is")

    def handle(self, *, file: Path, since: date | None, until: date | None, by: str, **options: Any) -> None:
        if (kind := file.suffix.lower().removeprefix(".")) not in spreadsheets.MEDIA_TYPES:
            raise CommandError(f"{file}: the name must end in .csv or .xlsx.")
        filters = Filters({"since": since, "until": until, "dated": "decided" if options["decided"] else ""}, None)
        if not filters.is_valid():
            raise CommandError("--until is before --since.")
        index.catch_up()
        total = filters.totals().count

        def progress(done: int) -> None:
            if self.stderr.isatty():
                self.stderr.write(f"{done:,} of {total:,}", ending="\r")

        with replacing(file) as written:
            spreadsheets.write(written, kind, *rows.table(filters, by, progress))
        with transaction.atomic():
            audit.record(None, "register.exported", "register", filters=[c[0] for c in filters.chips()], requests=total)
        self.stdout.write(f"Requests written to {file}: {total:,}")
