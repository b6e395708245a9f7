"""The figures and charts on the admin's front page."""

import statistics
from collections import Counter, defaultdict
from collections.abc import Callable
from typing import Any

from django.core.cache import cache
from django.db.models import Case, Count, F, When
from django.http import HttpRequest
from django.urls import reverse
from django.utils.translation import gettext as _

from inbox.admin import backlog, jobs
from inbox.admin.base import when
from openwop_host.engine.tally import DECIDED_BY_PEOPLE
from openwop_host.jobs.outbox import now_ms
from openwop_host.runs.models import Gate, is_open
from openwop_host.runs.rows import load_reach

DAYS = 30
BARS = 10
KEPT_SECONDS = 60
_CACHE_KEY = "admin-front-page"


def forget() -> None:
    cache.delete(_CACHE_KEY)


def _count() -> dict[str, Any]:
    counts = Gate.objects.filter(outcome="").aggregate(
        open=Count("pk", filter=is_open()), overdue=Count("pk", filter=backlog.is_overdue())
    )
    return counts | {"stuck": len(backlog.stuck_ids()), "at": now_ms(), "groups": _busiest_groups()}


def _busiest_groups() -> list[tuple[str, int, float | None]]:
    """Each one's ref, its number of items, and their median time to a decision. People named singly count as ''."""
    first_id = f"{(now_ms() - DAYS * backlog.DAY_MS) * 1000:014x}"  # a gate's id begins with the time of its run
    waited = Case(When(outcome__in=DECIDED_BY_PEOPLE, then=F("closed_at") - F("opened_at")))
    by_reach = defaultdict(list)
    for reach, wait in Gate.objects.filter(pk__gte=first_id).values_list("reach", waited):
        by_reach[reach].append(wait)
    by_group: dict[str, list[int | None]] = defaultdict(list)
    for reach, waits in by_reach.items():
        for group in {"" if ref.kind == "user" else ref.ref for ref in load_reach(reach).eligible}:
            by_group[group] += waits
    volumes = Counter({group: len(waits) for group, waits in by_group.items()})
    return [(group, volume, _median(by_group[group])) for group, volume in volumes.most_common(BARS)]


def _median(waits: list[int | None]) -> float | None:
    decided = [wait for wait in waits if wait is not None]
    return statistics.median(decided) if decided else None


def _duration(ms: float) -> str:
    for unit, words in ((backlog.DAY_MS, _("%.1f days")), (3_600_000, _("%.1f h")), (60_000, _("%.0f min"))):
        if ms >= unit:
            return words % (ms / unit)
    return _("%.0f s") % (ms / 1000)


def _chart(title: str, values: dict[str, Any], show: Callable[[Any], str]) -> dict[str, Any]:
    longest = max(filter(None, values.values()), default=1)
    bars = [
        {
            "label": group or _("Named people"),
            "value": _("None decided") if value is None else show(value),
            "width": f"{100 * (value or 0) / longest:.1f}%",
            "y": 40 * position,
        }
        for position, (group, value) in enumerate(values.items())
    ]
    return {"title": title, "bars": bars, "height": 40 * len(bars)}


def overview(request: HttpRequest, context: dict[str, Any]) -> dict[str, Any]:
    """Unfold's DASHBOARD_CALLBACK."""
    counted: Any = cache.get_or_set(_CACHE_KEY, _count, KEPT_SECONDS)
    items, groups = reverse("admin:runs_gate_changelist") + "?state=", counted["groups"]
    failed, failed_link = jobs.troubled().count(), reverse("admin:jobs_job_changelist")
    figures = [
        (_("Open"), counted["open"], _("Waiting for an answer"), items + "open", ""),
        (_("Overdue"), counted["overdue"], _("Past the deadline, or over a week old"), items + "overdue", "warning"),
        (_("Stuck"), counted["stuck"], _("Too few people can decide"), items + "stuck", "danger"),
        (_("Failed jobs"), failed, _("Given up, or being retried"), failed_link, "danger"),
    ]
    return context | {
        "overview_template": "operations/overview.html",
        "figures": [(name, f"{n:,}", note, link, tone if n else "") for name, n, note, link, tone in figures],
        "counted_at": when(counted["at"]),
        "days": DAYS,
        "charts": [
            _chart(_("Items by group or role"), {group: volume for group, volume, _wait in groups}, "{:,}".format),
            _chart(_("Median time to decision"), {group: wait for group, _volume, wait in groups}, _duration),
        ],
    }
