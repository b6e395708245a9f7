from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from inbox import spreadsheets
from inbox.reports import exports, rows
from inbox.reports.management.base import ExportCommand


class Command(ExportCommand):
    help = "Write the register of requests to a CSV or .xlsx file."
    suffixes = (".csv", ".xlsx")

    def add_arguments(self, parser: ArgumentParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("--by", choices=["request", "vote"], default="request", help="what a row is")

    def handle(self, *, file: Path, by: str, **options: Any) -> None:
        filters = self.filters_of(file, options)
        total = filters.totals().count
        with self.writing(file, total) as (written, progress):
            spreadsheets.write(written, file.suffix.lower().removeprefix("."), *rows.table(filters, by, progress))
        exports.note_in_log(None, filters, total)
