"""Puts notices in line, each due when its reader wants mail."""

from collections.abc import Collection
from datetime import datetime, time, timedelta
from zoneinfo import ZoneInfo

from django.conf import settings
from django.db import transaction

from identity.models import Account, Cover
from inbox.notifications.models import Notice, Pace, Preference
from openwop_host.engine.values import moment
from openwop_host.jobs import outbox
from openwop_host.jobs.models import Job

MORNING = time(8)
SWEEP_MS = 3_600_000
SENDING_LEASE_MS = 150_000


def zone_of(person: Account) -> ZoneInfo:
    return ZoneInfo(person.time_zone or "UTC")


def pace_of(person: Account) -> str:
    return Preference.objects.filter(person=person).values_list("pace", flat=True).first() or Pace.IMMEDIATE


def has_mailbox(address: str | None) -> bool:
    """A directory's people who have no email get one under `.invalid`, which by definition takes no mail."""
    return bool(address) and not (address or "").endswith(".invalid")


def _due_at(person: Account, pace: str, useless_after: int | None) -> int:
    now = outbox.now_ms()
    if pace != Pace.DAILY:
        return now
    local = moment(now).astimezone(zone_of(person))
    day = local.date() + timedelta(days=local.time() >= MORNING)
    morning = int(datetime.combine(day, MORNING, local.tzinfo).timestamp() * 1000)
    return now if useless_after and useless_after <= morning else morning


def wake_sender(after_ms: int = 0, name: str = "now") -> None:
    outbox.schedule("mail", name, {}, due_at=outbox.now_ms() + after_ms, lease_ms=SENDING_LEASE_MS)


def keep_sweeping() -> None:
    if not Job.objects.filter(key="remind:all").exists():
        sweep_later()


def sweep_later() -> None:
    outbox.schedule("remind", "all", {}, due_at=outbox.now_ms() + SWEEP_MS, lease_ms=60_000)


def tell(
    account_ids: Collection[int],
    kind: Notice.Kind,
    topic: str,
    about: str = "",
    *,
    cover: Cover | None = None,
    useless_after: int | None = None,
) -> None:
    """Passes over services, people who want or can get no mail, and people who have been told of this topic."""
    if not settings.INBOX_MAIL_IS_ON or not account_ids:
        return
    paces = dict(Preference.objects.filter(person__in=account_ids).values_list("person", "pace"))
    shared = {"kind": kind, "topic": topic, "about": about, "cover": cover, "useless_after": useless_after}
    notices = [
        Notice(person=person, created_at=outbox.now_ms(), due_at=_due_at(person, pace, useless_after), **shared)
        for person in Account.objects.filter(pk__in=account_ids, kind=Account.Kind.PERSON, is_active=True)
        if (pace := paces.get(person.pk, Pace.IMMEDIATE)) != Pace.NONE and has_mailbox(person.email)
    ]
    if notices:
        Notice.objects.bulk_create(notices, ignore_conflicts=True, batch_size=500)
        if useless_after:  # a later item of a batch may be more urgent than the one that is in line
            now = outbox.now_ms()
            urgent = [notice.person_id for notice in notices if (notice.due_at or 0) <= now]
            in_line = Notice.objects.filter(person__in=urgent, kind=kind, topic=topic, attempts=0, due_at__gt=now)
            in_line.update(due_at=now, useless_after=useless_after)
        wake_sender()


@transaction.atomic
def choose(person: Account, *, pace: str, time_zone: str) -> None:
    """The choice also holds for what is already in line."""
    person.time_zone = time_zone
    person.save(update_fields=["time_zone"])
    Preference.objects.update_or_create(person=person, defaults={"pace": pace})
    if waiting := list(Notice.objects.filter(person=person, due_at__isnull=False)):
        for notice in waiting:
            due_at = _due_at(person, pace, notice.useless_after)
            Notice.objects.filter(pk=notice.pk, due_at__isnull=False).update(due_at=due_at)  # unless sent meanwhile
        wake_sender()
