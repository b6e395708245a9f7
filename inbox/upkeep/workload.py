"""How busy each group has been. That reads a month of steps, so in a large store a job counts and the page shows."""

import statistics
from collections import Counter, defaultdict

from django.db import transaction
from django.db.models import Case, F, When

from identity.directory import Bound
from inbox.upkeep.models import Workload
from inbox.upkeep.stuck import DAY_MS
from openwop_host.engine.tally import DECIDED_BY_PEOPLE
from openwop_host.engine.values import Json
from openwop_host.jobs import outbox
from openwop_host.runs.models import Gate, GateQuerySet
from openwop_host.runs.rows import load_reach

DAYS = 30
BARS = 10
QUICK_TO_COUNT = 2_000  # steps
KEPT_MS = 60_000  # after which a look at the page has them counted again
EVERY_MS = 3_600_000

# A ref, its number of steps, and their median time to a decision. People named singly count as None.
Bar = tuple[Bound | None, int, float | None]


def busiest_groups() -> tuple[list[Bar] | None, int | None]:
    """With the time of the count, unless that is now. None until the job has first run."""
    if not _recent().values("pk")[QUICK_TO_COUNT:].exists():
        return _count(), None
    kept = Workload.objects.first()
    if not kept or kept.at < outbox.now_ms() - KEPT_MS:
        with transaction.atomic():
            outbox.wake("count-workload", "groups", {}, lease_ms=120_000)
    if not kept:
        return None, None
    return [(ref and Bound(*ref), volume, wait) for ref, volume, wait in kept.groups], kept.at


def job(payload: Json) -> int:
    Workload.objects.update_or_create(pk=1, defaults={"at": outbox.now_ms(), "groups": _count()})
    return outbox.now_ms() + EVERY_MS


def _recent() -> GateQuerySet:
    first_id = f"{(outbox.now_ms() - DAYS * DAY_MS) * 1000:014x}"  # a gate's id begins with the time of its run
    return Gate.objects.filter(pk__gte=first_id)


def _count() -> list[Bar]:
    waited = Case(When(outcome__in=DECIDED_BY_PEOPLE, then=F("closed_at") - F("opened_at")))
    by_reach = defaultdict(list)
    for reach, wait in _recent().values_list("reach", waited).iterator():
        by_reach[reach].append(wait)
    by_group: dict[Bound | None, list[int | None]] = defaultdict(list)
    for reach, waits in by_reach.items():
        for group in {None if ref.kind == "user" else ref for ref in load_reach(reach).eligible}:
            by_group[group] += waits
    volumes = Counter({group: len(waits) for group, waits in by_group.items()})
    return [(group, volume, _median(by_group[group])) for group, volume in volumes.most_common(BARS)]


def _median(waits: list[int | None]) -> float | None:
    decided = [wait for wait in waits if wait is not None]
    return statistics.median(decided) if decided else None
