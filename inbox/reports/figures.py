"""Volume, outcomes and time to decide, by kind of request, step, group or month."""

import math
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date, timedelta
from itertools import pairwise

from django.db.models import Case, F, Max, Min, Q, When
from django.db.models.lookups import Exact
from django.utils import timezone
from django.utils.formats import date_format
from django.utils.translation import gettext_lazy as _

from inbox import readable
from inbox.reports import exceptions
from inbox.reports.filters import Filters, start_of
from inbox.reports.models import Party, Round
from openwop_host.engine.values import moment

BY = {"workflow": _("Kind of request"), "step": _("Step"), "group": _("Group or role"), "month": _("Month")}
# The bands of a bar. Each has its label, and the outcomes of requests and of steps that it holds.
BANDS = {
    "approved": (_("Approved"), ("approved", "granted", "overridden")),
    "rejected": (_("Rejected"), ("rejected",)),
    "changes_requested": (_("Changes requested"), ("changes_requested",)),
    "timed_out": (_("Deadline passed"), ("timed_out", "timeout")),
    "other": (_("Withdrawn or ended otherwise"), ()),
    "pending": (_("Open"), ("pending", "")),
}
_BAND_OF = {outcome: band for band, (_label, outcomes) in BANDS.items() for outcome in outcomes}
_DECIDED = ("approved", "rejected", "changes_requested")  # by people, so their time counts
_BY_PEOPLE = Exact(F("exceptions").bitand(exceptions.BITS["automatic"]), 0)
_TOOK = Case(When(_BY_PEOPLE, then=F("decided_at") - F("created_at")))

Fact = tuple[object, str, int | None]  # what it is counted under, its outcome, and how long that took


@dataclass
class Line:
    label: str
    query: dict[str, str]  # the filters that lead to its rows
    bands: Counter[str]
    median: float | None
    slowest_tenth: float | None  # the 90th percentile

    @property
    def count(self) -> int:
        return self.bands.total()


def percentile(ordered: list[int], share: float) -> float | None:
    """Between the two nearest values, as a spreadsheet's PERCENTILE does."""
    if not ordered:
        return None
    place = (len(ordered) - 1) * share
    low, high = ordered[math.floor(place)], ordered[math.ceil(place)]
    return low + (high - low) * (place % 1)


def lines(filters: Filters, by: str) -> list[Line]:
    entries = filters.entries().filter(has_steps=True)  # a batch is counted through its items
    if by == "month":
        return _by_month(filters)
    if by == "workflow":
        counted = _count(entries.values_list("workflow_id", "outcome", _TOOK))
        found = [Line(filters.workflows.get(key, key), {"workflow": key}, *rest) for key, rest in counted.items()]
    elif by == "step":
        rounds = Round.objects.filter(entry__in=entries.values("pk"))
        facts = rounds.values_list("entry__workflow_id", "name", "outcome", F("closed_at") - F("opened_at"))
        found = [
            Line(
                f"{filters.workflows.get(key, key)}: {readable.unmasked(name)}", {"workflow": key, "step": name}, *rest
            )
            for (key, name), rest in _count(((key, name), outcome, ms) for key, name, outcome, ms in facts).items()
        ]
    else:
        parties = Party.objects.filter(~Q(ref__startswith="user:"), entry__in=entries.values("pk"))
        counted = _count(parties.values_list("ref", "round__outcome", F("round__closed_at") - F("round__opened_at")))
        found = [Line(filters.shared.get(ref, ref), {"group": ref}, *rest) for ref, rest in counted.items()]
    return sorted(found, key=lambda line: (-line.count, line.label))


def _by_month(filters: Filters) -> list[Line]:
    asked, entries = filters.cleaned_data, filters.entries().filter(has_steps=True)
    when = "decided_at" if asked.get("dated") else "created_at"
    span = entries.aggregate(first=Min(when), last=Max(when))
    if span["first"] is None:
        return []
    first, last = (timezone.localdate(moment(span[end])) for end in ("first", "last"))
    numbers = range(first.year * 12 + first.month - 1, last.year * 12 + last.month + 1)
    months = [date(number // 12, number % 12 + 1, 1) for number in numbers]
    starts = [start_of(month) for month in months]
    facts = entries.exclude(**{when: None}).values_list(when, "outcome", _TOOK)
    counted = _count((bisect_right(starts, at) - 1, outcome, ms) for at, outcome, ms in facts)
    found = []
    for place, (month, following) in enumerate(pairwise(months)):
        since, until = max(month, asked["since"] or month), min(following - timedelta(1), asked["until"] or following)
        query = {"since": since.isoformat(), "until": until.isoformat()}
        found.append(Line(date_format(month, "F Y"), query, *counted.get(place, (Counter(), None, None))))
    return found


def _count(facts: Iterable[Fact]) -> dict:
    times: defaultdict[tuple[object, str], list[int | None]] = defaultdict(list)
    for key, outcome, ms in facts:
        times[key, outcome].append(ms)
    bands, waits = defaultdict[object, Counter[str]](Counter), defaultdict[object, list[int]](list)
    for (key, outcome), each in times.items():
        bands[key][band := _BAND_OF.get(outcome, "other")] += len(each)
        waits[key] += [ms for ms in each if ms is not None] if band in _DECIDED else []
    return {
        key: (bands[key], *(percentile(ordered, p) for p in (0.5, 0.9)))
        for key in bands
        for ordered in [sorted(waits[key])]
    }
