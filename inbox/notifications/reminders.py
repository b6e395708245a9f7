"""An hourly sweep that reminds people of what still waits, tells of cover that is over, and forgets old notices."""

from django.conf import settings
from django.db import transaction
from django.db.models import Q

from identity import directory
from identity.directory import Bound
from inbox.notifications import covering, queue
from inbox.notifications.models import ChatTopic, CoverPeriod, Notice
from openwop_host.engine.values import Json
from openwop_host.jobs import outbox
from openwop_host.runs.models import GroupGrant, RoleGrant, UserGrant

KEPT_MS = 60 * 86_400_000  # longer than the longest time between reminders


def _asked_before(moment: int) -> set[int]:
    """Read from the grants, so it includes whoever has joined a group since. Some may have voted already."""
    asked = Q(permission__codename="decide_gate", content_object__opened_at__lte=moment)
    refs = [
        Bound(kind, key, "")
        for kind, grants in zip(
            directory.KINDS, (UserGrant.objects, GroupGrant.objects, RoleGrant.objects), strict=True
        )
        for key in grants.filter(asked).values_list(kind, flat=True).distinct()
    ]
    people = set(directory.holders(refs))
    return people | {deputy for deputy, _ in directory.covers(absent=people)}


def sweep(payload: Json) -> None:
    now, people = outbox.now_ms(), set()
    if settings.INBOX_MAIL_IS_ON and settings.INBOX_REMIND_AFTER_MS:
        since = now - settings.INBOX_REMIND_AFTER_MS
        lately = Notice.objects.filter(Q(created_at__gt=since) | Q(due_at__isnull=False), kind=Notice.Kind.REMINDER)
        people = _asked_before(since) - set(lately.values_list("person_id", flat=True))
    with transaction.atomic():
        queue.tell(people, Notice.Kind.REMINDER, str(now))
        covering.tell_of_ends()
        CoverPeriod.objects.filter(is_over=True, ends_at__lt=now - KEPT_MS).delete()
        Notice.objects.filter(created_at__lt=now - KEPT_MS).delete()
        ChatTopic.objects.filter(created_at__lt=now - KEPT_MS).delete()
        queue.sweep_later()
