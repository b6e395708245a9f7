"""Putting items aside for a while."""

from collections.abc import Iterable

from django.db import transaction
from django.utils import timezone
from django.utils.formats import date_format
from django.utils.translation import gettext_lazy as _

from identity.callers import Caller
from inbox.models import Snooze
from openwop_host.engine.values import moment
from openwop_host.jobs.outbox import now_ms
from openwop_host.runs.eligibility import Clause
from openwop_host.runs.rows import GateRow

HOUR = 3_600_000
SPANS = {"1": _("For an hour"), "24": _("For a day"), "168": _("For a week")}


def snooze(caller: Caller, gates: Iterable[GateRow], hours: int) -> list[int]:
    return snooze_until(caller, gates, now_ms() + hours * HOUR)


@transaction.atomic
def snooze_until(caller: Caller, gates: Iterable[GateRow], wanted: int) -> list[int]:
    """Returns when each that was put aside comes back: an hour before its deadline at the latest."""
    now, snoozes = now_ms(), []
    Snooze.objects.filter(person_id=caller.id, until__lte=now).delete()
    for gate in gates:
        until = min(wanted, gate.deadline - HOUR) if gate.deadline else wanted
        if until > now:
            snoozes.append(Snooze(person_id=caller.id, sort_key=gate.sort_key, until=until))
    Snooze.objects.bulk_create(
        snoozes, update_conflicts=True, update_fields=["until"], unique_fields=["person", "sort_key"]
    )
    return [each.until for each in snoozes]


def wake(caller: Caller, gates: Iterable[GateRow]) -> int:
    return Snooze.objects.filter(person_id=caller.id, sort_key__in=[gate.sort_key for gate in gates]).delete()[0]


def returns(caller: Caller, gates: Iterable[GateRow]) -> dict[str, int]:
    """When each that is snoozed comes back, by its sort key."""
    snoozes = Snooze.objects.filter(person_id=caller.id, sort_key__in=[gate.sort_key for gate in gates])
    return dict(snoozes.filter(until__gt=now_ms()).values_list("sort_key", "until"))


def in_words(ms: int) -> str:
    return date_format(timezone.localtime(moment(ms)), "D j M, H:i")


def asleep(caller: Caller) -> Clause:
    keys = "SELECT sort_key FROM inbox_snooze WHERE person_id = %s AND until > %s"
    return Clause(f"x.sort_key IN ({keys})", [caller.id, now_ms()])


def awake(caller: Caller) -> Clause:
    row = "SELECT 1 FROM inbox_snooze s WHERE s.person_id = %s AND s.sort_key = x.sort_key AND s.until > %s"
    return Clause(f"NOT EXISTS ({row})", [caller.id, now_ms()])
