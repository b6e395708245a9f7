"""Cover as people think of it: whole days, where the absent person lives."""

from datetime import date, datetime, time, timedelta

from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _

from identity import cover
from identity.models import Account, Cover
from inbox.notifications import queue
from inbox.notifications.models import Notice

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
    starts_ms = int(starts_at.timestamp() * 1000)
    queue.tell([deputy.pk], Notice.Kind.COVER, str(arranged.pk), cover=arranged, useless_after=starts_ms)
    return arranged


def days(arranged: Cover) -> tuple[date, date]:
    """The first and the last."""
    zone, last_moment = queue.zone_of(arranged.absent), arranged.ends_at - timedelta(microseconds=1)
    return timezone.localdate(arranged.starts_at, zone), timezone.localdate(last_moment, zone)


def has_begun(arranged: Cover) -> bool:
    return arranged.starts_at <= timezone.now()


def not_over() -> QuerySet[Cover]:
    return Cover.objects.filter(ends_at__gt=timezone.now()).select_related("absent", "deputy").order_by("starts_at")
