from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management import CommandError

from inbox.audit import pack
from inbox.reports.management.base import ExportCommand
from openwop_host.runs.models import Request


class Command(ExportCommand):
    help = "Write an evidence pack: a zip of requests' records, files and signed log entries."
    suffixes = (".zip",)

    def add_arguments(self, parser: ArgumentParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("--workflow", metavar="ID", help="only the requests of this workflow or policy")
        parser.add_argument("--request", action="append", default=[], metavar="ID", help="only this; can be repeated")

    def handle(self, *, file: Path, request: list[str], **options: Any) -> None:
        filters = self.filters_of(file, options)
        ids, selection = filters.request_ids(), filters.selection()
        if named := {each.rpartition("/")[2] for each in request}:  # a run's id is its request's, with the tenant
            if unknown := named - set(Request.objects.filter(pk__in=named).values_list("pk", flat=True)):
                raise CommandError(f"There is no request {min(unknown)}.")
            ids, selection = [key for key in ids if key in named], selection | {"Requests": "chosen one by one"}
        if problem := pack.too_many(len(ids)) if ids else "No request matches, so nothing was written.":
            raise CommandError(problem)
        with self.writing(file, len(ids)) as (written, progress):
            mismatches = pack.write(written, ids, None, selection, progress)
        pack.note_in_log(None, [chip[0] for chip in filters.chips()] + ["request"] * bool(named), len(ids))
        if mismatches:
            raise CommandError(f"Records that do not match the signed log: {mismatches:,}. index.html marks them.")
