"""The jobs that recur: sealing the audit log, and deleting rows that have outlived their use."""

from typing import Any

from django.apps import AppConfig
from django.contrib.sessions.models import Session
from django.db import transaction
from django.db.models import Exists, OuterRef, QuerySet
from django.utils import timezone

from identity.audit import sealing
from openwop_host.api.idempotency import KEPT_MS
from openwop_host.api.models import IdempotencyRecord, ScopedRun
from openwop_host.engine.state import TERMINAL
from openwop_host.engine.values import Json
from openwop_host.jobs import outbox
from openwop_host.runs.models import Run

SEAL_EVERY_MS = 5_000
FIRST_AFTER_MS = 60_000
EVERY_MS = 3_600_000
BATCH = 500  # so that no request and no timer waits long behind it


def start_recurring_jobs(sender: AppConfig, **kwargs: Any) -> None:
    """After a migration. From then on each job says when it is next due."""
    if sender.label == "jobs":
        outbox.schedule("housekeeping", "expired", {}, due_at=outbox.now_ms() + FIRST_AFTER_MS)
        outbox.schedule("seal", "audit", {}, due_at=outbox.now_ms() + SEAL_EVERY_MS)


def seal_audit_log(payload: Json) -> int:
    more = sealing.seal() == sealing.ENTRIES_PER_CHECKPOINT
    return outbox.now_ms() + (0 if more else SEAL_EVERY_MS)


@transaction.atomic
def delete_expired(payload: Json) -> int:
    expired: list[QuerySet[Any]] = [
        IdempotencyRecord.objects.filter(created_at__lt=outbox.now_ms() - KEPT_MS),
        Session.objects.filter(expire_date__lt=timezone.now()),
        ScopedRun.objects.filter(Exists(Run.objects.filter(pk=OuterRef("run_id"), status__in=TERMINAL))),
    ]
    deleted = [rows.model.objects.filter(pk__in=rows.values("pk")[:BATCH]).delete()[0] for rows in expired]
    return outbox.now_ms() + (0 if BATCH in deleted else EVERY_MS)
