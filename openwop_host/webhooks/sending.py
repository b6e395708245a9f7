"""Each subscription has a few lanes, and each lane is one job, however many deliveries wait in it."""

import hmac
from typing import Any

from django.db import transaction
from django.db.models import Exists, OuterRef

from openwop_host.engine.values import Json, encode
from openwop_host.jobs import http, outbox
from openwop_host.runs import log, rows
from openwop_host.webhooks import audience, dialects, policy
from openwop_host.webhooks.models import Delivery, Subscription

PURGE_EVERY_MS = 3_600_000
PURGE_BATCH = 500
_LEASE_MS = 3 * policy.TIMEOUT_MS


class _Withdrawn(Exception):
    """The subscription was removed, or its key may no longer see the run."""


@transaction.atomic
def wake_lanes(payload: Json) -> None:
    for lane in range(policy.LANES):
        fresh = Delivery.objects.filter(subscription=OuterRef("pk"), lane=lane, due_at=0)
        for each in Subscription.objects.filter(Exists(fresh)).select_related("key").order_by("pk"):
            job, to = {"subscription": each.pk, "lane": lane}, outbox.To(each.key.owner_id, each.url)
            outbox.wake("webhook", f"{each.pk}.{lane}", job, lease_ms=_LEASE_MS, to=to)
    purge_later()


def send_next(payload: Json) -> int | None:
    lane = Delivery.objects.filter(subscription=payload["subscription"], lane=payload["lane"])
    queue = lane.select_related("subscription").order_by("due_at", "id")
    # Retries go first, so that a backlog does not hold them past the time that we advertise.
    if delivery := queue.filter(due_at__range=(1, outbox.now_ms())).first() or queue.filter(due_at=0).first():
        outcome = _attempt(delivery)
        with transaction.atomic():
            lane.filter(pk=delivery.pk, state=Delivery.State.PENDING, attempts=delivery.attempts).update(**outcome)
    due_at = queue.filter(due_at__gte=0).values_list("due_at", flat=True).first()
    return None if due_at is None else max(due_at, outbox.now_ms())


def _attempt(delivery: Delivery) -> dict[str, Any]:
    """Returns the columns to change."""
    first, attempts = delivery.first_attempt_at or outbox.now_ms(), delivery.attempts + 1
    status, error = None, ""
    try:
        status = _post(delivery)
    except _Withdrawn:
        return {"state": Delivery.State.DROPPED, "due_at": None, "ended_at": outbox.now_ms()}
    except http.TooLarge as reply:  # only the status matters
        status = reply.status
    except (http.Denied, http.Unreachable) as failure:
        error = str(failure)
    now = outbox.now_ms()
    tried = {"attempts": attempts, "first_attempt_at": first, "last_status": status, "error": error}
    if status and 200 <= status < 300:
        return tried | {"state": Delivery.State.DELIVERED, "due_at": None, "ended_at": now}
    retry_at = now + policy.FIRST_RETRY_MS * 2 ** (attempts - 1)
    if attempts < policy.MAX_ATTEMPTS and retry_at + _LEASE_MS <= first + policy.MAX_ELAPSED_MS:
        return tried | {"due_at": retry_at}
    return tried | {"state": Delivery.State.DEAD, "due_at": None, "ended_at": now}


def _post(delivery: Delivery) -> int:
    subscription, dialect = delivery.subscription, dialects.BY_MAJOR[delivery.subscription.major]
    run, entries = rows.get_run(delivery.run_id, with_state=False), log.after(delivery.run_id, delivery.sequence - 1, 1)

    def check() -> None:
        if not run or not any(subscriber.may_see(run) for subscriber in audience.in_force(subscription.id)):
            raise _Withdrawn

    check()
    body, signed_at = encode(dialect.body(entries[0])), str(outbox.now_ms() // 1000)
    signature = hmac.new(subscription.secret.encode(), f"{signed_at}.".encode() + body, "sha256").hexdigest()
    headers = {
        "OpenWOP-Webhook-Id": dialect.shown_id(subscription.id),
        "OpenWOP-Event-Type": dialect.shown_type(delivery.type),
        "OpenWOP-Timestamp": signed_at,
        "OpenWOP-Signature": f"sha256={signature}",
        "OpenWOP-Signature-Algorithm": "v1",
    }
    headers |= dialect.extra_headers(headers) | {"Content-Type": "application/json"}
    url, timeout = subscription.url, policy.TIMEOUT_MS
    # Checked again, since connecting can take seconds.
    reply = http.send("POST", url, headers=headers, body=body, timeout_ms=timeout, max_bytes=0, on_connect=check)
    return reply.status


def purge_later() -> None:
    outbox.wake("webhook-purge", "old", {}, due_at=outbox.now_ms() + PURGE_EVERY_MS)


@transaction.atomic
def purge(payload: Json) -> int | None:
    now = outbox.now_ms()
    old = Delivery.objects.filter(ended_at__lte=now - policy.RETENTION_MS)
    if Delivery.objects.filter(pk__in=old.values("pk")[:PURGE_BATCH]).delete()[0] == PURGE_BATCH:
        return now
    Subscription.objects.filter(removed_at__lte=now - policy.RETENTION_MS).delete()
    more = Delivery.objects.exists() or Subscription.objects.exclude(removed_at=None).exists()
    return now + PURGE_EVERY_MS if more else None
