"""Deletes rows that have outlived their use, once an hour."""

from typing import Any

from django.contrib.sessions.models import Session
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from openwop_host.api.idempotency import KEPT_MS
from openwop_host.api.models import IdempotencyRecord
from openwop_host.engine.values import Json
from openwop_host.jobs import outbox

FIRST_AFTER_MS = 60_000
EVERY_MS = 3_600_000
BATCH = 500  # so that no request and no timer waits long behind it


def schedule(after_ms: int = 0) -> None:
    outbox.schedule("housekeeping", "expired", {}, due_at=outbox.now_ms() + after_ms)


@outbox.handler("housekeeping")
@transaction.atomic
def tidy(payload: Json) -> None:
    expired: list[QuerySet[Any]] = [
        IdempotencyRecord.objects.filter(created_at__lt=outbox.now_ms() - KEPT_MS),
        Session.objects.filter(expire_date__lt=timezone.now()),
    ]
    deleted = [rows.model.objects.filter(pk__in=rows.values("pk")[:BATCH]).delete()[0] for rows in expired]
    schedule(0 if BATCH in deleted else EVERY_MS)
