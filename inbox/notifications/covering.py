"""Cover as people think of it: whole days, where the absent person lives."""

from datetime import date, datetime, time, timedelta
from itertools import takewhile
from zoneinfo import ZoneInfo

from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _

from identity import cover
from identity.models import Account, Cover
from inbox.notifications import queue
from inbox.notifications.models import CoverPeriod, Notice
from openwop_host.engine.values import Json, loads, timestamp
from openwop_host.jobs.outbox import now_ms
from openwop_host.runs.models import Vote

FURTHEST = timedelta(days=731)


@transaction.atomic
def arrange(*, actor: Account, absent: Account, deputy: Account, first_day: date, last_day: date) -> Cover:
    zone = queue.zone_of(absent)
    today = timezone.localdate(timezone=zone)
    if last_day < max(first_day, today):
        raise ValidationError(_("The last day cannot be before the first day, or in the past."))
    if last_day > today + FURTHEST:
        raise ValidationError(_("Cover must end within two years."))
    starts_at = datetime.combine(max(first_day, today), time.min, zone)
    ends_at = datetime.combine(last_day + timedelta(days=1), time.min, zone)
    if Cover.objects.filter(absent=absent, deputy=deputy, starts_at__lte=starts_at, ends_at__gte=ends_at).exists():
        raise ValidationError(_("%(deputy)s already stands in on those days.") % {"deputy": deputy})
    arranged = cover.arrange(actor=actor, absent=absent, deputy=deputy, starts_at=starts_at, ends_at=ends_at)
    times = {"starts_at": int(starts_at.timestamp() * 1000), "ends_at": int(ends_at.timestamp() * 1000)}
    CoverPeriod.objects.create(cover=arranged, absent=absent, deputy=deputy, zone=zone.key, **times)
    others = {absent.pk, deputy.pk} - {actor.pk}
    queue.tell(others, Notice.Kind.COVER, str(arranged.pk), cover=arranged, useless_after=times["starts_at"])
    queue.keep_sweeping()
    return arranged


@transaction.atomic
def end(*, actor: Account, arranged: Cover) -> None:
    CoverPeriod.objects.filter(cover=arranged).update(ended_by=actor)
    cover.end(actor=actor, cover=arranged)
    tell_of_ends()


def tell_of_ends() -> None:
    """Of cover that has run out or been ended, also by a deactivation."""
    now = now_ms()
    for period in CoverPeriod.objects.filter(Q(cover=None) | Q(ends_at__lte=now), is_over=False):
        is_early = period.ends_at > now
        CoverPeriod.objects.filter(pk=period.pk).update(is_over=True, ends_at=min(period.ends_at, now))
        people = [period.absent_id, period.deputy_id] if is_early else [period.absent_id]
        # Whoever counts on cover must not learn only tomorrow that it has gone.
        queue.tell(
            people, Notice.Kind.COVER_OVER, str(period.pk), str(period.pk), useless_after=now if is_early else None
        )


def votes_in(period: CoverPeriod) -> list[tuple[str, Json]]:
    """The gate and the record of each vote that the deputy cast for the absent person, the latest first."""
    cast = Vote.objects.filter(voter=period.deputy_id, on_behalf_of=period.absent_id).order_by("-id")
    votes = ((gate_id, loads(record)) for gate_id, record in cast.values_list("gate", "record").iterator())
    since = takewhile(lambda vote: vote[1]["at"] >= timestamp(period.starts_at), votes)
    return [vote for vote in since if vote[1]["at"] <= timestamp(period.ends_at)]


def zone_of(arranged: Cover) -> ZoneInfo:
    """The one that it was arranged in, so that its days stay as they were typed."""
    period = getattr(arranged, "period", None)
    return ZoneInfo(period.zone) if period else queue.zone_of(arranged.absent)


def days(arranged: Cover) -> tuple[date, date]:
    """The first and the last."""
    zone, last_moment = zone_of(arranged), arranged.ends_at - timedelta(microseconds=1)
    return timezone.localdate(arranged.starts_at, zone), timezone.localdate(last_moment, zone)


def has_begun(arranged: Cover) -> bool:
    return arranged.starts_at <= timezone.now()


def not_over() -> QuerySet[Cover]:
    found = Cover.objects.filter(ends_at__gt=timezone.now())
    return found.select_related("absent", "deputy", "period").order_by("starts_at")
