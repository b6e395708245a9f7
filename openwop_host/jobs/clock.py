"""Brings back the jobs that a clock put far off while it ran ahead."""

import logging
import time

from django.db import transaction
from django.db.models import F, Q

from openwop_host.jobs import outbox

logger = logging.getLogger(__name__)

LOOK_EVERY_SECONDS = 5
# It recurs every few seconds, so it runs as soon as the clock leaps, and is then due later than it ever should be.
WITNESS, WITNESS_WAIT_MS = "seal:audit", 60_000
RECURRING = ("seal", "housekeeping", "remind")  # running one of these early does no harm

_looked_at = -float(LOOK_EVERY_SECONDS)


def mend() -> None:
    """Whatever looks for due jobs calls this as often as it likes."""
    from openwop_host.jobs.models import Job  # only here, since Celery loads this module before Django is set up

    global _looked_at
    if time.monotonic() < _looked_at + LOOK_EVERY_SECONDS:
        return
    _looked_at, now = time.monotonic(), outbox.now_ms()
    if not Job.objects.filter(key=WITNESS, due_at__gt=now + WITNESS_WAIT_MS).exists():
        return
    logger.warning("The clock has gone back. Recurring jobs, retries and leases count from now.")
    with transaction.atomic():
        Job.objects.filter(kind__in=RECURRING, due_at__gt=now).update(due_at=now)
        too_late = Q(due_at__gt=F("lease_ms") + now + outbox.LONGEST_BACKOFF_MS)
        Job.objects.filter(too_late, attempts__gt=0).update(due_at=F("lease_ms") + now)
