"""What is left once rows are emptied: files that no request has any more, and old pages in SQLite's journal."""

import re

from django.db import connection, transaction

from identity import authority
from openwop_host.approvals.models import Attachment
from openwop_host.engine.state import TERMINAL
from openwop_host.engine.values import Json
from openwop_host.jobs import outbox
from openwop_host.retention.models import LooseFile
from openwop_host.runs.models import Gate, Run

AFTER_MS = 60_000  # finding a file's other uses reads every gate, so it is done for many at once
AGAIN_MS = 3_600_000
FILES_AT_ONCE = 400
_FILE_ID = re.compile(r'"id":"([0-9a-f]{32})"')


def plan() -> None:
    outbox.wake("retention-remains", "all", {}, due_at=outbox.now_ms() + AFTER_MS, lease_ms=600_000)


def clear(payload: Json) -> int | None:
    after = ""
    while ids := list(
        LooseFile.objects.filter(pk__gt=after).order_by("pk").values_list("pk", flat=True)[:FILES_AT_ONCE]
    ):
        _delete_unused(ids)
        after = ids[-1]
    if not _empty_the_journal():
        return outbox.now_ms() + AFTER_MS
    return outbox.now_ms() + AGAIN_MS if LooseFile.objects.exists() else None


def _delete_unused(ids: list[str]) -> None:
    # This waits for the runs that are being written. A gate that opens after it marks its files as used again.
    with authority.change():
        Attachment.objects.filter(pk__in=ids).update(used=False)
        for key in ids:
            outbox.drop("purge-upload", key)
    began = outbox.now_ms()
    listing = Gate.objects.filter(extras__contains='"attachments"').values_list("extras", flat=True)
    wanted = set(ids)
    shown = {key for extras in listing.iterator() for key in _FILE_ID.findall(extras) if key in wanted}
    owners = Attachment.objects.filter(pk__in=wanted - shown).values("owner")
    unfinished = Run.objects.filter(owner__in=owners).exclude(status__in=TERMINAL).values_list("state", flat=True)
    awaited = {key for state in unfinished.iterator() for key in re.findall("[0-9a-f]{32}", state) if key in wanted}
    with transaction.atomic():
        Attachment.objects.filter(pk__in=shown | awaited).update(used=True)
        # The request that shows it will bring it here again, unless it has done so just now.
        LooseFile.objects.filter(pk__in=shown, since__lt=began - AFTER_MS // 2).delete()
    for key in wanted - shown - awaited:
        with transaction.atomic():
            if unused := Attachment.objects.filter(pk=key, used=False).select_for_update().first():
                unused.delete()
            LooseFile.objects.filter(pk=key).delete()


def _empty_the_journal() -> bool:
    """The database's own file is overwritten by `secure_delete`. False if a reader was in the way."""
    if connection.vendor != "sqlite" or connection.in_atomic_block:
        return True
    with connection.cursor() as cursor:
        [usual] = cursor.execute("PRAGMA busy_timeout").fetchone()
        cursor.execute("PRAGMA busy_timeout = 200")  # writers wait for as long as this does
        try:
            return not cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]
        finally:
            cursor.execute(f"PRAGMA busy_timeout = {usual}")
