from argparse import ArgumentParser
from datetime import date
from pathlib import Path
from typing import Any

from django.core.management import CommandError

from identity.management.base import MigratingCommand
from inbox.audit import pack
from inbox.reports import index
from inbox.reports.filters import Filters
from inbox.reports.management.files import replacing
from openwop_host.runs.models import Request


class Command(MigratingCommand):
    help = "Write an evidence pack: a zip of requests' records, files and signed log entries."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path, metavar="FILE", help="its name ends in .zip")
        parser.add_argument("--since", type=date.fromisoformat, metavar="DATE", help="the first day, in UTC")
        parser.add_argument("--until", type=date.fromisoformat, metavar="DATE", help="the last day, in UTC")
        parser.add_argument("--decided", action="store_true", help="the days are those of the outcome, not of asking")
        parser.add_argument("--workflow", metavar="ID", help="only the requests of this workflow or policy")
        parser.add_argument("--request", action="append", default=[], metavar="ID", help="only this; can be repeated")

    def handle(self, *, file: Path, request: list[str], decided: bool, **options: Any) -> None:
        if file.suffix.lower() != ".zip":
            raise CommandError(f"{file}: the name must end in .zip.")
        asked = {name: options[name] for name in ("since", "until", "workflow")}
        filters = Filters(asked | {"dated": "decided" if decided else ""}, None)
        if "workflow" in filters.errors:
            raise CommandError(f"There is no workflow {options['workflow']}.")
        if filters.errors:
            raise CommandError("--until is before --since.")
        index.catch_up()
        ids, selection = filters.request_ids(), filters.selection()
        if named := {each.rpartition("/")[2] for each in request}:  # a run's id is its request's, with the tenant
            if unknown := named - set(Request.objects.filter(pk__in=named).values_list("pk", flat=True)):
                raise CommandError(f"There is no request {min(unknown)}.")
            ids, selection = [key for key in ids if key in named], selection | {"Requests": "chosen one by one"}
        if problem := pack.too_many(len(ids)) if ids else "No request matches, so nothing was written.":
            raise CommandError(problem)

        def progress(done: int) -> None:
            if self.stderr.isatty():
                self.stderr.write(f"{done:,} of {len(ids):,}", ending="\r")

        with replacing(file) as written:
            mismatches = pack.write(written, ids, None, selection, progress)
        pack.note_in_log(None, [chip[0] for chip in filters.chips()] + ["request"] * bool(named), len(ids))
        self.stdout.write(f"Requests written to {file}: {len(ids):,}")
        if mismatches:
            raise CommandError(f"Records that do not match the signed log: {mismatches:,}. index.html marks them.")
