"""The job that empties the requests which are past their period, a few at a time."""

import logging
from collections.abc import Callable
from contextlib import ExitStack

from django.db import transaction
from django.db.models import Max

from identity.audit import sealing
from openwop_host.engine.values import Json
from openwop_host.jobs import outbox
from openwop_host.retention import emptying, periods, remains
from openwop_host.retention.family import Family
from openwop_host.retention.models import Leftover, Period
from openwop_host.runs.models import Request
from openwop_host.runs.tree import drive

logger = logging.getLogger(__name__)

EVERY_MS = 3_600_000
PER_TURN = 50  # transactions, after which other jobs get their turn


def sweep(payload: Json) -> int | None:
    """Newest first, so that items and branches come before the requests that wait for them."""
    if "request" in payload:
        _try_again(payload["request"])
        return None
    now = outbox.now_ms()
    if _finish_large_ones():
        return now
    starts_at = Period.objects.aggregate(last=Max("starts_at"))["last"]
    if not starts_at or starts_at > now:
        return starts_at
    sealing.seal_all()  # or each request would search the unsealed entries
    due = periods.past(periods.stored(), now).filter(pk__lt=payload.get("before", "g"))
    ids = list(due.order_by("-pk").values_list("pk", flat=True)[:PER_TURN])
    for request_id in ids:
        _attempt(_empty, request_id)
    with transaction.atomic():
        following, due_at = ({"before": ids[-1]}, now) if ids else ({}, now + EVERY_MS)
        outbox.schedule("retention", "sweep", following, due_at=due_at, lease_ms=periods.LEASE_MS)
    return None


def _attempt(work: Callable[[str], None], request_id: str) -> bool:
    """One that fails must not keep the others' content. Each sweep tries it again, and a job shows it to admins."""
    try:
        work(request_id)
    except Exception:
        logger.exception("Could not delete the content of the request %s", request_id)
        with transaction.atomic():
            outbox.schedule("retention", "failed", {"request": request_id}, lease_ms=periods.LEASE_MS)
        return False
    return True


def _try_again(request_id: str) -> None:
    try:
        _carry_on(request_id)
        _empty(request_id)
    except Exception as error:
        raise outbox.TryAgain(f"The content of the request {request_id} could not be deleted: {error!r}") from error


def _finish_large_ones() -> bool:
    """Whatever has become of their period, since they are stubs already. Returns whether to come back for more."""
    turns = 0
    for request_id in list(Leftover.objects.values_list("pk", flat=True)):
        while Leftover.objects.filter(pk=request_id).exists() and _attempt(_carry_on, request_id):
            if (turns := turns + 1) == PER_TURN:
                return True
    return False


@transaction.atomic
def _carry_on(request_id: str) -> None:
    if left := Leftover.objects.select_for_update().filter(pk=request_id).first():
        emptying.carry_on(left)
        remains.plan()


def _empty(request_id: str, batch_of: Period | None = None) -> None:
    seen = Family(Request.objects.get(pk=request_id))
    if seen.must_wait():  # found without holding anybody up
        return
    with ExitStack() as locks:
        for head in seen.heads:
            locks.enter_context(drive(head))
        # All of it again, now that no hold, period, correction, retry or fork can come between.
        family = Family(request := Request.objects.get(pk=request_id))
        period = _period_past(request, batch_of)
        if not period or request.purged_at or family.heads != seen.heads or family.must_wait():
            return
        emptying.begin(family, period)
        remains.plan()
    if request.parent_id:
        _empty(request.parent_id, batch_of=period)


def _period_past(request: Request, batch_of: Period | None) -> Period | None:
    """A mere batch is a second copy of its items, so it goes with the last of them unless it has a period by name."""
    period, now = periods.governing(request), outbox.now_ms()
    if batch_of and request.outcome == "no_decision" and not (period and period.workflow_id):
        return batch_of
    if not (period and period.days and request.decided_at) or period.starts_at > now:
        return None
    return period if request.decided_at < now - period.days * periods.DAY_MS else None
