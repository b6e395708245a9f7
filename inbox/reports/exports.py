"""Exports too large to make while a browser waits. A job writes each, and it is kept for a day."""

import secrets
import tempfile
from collections.abc import Iterator

from django.db import transaction
from django.http import QueryDict
from django.utils import timezone

from identity import audit
from identity.models import Account
from inbox import spreadsheets
from inbox.audit import pack
from inbox.reports import access, index, rows
from inbox.reports.filters import Filters
from inbox.reports.models import Export, ExportPart
from openwop_host.engine.values import Json
from openwop_host.jobs import outbox

AT_ONCE = 1_000  # requests; more go to a job
KEPT_MS = 86_400_000
LEASE_MS = 1_800_000
PART_BYTES = 2**20


class _Overtaken(Exception):
    """It was deleted, or its lease ran out and another attempt has begun."""


@transaction.atomic
def note_in_log(person: Account | None, filters: Filters, total: int) -> None:
    audit.record(person, "register.exported", "register", filters=[chip[0] for chip in filters.chips()], requests=total)


@transaction.atomic
def begin(person: Account, query: str, name: str, total: int) -> Export:
    """A second click finds the export that the first one began."""
    asked = {"person": person, "query": query, "name": name, "time_zone": timezone.get_current_timezone_name()}
    if running := Export.objects.filter(size=None, **asked).first():
        return running
    export = Export.objects.create(id=secrets.token_hex(16), total=total, **asked)
    outbox.schedule("export-register", export.id, {"id": export.id}, lease_ms=LEASE_MS)
    outbox.schedule("forget-export", export.id, {"id": export.id}, due_at=outbox.now_ms() + KEPT_MS)
    return export


def write(payload: Json) -> None:
    attempt = secrets.token_hex(16)
    with transaction.atomic():
        if not Export.objects.filter(pk=payload["id"], size=None).update(attempt=attempt, done=0):
            return
        ExportPart.objects.filter(export=payload["id"]).delete()
    export, mine = Export.objects.get(pk=payload["id"]), Export.objects.filter(pk=payload["id"], attempt=attempt)

    @transaction.atomic
    def note(part: bytes = b"", **changes: int) -> None:
        if not mine.update(attempt=attempt, **changes):
            raise _Overtaken
        if part:
            ExportPart.objects.create(export=export, data=part)

    index.catch_up()
    with timezone.override(export.time_zone), tempfile.TemporaryFile() as file:
        filters = Filters(query := QueryDict(export.query), access.workflows_open_to(export.person_id))
        try:
            note(total=filters.totals().count)
            if (kind := export.name.rpartition(".")[2]) == "zip":
                pack.write(file, filters.request_ids(), export.person, filters.selection(), lambda n: note(done=n))
            else:
                spreadsheets.write(file, kind, *rows.table(filters, str(query.get("by", "")), lambda n: note(done=n)))
            file.seek(0)
            while part := file.read(PART_BYTES):
                note(part)
            note(size=file.tell())
        except _Overtaken:
            return


def content(export: Export) -> Iterator[bytes]:
    for part_id in list(export.parts.order_by("id").values_list("id", flat=True)):
        yield bytes(ExportPart.objects.get(pk=part_id).data)


@transaction.atomic
def forget(payload: Json) -> None:
    Export.objects.filter(pk=payload["id"]).delete()
