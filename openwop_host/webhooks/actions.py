"""What callers and admins can do to subscriptions and deliveries."""

import secrets

from django.db import transaction
from django.db.models import QuerySet

from identity import audit
from identity.callers import Caller
from openwop_host.engine.errors import Refusal, invalid
from openwop_host.engine.values import Json, dumps
from openwop_host.jobs import egress, outbox
from openwop_host.webhooks import audience, dialects, policy, sending
from openwop_host.webhooks.models import Delivery, Subscription


@transaction.atomic
def register(caller: Caller, request: Json, major: int = 2) -> Subscription:
    try:
        host = egress.target_of(request["url"]).authority
    except egress.Denied as denied:
        raise Refusal("webhook_url_rejected", str(denied), field="url") from None
    held = Subscription.objects.filter(key__owner=caller.id, key__revoked_at=None, removed_at=None)
    if held.count() >= policy.MAX_PER_OWNER:
        raise invalid("url", f"would be one more than the {policy.MAX_PER_OWNER} webhooks that an account may have")
    assert caller.key_id, "only keys reach the protocol"
    subscription = Subscription.objects.create(
        id=secrets.token_hex(16),
        key_id=caller.key_id,
        url=request["url"],
        secret=request.get("secret") or secrets.token_hex(32),
        events=" ".join(map(dialects.BY_MAJOR[major].stored_type, request["events"])),
        tags=dumps(request.get("tags", [])),
        major=major,
        created_at=outbox.now_ms(),
    )
    audit.record(caller.id, "webhook.registered", f"webhook:{subscription.id}", host=host, events=request["events"])
    return subscription


def own_subscription(caller: Caller, subscription_id: str) -> Subscription:
    """The owner's other keys reach it too, so that keys can be rotated, unless they are limited to some workflows."""
    own = Subscription.objects.filter(pk=subscription_id, key__owner=caller.id, removed_at=None).first()
    if not own or (caller.workflows and own.key_id != caller.key_id):
        raise Refusal("not_found", "There is no such webhook.")
    return own


@transaction.atomic
def remove(actor_id: int | None, subscription: Subscription) -> None:
    now = outbox.now_ms()
    if Subscription.objects.filter(pk=subscription.pk, removed_at=None).update(removed_at=now, secret=""):
        pending = subscription.deliveries.filter(state=Delivery.State.PENDING)
        pending.update(state=Delivery.State.DROPPED, due_at=None, ended_at=now)
        audit.record(actor_id, "webhook.removed", f"webhook:{subscription.id}")
        sending.purge_later()


def dead_letters(caller: Caller, subscription_id: str) -> QuerySet[Delivery]:
    dead = own_subscription(caller, subscription_id).deliveries.filter(
        state=Delivery.State.DEAD, ended_at__gt=outbox.now_ms() - policy.RETENTION_MS
    )
    return (dead if "runs:admin" in caller.scopes else dead.filter(run__owner=caller.id)).order_by("-ended_at", "-id")


@transaction.atomic
def send_again(actor_id: int, deliveries: QuerySet[Delivery]) -> int:
    """Each gets a full set of attempts. Those still pending, and those of subscriptions not in force, are left."""
    live = [subscriber.id for subscriber in audience.in_force()]
    ended = deliveries.filter(subscription__in=live).exclude(state=Delivery.State.PENDING)
    changes = [
        (f"webhook:{name}", {"run": run_id, "sequence": sequence, "was": state})
        for name, run_id, sequence, state in ended.values_list("subscription", "run", "sequence", "state")
    ]
    audit.record_many(actor_id, "webhook.resent", changes)
    ended.update(
        state=Delivery.State.PENDING,
        due_at=0,
        attempts=0,
        first_attempt_at=None,
        ended_at=None,
        last_status=None,
        error="",
    )
    outbox.schedule("webhook-news", "resent", {})
    return len(changes)
