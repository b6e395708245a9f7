"""Volume, outcomes and time to decide, by kind of request, step, group or month."""

import math
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date, timedelta
from itertools import pairwise
from typing import Any

from django.db.models import Aggregate, F, TextField
from django.db.models.expressions import Combinable
from django.utils import timezone
from django.utils.formats import date_format
from django.utils.translation import gettext_lazy as _

from inbox import readable
from inbox.reports.filters import Filters, start_of
from inbox.reports.shapes import band_of, load_stages
from openwop_host.engine.values import loads, moment

BY = {"workflow": _("Kind of request"), "step": _("Step"), "group": _("Group or role"), "month": _("Month")}
_TOOK = F("decided_at") - F("created_at")
_QUARTER_HOUR = 900_000  # a month begins on one in every time zone, and they make shorter numbers


class _Listed(Aggregate):
    """The numbers of a group, with commas. As rows they would cost ten times as much to fetch."""

    template = "group_concat(%(expressions)s)"
    output_field = TextField()

    def as_postgresql(self, compiler: Any, connection: Any) -> Any:
        return self.as_sql(compiler, connection, template="string_agg((%(expressions)s)::text, ',')")


def _counted(filters: Filters, columns: Sequence[str], *numbers: Combinable) -> Iterator[tuple[Any, ...]]:
    """For each value of these columns of shapes: that value, how many requests have it, and a list for each number."""
    alike, width = defaultdict(list), len(columns) + 1
    for row in filters.by_shape(["has_steps", *columns], *map(_Listed, numbers)):
        if row[0]:  # a batch is counted through its items
            alike[row[1:width]].append(row[width:])
    for key, rows in alike.items():
        counts, *texts = zip(*rows, strict=True)
        yield *key, sum(counts), *(loads(f"[{','.join(filter(None, each))}]") for each in texts)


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


@dataclass
class _Tally:
    bands: Counter[str] = field(default_factory=Counter)
    times: list[int] = field(default_factory=list)

    def add(self, outcome: str, count: int, times: list[int]) -> None:
        self.bands[band_of(outcome)] += count
        self.times += times

    def line(self, label: str, query: dict[str, str]) -> Line:
        self.times.sort()
        return Line(label, query, self.bands, percentile(self.times, 0.5), percentile(self.times, 0.9))


def percentile(ordered: list[int], share: float) -> float | None:
    """Between the two nearest values, as a spreadsheet's PERCENTILE does."""
    if not ordered:
        return None
    place = (len(ordered) - 1) * share
    low, high = ordered[math.floor(place)], ordered[math.ceil(place)]
    return low + (high - low) * (place % 1)


def lines(filters: Filters, by: str) -> list[Line]:
    if by == "month":
        return _by_month(filters)
    found = _by_workflow(filters) if by == "workflow" else _by_stage(filters, by)
    return sorted(found, key=lambda line: (-line.count, line.label))


def _by_workflow(filters: Filters) -> list[Line]:
    tallies = defaultdict[str, _Tally](_Tally)
    for key, outcome, is_timed, count, took in _counted(filters, ["workflow_id", "outcome", "is_timed"], _TOOK):
        tallies[key].add(outcome, count, took if is_timed else [])
    return [tally.line(filters.workflows.get(key, key), {"workflow": key}) for key, tally in tallies.items()]


def _by_stage(filters: Filters, by: str) -> list[Line]:
    tallies = defaultdict[Any, _Tally](_Tally)
    for key, stored, count, waits in _counted(filters, ["workflow_id", "stages"], F("waits")):
        stages, each = load_stages(stored), len(waits) // count
        columns = (waits[place::each] for place in range(each))
        for stage in stages:
            times = next(columns) if stage.is_timed else []
            for line in [asked.ref for asked in stage.asked] if by == "group" else [(key, stage.step)]:
                tallies[line].add(stage.outcome, count, times)
    if by == "group":
        return [tally.line(filters.shared.get(ref, ref), {"group": ref}) for ref, tally in tallies.items()]
    return [
        tally.line(f"{filters.workflows.get(key, key)}: {readable.unmasked(step)}", {"workflow": key, "step": step})
        for (key, step), tally in tallies.items()
    ]


def _by_month(filters: Filters) -> list[Line]:
    asked = filters.cleaned_data
    when = F("decided_at" if asked["dated"] else "created_at") / _QUARTER_HOUR
    counted = list(_counted(filters, ["outcome", "is_timed"], when, _TOOK))
    if not (ends := [end(quarters) for *_rest, quarters, _took in counted if quarters for end in (min, max)]):
        return []
    first, last = (timezone.localdate(moment(end(ends) * _QUARTER_HOUR)) for end in (min, max))
    numbers = range(first.year * 12 + first.month - 1, last.year * 12 + last.month + 1)
    months = [date(number // 12, number % 12 + 1, 1) for number in numbers]
    month_of, tallies = array("H"), [_Tally() for _month in months[1:]]  # by quarter of an hour since 1970
    for place, following in enumerate(months[1:]):
        month_of += array("H", [place]) * (start_of(following) // _QUARTER_HOUR - len(month_of))
    for outcome, is_timed, _count, quarters, took in counted:
        times: list[list[int]] = [[] for _tally in tallies]
        for quarter, ms in zip(quarters, took if is_timed else quarters, strict=True):
            times[month_of[quarter]].append(ms)
        for tally, each in zip(tallies, times, strict=True):
            if each:
                tally.add(outcome, len(each), each if is_timed else [])
    found = []
    for tally, (month, following) in zip(tallies, pairwise(months), strict=True):
        since, until = max(month, asked["since"] or month), min(following - timedelta(1), asked["until"] or following)
        found.append(tally.line(date_format(month, "F Y"), {"since": since.isoformat(), "until": until.isoformat()}))
    return found
