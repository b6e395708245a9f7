"""Applies an uploaded file of people in a job, so that a long one outlasts no request."""

from contextlib import suppress
from datetime import timedelta
from functools import partial
from pathlib import Path

from django.conf import settings
from django.core.exceptions import ValidationError
from django.db import transaction

from identity import people_file, people_import
from identity.models import Account
from inbox.models import PeopleUpload
from openwop_host.engine.values import Json
from openwop_host.jobs import outbox

KEPT = timedelta(days=7)
LEASE_MS = 300_000
State = PeopleUpload.State


@transaction.atomic
def keep(*, name: str, content: bytes) -> PeopleUpload:
    upload = PeopleUpload.objects.create(name=name, content=content)
    forget_at = outbox.now_ms() + KEPT // timedelta(milliseconds=1)
    outbox.schedule("forget_upload", str(upload.pk), {"upload": upload.pk}, due_at=forget_at)
    return upload


@transaction.atomic
def choose_columns(upload: PeopleUpload, columns: list[str]) -> None:
    PeopleUpload.objects.filter(pk=upload.pk, state=State.PREVIEW).update(columns=columns, report=[])


def forget(payload: Json) -> None:
    with transaction.atomic():
        PeopleUpload.objects.filter(pk=payload["upload"]).delete()


@transaction.atomic
def start(*, actor: Account, upload: PeopleUpload, previewed: str, sync: bool = False, even_many: bool = False) -> None:
    if PeopleUpload.objects.filter(pk=upload.pk, state=State.PREVIEW).update(state=State.RUNNING, report=[]):
        payload = {"upload": upload.pk, "actor": actor.pk, "previewed": previewed, "sync": sync, "many": even_many}
        outbox.schedule("import_people", str(upload.pk), payload, lease_ms=LEASE_MS)


def run(payload: Json) -> None:
    running = PeopleUpload.objects.filter(pk=payload["upload"], state=State.RUNNING)
    if not (upload := running.first()):
        return
    try:
        file = people_file.read(bytes(upload.content), upload.columns)
        sync = payload.get("sync", False)
        with transaction.atomic():
            if running.update(state=State.DONE):  # of two runners, only one gets past this
                done = people_import.apply(
                    actor=Account.objects.get(pk=payload["actor"]),
                    file=file,
                    previewed=payload["previewed"],
                    sync=sync,
                    even_many=payload.get("many", False),
                    progress=partial(_note_progress, upload),
                )
                left = [] if sync else done.removals.differences
                report = people_import.summary(done, sync=sync)
                PeopleUpload.objects.filter(pk=upload.pk).update(report=report, left=left)
    except Exception as error:
        # Back to the preview whatever went wrong, or the page would wait for ever.
        refused = error.messages if isinstance(error, ValidationError) else None
        with transaction.atomic():
            running.update(state=State.PREVIEW, report=refused or ["Nothing was imported. See the server's log."])
        if not refused:
            raise
    finally:
        _progress_file(upload).unlink(missing_ok=True)


def _progress_file(upload: PeopleUpload) -> Path:
    # Not a column: the import is one transaction, so nothing that it writes to the database shows until it ends.
    return Path(settings.INBOX_DATA_DIR, f"import-{upload.pk}.progress")


def _note_progress(upload: PeopleUpload, done: int, total: int) -> None:
    _progress_file(upload).write_text(str(100 * done // total))


def percent_done(upload: PeopleUpload) -> int | None:
    """None before the first change is stored, or if the job runs on a machine with another data folder."""
    with suppress(FileNotFoundError, ValueError):
        return int(_progress_file(upload).read_text())
    return None
